"""A .bcf map as records. One pass finds where each row of pixels starts, and rows are unpacked on demand."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import nan
from xml.etree.ElementTree import Element

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.errors import DataError
from spectra.io.damage import as_damage, damaged
from spectra.io.formats.arrays.maps import pixel_labels, require_map
from spectra.io.formats.parsing import fields_at, fields_in, xml_root
from spectra.io.formats.xrf.bcf.container import Container, Member
from spectra.io.record import Export, Format, OnDisk, Record, linear_axis, require_count

FIRST_ROW = 416
MOST_SIDE = MOST_CHANNELS = 2**16
MOST_HELD = 2**28  # bytes of the header, or of one row of pixels
WINDOW = 2**23  # bytes that are unpacked together
SPARSEST, SMALL = 100, 2**16  # pixels for each that is stored, in a map of more than so many
PIECES_AHEAD = 4


@dataclass(frozen=True, eq=False)
class PackedMap(OnDisk):
    path: str
    member: Member
    piece_starts: Array  # among the unpacked bytes; each has one more entry, for the end
    row_starts: Array
    width: int
    channels: int
    dtype: np.dtype

    @property
    def shape(self) -> tuple[int, int]:
        return (len(self.row_starts) - 1) * self.width, self.channels

    @property
    def chunk_rows(self) -> int:
        return self.width

    def __getitem__(self, rows: Array) -> Array:
        from spectra.io.formats.xrf.bcf.pixels import unpack_rows

        out, lines = np.zeros((len(rows), self.channels), self.dtype), rows // self.width
        breaks = (np.diff(self.row_starts[lines] // WINDOW) > 0) | (np.diff(lines) > 2)
        try:
            for part in np.split(np.arange(len(rows)), np.flatnonzero(breaks) + 1):
                low, high = lines[part[0]], lines[part[-1]] + 1
                targets = np.full((high - low) * self.width, -1)
                targets[rows[part] - low * self.width] = part
                if not unpack_rows(self._bytes(*self.row_starts[[low, high]]), self.width, targets, out):
                    raise damaged(f"a pixel in its rows {low} to {high - 1} does not fit its {self.channels} channels")
        except DataError as error:
            raise DataError(f"{self.path}: {error}. Copy or export it again.") from error
        return out

    def _bytes(self, start: int, stop: int) -> Array:
        first, last = self.piece_starts.searchsorted([start, stop - 1], "right") - 1
        data = np.concatenate([self.member.piece(self.path, number) for number in range(first, last + 1)])
        return data[start - self.piece_starts[first] :][: stop - start]


def read(export: Export) -> list[Record]:
    with as_damage("blocks", OSError), open(export.path, "rb") as file:
        container = Container(file)
        entries = container.folder("EDSDatabase")
        cubes = sorted(name for name in entries if re.fullmatch(r"SpectrumData\d", name))
        if "HeaderData" not in entries or not cubes:
            raise DataError("it holds no map of spectra (EDSDatabase). Save it again with its spectra")
        members = {name: container.member(entries[name]) for name in ("HeaderData", *cubes)}
    header = _header(export.path, members["HeaderData"])
    scan = fields_in(header.find(".//ClassInstance[@Type='TRTSEMData']"))
    records = []
    for number, name in enumerate(cubes, 1):
        axis = _axis(header, name)
        values = _indexed(export.path, members[name], len(axis))
        meta = pixel_labels(len(values.row_starts) - 1, values.width, (scan.number(b"dy"), scan.number(b"dx")))
        records.append(Record(values, axis, "edxrf", "counts", f"element {number}" * (len(cubes) > 1), meta))
    return records


def _header(path: str, member: Member) -> Element:
    data = bytearray()
    for number in range(len(member.pieces)):
        data += member.piece(path, number).data
        if len(data) > MOST_HELD:
            raise DataError(f"its header unpacks to more than the limit of {MOST_HELD >> 20} MiB")
    return xml_root(bytes(data).rstrip(b"\0"))


def _axis(header: Element, name: str) -> Axis:
    summed = f"ClassInstance[@Type='TRTSpectrumDatabase']/{name}/ClassInstance"
    fields = fields_in(header.find(f"{summed}/ClassInstance[@Type='TRTSpectrumHeader']"))
    channels, gain = fields.number(b"channelcount"), fields.number(b"caliblin")
    if not (2 <= channels <= MOST_CHANNELS and channels.is_integer()):
        raise damaged(f"its header gives no number of channels from 2 to {MOST_CHANNELS:,}")
    listed = (header.findtext(f"{summed}/Channels") or "").strip(", \r\n")
    require_count(listed.count(",") + 1, channels if listed else nan)
    offset = fields.number(b"calibabs") if fields.raw(b"calibabs") else 0.0
    return linear_axis("energy", int(channels), offset, gain) if gain > 0 else linear_axis("channel", int(channels))


def _pieces(path: str, member: Member) -> Iterator[list[Array]]:
    """A few at a time, unpacked side by side."""
    numbers = range(len(member.pieces))
    with ThreadPoolExecutor(PIECES_AHEAD) as pool:
        each = pool.map if member.compressed else map
        for first in numbers[::PIECES_AHEAD]:
            yield list(each(partial(member.piece, path), numbers[first : first + PIECES_AHEAD]))


def _indexed(path: str, member: Member, channels: int) -> PackedMap:
    from spectra.io.formats.xrf.bcf.pixels import DAMAGED, measure_rows

    height, width = fields_at("<ii", member.piece(path, 0)[:8].tobytes() if len(member.pieces) else b"")
    require_map(height, width)
    if max(height, width) > MOST_SIDE:
        raise damaged(f"it declares {height:,} x {width:,} pixels, and no side may pass {MOST_SIDE:,}")
    starts, sizes = np.full(height + 1, FIRST_ROW), [0]
    rest, done, stored, ceiling = np.empty(0, np.uint8), 0, 0, 0
    for pieces in _pieces(path, member):
        sizes += map(len, pieces)
        data, unpacked = np.concatenate([rest, *pieces]), sum(sizes)
        data = data[starts[done] - (unpacked - len(data)) :]
        rows, pixels, own = measure_rows(data, width, ends := starts[done + 1 :], np.empty(channels, np.uint16))
        if rows == DAMAGED:
            raise damaged(f"a pixel from its row {done} on does not fit its own header, or the map's")
        rest = data[ends[rows - 1] :] if rows else data
        ends[:rows] += starts[done]
        done, stored, ceiling = done + rows, stored + pixels, max(ceiling, own)
        if len(rest) > MOST_HELD:
            raise DataError(f"a row of its pixels unpacks to more than the limit of {MOST_HELD >> 20} MiB")
    if done < height or rest.any():
        raise damaged(f"it declares {height:,} rows of pixels but holds {f'{done:,}' if done < height else 'more'}")
    if height * width > max(SPARSEST * stored, SMALL):
        raise damaged(f"it declares {height:,} x {width:,} pixels but holds {stored:,}")
    kind = np.min_scalar_type(ceiling) if ceiling < 2**32 else np.dtype(np.int64)
    return PackedMap(path, member, np.cumsum(sizes), starts, width, channels, kind)


FORMAT = Format("Bruker BCF", lambda head: head.startswith(b"aamvhfss"), read, (".bcf",), lazy=True)
