"""Reading many sources: on threads or workers where that pays, and within the memory budget."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter, thread_time
from typing import cast

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.memory import Budget
from spectra.core.scheduling import active_client, in_parallel, slots
from spectra.io.damage import changed
from spectra.io.discovery.source import Source, read_source
from spectra.io.formats.arrays.hdf5 import HDF5
from spectra.io.options import Input
from spectra.io.record import Record, Steps

HELD_COPIES = 2.5  # room that values need to stay in memory, since the preprocessed copy follows
FEW_FILES, FEW_BYTES = 64, 2**23
# Smaller or quicker files spend their time in Python, where threads only queue.
THREADED_BYTES, THREADED_SECONDS = 40_000, 200e-6


@dataclass(frozen=True, slots=True)
class Reread:
    """Stands for the values of a file that was read once for its header."""

    path: str
    options: Input
    index: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: Array) -> Array:
        return self.record().values[rows]

    def record(self) -> Record:
        records = read_source(self.path, self.options).records
        if len(records) <= self.index or records[self.index].values.shape != self.shape:
            raise changed(self.path)
        return records[self.index]


def in_full(record: Record) -> Record:
    """With its values and its own axis, if only their outline was kept."""
    outlined = isinstance(record.values, Reread) and isinstance(record.axis.values, Steps)
    return record.values.record() if outlined else record


def read_all(paths: list[str], options: Input, budget: Budget) -> list[Source]:
    if len(paths) < 4 or (len(paths) <= FEW_FILES and sum(map(_size, paths)) < FEW_BYTES):
        return _read_batch(options, True, paths)
    spread = paths[len(paths) // 4 :: len(paths) // 3 + 1]
    probes, seconds, waits = zip(*(_timed(path, options) for path in spread), strict=True)
    held = max(sum(getattr(record.values, "nbytes", 0) for record in probe.records) for probe in probes)
    hold = not active_client() and budget.holds(HELD_COPIES * held * len(paths))
    small = min(seconds) < THREADED_SECONDS or all(_size(probe.path) < THREADED_BYTES for probe in probes)
    small = small and min(waits) < THREADED_SECONDS  # on a network drive, threads at least wait side by side
    size = 1000 if small else min(len(paths) // (4 * slots()) + 1, 200)
    batches = [paths[start : start + size] for start in range(0, len(paths), size)]
    read_batch = partial(_read_batch, options, hold)
    in_turn = small or all(probe.format == HDF5.name for probe in probes)  # h5py lets one thread work at a time
    read = map(read_batch, batches) if in_turn and not active_client() else in_parallel(read_batch, batches)
    return [source for batch in read for source in batch]


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else THREADED_BYTES


def _timed(path: str, options: Input) -> tuple[Source, float, float]:
    """The source, the seconds that it took, and those of them that were spent waiting."""
    start, working = perf_counter(), thread_time()
    source = read_source(path, options)
    seconds = perf_counter() - start
    return source, seconds, seconds - (thread_time() - working)


def _read_batch(options: Input, hold: bool, paths: Sequence[str]) -> list[Source]:
    """Without `hold`, values are dropped, to be read again when they are needed."""
    sources: list[Source] = []
    previous: dict[int, tuple[Axis, Axis]] = {}  # for each signal: the last axis, and what was kept of it
    for path in paths:
        sources.append(source := read_source(path, options))
        for index, record in enumerate(source.records):
            axis, values = record.axis, record.values
            if record.technique in ("table", "peaks") or not isinstance(values, np.ndarray):
                continue
            if index not in previous or axis.coords or not axis.same_as(previous[index][0]):
                previous[index] = axis, axis if hold or index not in previous else _outline(axis)
            record.axis = previous[index][1]
            if not hold:
                record.values = Reread(path, options, index, values.shape, values.dtype)
    return sources


def _outline(axis: Axis) -> Axis:
    """Enough to plan a common grid. Files that each have a calibration of their own would fill the memory with axes."""
    if axis.name == "channel":
        return axis
    return replace(axis, values=cast(Array, Steps(len(axis), float(axis.values[0]), axis.step)))
