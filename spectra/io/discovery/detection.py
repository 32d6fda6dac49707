"""Telling a file's format from its content."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from spectra.io import archives
from spectra.io.formats import FORMATS, delimited
from spectra.io.formats.gc import agilent, agilent_reports, shimadzu
from spectra.io.record import Format, NotData
from spectra.io.text import as_utf8

HEAD, BINARY_HEAD = 4096, 520  # the bytes that tell a format
UTF16 = (BOM_UTF16_LE, BOM_UTF16_BE)
ZIP = b"PK\x03\x04"
WRAPPED = (*archives.SIGNATURES, ZIP, *UTF16)
REPORT_CSV = re.compile(r"report\d\d\.csv", re.I)


def detect(data: bytes, path: str) -> Format | None:
    head = data[: BINARY_HEAD if b"\0" in data[:16] else HEAD].removeprefix(b"\xef\xbb\xbf").lower()
    if not head or data.startswith(WRAPPED):
        return None
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return {".gcd": shimadzu.GCD, ".qgd": shimadzu.GCD, ".xls": delimited.WORKBOOK}.get(path[-4:].lower())
    for known in FORMATS:
        if known.matches(head):
            if known is delimited.FORMAT and REPORT_CSV.fullmatch(os.path.basename(path)):
                return agilent_reports.REPORT_CSV
            return known
    return None


def unwrap(data: bytes, path: str) -> tuple[bytes, Format]:
    if data.startswith(archives.SIGNATURES):
        data = archives.unpack(data)
    if data.startswith(ZIP):
        names = archives.zip_names(data)
        if any(name.lower() == "injection.acmd" for name in names):
            return data, agilent.OPENLAB
        if any(name.startswith("xl/") for name in names) or path.lower().endswith(".ods"):
            return data, delimited.WORKBOOK
        if len(names) != 1:
            raise NotData("it is an archive of several files. Unpack it first")
        data = archives.zip_member(data, names[0])
    if data.startswith(UTF16):
        data = as_utf8(data) or b"\n"
    known = detect(data, path)
    if known is None or known.lazy:
        raise NotData("it holds no format that spectra reads, or one that must be unpacked first")
    return data, known
