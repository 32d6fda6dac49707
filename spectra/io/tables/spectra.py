"""Spectra and traces in a grid, and the ways in which they lie down its columns."""

import re

import numpy as np

from spectra.core.arrays import folded, texts
from spectra.core.errors import listing
from spectra.io.axes import is_axis_title, stated_unit
from spectra.io.options import Input
from spectra.io.record import Record, linear_axis
from spectra.io.tables.evidence import FEWEST_CHANNELS, axis_with_notes, is_smooth, unlike_samples
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import GridRecord, column_roles, name_column
from spectra.io.tables.peaks import SIGNAL_NAME
from spectra.io.tables.roles import BOOKKEEPING, element_of, element_share, error_of, naming_rank
from spectra.io.tables.spectra_in_rows import spectra_in_rows

FEWEST_UNTITLED_POINTS = 100  # fewer rows under no axis title are more likely a table
ENDING = r"[ _.#-]*(\d+|[a-d])?( *[(\[].*)?"
DETECTOR = re.compile(r"(?<![a-z])((fid|tcd|ecd|fpd|npd|pid|tic|bpc|[ex]ic|msd|dad|uv)\d?[a-h]?|\d+ ?(kv|nm))(?![a-z])")
DETECTOR_UNIT = re.compile(r"[pnµμum]?(A|V|AU)|counts?|cps|%")
SIGNAL = re.compile(
    r"((raw|net|gross|measured) ?)?(counts?|cps|intensity|int|signal|value|response|abundance|data|spectrum|y)"
    r"( *[(\[].*)?"
    rf"|((net|raw|gross) )?(counts?|signal|det(ector)?|channel|ch|beam|mca|filter){ENDING}"
    rf"|.*{DETECTOR.pattern}.*|(front|back)( ?(signal|det).*)?"
)
HELPER = re.compile(
    rf"((\w+ )?(fit(ted)?|background|baseline)|bkg|bg|continuum|residuals?|pile-?up|model|smoothed|corrected|step|roi"
    rf"|mean|average|sum|total){ENDING}|.*(temp(erature)?|pressure|flow)\b.*"
)
UNNAMED_AXIS = re.compile(r"\W*(x|index|points?|scan|bin|2 ?-?(theta|θ)|angle|(raman )?shift|m/z|nm|cm-1)?( *[(\[].*)?")


def spectra_in(grid: Grid, options: Input) -> list[Record]:
    """The spectra or traces, or no records if the grid is a table."""
    if options.layout == "rows":
        return spectra_in_rows(grid, options)
    if options.layout == "long":
        return _stacked(grid, options)
    upright = _stacked(grid, options) or _side_by_side(grid, options) or _in_columns(grid, options)
    return upright if upright or options.layout else spectra_in_rows(grid, options)


def _stacked(grid: Grid, options: Input) -> list[Record]:
    """One run below another, with its sample or its detector named in every row."""
    if not 3 <= len(grid.header) <= 8 or not any(map(is_axis_title, grid.header)):
        return []
    signals = [column for column in grid.titled(SIGNAL_NAME) if not grid.is_numeric(column)]
    names = sorted({*grid.naming_columns(), *grid.titled("run|file")})
    for column in names + signals:
        if 1 < len(set(grid.text(column))) <= len(grid) / FEWEST_UNTITLED_POINTS:
            rest = [other for other in range(len(grid.header)) if other != column]
            records: list[Record] = []
            for name, rows in grid.grouped(column).items():
                if not (run := _stacked(rows.only(rest), options) or _in_columns(rows.only(rest), options, True)):
                    return []
                for record in run:
                    record.signal = name if column in signals else record.signal
                    record.meta |= {} if column in signals else {"sample": name}
                records += run
            return records
    return []


def _side_by_side(grid: Grid, options: Input) -> list[Record]:
    """Each column of values has an axis of its own before it."""
    starts = range(0, len(grid.header), 2)
    titles = grid.header[::2]
    titled = all(map(is_axis_title, titles)) or not any(titles) or not any(grid.header[1::2])
    if len(grid.header) < 4 or len(grid.header) % 2 or not titled or not all(_is_axis(grid, c) for c in starts):
        return []
    names = [grid.header[c + 1] or ("" if is_axis_title(grid.header[c]) else grid.header[c]) for c in starts]
    are_signals = len(set(names)) > 1 and any(SIGNAL.fullmatch(folded(name)) for name in names)
    records: list[Record] = []
    for place, (column, name) in enumerate(zip(starts, names, strict=True), 1):
        pair = grid.only([column, column + 1]).rows(np.isfinite(grid.numbers(column)))
        record = _on_axis(pair, 0, [1], options)
        if are_signals and not options.layout:
            record.signal = name
        else:
            record.meta["sample"] = name or str(place)
        records.append(record)
    return records


def _is_axis(grid: Grid, column: int) -> bool:
    """Whether it runs one way, in steps of about one size. The times of peaks rise too, but in any steps."""
    if not grid.is_numeric(column):
        return False
    positions = grid.numbers(column)
    if not (known := np.isfinite(positions)).all():
        positions = positions[known]
    if len(positions) < 8 or positions[0] == positions[-1]:
        return False
    steps = np.diff(positions if positions[-1] > positions[0] else positions[::-1])
    return bool(
        np.count_nonzero(steps < 0) <= len(steps) / 100 and (len(steps) > 500 or steps.std() < 0.6 * steps.mean())
    )


def _in_columns(grid: Grid, options: Input, one_sample: bool = False) -> list[Record]:
    """Columns of values beside an axis. They are signals or helpers of one sample, unless they are plainly samples."""
    header, long = grid.header, len(grid) >= FEWEST_UNTITLED_POINTS
    numeric = [column for column in range(len(header)) if grid.is_numeric(column)]
    named = [column for column in name_column(grid, range(len(header))) if naming_rank(header[column]) is not None]
    if not numeric or any((grid.text(column) != grid.text(column)[0]).any() for column in named):
        return []
    rising = [c for place, c in enumerate(numeric) if (place < 3 or is_axis_title(header[c])) and _is_axis(grid, c)]
    counting = [column for column in rising if (np.diff(grid.numbers(column)) == 1).all()]
    titled = [column for column in rising if is_axis_title(header[column])]
    leading = [c for c in rising if c == 0 or (c == 1 and 0 in counting and len(header) > 2)]
    axes = sorted(titled, key=lambda column: column in counting or "chan" in folded(header[column])) or leading[::-1]
    if not axes:
        return _without_axis(grid, numeric, options)
    axis = axes[0]
    filled = [column for column in numeric if column != axis and grid.has_numbers(column)]
    columns = [column for column in filled if column not in (*axes, *counting)] or filled[-1:]
    if titled and long and not filled:
        raise grid.unclear("it has an axis, but no values beside it", "Export it again")
    titles = [folded(header[column]) for column in columns]
    is_plain = all(not title or SIGNAL.fullmatch(title) or HELPER.fullmatch(title) for title in titles)
    of_elements = element_share(header) > 0.3 or all(element_of(header[column]) for column in columns)
    if not columns or (of_elements and not (titled and long and "time" not in folded(header[axis]))):
        return []
    if not (options.layout or options.axis_unit or (titled and is_plain) or (titled and long)):
        if len(grid) < (FEWEST_CHANNELS if titled else FEWEST_UNTITLED_POINTS) or len(numeric) < len(header):
            return []
        is_unnamed = UNNAMED_AXIS.fullmatch(folded(header[axis]))
        if not (is_plain and len(columns) == 1) and not is_smooth(grid.matrix(columns)):
            return []
        if not (titled or is_unnamed or is_plain):
            if BOOKKEEPING.fullmatch(folded(header[axis])):
                return []
            raise grid.unclear(
                f"its column {header[axis]} rises, but is not named as an axis is",
                "Set input.layout to `rows` for a table, or to `columns` for spectra",
            )
    return _samples_or_signals(grid, axis, columns, options, one_sample)


def _samples_or_signals(grid: Grid, axis: int, columns: list[int], options: Input, one_sample: bool) -> list[Record]:
    header = grid.header
    if len(columns) == 1 or (options.layout == "columns" and not one_sample):
        return [_on_axis(grid, axis, columns, options)]
    signals = [column for column in columns if SIGNAL.fullmatch(folded(header[column]))]
    detectors = {tuple(DETECTOR.findall(folded(header[column]))) for column in signals}
    if len(signals) > 1 and len(detectors) == 1 and all(detectors):  # run1_FID and run2_FID
        signals = []
    helpers = [c for c in columns if c not in signals and _is_helper(header[c])]
    rest = [column for column in columns if column not in helpers] or columns
    if helpers and len(signals) == 1:  # a spectrum and what was worked out from it
        rest = signals
    titles = [header[column] for column in rest]
    units = set(filter(DETECTOR_UNIT.fullmatch, map(stated_unit, titles)))
    if len(rest) > 1 and not (one_sample or signals or len(units) > 1 or options.signals):
        doubtful = unlike_samples(titles, grid.matrix(rest).T)
        if len(doubtful) > len(rest) / 4 * (len(rest) >= 8):
            raise grid.unclear(
                f"the columns beside its axis, such as {listing(filter(None, doubtful), 3) or 'the second'}, are not "
                "plainly samples",
                "Set input.layout to `columns` if they are, choose one with input.signal if they are signals of one "
                "sample, or set input.layout to `rows` for a table",
            )
    elif len(rest) > 1 or options.signals:
        records: list[Record] = []
        for column in columns if options.signals else rest:
            records.append(_on_axis(grid, axis, [column], options))
            records[-1].signal = header[column] or f"column {column + 1}"
        return records
    if left_out := [header[column] for column in columns if column not in rest]:
        grid = grid.noting(f"Left out the columns {listing(left_out)}, which input.signal can choose.")
    return [_on_axis(grid, axis, rest, options)]


def _is_helper(title: str) -> bool:
    is_error = error_of(title) and not title[-1].isdigit()  # "Std 1" is a sample
    return bool(is_error or HELPER.fullmatch(folded(title)) or re.fullmatch(r"°.|.?Pa|m?bar|psi", stated_unit(title)))


def _on_axis(grid: Grid, axis: int, columns: list[int], options: Input) -> GridRecord:
    positions = grid.numbers(axis, strict=True)
    order = slice(None, None, -1 if positions[-1] < positions[0] else 1)
    values = np.ascontiguousarray(grid.matrix(columns, strict=True).T[:, order])
    found, notes = axis_with_notes(grid, positions[order], grid.header[axis], values, options, usual="time")
    roles = column_roles(grid, axis=[axis], value=columns)
    if len(columns) == 1:
        return GridRecord(values, found, "", stated_unit(grid.header[columns[0]]), notes=notes, roles=roles)
    names = texts(grid.header[column] or place for place, column in enumerate(columns, 1))
    return GridRecord(values, found, "", meta={"sample": names}, notes=notes, roles=roles)


def _without_axis(grid: Grid, numeric: list[int], options: Input) -> list[Record]:
    """Counts alone, with a row for each channel."""
    if len(grid) < FEWEST_UNTITLED_POINTS or len(numeric) < len(grid.header) or any(map(element_of, grid.header)):
        return []
    if any(map(is_axis_title, grid.header[:3])) and any(SIGNAL.fullmatch(folded(title)) for title in grid.header):
        raise grid.unclear(
            "its axis does not run steadily one way", "Give each run a file of its own, or name it in a column Sample"
        )
    if len(numeric) > 1 and not options.layout:
        values = grid.matrix(numeric)
        if len(grid) > 2 * len(numeric) and is_smooth(values) and not unlike_samples([""] * len(numeric), values.T):
            raise grid.unclear(
                "its columns run as spectra do, but have no axis",
                "Set input.layout to `columns` if each is a spectrum, or to `rows` if each row is a sample",
            )
        return []
    values, roles = grid.matrix(numeric, strict=True).T, column_roles(grid, value=numeric)
    meta = {"sample": texts(title or place for place, title in enumerate(grid.header, 1))} if numeric[1:] else {}
    return [GridRecord(values, linear_axis("channel", len(grid)), "", meta=meta, notes=grid.notes, roles=roles)]
