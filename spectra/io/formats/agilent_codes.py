"""The two difference codes of .ch files. Each decoder returns the values and whether the data ended properly."""

import numpy as np

from spectra.core.block import Array
from spectra.core.kernel import inlined, kernel


@kernel
def second_differences(words: Array) -> tuple[Array, bool]:
    out = np.empty(len(words))
    value = step = count = i = 0
    while i < len(words):
        if words[i] != 0x7FFF:
            step += words[i]
            value += step
            i += 1
        elif i + 3 < len(words):
            value, step = _joined(_joined(words[i + 1], words[i + 2]), words[i + 3]), 0
            i += 4
        else:
            return out[:count], False
        out[count] = value
        count += 1
    return out[:count], True


@kernel
def counted_blocks(words: Array) -> tuple[Array, bool]:
    out = np.empty(len(words))
    value = count = i = 0
    while i < len(words) and words[i] >> 12 == 1:
        points = words[i] & 0xFFF
        i += 1
        for _ in range(points):
            if i < len(words) and words[i] != -0x8000:
                value += words[i]
                i += 1
            elif i + 2 < len(words):
                value = _joined(words[i + 1], words[i + 2])
                i += 3
            else:
                return out[:count], False
            out[count] = value
            count += 1
    return out[:count], i < len(words) and words[i] == 0


@inlined
def _joined(high: int, low: int) -> int:
    return high * 65536 + (low & 0xFFFF)
