"""The page's tables, and the summary with its sample names marked."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from spectra.analyses import ANALYSES
from spectra.core.arrays import Array, as_text, folded
from spectra.report.samples import Column, class_result, group_columns, names_of
from spectra.report.summary import analyses_of, findings, flagged_rows, title_of
from spectra.report.tables import Table, table_over

MOST_ROWS, MOST_COLUMNS = 200, 60
MOST_PRINTED = 2000
LINE_LETTERS, CELL_LETTERS = 105, 28  # that fit across a printed page, and past which a cell's text wraps
BACKGROUND = ("Input", "Model")  # the findings that are no verdict


class Listing(NamedTuple):
    """`blocks` are narrow enough to print: rows of cells under a row of titles. Each repeats the first column."""

    title: str
    blocks: list[list[tuple[str, ...]]]
    note: str = ""


def linked_findings(results: xr.DataTree) -> list[dict[str, Any]]:
    """Each line as its status, if it starts with one, and its pieces of text with the row that each names, or -1."""
    rows = {name: row for row, name in enumerate(names_of(results))}
    classified = class_result(results)
    classes = set() if classified is None else set(classified["class"].values)
    found = []
    for title, lines in findings(results):
        text = "\n".join(lines)
        named = {} if title in BACKGROUND else {name: row for name, row in rows.items() if name and name in text}
        found.append(
            {
                "title": title,
                "is_verdict": title not in BACKGROUND,
                "lines": [_linked(line, named, classes) for line in lines],
            }
        )
    return found


def _linked(line: str, rows: dict[str, int], classes: set[str]) -> tuple[str, list[tuple[str, int]]]:
    """A name counts only where it heads a verdict or stands in a list, since a sample may be called "1" or "Rb"."""
    word, _, rest = line.partition(" ")
    status, line = (word, rest.lstrip()) if word in ("fail", "warning") else ("", line)
    present = [name for name in rows if name in line and (status or name not in classes)]
    names = "|".join(map(re.escape, sorted(present, key=len, reverse=True)))
    pattern = rf"^({names})(?=:)" if status else rf"(?:^|(?<=[:,] )|(?<= and ))({names})(?=[,;:.](?: |$)| \(| and |$)"
    pieces = re.split(pattern, line) if names else [line]
    return status, [(piece, rows[piece] if place % 2 else -1) for place, piece in enumerate(pieces)]


def listings(results: xr.DataTree) -> Iterator[tuple[str, Listing]]:
    """Each with its section. What analyses say of each sample is in the table of samples instead."""
    for name, group in analyses_of(results).items():
        for dim, wanted in ANALYSES.find(group.attrs["analysis"]).tables.items():
            if dim != "sample" and len(table := _chosen(group, dim, wanted)) > 1:
                yield title_of(name), _listing(f"By {dim}", table)
    if "regions" in results.children and results["regions"].sizes.get("region"):
        yield (
            "Map",
            _listing("Unusual regions", _chosen(results["regions"].dataset, "region", ["y", "x", "pixels", "cause"])),
        )
    if "pca" in results.children:
        yield (
            "Principal components",
            _listing("Components", _chosen(results["pca"].dataset, "component", ["explained_variance"])),
        )


def printed_verdicts(results: xr.DataTree, columns: list[Column]) -> Listing | None:
    """Every sample's, or of very many the flagged. A map's are its regions."""
    verdicts = {one.name: one.values for one in columns if one.kind == "verdict" and as_text(one.values).any()}
    if not verdicts or "images" in results.children:
        return None
    total = results.attrs["totals"]["samples"]
    flagged = flagged_rows(results) if "pca" in results.children else np.empty(0, int)
    doubtful = np.flatnonzero(np.any([as_text(values) == "unassigned" for values in verdicts.values()], axis=0))
    rest = np.arange(total if total <= MOST_PRINTED else 0)
    rows = np.array(list(dict.fromkeys(np.concatenate([flagged, doubtful, rest]).tolist())), int)[:MOST_PRINTED]
    groups = {one.name: as_text(one.values) for one in columns if folded(one.name) in group_columns(results)}
    table = {name: values[rows] for name, values in ({"sample": names_of(results)} | groups | verdicts).items()}
    note = f"Of {total:,} samples, {len(rows):,} that are flagged or unassigned. `spectra export` writes all."
    return Listing(
        "Every verdict", _blocks(table, 2 * LINE_LETTERS // 3 + 2 * CELL_LETTERS), note * (len(rows) < total)
    )


def _chosen(group: xr.Dataset, dim: str, wanted: list[str] | None) -> Table:
    table = table_over(group, dim)
    if wanted is None:
        return table
    return {
        key: values
        for start in [dim, *wanted]
        for key, values in table.items()
        if key == start or (start != dim and key.startswith(start))
    }


def _listing(title: str, table: Table) -> Listing:
    shown = {name.replace("_", " "): values[:MOST_ROWS] for name, values in list(table.items())[:MOST_COLUMNS]}
    is_cut = len(next(iter(table.values()))) > MOST_ROWS or len(table) > MOST_COLUMNS
    return Listing(title, _blocks(shown, LINE_LETTERS), "Shortened. `spectra export` writes the whole table." * is_cut)


def _blocks(table: Table, room: int) -> list[list[tuple[str, ...]]]:
    first, *columns = [[name, *spelt(values)] for name, values in table.items()]
    blocks, used = [[first]], _letters(first)
    for column in columns:
        if used + _letters(column) > room and len(blocks[-1]) > 1:
            blocks.append([first])
            used = _letters(first)
        blocks[-1].append(column)
        used += _letters(column)
    return [list(zip(*block, strict=True)) for block in blocks]


def _letters(column: list[str]) -> int:
    title, *cells = column
    return min(max(map(len, [*title.split(), *cells, ""])), CELL_LETTERS) + 3


def spelt(values: Array) -> list[str]:
    """Four digits, but never fewer than stand before the point."""
    if values.dtype.kind == "f":
        return ["" if np.isnan(one) else f"{one:.0f}" if 1e4 <= abs(one) < 1e12 else f"{one:.4g}" for one in values]
    return ["yes" if value else "no" for value in values] if values.dtype == bool else list(as_text(values))
