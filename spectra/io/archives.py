"""Compressed files, unpacked no further than the size limit."""

import bz2
import gzip
import lzma
import zlib
from io import BytesIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from spectra.core.errors import DataError
from spectra.io.damage import as_damage

OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
SIGNATURES = tuple(OPENERS)
ZIP, OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # OLE is the container of older Office files, and of many vendors'
SUFFIXES = (".gz", ".xz", ".bz2", ".zip")
MOST_BYTES = 2**31  # of a file that is read whole
MOST_UNPACKED = 2**30
STREAM_FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError)
# A password or an unknown method is a RuntimeError, and a bad offset or name a ValueError.
ZIP_FAULTS = (*STREAM_FAULTS, BadZipFile, RuntimeError, ValueError, OverflowError)


def unpack(data: bytes) -> bytes:
    """As they are, unless they are compressed."""
    opener = next((opener for signature, opener in OPENERS.items() if data.startswith(signature)), None)
    if opener is None:
        return data
    pieces: list[bytes] = []
    with as_damage("compressed data", *STREAM_FAULTS), opener(BytesIO(data)) as stream:
        while piece := stream.read(2**24):
            pieces.append(piece)
            _require_small(len(pieces) * 2**24)
    return b"".join(pieces)


def inflate(data: bytes) -> bytes:
    with as_damage("compressed data", zlib.error):
        unpacked = zlib.decompressobj().decompress(data, MOST_UNPACKED // 8 + 1)
    _require_small(8 * len(unpacked))
    return unpacked


def zip_names(data: bytes) -> list[str]:
    """The files in a zip archive."""
    with as_damage("zip archive", *ZIP_FAULTS), ZipFile(BytesIO(data)) as archive:
        members = archive.infolist()
    _require_small(sum(member.file_size for member in members))
    return [one.filename for one in members if not one.filename.endswith("/") and "__MACOSX" not in one.filename]


def zip_member(data: bytes, name: str) -> bytes:
    with as_damage("zip archive", *ZIP_FAULTS), ZipFile(BytesIO(data)) as archive:
        return archive.read(name)


def require_small_file(size: int) -> None:
    if size > MOST_BYTES:
        raise DataError(f"it is larger than the limit of {MOST_BYTES >> 30} GiB. Split it, or use HDF5")


def _require_small(size: int) -> None:
    if size > MOST_UNPACKED:
        raise DataError(f"it unpacks to more than the limit of {MOST_UNPACKED >> 30} GiB. Split it, or use HDF5")
