"""Reading one source: unpack it, find its format by content, and keep what is wrong with it as its problem."""

import os
import re
from dataclasses import dataclass, field

import numpy as np

from spectra.core.errors import DataError, SpectraError, UsageError
from spectra.io import archives
from spectra.io.damage import unreadable
from spectra.io.discovery.checksums import checksum_of_bytes, checksum_of_path
from spectra.io.discovery.detection import WRAPPED, detect, unwrap, why_unread
from spectra.io.discovery.paths import is_agilent_run
from spectra.io.formats import FORMATS
from spectra.io.formats.arrays import hdf5
from spectra.io.options import Input
from spectra.io.record import Export, Format, NotData, Record, TableError

FIRST_READ = 2**16
EXPORT_SUFFIXES = tuple(suffix for known in FORMATS for suffix in known.suffixes)
READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
RUN_TRACES = r".*\.(ch|ms)"
RUN_REPORTS = [r"result\.xml", r"report(?!00)\d\d\.csv", r"report\.txt", r"results\.csv"]  # best first
CONVERTED_FORMAT = "Output of spectra convert"
REMEDY = "Export it again, or pass --skip-bad to go on without it."
NO_EXPORT_REMEDY = "Leave it out, or pass --skip-bad to go on without it."


@dataclass(slots=True)
class Source:
    path: str
    format: str = ""
    records: list[Record] = field(default_factory=list)
    checksum: str = ""
    opening: bytes = b""  # tells a damaged export from a note with the same suffix
    problem: SpectraError | None = None
    linked: list[str] = field(default_factory=list)  # other files that its values are read from
    named: bool = False  # by the user, rather than found in a folder

    @property
    def complaint(self) -> str:
        cause = str(self.problem).rstrip(".")
        remedy = NO_EXPORT_REMEDY if isinstance(self.problem, NotData) else REMEDY
        return f"{self.path}: {cause}." if ". " in cause else f"{self.path}: {cause}. {remedy}"


def read_source(path: str, options: Input, *, with_reports: bool = False) -> Source:
    source = Source(path)
    try:
        if is_agilent_run(path) and os.path.isdir(path):
            _read_run(source, options, with_reports or any("peak" in name.lower() for name in options.signals))
        else:
            _read_file(source, options)
    except UsageError as error:
        raise UsageError(f"{path}: {error}.") from None
    except DataError as error:
        source.problem = error
    if source.problem:
        source.records = []
        is_foreign = isinstance(source.problem, (NotData, TableError)) and not source.format.startswith("HDF5")
        if is_foreign and path.lower().endswith(EXPORT_SUFFIXES):
            source.problem = DataError(f"it is not in the format that its name promises ({source.problem})")
    return source


def _read_run(source: Source, options: Input, with_reports: bool) -> None:
    try:
        names = sorted(name for name in os.listdir(source.path) if not name.startswith("."))
    except OSError as error:
        raise unreadable(error) from None

    def matching(pattern: str) -> list[str]:
        return list(filter(re.compile(pattern, re.I).fullmatch, names))

    wanted = sorted(matching(RUN_TRACES), key=lambda name: name[-2:].lower())
    if with_reports or not wanted:
        wanted += next(filter(None, map(matching, RUN_REPORTS)), [])
    if not wanted and matching("acqdata"):
        raise DataError("it is in MassHunter's format, which spectra does not read. Export it as CSV, ANDI or mzML")
    if not wanted:
        raise DataError("it holds no .ch file, data.ms or peak report")
    members = [read_source(source.path + os.sep + name, options) for name in wanted]
    for name, member in zip(wanted, members, strict=True):
        if member.problem:
            raise DataError(f"{name}: {member.problem}")
        for record in member.records:
            if len(members) > 1 and record.signal in ("", *(other.signal for other in source.records)):
                record.signal = os.path.splitext(name)[0]
            source.records.append(record)
    source.format = "Agilent .D"
    source.linked = list(dict.fromkeys(path for member in members for path in (member.path, *member.linked)))
    if options.checksums:
        source.checksum = checksum_of_bytes("".join(member.checksum for member in members).encode())


def _read_file(source: Source, options: Input) -> None:
    path = source.path
    try:
        data, known = _load(source)
        if options.checksums:
            source.checksum = checksum_of_path(path) if known and known.lazy else checksum_of_bytes(data)
    except OSError as error:
        raise unreadable(error) from None
    if known is None:
        data, known = unwrap(data, path)
        source.opening = data[:12]
    source.format = known.name
    with np.errstate(over="ignore", invalid="ignore"):  # damaged numbers become infinite, and are refused as such
        source.records = known.read(Export(data.removeprefix(b"\xef\xbb\xbf"), path, options))
    if not source.records:
        raise DataError("it holds no signal")
    source.linked = list(dict.fromkeys(file for record in source.records for file in record.linked))
    if options.checksums and source.linked and not known.lazy:  # a header says little about the values beside it
        source.checksum = checksum_of_bytes("".join([source.checksum, *map(checksum_of_path, source.linked)]).encode())
    if source.records[0].converted:
        source.format = CONVERTED_FORMAT
    if source.records[0].technique == "table" and path.lower().endswith(EXPORT_SUFFIXES) and not known.lazy:
        raise NotData("it holds a table")


def _load(source: Source) -> tuple[bytes, Format | None]:
    """The bytes that its reader needs, and the format unless the file is wrapped."""
    try:
        descriptor = os.open(source.path, READING)  # a file object would add a sixth to the time for a small file
    except PermissionError:  # how Windows refuses a folder
        if os.path.isdir(source.path):
            return b"", hdf5.ZARR
        raise
    try:
        data = os.read(descriptor, FIRST_READ)
        source.opening = data[:12]
        known = detect(data, source.path)
        if known is None and not data.startswith(WRAPPED):
            raise why_unread(source.path, data) if data else NotData("it is empty")
        if len(data) == FIRST_READ and not (known and known.lazy):
            archives.require_small_file(size := os.lseek(descriptor, 0, os.SEEK_END))
            os.lseek(descriptor, 0, os.SEEK_SET)
            data = b""
            while len(data) < size and (more := os.read(descriptor, size - len(data))):
                data += more
        return data, known
    except IsADirectoryError:
        return b"", hdf5.ZARR
    finally:
        os.close(descriptor)
