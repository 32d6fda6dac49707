"""Kernels for the rows of packed pixels. They trust no length, and report damage by their result."""

from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine

Int64: Any = np.int64  # bytes are widened first, since numba takes a mixture of signed and unsigned for floats
HEADER = 22  # bytes of a pixel
WORDS, TWELVE_BITS, LAST_PACKING = 0, 1, 3
DAMAGED, BYTE = -1, 255


@inlined
def _number(data: Array, at: int, size: int) -> int:
    value = 0
    for place in range(size):
        value |= Int64(data[at + place]) << (8 * place)
    return value


@inlined
def _pixel(data: Array, at: int) -> tuple[int, int, int, int, int]:
    """Its column, packing, photons and length, and where it ends."""
    packing, photons, length = _number(data, at + 12, 2), _number(data, at + 16, 2), _number(data, at + 18, 4)
    end = at + HEADER + length + (2 * photons if packing > TWELVE_BITS else 0)
    return _number(data, at, 4), packing, photons, length, end


@inlined
def _run_end(at: int, width: int, count: int) -> int:
    return at + 2 + width + (count * width + 1) // 2


@subroutine
def _ceiling(data: Array, at: int, packing: int, photons: int, length: int) -> int:
    """A count that no channel of the pixel passes, or DAMAGED if its parts do not fit its length."""
    if packing <= TWELVE_BITS:
        return photons if length >= 2 * (photons if packing == WORDS else (3 * photons + 3) // 4) else DAMAGED
    stop, ceiling = at + length - 4, 0
    while at + 2 <= stop:
        width = Int64(data[at])
        end = _run_end(at, width, Int64(data[at + 1]))
        if end > stop or width > 8 or width & (width - 1) or (width == 8 and data[at + 9] >= 64):
            return DAMAGED
        ceiling = max(ceiling, _number(data, at + 2, width) + (1 << 4 * width) - 1)
        at = end
    return ceiling + photons if packing <= LAST_PACKING else DAMAGED


@kernel
def measure_rows(data: Array, width: int, ends: Array, scratch: Array) -> tuple[int, int, int]:
    """Fill `ends` for the rows that `data` holds whole. Gives their number, their pixels and a ceiling on counts."""
    at = pixels = ceiling = 0
    for row in range(len(ends)):
        if at + 4 > len(data):
            return row, pixels, ceiling
        count = _number(data, at, 4)
        at += 4
        if count > width:
            return DAMAGED, 0, 0
        for _ in range(count):
            if at + HEADER > len(data):
                return row, pixels, ceiling
            column, packing, photons, length, end = _pixel(data, at)
            if end > len(data):
                return row, pixels, ceiling
            own = _ceiling(data, at + HEADER, packing, photons, length)
            if own == DAMAGED or column >= width:
                return DAMAGED, 0, 0
            if packing <= TWELVE_BITS and ceiling <= BYTE < own:  # counting them may halve the size of the whole map
                scratch[:] = 0
                own = scratch.max() if _add_photons(data[at + HEADER : end], photons, packing, scratch) else own
            at, ceiling = end, max(ceiling, own)
        ends[row] = at
        pixels += count
    return len(ends), pixels, ceiling


@subroutine
def _add_photons(data: Array, photons: int, packing: int, out: Array) -> bool:
    for photon in range(photons):
        if packing == TWELVE_BITS:  # the words run high bit first, but each is stored low byte first
            byte = 3 * photon >> 1
            pair = Int64(data[np.uint64(byte ^ 1)]) << 8 | Int64(data[np.uint64((byte + 1) ^ 1)])
            channel = pair & 4095 if photon & 1 else pair >> 4
        else:
            channel = _number(data, 2 * photon, 2)
        if channel >= len(out):
            return False
        out[np.uint64(channel)] += 1
    return True


@subroutine
def _set_runs(data: Array, out: Array) -> bool:
    at = channel = 0
    while at + 2 <= len(data):
        width, count = Int64(data[at]), Int64(data[at + 1])
        end = _run_end(at, width, count)
        if width and (end > len(data) or channel + count > len(out)):
            return False
        if width:
            base, steps, own = _number(data, at + 2, width), data[at + 2 + width : end], out[channel : channel + count]
            if width == 1:
                for place in range(count):
                    own[place] = base + (steps[place >> 1] >> 4 * (place & 1) & 15)
            elif width == 2:
                for place in range(count):
                    own[place] = base + steps[place]
            else:
                for place in range(count):
                    own[place] = base + _number(steps, place * (width >> 1), width >> 1)
        at, channel = end, channel + count
    return True


@kernel
def unpack_rows(data: Array, width: int, targets: Array, out: Array) -> bool:
    """`targets` gives each pixel of these rows its row in `out`, or -1 if it is not wanted. False means damage."""
    at = 0
    for first in range(0, len(targets), width):
        if at + 4 > len(data):
            return False
        count = _number(data, at, 4)
        at += 4
        for _ in range(count):
            if at + HEADER > len(data):
                return False
            column, packing, photons, length, end = _pixel(data, at)
            if end > len(data) or column >= width:
                return False
            body, target = data[at + HEADER : end], targets[first + column]
            at = end
            if target < 0:
                continue
            if packing > TWELVE_BITS:
                whole = _set_runs(body[: max(length - 4, 0)], out[target])
                whole = whole and _add_photons(body[length:], photons, WORDS, out[target])
            else:
                whole = _ceiling(body, 0, packing, photons, length) != DAMAGED
                whole = whole and _add_photons(body, photons, packing, out[target])
            if not whole:
                return False
    return True
