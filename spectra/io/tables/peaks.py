"""A grid as lists of peaks: a row for each, with its retention time and its size."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import listing
from spectra.io.axes import stated_unit, time_units
from spectra.io.record import Record, peak_list
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import GridRecord, column_roles
from spectra.io.tables.roles import MEASURED, element_share, is_compound, quantity_of

COMPOUND_NAME = r"(compound|component|peak|analyte)[ _]?name|name|compound|component|analyte|library/id"
RUN_NAME = r"run|(data |primary )?file( ?name)?|injection( name)?|chromatogram"
SIGNAL_NAME = r"(signal|channel|detector)( name)?"


def quantity_columns(grid: Grid, *kinds: str) -> list[int]:
    """The numeric columns that are headed by a quantity alone, such as "Area", in the order of `kinds`."""
    found = {c: quantity_of(title) for c, title in enumerate(grid.header) if title[:1] and not title[0].isdigit()}
    bare = [column for column, quantity in found.items() if quantity.kind and not quantity.subject]
    return [column for kind in kinds for column in bare if found[column].kind == kind and grid.has_numbers(column)]


def peak_lists_in(grid: Grid) -> list[Record]:
    """One list for each run and detector, or none if the grid has no retention times and sizes of peaks."""
    sizes = quantity_columns(grid, "area", *MEASURED)
    times = quantity_columns(grid, "retention")
    if quantity_columns(grid, "area", "height"):  # beside those, any time is a retention time
        times += [column for column in grid.titled(r"(time|zeit)[ _]*([(\[]?\w+[)\]]?)?") if grid.has_numbers(column)]
    compounds = [title for title in grid.header if is_compound(title, plainly=True)]
    if not times or not sizes or element_share(grid.header) or len(compounds) > max(len(grid.header) / 3, 1):
        return []
    time, size = times[0], sizes[0]
    if grid.header.count(grid.header[size]) > 1:
        raise grid.unclear(f"several columns are headed {grid.header[size]}", "Give each run a file of its own")
    named = grid.titled(COMPOUND_NAME)
    compound = sorted(named, key=lambda column: grid.header[column].lower() == "name")[:1]
    run = [*grid.naming_columns(plainly=True), *grid.titled(RUN_NAME), *(set(named) - set(compound))][:1]
    signal = [column for column in grid.titled(SIGNAL_NAME) if len(set(grid.text(column)) - {""}) > 1][:1]
    roles = column_roles(grid, name=run, axis=[time, *compound], value=[size])
    per_minute = time_units(grid.header[time]) or 1
    records: list[Record] = []
    for sample, of_run in (grid.grouped(run[0]) if run else {"": grid}).items():
        for detector, rows in (of_run.grouped(signal[0]) if signal else {"": of_run}).items():
            minutes, amounts = rows.numbers(time) / per_minute, rows.numbers(size, strict=True)
            names = list(rows.text(compound[0])) if compound else None
            _require_one_run(rows, minutes[amounts > 0])
            peaks = peak_list(minutes, amounts, names, stated_unit(grid.header[size]), detector)
            meta = {"sample": sample} if sample else {}
            notes = [*grid.notes, f"Took {grid.header[size]} as the size of each peak."] if sizes[1:] else grid.notes
            records.append(
                GridRecord(peaks.values, peaks.axis, "peaks", peaks.units, peaks.signal, meta, notes=notes, roles=roles)
            )
    return records


def _require_one_run(rows: Grid, minutes: Array) -> None:
    """Peaks of one time would be added up. If many are, the rows are of several runs."""
    times = np.sort(minutes[np.isfinite(minutes)])
    repeats = np.diff(times) < 0.01
    starts_again = (np.diff(minutes) < 0).any()
    if len(repeats) and repeats.mean() > 0.3 and (starts_again or len(times) < 100):
        raise rows.unclear(
            f"it lists peaks at the same times again and again, such as {listing(times[1:][repeats].round(2), 3)} min",
            "Give each run a name of its own, in a column headed Sample",
        )
