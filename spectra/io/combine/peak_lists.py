"""Vendors' peak lists, brought onto one list of compounds as the peaks of traces are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import listing
from spectra.core.labelled import FLAG
from spectra.core.peak_table import PEAK_TABLE, encode
from spectra.core.retention import (
    REACH,
    THRESHOLDS,
    PeakList,
    assign,
    consensus,
    evenly_named,
    joined,
    match_times,
    new_peaks_text,
    time_names,
    wander,
)
from spectra.io.combine.signals import Signal
from spectra.io.record import Record

WIDTH = 0.05  # minutes, unless the peaks lie closer: few lists give widths
MOST_ROUNDS = 20
Column = tuple[str, float, float, bool]  # any name, the usual time and area, and whether most runs have it


def match_peaks(signals: Sequence[Signal], target: Axis | None) -> tuple[list[Signal], Axis]:
    """One table from peak lists: by name where a peak has one, and otherwise by retention time."""
    records = [record for _, record in signals]
    axis, found = (target, [_columns(record, target)[0] for record in records]) if target else _compounds(records)
    matched = []
    for (source, record), columns in zip(signals, found, strict=True):
        times, sizes, new = record.axis.values, record.values[0], columns < 0
        areas, shares = np.bincount(columns[~new], sizes[~new], len(axis)).astype(float), sizes / sizes.sum()
        names = np.append(axis.values, "")[columns].tolist()
        table = encode({"time": times, "area": sizes, "share": shares, "new": new}, names, None, ["min", record.units])
        flags = {PEAK_TABLE: table} | ({"alert": _alert(times[new], shares[new], axis)} if target or new.any() else {})
        meta = record.meta | {f"{FLAG}:{name}": value for name, value in flags.items()}
        cells = {"below_detection": areas[None] == 0}
        matched.append((source, replace(record, values=areas[None], axis=axis, meta=meta, cells=cells)))
    return matched, axis


def _alert(times: Array, shares: Array, axis: Axis) -> str:
    if "usual_area" not in axis.coords:
        return f"new peak at {listing(evenly_named(times, 'min'), 10)}" if len(times) else ""
    large = 100 * shares > THRESHOLDS[1]
    return new_peaks_text(times[large], shares[large], "min")


def _peaks(record: Record, width: float) -> PeakList:
    return PeakList(record.axis.values, np.full(len(record.axis), width), record.values[0])


def _aligned(run: PeakList, reference: PeakList) -> PeakList:
    from spectra.core.warping import find_warp, knots_between, usual_max_shift  # needs numba, unlike most reading

    if len(run.time) < 2:
        return run
    knots = knots_between(run.time.min(), run.time.max() + WIDTH)
    ours, theirs = (one.take(np.argsort(one.time)) for one in (run, reference))
    return run.at(find_warp(ours, theirs, knots, usual_max_shift(knots, WIDTH))[0].aligned(run.time))


def _columns(record: Record, axis: Axis) -> tuple[Array, PeakList]:
    """For each of a run's peaks its column in the table, or -1; and the peaks on the table's times."""
    places = {folded(name): place for place, name in enumerate(axis.values)}
    columns = np.array([places.get(folded(name), -1) for name in record.axis.coords["name"]], int)
    usual, loose = axis.coords["retention_time"], columns < 0
    reach = axis.coords.get("reach", np.full(len(axis), 0.06))
    if "usual_area" not in axis.coords:
        run = _peaks(record, WIDTH).at(record.axis.values - _shift_of_0_1(record, usual))
        return np.where(loose, match_times(run.time, usual, reach)[0], columns), run
    compounds = PeakList(usual, reach / REACH, axis.coords["usual_area"])
    run = _aligned(_peaks(record, min(compounds.width, default=WIDTH)), compounds.take(axis.coords["common"]))
    free = np.delete(np.arange(len(axis)), columns[~loose])
    columns[loose] = np.append(free, -1)[assign(run.take(loose), compounds.take(free), reach[free])]
    return columns, run


def _compounds(records: Sequence[Record]) -> tuple[Axis, list[Array]]:
    """A column for every peak, such that a model of these runs matches them again alike; and each run's columns."""
    from spectra.core.warping import most_typical

    gaps = np.concatenate([np.diff(np.unique(record.axis.values)) for record in records])
    width = min(np.quantile(gaps, 0.1), WIDTH) if len(gaps) else WIDTH
    runs = [_peaks(record, width) for record in records]
    typical = runs[most_typical(runs)]
    runs = [_aligned(run, typical) for run in runs]
    reach = max(REACH * width, 2 * wander(runs, typical))
    columns = _grouped(runs, np.concatenate([record.axis.coords["name"] for record in records]), reach)
    for _ in range(MOST_ROUNDS):
        axis = _axis_of(columns, reach)
        matches = [_columns(record, axis) for record in records]
        left = [run.take(found < 0) for found, run in matches]
        if not any(len(run.time) for run in left):
            break
        more = consensus(left, 0)[0]
        columns += [("", time, area, False) for time, area in zip(more.time, more.area, strict=True)]
    return axis, [found for found, _ in matches]


def _grouped(runs: Sequence[PeakList], names: Array, reach: float) -> list[Column]:
    """A name outranks the time. A peak without one takes the name that its group mostly has."""
    every, group, keys = joined(runs), np.concatenate(consensus(runs, reach)[1]), texts(map(folded, names))
    spellings = {folded(name): name for name, _ in reversed(Counter(names[keys != ""]).most_common())}
    votes = Counter(zip(group[keys != ""].tolist(), keys[keys != ""], strict=True))
    usual = {number: key for (number, key), _ in reversed(votes.most_common())}
    members: dict[Any, list[int]] = {}
    for peak, (key, number) in enumerate(zip(keys, group.tolist(), strict=True)):
        members.setdefault(key or usual.get(number, number), []).append(peak)
    return [
        (spellings.get(key, ""), np.median(every.time[peaks]), np.median(every.area[peaks]), len(peaks) > len(runs) / 2)
        for key, peaks in members.items()
    ]


def _axis_of(columns: Sequence[Column], reach: float) -> Axis:
    ordered = np.array(sorted(columns, key=lambda column: column[1]), object).reshape(-1, 4)
    names, times, areas, common = ordered[:, 0], *ordered[:, 1:].astype(float).T
    names[names == ""] = time_names(times[names == ""], "min")
    coords = {"reach": np.full(len(names), reach), "usual_area": areas, "common": common > 0}
    return Axis.of_variables(names, retention_time=times, **coords)


def _shift_of_0_1(record: Record, anchors: Array) -> float:
    """As models of release 0.1.0 take it: the one offset that brings most of a run's peaks onto the anchors."""
    if len(record.axis) < 5 or not len(anchors):
        return 0.0
    offsets = (record.axis.values[:, None] - anchors).ravel()
    offsets, trials = offsets[np.abs(offsets) < 0.15], np.linspace(-4, 4, 81) * 0.03
    support = np.exp(-2 * ((offsets[:, None] - trials) / 0.03) ** 2).sum(axis=0)
    return float(trials[np.argmax(support - 1e-3 * np.abs(trials))])
