"""Peak lists side by side: a line of run names, a line of column names, then those columns for each run."""

import re
from itertools import zip_longest

from spectra.core.arrays import texts
from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, peak_list
from spectra.io.tables.dialect import split_rows
from spectra.io.tables.grid import Grid
from spectra.io.text import decimal_mark

HEADING = re.compile(rb'\s*[^\r\n]+[\r\n]+"?(time|rt)"?[\t,;]"?area"?[\t,; ]*[\r\n]')


def read(export: Export) -> list[Record]:
    lines = split_rows(export.data)
    rows = lines[2:]
    names = list(filter(None, lines[0])) if rows else []
    mark = export.options.decimal or decimal_mark(" ".join(cell for row in rows for cell in row).encode())
    cells = list(map(texts, zip_longest(*rows, fillvalue="")))
    if len(cells) < 2 * len(names) or any(column.any() for column in cells[2 * len(names) :]):
        raise damaged("it does not have two columns for each run that it names")
    grid = Grid([name for name in names for _ in ("time", "area")], cells, mark)
    columns = [grid.numbers(column, strict=True) for column in range(len(grid.header))]
    return [peak_list(columns[2 * run], columns[2 * run + 1], sample=name) for run, name in enumerate(names)]


def _matches(head: bytes) -> bool:
    """A title above a single list looks alike, but has two columns to its one name."""
    lines = head.strip().splitlines()
    return bool(HEADING.match(head)) and len(lines) > 2 and len(re.findall(rb"[\t,;]", lines[2])) > 2


FORMAT = Format("Peak lists", _matches, read)
