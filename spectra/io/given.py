"""An array or a DataFrame in place of files."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from spectra.core.axis import Axis
from spectra.core.engine import gathered
from spectra.core.errors import DataError
from spectra.core.inputs import as_samples
from spectra.core.labelled import packed, unpacked
from spectra.io.axes import guess_technique
from spectra.io.discovery.source import Source
from spectra.io.formats.arrays.converted import record_of
from spectra.io.formats.delimited import records_in
from spectra.io.options import Input
from spectra.io.record import Record
from spectra.io.tables.evidence import FEWEST_CHANNELS
from spectra.io.tables.grid import Grid


def is_paths(given: object) -> bool:
    items = given if isinstance(given, (list, tuple)) else [given]
    return all(isinstance(item, (str, os.PathLike)) for item in items)


def source_of(given: Any, options: Input) -> Source:
    name = type(given).__name__
    if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
        return Source(name, name, _as_its_file_would_read(given, options))
    chunk = unpacked(as_samples(given))
    chunk = chunk.with_arrays(
        {place: one if place[0] == "values" else np.asarray(one) for place, one in chunk.arrays().items()}
    )
    if not (chunk.axis.is_spectral or chunk.axis.is_table):
        narrow = len(chunk.axis) < FEWEST_CHANNELS
        names = [f"V{place + 1}" for place in range(len(chunk.axis))]
        chunk = chunk.having(axis=Axis.of_variables(names) if narrow else replace(chunk.axis, name="channel"))
    record = record_of(gathered(packed(chunk)) if chunk.axis.is_table else chunk)
    record.technique = record.technique or guess_technique(record)
    return Source(name, name, [record])


def _as_its_file_would_read(frame: pd.DataFrame, options: Input) -> list[Record]:
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        names = [name or "sample" for name in frame.index.names]
        frame = frame.copy().reset_index(names=names, allow_duplicates=True)  # a copy is never "highly fragmented"
    try:
        return records_in(Grid.of_frame(frame, options), options)
    except DataError as error:
        raise DataError(f"The DataFrame cannot be used: {error}.") from None
