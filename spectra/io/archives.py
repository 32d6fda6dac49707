"""Compressed files, unpacked no further than the size limit."""

import bz2
import gzip
import lzma
import zlib
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from spectra.core.errors import DataError

OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"\xfd7zXZ": lzma.open, b"BZh": bz2.open}
SIGNATURES = tuple(OPENERS)
SUFFIXES = (".gz", ".xz", ".bz2", ".zip")
MOST_BYTES = 2**31  # of a file that is read whole
MOST_UNPACKED = 2**30


def unpack(data: bytes) -> bytes:
    opener = next(opener for signature, opener in OPENERS.items() if data.startswith(signature))
    pieces: list[bytes] = []
    with opener(BytesIO(data)) as stream:
        while piece := stream.read(2**24):
            pieces.append(piece)
            _require_small(len(pieces) * 2**24)
    return b"".join(pieces)


def inflate(data: bytes) -> bytes:
    unpacked = zlib.decompressobj().decompress(data, MOST_UNPACKED // 8 + 1)
    _require_small(8 * len(unpacked))
    return unpacked


def require_small_archive(archive: ZipFile) -> None:
    _require_small(sum(member.file_size for member in archive.infolist()))


def require_small_file(size: int) -> None:
    if size > MOST_BYTES:
        raise DataError(
            f"it is larger than the limit of {MOST_BYTES >> 30} GiB. Split it, or store the spectra as HDF5"
        )


def _require_small(size: int) -> None:
    if size > MOST_UNPACKED:
        raise DataError(f"it unpacks to more than the limit of {MOST_UNPACKED >> 30} GiB. Split it, or use HDF5")
