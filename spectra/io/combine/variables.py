"""Tables from several files, brought onto one list of variables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, counted, listing
from spectra.io.combine.signals import Signal
from spectra.io.record import Record
from spectra.io.tables.roles import variable_key
from spectra.io.tables.units import conversion

LEVELS = ("smallest", "typical", "largest")
FEWEST_TO_SHOW_A_UNIT = 3  # fewer rows that are far off may be odd samples
READING = re.compile(r"sample|date.*|time|reading.*|file #")  # the labels that tell one reading from another


class Usual(NamedTuple):
    """What is known of a variable, by which a mistaken unit is noticed."""

    name: str
    unit: str
    smallest: float
    typical: float
    largest: float


def align_tables(signals: Sequence[Signal], notes: list[str], target: Axis | None) -> tuple[list[Signal], Axis]:
    """Line up the columns by name, and convert their units to those first met, or to those of a model's axis."""
    if len(signals) == 1 and not target:
        return list(signals), signals[0][1].axis
    tables = [_described(record.axis, levels(record.values)) for _, record in signals]
    known: dict[str, Usual] = {}
    for table in [_described(target, target.coords)] if target else tables:
        known |= {key: usual for key, usual in table if key not in known}
    axis = Axis.of_variables(
        [usual.name for usual in known.values()], unit=texts(usual.unit for usual in known.values())
    )
    places = {key: place for place, key in enumerate(known)}
    optional = target.coords.get("optional", np.zeros(len(known))) if target else np.ones(len(known))
    needed = [key for key, spare in zip(known, optional, strict=False) if not spare]
    aligned = []
    for (source, record), table in zip(signals, tables, strict=True):
        present = dict(table)
        if absent := [known[key].name for key in needed if key not in present]:
            if len(absent) > len(needed) / 2 or len(needed) - len(absent) < 2:
                raise DataError(f"{source.path}: it lacks variables that the model needs: {listing(absent, 12)}.")
            notes.append(
                f"{Path(source.path).name} lacks {listing(absent, 12)}, "
                f"so its samples were judged on the other {len(needed) - len(absent)} variables."
            )
        columns = [column for column, (key, _) in enumerate(table) if key in known]
        shared = [table[column] for column in columns]
        factors = np.array([_factor(source.path, own, known[key], len(record.values)) for key, own in shared])
        for (_, own), factor in zip(shared, factors, strict=True):
            note = f"Multiplied {own.name} by {factor:g}, to convert from {own.unit}."
            if factor != 1 and note not in notes:
                notes.append(note)
        spread = partial(_spread, places=[places[key] for key, _ in shared], width=len(axis), factors=factors)
        cells = {name: spread(values[:, columns]) for name, values in record.cells.items()}
        aligned.append((source, replace(record, values=spread(record.values[:, columns]), axis=axis, cells=cells)))
    return _without_repeats(aligned, notes), axis


def _without_repeats(signals: list[Signal], notes: list[str]) -> list[Signal]:
    """An instrument's later export often holds its earlier readings again: the same values, names and times."""
    if len({source.path for source, _ in signals}) == 1:
        return signals
    first_seen: dict[tuple[object, ...], str] = {}
    kept = []
    for source, record in signals:
        readings = _readings(record)
        new = np.array([one is None or first_seen.setdefault(one, source.path) == source.path for one in readings])
        if not new.all():
            notes.append(
                f"Counted once {counted((~new).sum(), 'reading')} that {source.path} repeats from another file."
            )
            meta = {name: one[new] if isinstance(one, np.ndarray) else one for name, one in record.meta.items()}
            cells = {name: values[new] for name, values in record.cells.items()}
            record = replace(record, values=record.values[new], meta=meta, cells=cells)
        if new.any():
            kept.append((source, record))
    return kept


def _readings(record: Record) -> list[tuple[object, ...] | None]:
    """What identifies each row, or None if too little does. Blanks, for one, are alike without being the same."""
    names = sorted((name for name in record.meta if READING.fullmatch(folded(name))), key=folded)
    labels = [as_text(record.meta[name]) for name in names if isinstance(record.meta[name], np.ndarray)]
    telling = (np.nan_to_num(record.values) != 0).sum(axis=1) >= 2
    rows = zip(record.values, telling, *labels, strict=True)
    return [(values.tobytes(), *own) if tells and any(own) else None for values, tells, *own in rows]


def levels(values: Array) -> dict[str, Array]:
    """The smallest, median and largest size of each column, leaving out zeros and gaps."""
    sizes = np.sort(np.where(values == 0, np.nan, np.abs(values)), axis=0)  # NaN sorts last
    last = np.maximum(np.count_nonzero(~np.isnan(sizes), axis=0) - 1, 0)
    return dict(zip(LEVELS, np.take_along_axis(sizes, np.array([0 * last, last // 2, last]), axis=0), strict=True))


def _described(axis: Axis, sizes: Mapping[str, Array]) -> list[tuple[str, Usual]]:
    units = axis.coords.get("unit", [""] * len(axis))
    rows = zip(axis.values, units, *(sizes[name] for name in LEVELS), strict=True)
    uses = Counter(map(variable_key, axis.values))  # two lines of one element are two variables
    return [(variable_key(row[0]) if uses[variable_key(row[0])] == 1 else folded(row[0]), Usual(*row)) for row in rows]


def _spread(values: Array, places: list[int], width: int, factors: Array) -> Array:
    out = np.full((len(values), width), False if values.dtype == bool else np.nan)
    out[:, places] = values if values.dtype == bool else values * factors
    return out


def _factor(path: str, own: Usual, usual: Usual, rows: int) -> float:
    """Only stated units are converted. A level that betrays another unit is refused, and never rescaled."""
    is_ppm = own.unit == "%" and usual.typical > 100  # which no percentage can be
    factor = conversion(own.unit, usual.unit or ("ppm" if is_ppm else ""))
    if factor is None:
        raise DataError(
            f"{path}: its {own.name} is in {own.unit}, which cannot be matched with {usual.unit}. "
            "Use one kind of table."
        )
    ratio = factor * own.typical / usual.typical
    far = abs(np.log10(ratio)) > 2.5 and not usual.smallest / 10 < factor * own.typical < 10 * usual.largest
    if (own.unit and usual.unit) or not far or rows < FEWEST_TO_SHOW_A_UNIT:
        return factor
    raise DataError(
        f"{path}: its {own.name} is about {ratio:.2g} times the usual level, so it is plainly in another unit. "
        f"Convert it, or state the units in the headings, as in '{own.name} (%)'."
    )
