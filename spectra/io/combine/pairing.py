"""Several beams or detectors of each sample, laid side by side on one axis."""

from dataclasses import replace

import numpy as np

from spectra.core.arrays import as_text, column, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.io.combine.measurements import Measurements

PER_SIGNAL = ("live_time", "real_time", "voltage", "current", "gain", "offset", "file", "checksum")


def split_signals(axis: Axis) -> list[Axis]:
    if "signal" not in axis.coords:
        return [axis]
    return [axis[axis.coords["signal"] == name] for name in dict.fromkeys(axis.coords["signal"])]


def paired(parts: list[Measurements], key: str, notes: list[str]) -> Measurements:
    """`key` is the column that tells which spectra are of one sample."""
    names = [part.signals[0] if part.signals else "" for part in parts]
    if len(set(names)) < len(names) or not all(
        part.labels.axis.name == parts[0].labels.axis.name != "variable" for part in parts
    ):
        raise UsageError("A list for input.signal must name different beams or detectors of spectra or traces.")
    places = []
    for name, part in zip(names, parts, strict=True):
        keys = as_text(part.labels.names if key == "sample" else column(part.labels.coords, key))
        places.append({value: row for row, value in enumerate(keys) if value})
        if len(places[-1]) < np.count_nonzero(keys):
            raise DataError(f"Two spectra of the signal '{name}' have the same {key}, so they cannot be paired.")
    common = [value for value in places[0] if all(value in others for others in places)]
    if not common:
        raise DataError(
            f"No sample has all the signals {listing(names)}. Name a sheet column that pairs them in input.pair."
        )
    if lonely := sorted({value for own in places for value in own} - set(common)):
        notes.append(f"Left out {counted(len(lonely), 'sample')} without every signal: {listing(lonely, 12)}.")
    parts = [part.subset(np.array([own[value] for value in common])) for part, own in zip(parts, places, strict=True)]
    coords = {name: values for name, values in parts[0].labels.coords.items() if name != "given_name"}
    for name, part in zip(names, parts, strict=True):
        coords |= {f"{key} [{name}]": part.labels.coords[key] for key in PER_SIGNAL if key in part.labels.coords}
    axes = [part.labels.axis for part in parts]
    signal = np.repeat(texts(names), [len(axis) for axis in axes])
    axis = replace(axes[0], values=np.concatenate([axis.values for axis in axes]), coords={"signal": signal})
    labels = parts[0].labels.having(axis=axis, coords=coords | {"sample": texts(common)})
    return Measurements(
        [part.layers[0] for part in parts], labels, np.result_type(*(part.dtype for part in parts)), signals=names
    )
