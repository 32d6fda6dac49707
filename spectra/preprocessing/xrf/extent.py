"""The part of an EDXRF spectrum that belongs to the sample."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk

ZERO_PEAK_KEV = 0.6
SPARSE, MANY = 0.5, 200  # the share of channels with counts, and the number of spectra, that mark a map
HELD = 0.999  # of the counts, which a short count spreads thinly
ZERO_PEAK_SHARE = 0.035  # of the channels, where there is no calibration


def fluorescence(chunk: Chunk) -> slice:
    """Without the zero peak, the empty top channels, and any edge at which the detector starts or stops counting."""
    axis, size = chunk.axis, len(chunk.axis)
    start = axis.between(ZERO_PEAK_KEV, None).start if axis.name == "energy" else round(ZERO_PEAK_SHARE * size)
    shares = (chunk.values > 0).mean(axis=0)
    # In a map's pixels most channels are empty, and a line that few of them have may be what is sought.
    counted = np.flatnonzero(shares > (0.5 if shares.mean() > SPARSE or len(chunk) < MANY else 0))
    # The last channels collect overflows, and are not covered by every file when gains differ.
    top = size - size // 100
    held = np.cumsum(chunk.values[:, start:top].sum(axis=0, dtype=float).clip(0))
    last = max(counted.max(initial=0), start + np.searchsorted(held, HELD * held.max(initial=0)))
    stop = min(top, int(last) + size // 20)
    stop = stop if stop - start > size // 20 else size
    mean = chunk.values[:, start:stop].mean(axis=0)
    first, last = start + _past_edge(mean), stop - _past_edge(mean[::-1])
    return slice(first, last) if last - first > size // 20 else slice(start, stop)


def _past_edge(mean: Array) -> int:
    """The slightest drift would move counts across an edge, into channels that have none and so weigh the most."""
    empty, margin = int(np.argmax(mean != 0)), len(mean) // 200 + 2
    beyond = mean[empty : empty + 2 * margin]
    is_edge = empty > 0 and beyond.all() and beyond[:3].max() > 0.1 * beyond.max()
    return empty + margin if is_edge else 0
