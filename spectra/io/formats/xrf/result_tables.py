"""Vendors' element tables whose layout a plain table reader cannot follow.

Vanta and Niton tables are plain tables, and need no module.
"""

import re

from spectra.core.arrays import texts
from spectra.core.errors import DataError
from spectra.core.labelled import FLAG
from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record
from spectra.io.tables.dialect import split_rows
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import table_in
from spectra.io.text import as_utf8


def read_bruker(export: Export) -> list[Record]:
    """A new header line precedes every change of columns."""
    heading: list[str] = []
    assays = []
    for row in split_rows(export.data):
        if row[0].lower() == "file #":
            heading = row
        elif heading:
            if len(row) < len(heading) - 1:
                raise DataError(f"its assay {row[0]} is cut short")
            assays.append(dict(zip(heading, row, strict=False)))
    names = list(dict.fromkeys(name for assay in assays for name in assay if name))
    rows = [[assay.get(name, "") for name in names] for assay in assays]
    return [table_in(Grid.of_rows([names, *rows], export.options), export.options, unit="%", only_elements=True)]


def read_panalytical(export: Export) -> list[Record]:
    """Each element stands above four columns, of which C is the concentration."""
    lines = split_rows(export.data)
    if len(lines) < 3:
        raise damaged("it holds no results below its two lines of titles")
    elements, heading, *rows = lines
    names, element = [], ""
    for above, title in zip([*elements, *[""] * len(heading)], heading, strict=False):
        element = above or element
        names.append({"C": element, "Unit": f"{element} unit"}.get(title, "") if element else title)
    kept = [[cell for name, cell in zip(names, row, strict=False) if name] for row in [names, *rows]]
    record = table_in(Grid.of_rows(kept, export.options), export.options, only_elements=True)
    summaries = texts(
        cell if str(cell).startswith(("Ave of", "SDev of")) else "" for cell in record.meta.get("Seq", ())
    )
    if summaries.any():
        record.meta[f"{FLAG}:summary_of_rows"] = summaries
    return [record]


def read_itrax(export: Export) -> list[Record]:
    grid = Grid.of_text(as_utf8(export.data), export.options)
    return [table_in(grid, export.options, unit="counts", only_elements=True)]


ITRAX = Format("Itrax results", lambda head: b"\tvalidity\te-gain" in head, read_itrax)
FORMATS = [
    Format("Bruker Results.csv", re.compile(rb'\s*"?file #"?[,;\t]"?datetime').match, read_bruker),
    Format("PANalytical results", re.compile(rb"\tiraw *\tinet *\tc *\tunit").search, read_panalytical),
    ITRAX,
]
