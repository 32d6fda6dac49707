"""Which sources are data, which are damaged exports, and which merely lie beside them."""

import os
from collections.abc import Collection, Iterable

from spectra.core.errors import DataError, counted, listing
from spectra.core.xray import SYMBOLS
from spectra.io.archives import SUFFIXES
from spectra.io.discovery.paths import Listing
from spectra.io.discovery.source import CONVERTED_FORMAT, Source
from spectra.io.record import NotData, TableError, UnreadFormat

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", *SUFFIXES)


def sort_out(sources: list[Source], groups: Iterable[list[Source]]) -> tuple[list[Source], list[Source], list[Source]]:
    """The sources to use, those beside the data, and damaged exports. Each input is a group, with data of its own."""
    paths = {source.path for group in groups for source in _data_among(group)}
    used = [source for source in sources if source.path in paths]
    others = [source for source in sources if source.path not in paths]
    spectra = not all(map(_is_table, used))
    openings = {(_suffix(source), source.opening) for source in used} if others else set()
    suffixes = {suffix for suffix, _ in openings}

    def is_damaged(source: Source) -> bool:
        if source.problem and not isinstance(source.problem, (NotData, TableError)):
            return True
        if isinstance(source.problem, TableError) and not spectra:  # a log or a note can look like a faulty table
            return not used or _suffix(source) in (*suffixes, *TABLE_SUFFIXES)
        if _suffix(source) not in suffixes or source.format.startswith(("HDF5", "Vanta", CONVERTED_FORMAT)):
            return False
        if not source.problem and not _is_table(source):  # a sum spectrum
            return False
        # It is named like the exports. If it is blank, binary or opens as they do, it is one.
        start = source.opening
        alike = any(opening.startswith(start) for _, opening in openings) and (source.problem or spectra)
        return bool(not source.format or not start.strip() or alike)

    damaged = list(filter(is_damaged, others))
    beside = [source for source in others if not is_damaged(source)]
    for source in damaged:
        source.problem = source.problem or DataError("it opens like the other exports but holds no spectrum")
    return used, beside, damaged


def _data_among(sources: list[Source]) -> list[Source]:
    """Exports outrank what was converted from them, and spectra outrank tables unless they only sum the tables up."""
    readable = [source for source in sources if not source.problem]
    exports = [source for source in readable if source.format != CONVERTED_FORMAT] or readable
    tables = list(filter(_is_table, exports))
    spectra = [source for source in exports if not _is_table(source)]
    singles = [source for source in spectra if not os.path.basename(source.path).lower().startswith("sumspectr")]
    only_sums = not singles or (len(singles) == 1 and _is_one_xrf_spectrum(singles[0]))
    if spectra and not (only_sums and any(map(_lists_elements, tables))):
        return singles or spectra
    widest = max((set(source.records[0].axis.values) for source in tables), key=len, default=set())
    return [source for source in tables if not widest or widest & set(source.records[0].axis.values)]


def _is_table(source: Source) -> bool:
    return source.records[0].technique == "table"


def _is_one_xrf_spectrum(source: Source) -> bool:
    first, *others = source.records
    return not others and first.technique == "edxrf" and first.values.shape[0] == 1


def _lists_elements(source: Source) -> bool:
    table = source.records[0]
    return table.values.shape[0] > 1 and len(set(table.axis.values) & set(SYMBOLS)) > 1


def _suffix(source: Source) -> str:
    return os.path.splitext(source.path)[1].lower()


def passed_over(beside: list[Source], listings: Collection[Listing]) -> list[str]:
    """The note on what was not used, by reason."""
    reasons: dict[str, list[str]] = {}
    for source in beside:
        reasons.setdefault(_reason(source), []).append(os.path.basename(source.path))
    superseded = [os.path.basename(path) for found in listings for path in found.superseded]
    if superseded:
        reasons["Beside an Itrax scan's latest results"] = list(dict.fromkeys(superseded))
    hidden = sum(len(found.hidden) for found in listings)
    if hidden:
        reasons.setdefault("With no measurements", []).append(f"{hidden} hidden")
    parts = [f"{reason}: {listing(names)}." for reason, names in reasons.items()]
    total = counted(len(beside) + len(superseded) + hidden, "file")
    return [" ".join([f"Passed over {total}.", *parts])] if parts else []


def _reason(source: Source) -> str:
    if isinstance(source.problem, UnreadFormat):
        return "In a format that spectra does not read"
    if isinstance(source.problem, TableError):
        return "Not understood as a table"
    if source.problem:
        return "With no measurements"
    if source.format == CONVERTED_FORMAT:
        return "Made by spectra convert, and read only if named"
    return "Other tables, read only if named" if _is_table(source) else "Single or sum spectra, read only if named"
