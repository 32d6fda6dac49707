"""`spectra info`: what a file, folder or result holds."""

from collections import Counter
from collections.abc import Sequence

from spectra.core.errors import counted, listing
from spectra.core.memory import Budget
from spectra.io.combine.signals import signal_names
from spectra.io.discovery.inventory import take_inventory
from spectra.io.files import is_results
from spectra.io.options import Input
from spectra.io.record import Record
from spectra.io.results import read_results
from spectra.io.tables.measurements import GridRecord
from spectra.report.abridging import abridged
from spectra.report.summary import summary_text


def describe(paths: Sequence[str], options: Input) -> str:
    if len(paths) == 1 and is_results(paths[0]):
        results = read_results(paths[0])
        return (
            f"{paths[0]}: results of `spectra {results.attrs['kind']}`, "
            f"with the groups {listing(results.children, 30)}.\n{summary_text(abridged(results, to_draw=False))}"
        )
    found = take_inventory(paths, options, True, Budget(), with_reports=True)
    formats = Counter(source.format for source in found.sources)
    lines = [f"{counted(count, 'file')} of {name}" for name, count in formats.items()]
    for position, name in enumerate(signal_names(found.sources)):
        kinds: dict[str, list[Record]] = {}
        for record in (record for source in found.sources for record in source.records if record.signal == name):
            kinds.setdefault(record.axis.name, []).append(record)
        lines += [
            f"Signal {position}{f' ({name})' if name else ''}: {_about(records)}{_roles(records[0])}"
            for records in kinds.values()
        ]
    lines += found.notes + list(
        dict.fromkeys(note for source in found.sources for record in source.records for note in record.notes)
    )
    return "\n".join(lines + [f"Cannot be read: {path}: {reason}." for path, reason in found.skipped.items()])


def _about(records: list[Record]) -> str:
    first, axis = records[0], records[0].axis
    samples = counted(sum(record.values.shape[0] for record in records), "sample")
    if first.technique == "peaks":
        return f"{samples}, with up to {counted(max(len(record.axis) for record in records), 'peak')}"
    keys = [] if isinstance(first, GridRecord) else [key for key in first.meta if key != "sample"]
    labels = f"\n  Labels: {listing(keys, 20)}" if keys else ""
    if axis.is_table:
        return f"{samples} x {counted(len(axis), 'variable')}: {listing(axis.values, 60)}{labels}"
    alike = "" if all(record.axis.same_as(axis) for record in records) else " in the first; the axes differ"
    return (
        f"{samples} x {len(axis):,} points, "
        f"{axis.name} {axis.extent}{alike}{f', in {first.units}' * bool(first.units)}{labels}"
    )


def _roles(record: Record) -> str:
    """What each column of a table was taken for. The channels of a spectrum are too many to list."""
    titles: dict[str, list[str]] = {role: [] for role in ("name", "axis", "value", "error", "unit", "setting", "label")}
    for title, role in record.roles if isinstance(record, GridRecord) else []:
        titles[role].append(title)
    most = 12 if record.axis.is_spectral else 200
    return "".join(f"\n  {role.capitalize()} columns: {listing(own, most)}" for role, own in titles.items() if own)
