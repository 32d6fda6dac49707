"""Vendors' peak lists, brought onto one list of compounds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.labelled import FLAG
from spectra.core.retention import group_times, match_times, nearest, new_peak_alert, time_names
from spectra.io.combine.signals import Signal
from spectra.io.record import Record

RETENTION_TOLERANCE = 0.03  # minutes


def match_peaks(signals: Sequence[Signal], target: Axis | None) -> tuple[list[Signal], Axis]:
    """One table from peak lists: by name where a peak has one, and otherwise by retention time."""
    records = [record for _, record in signals]
    axis = target or _consensus(records)
    places = {folded(name): place for place, name in enumerate(axis.values)}
    usual = axis.coords["retention_time"]
    placed = [_placed(record, places, usual) for record in records]
    reach = axis.coords.get("reach", np.full(len(axis), 2 * RETENTION_TOLERANCE))
    if target is None:  # every peak of these runs is known, here and to a model of them
        np.maximum.at(reach, *nearest(np.concatenate([times for times, _ in placed]), usual))
        axis = replace(axis, coords={**axis.coords, "reach": reach})
    matched = []
    for (source, record), (times, named) in zip(signals, placed, strict=True):
        columns = np.where(named >= 0, named, match_times(times, usual, reach)[0])
        known = columns >= 0
        areas = np.bincount(columns[known], record.values[0][known], len(axis)).astype(float)
        meta = record.meta | ({f"{FLAG}:alert": new_peak_alert(record.axis.values[~known], "min")} if target else {})
        cells = {"below_detection": areas[None] == 0}
        matched.append((source, replace(record, values=areas[None], axis=axis, meta=meta, cells=cells)))
    return matched, axis


def _placed(record: Record, places: Mapping[str, int], times: Array) -> tuple[Array, Array]:
    """Each peak's time once the run's shift is removed, and the column that its name gives it, or -1."""
    named = np.array([places.get(folded(name), -1) for name in record.axis.coords["name"]], int)
    return np.where(named >= 0, times[named], record.axis.values - _shift(record, times)), named


def _shift(record: Record, anchors: Array) -> float:
    """The offset of a run's times that brings most of its peaks onto the anchors."""
    if len(record.axis) < 5 or not len(anchors):
        return 0.0
    offsets = (record.axis.values[:, None] - anchors).ravel()
    offsets = offsets[np.abs(offsets) < 5 * RETENTION_TOLERANCE]
    trials = np.linspace(-4, 4, 81) * RETENTION_TOLERANCE
    support = np.exp(-2 * ((offsets[:, None] - trials) / RETENTION_TOLERANCE) ** 2).sum(axis=0)
    return float(trials[np.argmax(support - 1e-3 * np.abs(trials))])


def _consensus(records: Sequence[Record]) -> Axis:
    fullest = max((record.axis.values for record in records), key=len)
    every = np.concatenate([record.axis.values - _shift(record, fullest) for record in records])
    names = np.concatenate([record.axis.coords["name"] for record in records])
    keys = texts(map(folded, names))
    compounds = {
        Counter(names[keys == key]).most_common(1)[0][0]: float(np.median(every[keys == key]))
        for key in set(keys) - {""}
    }
    loose = every[names == ""]
    if compounds and len(loose):
        loose = loose[nearest(loose, np.array(list(compounds.values())))[1] > RETENTION_TOLERANCE]
    if len(loose):
        groups = group_times(loose, RETENTION_TOLERANCE)
        centres = np.bincount(groups, loose) / np.bincount(groups)
        compounds |= dict(zip(time_names(centres, "min"), centres, strict=True))
    order = sorted(compounds, key=compounds.__getitem__)
    return Axis.of_variables(order, retention_time=np.array([compounds[name] for name in order]))
