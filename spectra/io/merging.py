"""Tables and peak lists from several files, brought onto one list of variables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spectra.core.block import Array, Axis, folded, texts
from spectra.core.errors import DataError, listing
from spectra.core.retention import group_times, nearest, new_peak_alert, time_names
from spectra.io.columns import PPM_PER_UNIT, conversion, variable_key
from spectra.io.record import Record
from spectra.io.signals import Pick

RETENTION_TOLERANCE = 0.03  # minutes


def align_tables(picks: Sequence[Pick], notes: list[str], target: Axis | None) -> tuple[list[Pick], Axis]:
    """Line up the columns by name, and convert their units to those first met or to the model's.

    The model's axis carries a `typical` value of each variable, by which an unstated unit is told.
    """
    if len(picks) == 1 and not target:
        return list(picks), picks[0][1].axis
    names: dict[str, str] = {}
    units: dict[str, str] = {}
    typical: dict[str, float] = {}
    for axis, values in [(target, None)] if target else [(record.axis, record.values) for _, record in picks]:
        levels = axis.coords["typical"] if values is None else typical_levels(values)
        for name, unit, level in zip(axis.values, _units(axis), levels, strict=True):
            key = variable_key(name)
            if key not in names:
                names[key], units[key], typical[key] = name, unit, level
    axis = Axis.of_variables(list(names.values()), unit=texts(units.values()))
    places = {key: place for place, key in enumerate(names)}
    aligned = []
    for source, record in picks:
        keys = [variable_key(name) for name in record.axis.values]
        own = [column for column, key in enumerate(keys) if key in places]
        levels, stated = typical_levels(record.values), _units(record.axis)
        factors = np.ones(len(own))
        for i, column in enumerate(own):
            key = keys[column]
            factors[i] = _factor(source.path, names[key], stated[column], units[key], levels[column] / typical[key])
            if factors[i] != 1:
                note = f"Multiplied {names[key]} by {factors[i]:g}, to convert from {stated[column] or 'an unstated unit'}."
                notes += [note] * (note not in notes)
        wanted = [places[keys[column]] for column in own]
        if target and len(set(wanted)) < len(places):
            absent = (name for key, name in names.items() if key not in keys)
            raise DataError(f"{source.path}: it lacks variables that the model needs: {listing(absent, 12)}.")
        cells = {name: _spread(values[:, own], wanted, len(axis), factors) for name, values in record.cells.items()}
        values = _spread(record.values[:, own], wanted, len(axis), factors)
        aligned.append((source, replace(record, values=values, axis=axis, cells=cells)))
    return aligned, axis


def typical_levels(values: Array) -> Array:
    """The median size of each column, leaving out zeros and gaps."""
    sizes = [np.abs(column[np.isfinite(column) & (column != 0)]) for column in values.T]
    return np.array([np.median(column) if len(column) else np.nan for column in sizes])


def _units(axis: Axis) -> Array:
    return axis.coords.get("unit", texts([""] * len(axis)))


def _spread(values: Array, places: list[int], width: int, factors: Array) -> Array:
    out = np.full((len(values), width), False if values.dtype == bool else np.nan)
    out[:, places] = values if values.dtype == bool else values * factors
    return out


def _factor(path: str, name: str, own: str, wanted: str, ratio: float) -> float:
    """`ratio` is the size of these values against the usual ones."""
    factor = conversion(own, wanted)
    if factor is None:
        raise DataError(
            f"{path}: its {name} is in {own}, which cannot be matched with {wanted}. Use one kind of table."
        )
    if (own and wanted) or not abs(np.log10(ratio)) > 2.5:
        return factor
    if own in PPM_PER_UNIT or wanted in PPM_PER_UNIT:  # the other side is in percent or ppm, without saying which
        for unstated in ("ppm", "%"):
            factor = conversion(own or unstated, wanted or unstated) or 1.0
            if abs(np.log10(ratio * factor)) < 1.5:
                return factor
    raise DataError(
        f"{path}: its {name} is about {ratio:.2g} times the usual level, so it is plainly in another unit. "
        f"Convert it, or state the units in the headings, as in '{name} (%)'."
    )


def match_peaks(picks: Sequence[Pick], target: Axis | None) -> tuple[list[Pick], Axis]:
    """One table from peak lists: by name where a peak has one, and otherwise by retention time."""
    records = [record for _, record in picks]
    fullest = max(records, key=lambda record: len(record.axis))
    anchors = target.coords["retention_time"] if target else fullest.axis.values
    times = [record.axis.values - _shift(record, anchors) for record in records]
    axis = target or _consensus(records, times)
    places = {folded(name): place for place, name in enumerate(axis.values)}
    matched = []
    for (source, record), own_times in zip(picks, times, strict=True):
        columns, distance = nearest(own_times, axis.coords["retention_time"])
        named = np.array([places.get(folded(name), -1) for name in record.axis.coords["name"]], int)
        known = (named >= 0) | (distance <= 2 * RETENTION_TOLERANCE) | (target is None)
        areas = np.bincount(np.where(named >= 0, named, columns)[known], record.values[0][known], len(axis)).astype(
            float
        )
        meta = record.meta | ({"alert": new_peak_alert(record.axis.values[~known], "min")} if target else {})
        cells = {"below_detection": areas[None] == 0}
        matched.append((source, replace(record, values=areas[None], axis=axis, meta=meta, cells=cells)))
    return matched, axis


def _shift(record: Record, anchors: Array) -> float:
    """The offset of a run's times that brings most of its peaks onto the anchors."""
    if len(record.axis) < 5 or not len(anchors):
        return 0.0
    offsets = (record.axis.values[:, None] - anchors).ravel()
    offsets = offsets[np.abs(offsets) < 5 * RETENTION_TOLERANCE]
    trials = np.linspace(-4, 4, 81) * RETENTION_TOLERANCE
    support = np.exp(-2 * ((offsets[:, None] - trials) / RETENTION_TOLERANCE) ** 2).sum(axis=0)
    return float(trials[np.argmax(support - 1e-3 * np.abs(trials))])


def _consensus(records: Sequence[Record], times: Sequence[Array]) -> Axis:
    every = np.concatenate(times)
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
