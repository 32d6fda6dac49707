"""Lispix maps: a text header (.rpl) and a bare array (.raw)."""

import os
import re
from dataclasses import dataclass
from math import isfinite, nan

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.errors import DataError
from spectra.io.axes import guess_technique
from spectra.io.damage import as_damage, damaged, unreadable
from spectra.io.formats.arrays.maps import microns, pixel_labels, require_map
from spectra.io.formats.arrays.stored import PLAIN, StoredArray
from spectra.io.record import Export, Format, Record, linear_axis
from spectra.io.text import Header, units_per_kev

FIELD = re.compile(rb"(?:^|[\r\n])[ \t]*([\w-]+)[ \t]+([^;\r\n]*)")
TYPES = {"unsigned": ("u", (1, 2, 4, 8)), "signed": ("i", (1, 2, 4, 8)), "float": ("f", (4, 8))}
BYTE_ORDERS = {"little-endian": "<", "big-endian": ">", "dont-care": "<", "": "<"}


@dataclass(frozen=True)
class ImageStack(StoredArray):
    """A bare array that holds a whole image for each channel."""

    start: int = 0

    def _stored(self, low: int, high: int) -> Array:
        height, width, channels = self.layout
        images = np.empty((channels, high - low, width), self.stored_type)
        with as_damage("spectra", OSError), open(self.path, "rb", buffering=0) as file:
            for channel, image in enumerate(images):
                file.seek(self.start + (channel * height + low) * image[0].nbytes)
                if file.readinto(image.data) != image.nbytes:
                    raise OSError("the file ends too soon")
        return images


def partner(path: str, suffix: str) -> str | None:
    """The other file of a pair."""
    stem = os.path.splitext(path)[0]
    return next(filter(os.path.isfile, (stem + suffix, stem + suffix.upper(), stem + suffix.title())), None)


def read(export: Export) -> list[Record]:
    header = Header.of(FIELD.findall(export.data))
    height, width, depth = (_whole(header, key) for key in (b"height", b"width", b"depth"))
    start, kind = _whole(header, b"offset") if header.raw(b"offset") else 0, _type(header)
    require_map(height, width)
    axis, raw = _axis(header, depth), _raw_file(export.path, start + height * width * depth * kind.itemsize)
    layout, order = (height, width, depth), header.text(b"recordby").lower()
    if order == "vector":
        values = StoredArray(raw, "", layout, (0, 1, 2), kind, 1, start, None, PLAIN)
    elif order == "image":
        values = ImageStack(raw, "", layout, (1, 2, 0), kind, width, None, None, PLAIN, start)
    else:
        raise DataError(f"its record-by is '{order}', but spectra are stored by vector or by image")
    size = [microns(header.number(side + b"scale"), header.text(side + b"units")) for side in (b"height", b"width")]
    meta = pixel_labels(height, width, (size[0], size[1]))
    record = Record(values, axis, "", "counts" if kind.kind in "iu" else "", meta=meta, linked=[raw])
    record.technique = guess_technique(record)
    return [record]


def _whole(header: Header, key: bytes) -> int:
    value = header.number(key)
    if not (value >= 0 and value.is_integer()):
        raise damaged(f"its header gives no whole number for {key.decode()}")
    return int(value)


def _type(header: Header) -> np.dtype:
    name, order = header.text(b"datatype").lower(), header.text(b"byteorder").lower()
    length, (letter, lengths) = _whole(header, b"datalength"), TYPES.get(name, ("", ()))
    if length not in lengths or order not in BYTE_ORDERS:
        raise DataError(f"its values are declared as '{name}' of {length} bytes in '{order}' order, which is no type")
    return np.dtype(f"{BYTE_ORDERS[order]}{letter}{length}")


def _axis(header: Header, depth: int) -> Axis:
    per_kev, origin = units_per_kev(header.raw(b"depthunits")), header.number(b"depthorigin")
    gain = header.number(b"depthscale") / (per_kev or nan)
    if not gain > 0:
        gain = header.number(b"evperchan") / 1000
    if not (gain > 0 and isfinite(gain)):
        return linear_axis("channel", depth)
    if per_kev is None and isfinite(origin) and origin:
        raise DataError("its depth-origin has no unit. Add the line depth-units, with eV or keV")
    return linear_axis("energy", depth, origin / per_kev if per_kev and isfinite(origin) else 0.0, gain)


def _raw_file(path: str, declared: int) -> str:
    raw = partner(path, ".raw")
    if raw is None:
        raise DataError("the .raw file of the same name, which holds its spectra, is missing. Put it beside it")
    try:
        size = os.path.getsize(raw)
    except OSError as error:
        raise unreadable(error) from None
    if size != declared:
        raise damaged(f"it declares {declared:,} bytes but {os.path.basename(raw)} has {size:,}")
    return raw


def _matches(head: bytes) -> bool:
    return b"data-length" in head and {b"width", b"data-length"} <= {key for key, _ in FIELD.findall(head)}


FORMAT = Format("Lispix RPL", _matches, read, (".rpl",))
