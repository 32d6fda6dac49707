"""Each run's own peaks, on their way to the `/peaks` group.

Runs differ in their number of peaks, so a run's table travels as one text in a private flag, which any chunk,
worker or scratch file can hold.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text, texts
from spectra.core.labelled import FLAG, over

PEAK_TABLE = "_peaks"  # the flag
KINDS = texts(["resolved", "fused", "shoulder", "rider", "negative", ""])
COLUMNS = (
    *("time", "start", "end", "height", "area", "share", "width", "signal_to_noise"),
    *("kind", "new", "baseline_start", "baseline_end", "baseline_sag", "retention_index"),
)
IONS = 32  # the strongest of an apex spectrum


def without_private(samples: xr.DataArray) -> xr.DataArray:
    """A flag that starts with an underscore passes something between stages, and is never written."""
    return samples.drop_vars([name for name, one in samples.coords.items() if one.attrs.get(FLAG, "").startswith("_")])


def encode(columns: Mapping[str, Array], compounds: Sequence[str], ions: Array | None, units: Sequence[str]) -> str:
    """`units` are those of time and of area."""
    unknown = np.full(len(compounds), np.nan)
    numbers = np.array([columns.get(name, unknown) for name in COLUMNS], "<f8")
    spectra = b"" if ions is None else ions.astype("<f4").tobytes()
    return json.dumps([b64encode(numbers.tobytes()).decode(), b64encode(spectra).decode(), compounds, units])


def peak_table(flags: Mapping[str, Array], names: Array) -> xr.Dataset:
    """From the encoded tables of each signal, under their flags' names."""
    runs = [
        (row, flag.removeprefix(PEAK_TABLE).strip(" []"), *json.loads(tables[row]))
        for row in range(len(names))
        for flag, tables in flags.items()
    ]
    rows, signals, numbers, spectra, compounds, units = zip(*runs, strict=True)
    sizes = list(map(len, compounds))
    blocks = [np.frombuffer(b64decode(text), "<f8").reshape(len(COLUMNS), -1) for text in numbers]
    columns = dict(zip(COLUMNS, np.hstack(blocks), strict=True))
    columns["kind"], columns["new"] = KINDS[np.nan_to_num(columns["kind"], nan=-1).astype(int)], columns["new"] == 1
    if np.isnan(columns["retention_index"]).all():
        del columns["retention_index"]
    row = np.repeat(rows, sizes)
    labels = {"run": as_text(names)[row], **({"signal": np.repeat(texts(signals), sizes)} if any(signals) else {})}
    labels["compound"] = texts(name for some in compounds for name in some)
    variables = over("peak", **labels, **columns, row=row)
    if any(spectra):
        packed = (b64decode(text) or bytes(8 * IONS * size) for text, size in zip(spectra, sizes, strict=True))
        masses, abundances = np.frombuffer(b"".join(packed), "<f4").reshape(-1, 2, IONS).transpose(1, 0, 2).copy()
        variables |= over("peak", base_peak=np.where(masses[:, 0] > 0, masses[:, 0], np.nan))
        variables |= over("peak ion", ion_mz=masses, ion_abundance=abundances)
    return xr.Dataset(variables, attrs={"time_units": units[0][0], "area_units": units[0][1]})
