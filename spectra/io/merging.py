"""Tables and peak lists from several files, brought onto one list of variables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from spectra.core.block import Array, Axis, folded, texts
from spectra.core.errors import DataError, listing
from spectra.core.retention import group_times, nearest, new_peak_alert, time_names
from spectra.io.columns import PPM_PER_UNIT, conversion, variable_key
from spectra.io.record import Record
from spectra.io.signals import Pick

LEVELS = ("smallest", "typical", "largest")
RETENTION_TOLERANCE = 0.03  # minutes


class Usual(NamedTuple):
    """What is known of a variable, by which an unstated unit is told."""

    name: str
    unit: str
    smallest: float
    typical: float
    largest: float


def align_tables(picks: Sequence[Pick], notes: list[str], target: Axis | None) -> tuple[list[Pick], Axis]:
    """Line up the columns by name, and convert their units to those first met, or to those of a model's axis."""
    if len(picks) == 1 and not target:
        return list(picks), picks[0][1].axis
    tables = [_described(record.axis, levels(record.values)) for _, record in picks]
    known: dict[str, Usual] = {}
    for table in [_described(target, target.coords)] if target else tables:
        known |= {key: usual for key, usual in table if key not in known}
    axis = Axis.of_variables(
        [usual.name for usual in known.values()], unit=texts(usual.unit for usual in known.values())
    )
    places = {key: place for place, key in enumerate(known)}
    aligned = []
    for (source, record), table in zip(picks, tables, strict=True):
        present = dict(table)
        if target and (absent := [usual.name for key, usual in known.items() if key not in present]):
            raise DataError(f"{source.path}: it lacks variables that the model needs: {listing(absent, 12)}.")
        columns = [column for column, (key, _) in enumerate(table) if key in known]
        shared = [table[column] for column in columns]
        factors = np.array([_factor(source.path, own, known[key]) for key, own in shared])
        for (_, own), factor in zip(shared, factors, strict=True):
            note = f"Multiplied {own.name} by {factor:g}, to convert from {own.unit or 'an unstated unit'}."
            if factor != 1 and note not in notes:
                notes.append(note)
        spread = partial(_spread, places=[places[key] for key, _ in shared], width=len(axis), factors=factors)
        cells = {name: spread(values[:, columns]) for name, values in record.cells.items()}
        aligned.append((source, replace(record, values=spread(record.values[:, columns]), axis=axis, cells=cells)))
    return aligned, axis


def levels(values: Array) -> dict[str, Array]:
    """The smallest, median and largest size of each column, leaving out zeros and gaps."""
    sizes = np.sort(np.where(values == 0, np.nan, np.abs(values)), axis=0)  # NaN sorts last
    last = np.maximum(np.count_nonzero(~np.isnan(sizes), axis=0) - 1, 0)
    return dict(zip(LEVELS, np.take_along_axis(sizes, np.array([0 * last, last // 2, last]), axis=0), strict=True))


def _described(axis: Axis, sizes: Mapping[str, Array]) -> list[tuple[str, Usual]]:
    units = axis.coords.get("unit", [""] * len(axis))
    rows = zip(axis.values, units, *(sizes[name] for name in LEVELS), strict=True)
    return [(variable_key(row[0]), Usual(*row)) for row in rows]


def _spread(values: Array, places: list[int], width: int, factors: Array) -> Array:
    out = np.full((len(values), width), False if values.dtype == bool else np.nan)
    out[:, places] = values if values.dtype == bool else values * factors
    return out


def _factor(path: str, own: Usual, usual: Usual) -> float:
    factor = conversion(own.unit, usual.unit)
    if factor is None:
        raise DataError(
            f"{path}: its {own.name} is in {own.unit}, which cannot be matched with {usual.unit}. "
            "Use one kind of table."
        )
    ratio = own.typical / usual.typical
    far = abs(np.log10(ratio)) > 2.5 and not usual.smallest / 10 < own.typical < 10 * usual.largest
    if (own.unit and usual.unit) or not far:
        return factor
    if own.unit in PPM_PER_UNIT or usual.unit in PPM_PER_UNIT:  # the other is in ppm or percent, without saying which
        for unstated in ("ppm", "%"):
            factor = conversion(own.unit or unstated, usual.unit or unstated) or 1.0
            if abs(np.log10(ratio * factor)) < 1.5:
                return factor
    raise DataError(
        f"{path}: its {own.name} is about {ratio:.2g} times the usual level, so it is plainly in another unit. "
        f"Convert it, or state the units in the headings, as in '{own.name} (%)'."
    )


def match_peaks(picks: Sequence[Pick], target: Axis | None) -> tuple[list[Pick], Axis]:
    """One table from peak lists: by name where a peak has one, and otherwise by retention time."""
    records = [record for _, record in picks]
    axis = target or _consensus(records)
    places = {folded(name): place for place, name in enumerate(axis.values)}
    placed = [_placed(record, places, axis.coords["retention_time"]) for record in records]
    reach = axis.coords.get("reach", np.full(len(axis), 2 * RETENTION_TOLERANCE))
    if target is None:  # every peak of these runs is known, here and to a model of them
        np.maximum.at(reach, *map(np.concatenate, zip(*placed, strict=True)))
        axis = replace(axis, coords={**axis.coords, "reach": reach})
    matched = []
    for (source, record), (columns, distance) in zip(picks, placed, strict=True):
        known = distance <= reach[columns]
        areas = np.bincount(columns[known], record.values[0][known], len(axis)).astype(float)
        meta = record.meta | ({"alert": new_peak_alert(record.axis.values[~known], "min")} if target else {})
        cells = {"below_detection": areas[None] == 0}
        matched.append((source, replace(record, values=areas[None], axis=axis, meta=meta, cells=cells)))
    return matched, axis


def _placed(record: Record, places: Mapping[str, int], times: Array) -> tuple[Array, Array]:
    """Each peak's column, and how far it lies from that column's time. A name settles both."""
    columns, distance = nearest(record.axis.values - _shift(record, times), times)
    named = np.array([places.get(folded(name), -1) for name in record.axis.coords["name"]], int)
    return np.where(named >= 0, named, columns), np.where(named >= 0, 0, distance)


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
