"""Reading every source once, and accounting for each input that the user gave."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from spectra.core.arrays import folded
from spectra.core.errors import DataError, counted, listing
from spectra.core.memory import Budget
from spectra.io.discovery.batch import read_all
from spectra.io.discovery.paths import in_order, list_input
from spectra.io.discovery.positions import table_of_positions
from spectra.io.discovery.sorting import passed_over, sort_out
from spectra.io.discovery.source import CONVERTED_FORMAT, Source, read_source
from spectra.io.options import Input
from spectra.io.record import NotData

TECHNIQUE_NAMES = {"edxrf": "EDXRF spectra", "gc": "GC traces", "peaks": "GC traces", "table": "tables", "": "spectra"}


@dataclass
class Inventory:
    """The usable sources, and what to tell the user about the others."""

    sources: list[Source]
    skip_bad: bool = False
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # what was left out as bad, and why
    positions: list[str] = field(default_factory=list)  # the table that gives the spectra's places, if there is one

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
    listings = {given: list_input(given) for given in inputs}
    sheet = options.samples and os.path.abspath(options.samples)
    paths = in_order(listings.values())
    paths = [path for path in paths if path != sheet or len(paths) == 1]
    if not paths:
        raise DataError(f"{listing(inputs)}: there are no files here. Give the folder that holds the exports.")
    if with_reports:
        sources = [read_source(path, options, with_reports=True) for path in paths]
    else:
        sources = read_all(paths, options, budget)
    positions = table_of_positions(sources, options)
    sources = [source for source in sources if source.path not in positions]
    by_path = {source.path: source for source in sources}
    groups = {
        given: [by_path[path] for path in found.paths if path in by_path]
        for given, found in listings.items()
        if (found.paths != [sheet] or sheet in by_path) and not (positions and found.paths == positions)
    }
    used, beside, damaged = sort_out(sources, groups.values())
    if not used and not damaged:
        reasons = "\n".join(f"{source.path}: {str(source.problem).rstrip('.')}." for source in sources[:5])
        raise DataError(
            f"{reasons}\nNothing here can be read. Export the data as text, or see the formats in the manual."
        )
    for given, group in groups.items():
        if listings[given].named:
            group[0].named = True
    result = Inventory(used, skip_bad, positions=positions)
    result.reject(damaged + _fruitless(groups, {source.path for source in used + damaged}))
    result.notes += passed_over([source for source in beside if not source.named], listings.values())
    _require_no_copies(used)
    _name_setups(used, options.signals)
    return result


def _fruitless(groups: dict[str, list[Source]], accounted: set[str]) -> list[Source]:
    """The inputs that would add nothing. Whoever gave them expects otherwise."""
    fruitless = []
    for given, group in groups.items():
        if any(source.path in accounted for source in group):
            continue
        if group and group[0].named:
            fruitless.append(group[0])
        else:
            example = f" ({os.path.basename(group[0].path)}: {group[0].problem})" if group else ""
            fruitless.append(Source(os.path.abspath(given), problem=NotData(f"nothing in it can be read{example}")))
    return fruitless


def _require_no_copies(sources: list[Source]) -> None:
    """A converted archive may join new exports, but not those that it was made from."""
    exports = {source.checksum: source.path for source in sources if source.checksum}
    for archive in (source for source in sources if source.format == CONVERTED_FORMAT):
        held = set(archive.records[0].meta.get("checksum", ()))
        if twice := [path for checksum, path in exports.items() if checksum in held]:
            raise DataError(f"{archive.path}: it already holds {listing(twice, 3)}. Give one or the other.")


def _name_setups(sources: list[Source], wanted: list[str]) -> None:
    """Detectors, tubes and filters that differ between files make different signals."""
    records = [record for source in sources for record in source.records if record.setup]
    if not records:
        return
    shared = set.intersection(*map(set, {record.setup for record in records}))
    unsaid = {part for part in shared if not any(folded(part) in folded(name) for name in wanted)}
    for record in records:
        record.signal = " ".join([*(part for part in record.setup if part not in unsaid), record.signal]).strip()


def require_one_technique(sources: Sequence[Source]) -> None:
    kinds = {TECHNIQUE_NAMES[source.records[0].technique] for source in sources}
    if len(kinds - {"spectra"}) > 1:
        message = mixture(sources, [TECHNIQUE_NAMES[source.records[0].technique] for source in sources])
        raise DataError(message + (" A sample sheet goes after --samples." if "tables" in kinds else ""))


def mixture(sources: Sequence[Source], kinds: Sequence[str]) -> str:
    """The message for sources that cannot stand in one model."""
    examples = dict(zip(reversed(kinds), reversed(sources), strict=True))
    parts = [
        f"  {kind}: {counted(count, 'file')}, such as {examples[kind].path}" for kind, count in Counter(kinds).items()
    ]
    return "\n".join(
        ["The input mixes unlike data:", *parts, "Choose one kind, by its subfolder or a pattern such as '*.mca'."]
    )
