"""Each run's own peaks, on their way to the `/peaks` group.

Runs differ in their number of peaks, so a run's table travels as one text in a private flag, which any chunk,
worker or scratch file can hold. Its lines are the compounds, the units, the numbers and the spectra.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from itertools import chain
from sys import intern

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text, texts
from spectra.core.graphs import runs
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
    packed = [b64encode(data).decode() for data in (numbers.tobytes(), spectra)]
    return "\n".join([json.dumps(compounds), json.dumps(units), *packed])


def peak_table(flags: Mapping[str, Array], names: Array) -> xr.Dataset:
    """From the encoded tables of each signal, under their flags' names."""
    tables = [text for own in zip(*flags.values(), strict=True) for text in own]
    compounds = [list(map(intern, json.loads(text.partition("\n")[0]))) for text in tables]
    sizes = list(map(len, compounds))
    # They are decoded into place, since a large batch has millions of peaks.
    numbers, has_spectra = np.empty((len(COLUMNS), sum(sizes))), not all(text.endswith("\n") for text in tables)
    ions = np.zeros((2, sum(sizes) * has_spectra, IONS), np.float32)
    for text, own in zip(tables, runs(sizes), strict=True):
        packed_numbers, packed_ions = map(b64decode, text.split("\n")[2:])
        numbers[:, own] = np.frombuffer(packed_numbers, "<f8").reshape(len(COLUMNS), -1)
        if packed_ions:
            ions[:, own] = np.frombuffer(packed_ions, "<f4").reshape(-1, 2, IONS).swapaxes(0, 1)
    columns = dict(zip(COLUMNS, numbers, strict=True))
    columns["kind"], columns["new"] = KINDS[np.nan_to_num(columns["kind"], nan=-1).astype(int)], columns["new"] == 1
    if np.isnan(columns["retention_index"]).all():
        del columns["retention_index"]
    row, signal = np.divmod(np.repeat(np.arange(len(tables)), sizes), len(flags))
    signals = texts(flag.removeprefix(PEAK_TABLE).strip(" []") for flag in flags)
    labels = {"run": as_text(names)[row], **({"signal": signals[signal]} if any(signals) else {})}
    variables = over("peak", **labels, compound=texts(chain(*compounds)), **columns, row=row)
    if has_spectra:
        masses, abundances = ions
        variables |= over("peak", base_peak=np.where(masses[:, 0] > 0, masses[:, 0], np.nan))
        variables |= over("peak ion", ion_mz=masses, ion_abundance=abundances)
    time_units, area_units = json.loads(tables[0].split("\n")[1])
    return xr.Dataset(variables, attrs={"time_units": time_units, "area_units": area_units})
