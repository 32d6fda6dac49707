"""Choosing among a source's beams or detectors. They are never mixed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spectra.core.arrays import Array, folded
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.rebin import edges, rebin
from spectra.io.discovery.batch import in_full
from spectra.io.discovery.inventory import Inventory
from spectra.io.discovery.source import Source
from spectra.io.formats.arrays.stored import Summed
from spectra.io.record import POINT, Record

Signal = tuple[Source, Record]  # one record, with the source that it came from
SUM = "sum"
IDLE = 25  # times its own noise: a detector that shows nothing taller is idle. Noise alone reaches about 8
NOISE_POINTS = 1000  # that noise is measured between, since a fast detector filters it from point to point


class MissingSignal(UsageError):
    """The signal that was asked for is not in the input."""


def signal_names(sources: Sequence[Source]) -> list[str]:
    """In the order that gives their positions: as first met, with peak reports last."""
    kinds = {record.signal: record.technique == "peaks" for source in sources for record in source.records}
    return sorted(kinds, key=kinds.__getitem__)


def choose(found: Inventory, wanted: str | None) -> tuple[list[Signal], str | None]:
    """The records of one signal, and its name if a later run must ask for the same."""
    signals, name = _of_one_signal(found, wanted)
    return _each_reading_once(signals, found.notes), name


def _each_reading_once(signals: list[Signal], notes: list[str]) -> list[Signal]:
    """An instrument's later export may repeat the readings of an earlier one."""
    first_in: dict[object, Source] = {}
    kept = [
        (source, record)
        for source, record in signals
        if record.reading is None or first_in.setdefault(record.reading, source) is source
    ]
    if repeats := len(signals) - len(kept):
        notes.append(f"Left out {counted(repeats, 'reading')} that another export holds too.")
    return kept


def _of_one_signal(found: Inventory, wanted: str | None) -> tuple[list[Signal], str | None]:
    names = signal_names(found.sources)
    if wanted == SUM and SUM not in names:
        return [(point[0][0], _summed(point)) for point in _points(found.sources)], SUM
    if wanted is None and _all_alike(found.sources, names):
        signals = [(source, record) for source in found.sources for record in _traces(source.records)]
        if len(pooled := sorted({record.signal for _, record in signals} - {""})) > 1:
            found.notes.append(f"Took {listing(pooled)} as one signal. To keep them apart, pass --signal.")
        return signals, next((name for name in names if re.match(r"\d+ kV", name)), None)
    name = _resolve(wanted, names) if wanted is not None else _plain_choice(found, names)
    signals, lacking, others = [], [], 0
    for source in found.sources:
        first, *more = source.records
        is_unnamed_trace = not (first.signal or more or first.technique == "peaks" or name.endswith("peaks"))
        records = [record for record in source.records if record.signal == name or is_unnamed_trace]
        signals += [(source, record) for record in records]
        several = len({record.signal for record in _traces(source.records)}) > 1
        if not records and (several or source.format == "Agilent .D" or (source.named and wanted is None)):
            source.problem = DataError(f"it has no signal '{name}', only {listing(signal_names([source]))}")
            lacking.append(source)
        others += not records
    found.reject(lacking)
    if others > len(lacking):
        found.notes.append(f"Passed over {counted(others - len(lacking), 'file')} without the signal '{name}'.")
    return signals, name or None


def _traces(records: Sequence[Record]) -> list[Record]:
    return [record for record in records if record.technique != "peaks"] or list(records)


def _all_alike(sources: Sequence[Source], names: list[str]) -> bool:
    """One signal, or one trace in each run, on the same channel of one type of detector (FID1A and FID2A)."""
    if len(names) == 1:
        return True
    traces = [_traces(source.records) for source in sources]
    if len({records[0].technique == "peaks" for records in traces}) > 1:
        return False
    if any(len({record.signal for record in records}) > 1 for records in traces):
        return False
    return len({re.sub(r"^([A-Z]{3})\d([A-Z])\b", r"\1\2", records[0].signal) for records in traces} - {""}) <= 1


def _resolve(wanted: str, names: list[str]) -> str:
    def compact(name: str) -> str:
        return folded(name).replace(" ", "").strip("/")

    exact = [name for name in names if compact(name) == compact(wanted)]
    by_position = names[int(wanted) : int(wanted) + 1] if wanted.isdigit() else []
    # A word may be part of a name, but a number must not be part of a longer one.
    words = [rf"(?!(?<=\d)\d){re.escape(word)}(?!(?<=\d)\d)" for word in folded(wanted).split()]
    partly = [name for name in names if all(re.search(word, f"{folded(name)} {compact(name)}") for word in words)]
    traces = [name for name in partly if not name.endswith("peaks")]
    for matches in (exact, by_position, traces, partly, names if names == [""] and not wanted.isdigit() else []):
        if len(matches) == 1:
            return matches[0]
    if partly:
        raise UsageError(f"The signal '{wanted}' fits several. {_menu(names)}")
    raise MissingSignal(f"The signal '{wanted}' is not in the input. {_menu(names)}")


def _plain_choice(found: Inventory, names: list[str]) -> str:
    """A format's default element, the one GC detector that is not idle, or the one peak report that is not empty."""
    if all(source.records[0].is_default for source in found.sources):
        found.notes.append(f"Used {names[0]}, of {len(names)}. To add up the detector's elements, pass --signal sum.")
        return names[0]
    records = [record for source in found.sources[:: len(found.sources) // 4 + 1] for record in source.records]
    signals = {record.signal for record in _traces(records)}
    active = {record.signal for record in _traces(records) if not _is_idle(record)} or signals
    in_every_file = all(len(source.records) > 1 for source in found.sources) or len(signals) == 1
    if len(active) != 1 or not in_every_file:
        raise UsageError(f"The input holds several signals, which cannot be mixed. {_menu(names)}")
    [name] = active
    if idle := sorted(signals - active):
        found.notes.append(f"Used the signal {name}, since {listing(idle)} is idle.")
    return name


def _is_idle(record: Record) -> bool:
    """By its own noise, since one detector may be a thousand times as sensitive as the next. Drift is no peak."""
    if record.technique != "gc":
        return not record.values.shape[1]
    values = record.values[np.arange(1)][0].astype(float)
    bends = np.abs(np.diff(values[:: len(values) // NOISE_POINTS + 1], 2))
    noise = np.median(bends[bends > 0]) / 1.65 if bends.any() else 0.0  # as a standard deviation
    return bool(max(_prominence(values), _prominence(-values)) <= IDLE * noise)


def _prominence(values: Array) -> float:
    """The most that a trace rises and then falls again."""
    feet = np.maximum(np.minimum.accumulate(values), np.minimum.accumulate(values[::-1])[::-1])
    return float((values - feet).max())


def _menu(names: list[str]) -> str:
    lines = [f"  {position}: {name or '(unnamed)'}" for position, name in enumerate(names[:40])]
    return "\n".join(["Choose one by name or position, with --signal or input.signal:", *lines])


def _points(sources: Sequence[Source]) -> list[list[Signal]]:
    """The records that were measured at once: those of a file, or of the files with one point's number."""
    points: dict[object, list[Signal]] = {}
    for source in sources:
        for record in source.records:
            number = record.meta.get(POINT)
            points.setdefault(number if isinstance(number, int) else source.path, []).append((source, record))
    return list(points.values())


def _summed(point: list[Signal]) -> Record:
    """The elements of one detector on the first one's axis. Live times add too, so that rates stay rates."""
    path, records = point[0][0].path, [in_full(record) for _, record in point]
    first = records[0]
    if not all("element" in record.signal or POINT in record.meta for record in records):
        raise MissingSignal(f"{path}: only the elements of one detector can be summed, never beams or detectors.")
    if POINT in first.meta and len({record.signal for record in records}) < len(records):
        raise UsageError(f"{path}: its point has two spectra of one detector. Give the files of one scan.")
    if first.values.shape[0] == 1:
        target = edges(first.axis.values)
        target[[0, -1]] = -np.inf, np.inf
        parts = (rebin(record.values[np.arange(1)][0], edges(record.axis.values), target) for record in records)
        total: Any = np.atleast_2d(sum(parts))
    elif all(record.axis.same_as(first.axis) and record.values.shape == first.values.shape for record in records):
        total = Summed(tuple(record.values for record in records))
    else:
        raise UsageError(f"{path}: its elements differ in calibration or size. Choose one with --signal.")
    keys = [key for key in ("live_time", "real_time") if key in first.meta]
    times = {key: sum(record.meta.get(key, np.nan) for record in records) for key in keys}
    return replace(first, values=total, signal=SUM, meta=first.meta | times)
