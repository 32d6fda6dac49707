"""The two difference codes of .ch files.

Each decoder fills `out` with calibrated values, and returns their count, or -1 if the data do not end properly.
Unsigned indices spare numba its test for negative ones, which halves the time.
"""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel


@kernel
def second_differences(words: Array, slope: float, intercept: float, out: Array) -> int:
    value = step = count = i = 0
    while i < len(words):
        word = words[np.uint64(i)]
        if word != 0x7FFF:
            step += word
            value += step
            i += 1
        elif i + 3 < len(words):
            value, step = _joined(_joined(words[i + 1], words[i + 2]), words[i + 3]), 0
            i += 4
        else:
            return -1
        out[np.uint64(count)] = value * slope + intercept
        count += 1
    return count


@kernel
def counted_blocks(words: Array, slope: float, intercept: float, out: Array) -> int:
    value = count = i = 0
    while i < len(words) and words[i] >> 12 == 1:
        points = words[i] & 0xFFF
        i += 1
        for _ in range(points):
            if i < len(words) and words[np.uint64(i)] != -0x8000:
                value += words[np.uint64(i)]
                i += 1
            elif i + 2 < len(words):
                value = _joined(words[i + 1], words[i + 2])
                i += 3
            else:
                return -1
            out[np.uint64(count)] = value * slope + intercept
            count += 1
    return count if i < len(words) and words[i] == 0 else -1


@inlined
def _joined(high: int, low: int) -> int:
    return high * 65536 + (low & 0xFFFF)
