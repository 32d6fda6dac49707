"""Telling a file's format from its content."""

import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from spectra.io import archives
from spectra.io.formats import FORMATS, delimited
from spectra.io.formats.arrays import hdf5
from spectra.io.formats.gc import agilent, agilent_reports
from spectra.io.formats.xrf import olympus
from spectra.io.record import Format, NotData, UnreadFormat
from spectra.io.text import as_utf8

HEAD, BINARY_HEAD = 4096, 520  # the bytes that tell a format
UTF16 = (BOM_UTF16_LE, BOM_UTF16_BE)
WRAPPED = (*archives.SIGNATURES, archives.ZIP, *UTF16)
REPORT_CSV = re.compile(r"report\d\d\.csv", re.I)
VANTA_CSV = re.compile(r"beamspectra-\d+-[-\d]+\.csv", re.I)
ARCHIVE = "it is an archive of several files. Unpack it first"
HDF5_MARK = b"\x89HDF\r\n\x1a\n"
USER_BLOCKS = [2**power for power in range(9, 16)]  # HDF5 may come after so many bytes of anything
PICTURES_AND_DOCUMENTS = {
    *(".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".heic", ".svg", ".wmf", ".emf"),
    *(".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".html", ".htm", ".lnk"),
}
# What a file with no reader probably is, and what to export it as.
UNREAD = {
    (".gcd", ".qgd", ".lcd"): ("a Shimadzu data file", "ASCII (with the chromatogram) or as ANDI/AIA"),
    (".chr", ".thu"): ("a PeakSimple data file", "ASCII (.ASC)"),
    (".cmbx",): ("a Chromeleon archive", "text or ANDI/AIA"),
    (".run", ".sms", ".xms"): ("a Varian data file", "ANDI/AIA"),
    (".peg", ".smp"): ("a LECO data file", "ANDI/AIA"),
    (".mzxml", ".mzdata", ".wiff"): ("a mass spectrometer's run", "mzML"),
    (".ndt", ".nds"): ("a Niton data file", "CSV"),
    (".spc",): ("an EDAX or Galactic spectrum", "EMSA or CSV"),
    (".npy", ".npz", ".mat", ".parquet", ".rds", ".rdata"): ("another program's arrays", "CSV or HDF5"),
}


def detect(data: bytes, path: str) -> Format | None:
    if _is_tar(data):  # its first member would pass for the whole
        return None
    if any(data.startswith(HDF5_MARK, at) for at in USER_BLOCKS):
        return hdf5.HDF5
    head = data[: BINARY_HEAD if b"\0" in data[:16] else HEAD].removeprefix(b"\xef\xbb\xbf").lower()
    if not head or data.startswith(WRAPPED):
        return None
    if head.startswith(archives.OLE):
        return delimited.WORKBOOK if path.lower().endswith(".xls") else None
    for known in FORMATS:
        if known.matches(head):
            return _by_name(path) if known is delimited.FORMAT else known
    return None


def _is_tar(data: bytes) -> bool:
    return data.startswith((b"ustar\0", b"ustar  \0"), 257)


def _by_name(path: str) -> Format:
    """Text that only its name tells from a plain table."""
    name = os.path.basename(path)
    if REPORT_CSV.fullmatch(name):
        return agilent_reports.REPORT_CSV
    return olympus.VANTA if VANTA_CSV.fullmatch(name) else delimited.FORMAT


def why_unread(path: str, data: bytes, otherwise: str = "") -> NotData:
    """For a file that no reader accepts."""
    if _is_tar(data):
        return UnreadFormat(ARCHIVE)
    suffix = os.path.splitext(path)[1].lower()
    if suffix in PICTURES_AND_DOCUMENTS:
        return NotData("it is a picture or a document")
    for suffixes, (kind, export) in UNREAD.items():
        if suffix in suffixes:
            advice = f"In its own program, export it as {export}"
            return UnreadFormat(f"it seems to be {kind}, a format that spectra does not read. " + advice)
    return UnreadFormat(otherwise or "it is in a format that spectra does not read")


def unwrap(data: bytes, path: str) -> tuple[bytes, Format]:
    data = archives.unpack(data)
    if data.startswith(archives.ZIP):
        names = archives.zip_names(data)
        if any(name.lower() == "injection.acmd" for name in names):
            return data, agilent.OPENLAB
        if any(name.startswith("xl/") for name in names) or path.lower().endswith(".ods"):
            return data, delimited.WORKBOOK
        if len(names) != 1:
            raise why_unread(path, data, ARCHIVE)
        data = archives.zip_member(data, names[0])
    if data.startswith(UTF16):
        data = as_utf8(data) if data not in UTF16 else b"\n"
    known = detect(data, path)
    if known is None or known.lazy:
        raise why_unread(path, data, "it holds a format that spectra does not read, or one that must be unpacked first")
    return data, known
