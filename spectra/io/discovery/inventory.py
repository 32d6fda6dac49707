"""Reading every source once, and deciding which are data, which are damaged, and which merely lie beside them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from spectra.core.errors import DataError, counted, listing
from spectra.core.memory import Budget
from spectra.io.archives import SUFFIXES
from spectra.io.discovery.batch import read_all
from spectra.io.discovery.paths import find_sources
from spectra.io.discovery.source import CONVERTED_FORMAT, Source, read_source
from spectra.io.options import Input
from spectra.io.record import NotData, TableError

TECHNIQUE_NAMES = {"edxrf": "EDXRF spectra", "gc": "GC traces", "peaks": "GC traces", "table": "tables", "": "spectra"}
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", *SUFFIXES)


@dataclass
class Inventory:
    """The usable sources, and what to tell the user about the others."""

    sources: list[Source]
    skip_bad: bool = False
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # what was left out as bad, and why

    def reject(self, bad: Sequence[Source]) -> None:
        """Stop at sources with a problem or, on request, list them and go on."""
        if not bad:
            return
        paths = {source.path for source in bad}
        self.sources = [source for source in self.sources if source.path not in paths]
        if not self.skip_bad or not self.sources:
            more = [f"{counted(len(bad) - 5, 'more file')} cannot be read."] * (len(bad) > 5)
            raise DataError("\n".join([*(source.complaint for source in bad[:5]), *more]))
        self.skipped |= {source.path: str(source.problem) for source in bad}


def take_inventory(
    inputs: Sequence[str], options: Input, skip_bad: bool, budget: Budget, *, with_reports: bool = False
) -> Inventory:
    paths, hidden = find_sources(inputs)
    sheet = options.samples and os.path.abspath(options.samples)
    paths = [path for path in paths if path != sheet or len(paths) == 1]
    if not paths:
        raise DataError(f"{listing(inputs)}: there are no files here. Give the folder that holds the exports.")
    if with_reports:
        sources = [read_source(path, options, with_reports=True) for path in paths]
    else:
        sources = read_all(paths, options, budget)
    used, beside, damaged = _sort_out(sources)
    if not used and not damaged:
        reasons = "\n".join(f"{source.path}: {str(source.problem).rstrip('.')}." for source in sources[:5])
        raise DataError(
            f"{reasons}\nNothing here can be read. Export the data as text, or see the formats in the manual."
        )
    result = Inventory(used, skip_bad)
    result.reject(damaged)
    if beside or hidden:
        names = [os.path.basename(source.path) for source in beside] + [f"{hidden} hidden"] * (hidden > 0)
        result.notes.append(
            f"Passed over {counted(len(beside) + hidden, 'file')} with no measurements: {listing(names)}."
        )
    return result


def require_one_technique(sources: Sequence[Source]) -> None:
    kinds = {TECHNIQUE_NAMES[source.records[0].technique] for source in sources}
    if len(kinds - {"spectra"}) > 1:
        raise DataError(mixture(sources, [TECHNIQUE_NAMES[source.records[0].technique] for source in sources]))


def mixture(sources: Sequence[Source], kinds: Sequence[str]) -> str:
    """The message for sources that cannot stand in one model."""
    examples = dict(zip(reversed(kinds), reversed(sources), strict=True))
    parts = [
        f"  {kind}: {counted(count, 'file')}, such as {examples[kind].path}" for kind, count in Counter(kinds).items()
    ]
    return "\n".join(
        ["The input mixes unlike data:", *parts, "Choose one kind, by its subfolder or a pattern such as '*.mca'."]
    )


def _sort_out(sources: list[Source]) -> tuple[list[Source], list[Source], list[Source]]:
    """Split into the sources to use, those beside the data, and damaged exports."""
    readable = [source for source in sources if not source.problem]
    used = [source for source in readable if source.format != CONVERTED_FORMAT] or readable
    spectra = [source for source in used if source.records[0].technique != "table"]
    if spectra:
        used = spectra
    elif used:
        widest = max((set(source.records[0].axis.values) for source in used), key=len)
        used = [source for source in used if not widest or widest & set(source.records[0].axis.values)]
    paths = {source.path for source in used}
    others = [source for source in sources if source.path not in paths]
    openings = {(_suffix(source), source.opening) for source in used} if others else set()
    suffixes = {suffix for suffix, _ in openings}

    def is_damaged(source: Source) -> bool:
        if source.problem and not isinstance(source.problem, (NotData, TableError)):
            return True
        if isinstance(source.problem, TableError) and not spectra:  # a log or a note can look like a faulty table
            return not used or _suffix(source) in (*suffixes, *TABLE_SUFFIXES)
        if _suffix(source) not in suffixes or source.format.startswith(("HDF5", CONVERTED_FORMAT)):
            return False
        # It is named like the exports. If it is blank, binary or opens as they do, it is one.
        start = source.opening
        alike = any(opening.startswith(start) for _, opening in openings) and (source.problem or spectra)
        return bool(not source.format or not start.strip() or alike)

    damaged = list(filter(is_damaged, others))
    for source in damaged:
        source.problem = source.problem or DataError("it opens like the other exports but holds no spectrum")
    return used, [source for source in others if not is_damaged(source)], damaged


def _suffix(source: Source) -> str:
    return os.path.splitext(source.path)[1].lower()
