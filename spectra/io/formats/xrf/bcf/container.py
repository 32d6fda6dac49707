"""The small file system that a .bcf file is: members made of equal blocks, and perhaps compressed in pieces."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.damage import as_damage, damaged
from spectra.io.formats.arrays.stored import INFLATE_FAULT
from spectra.io.formats.parsing import fields_at

FIRST_BLOCK, BLOCK_HEADER, ENTRY = 280, 32, 512
FIRST_PIECE, PIECE_HEADER = 128, 16
PLAIN_PIECE = 2**20
MOST_PIECE = 2**26  # bytes, unpacked
MOST_BLOCK, MOST_ENTRIES = 2**24, 100_000


@dataclass(frozen=True, eq=False)
class Member:
    """`pieces` has a row with the start and stop of each, among its stored bytes."""

    block_size: int
    blocks: Array
    pieces: Array
    compressed: bool = False

    def stored(self, file: BinaryIO, start: int, stop: int) -> Array:
        payload = self.block_size - BLOCK_HEADER
        wanted = self.blocks[start // payload : -(-stop // payload)].astype(np.int64)
        blocks = np.zeros((len(wanted), self.block_size), np.uint8)
        starts = np.flatnonzero(np.diff(wanted, prepend=-2) != 1)  # of blocks that follow each other in the file
        for first, last in pairwise([*starts, len(wanted)]):
            file.seek(FIRST_BLOCK + int(wanted[first]) * self.block_size)
            # The file's last block may end with its member.
            unused = -stop % payload if last == len(wanted) else 0
            if file.readinto(blocks[first:last].data) < blocks[first:last].size - unused:  # type: ignore[attr-defined]
                raise damaged("it ends within a block")
        return blocks[:, BLOCK_HEADER:].ravel()[start % payload :][: stop - start]

    def piece(self, path: str, number: int) -> Array:
        """Unpacked. Each call opens the file, so that threads can work side by side."""
        with as_damage("blocks", OSError), open(path, "rb") as file:
            data = self.stored(file, *self.pieces[number].tolist())
        if not self.compressed:
            return data
        with as_damage("compressed data", INFLATE_FAULT):
            unpacked = (stream := isal_zlib.decompressobj()).decompress(data.data, MOST_PIECE + 1)
        if len(unpacked) > MOST_PIECE:
            raise DataError(f"a piece of it unpacks to more than the limit of {MOST_PIECE >> 20} MiB")
        if not stream.eof:
            raise damaged("its compressed data stop too soon")
        return np.frombuffer(unpacked, np.uint8)


class Entry(NamedTuple):
    first_block: int  # of its index
    size: int
    parent: int
    name: str


class Container:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, os.fstat(file.fileno()).st_size
        head = file.read(332)
        [self.block_size], (first, count, blocks) = fields_at("<I", head, 296), fields_at("<III", head, 320)
        if not BLOCK_HEADER + ENTRY <= self.block_size <= MOST_BLOCK or count > MOST_ENTRIES:
            raise damaged(f"it declares blocks of {self.block_size:,} bytes and {count:,} members")
        if self.size < (declared := FIRST_BLOCK + blocks * self.block_size):
            raise damaged(f"it declares {declared:,} bytes but has {self.size:,}")
        self.payload = self.block_size - BLOCK_HEADER
        self.entries: list[Entry] = []
        for block in self._chain(first, -(-count // (self.payload // ENTRY))):
            places = range(0, self.payload - ENTRY + 1, ENTRY)
            self.entries += [_entry(block, at) for at in places[: count - len(self.entries)]]

    def folder(self, name: str) -> dict[str, Entry]:
        places = {place for place, entry in enumerate(self.entries) if entry.name == name}
        return {entry.name: entry for entry in self.entries if entry.parent in places}

    def member(self, entry: Entry) -> Member:
        if entry.size > self.size:
            raise damaged(f"its {entry.name} declares {entry.size:,} bytes, more than the whole file has")
        count = -(-entry.size // self.payload)
        index = b"".join(self._chain(entry.first_block, -(-4 * count // self.payload)))
        if len(index) < 4 * count:
            raise damaged("it ends within an index")
        blocks = np.frombuffer(index, "<u4", count)
        if count and FIRST_BLOCK + int(blocks.max()) * self.block_size >= self.size:
            raise damaged(f"its {entry.name} lies beyond the end of the file")
        if len(np.unique(blocks)) < count:
            raise damaged(f"its {entry.name} lists a block twice")
        starts = np.arange(0, entry.size, PLAIN_PIECE)
        plain = Member(self.block_size, blocks, np.c_[starts, np.minimum(starts + PLAIN_PIECE, entry.size)])
        head = plain.stored(self.file, 0, min(entry.size, 16)).tobytes()
        if not head.startswith(b"AACS"):
            return plain
        pieces = np.fromiter(self._pieces(plain, fields_at("<I", head, 12)[0], entry.size), (np.int64, 2))
        return replace(plain, pieces=pieces, compressed=True)

    def _pieces(self, member: Member, count: int, size: int) -> Iterator[tuple[int, int]]:
        stop = FIRST_PIECE
        for _ in range(count):
            start = stop + PIECE_HEADER
            length = int(member.stored(self.file, stop, stop + 4).view("<u4")[0]) if start <= size else 0
            stop = start + length
            if stop > size or not 0 < length <= 2 * MOST_PIECE:
                raise damaged("a compressed piece does not fit in its member")
            yield start, stop

    def _chain(self, block: int, count: int) -> Iterator[bytes]:
        """The payloads of blocks that each name the next."""
        seen = set()
        for _ in range(count):
            if block in seen or not 0 <= block * self.block_size < self.size - FIRST_BLOCK:
                raise damaged("a chain of its blocks leads nowhere")
            seen.add(block)
            self.file.seek(FIRST_BLOCK + block * self.block_size)
            data = self.file.read(self.block_size)
            [block] = fields_at("<I", data)
            yield data[BLOCK_HEADER:]


def _entry(block: bytes, at: int) -> Entry:
    first_block, size, parent, name = fields_at("<iQ28xi180x256s", block, at)
    return Entry(first_block, size, parent, name.partition(b"\0")[0].decode("latin-1"))
