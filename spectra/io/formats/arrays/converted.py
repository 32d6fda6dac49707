"""Samples that have been read before: the output of `spectra convert`, or an array in memory."""

from typing import Any

import numpy as np

from spectra.core.chunk import Chunk
from spectra.core.labelled import FLAG, REFERENCE, axis_of, flags_of, labels_of
from spectra.io.formats.arrays.stored import StoredArray
from spectra.io.record import Record
from spectra.io.results import read_tree


def record_of(samples: Chunk) -> Record:
    """Samples that have been read before, with their names and flags as they are."""
    flags = {**samples.flags, **({} if samples.reference.all() else {REFERENCE: samples.reference})}
    meta = {**samples.coords, **{f"{FLAG}:{name}": values for name, values in flags.items()}}
    technique, cells = ("table", dict(samples.cells)) if samples.axis.is_table else (samples.technique, {})
    return Record(samples.values, samples.axis, technique, samples.units, meta=meta, cells=cells, converted=True)


def read_converted(root: Any, path: str) -> Record:
    group = read_tree(path, leave=["values", "scores"])
    axis, stored = axis_of(group), root["values"]
    cells = {str(name): one.values for name, one in group.variables.items() if one.dims == ("sample", axis.name)}
    labels = {name: np.asarray(values) for name, values in labels_of(group).items()}
    flags = {name: np.asarray(values) for name, values in flags_of(group).items() if values.ndim == 1}
    values: Any = stored[()] if axis.is_table else StoredArray.of(path, "values", stored)
    everyone = np.ones(len(stored), bool)
    return record_of(
        Chunk(values, axis, labels, everyone, cells, flags, group.attrs["units"], group.attrs["technique"])
    )
