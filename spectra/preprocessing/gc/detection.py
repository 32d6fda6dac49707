"""Finding the peaks of a smoothed trace: its maxima, and how far each reaches. Places are in points."""

from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import kernel, subroutine

PLACES = [(name, np.int64) for name in ("top", "start", "end", "kind", "rippled", "topless")]
SIZES = [(name, np.float64) for name in ("apex", "width", "height", "area", "baseline_start", "baseline_end", "sag")]
OUTLINE = np.dtype((np.record, PLACES + SIZES))
Outline = Any  # one record of that type
RESOLVED, FUSED, SHOULDER, RIDER, NEGATIVE = range(5)
DETECTION = 10  # a peak rises and falls by this many standard deviations of the smoothed noise
FLAT = 2e-4  # a flank ends where it bends by less than this share of the height over one peak width
STRIDE = 0.3  # of the distance from the top, over which a far tail is tested for straightness
HIDDEN_TAIL = 3  # times the difference between the half widths
SHALLOW = 0.15  # of its level: a maximum that stands out by less may be ripple
TRAIN = 5  # shallow maxima in a row, on the trace's tallest peak, are ripple however slow


@kernel
def turning_points(y: Array, threshold: float, turns: Array) -> int:
    """Valley, top, valley, ..., each at least `threshold` from the one before. Returns their count."""
    count, extreme, level, sense = 0, 0, y[0], -1.0
    for i in range(len(y)):
        gain = sense * (y[i] - level)
        if gain > 0:
            extreme, level = i, y[i]
        elif gain < -threshold:
            turns[count] = extreme
            count, extreme, level, sense = count + 1, i, y[i], -sense
    turns[count] = extreme
    return count + (sense < 0)


@kernel
def merge_ripple(y: Array, raw: Array, turns: Array, floor: float, noise: float, width: float, rippled: Array) -> int:
    """Remove the shallow valleys that ripple makes, and mark the peaks that had them. Returns the count of turns."""
    period = _slow_ripple(y, turns, floor)
    kept, previous = 0, 0
    for peak in range(len(turns) // 2):
        valley, top, merged = turns[2 * peak], turns[2 * peak + 1], False
        in_train, previous = top - previous < 2.5 * period and (period > 0), top
        while kept:
            other = turns[2 * kept - 1]
            valley = valley if y[valley] < y[turns[2 * kept]] else turns[2 * kept]
            lower = top if y[top] < y[other] else other
            depth = y[lower] - y[valley]
            if depth > SHALLOW * (y[lower] - floor) or not (in_train or _is_rough(y, raw, lower, depth, noise, width)):
                break
            if lower == top:  # its valley stays, in case the next is higher
                turns[2 * kept], rippled[kept - 1], top = valley, True, -1
                break
            kept, merged, in_train = kept - 1, True, False
            valley = valley if y[valley] < y[turns[2 * kept]] else turns[2 * kept]
            turns[2 * kept] = valley
        if top >= 0:
            turns[2 * kept], turns[2 * kept + 1], rippled[kept] = valley, top, merged
            kept += 1
            turns[2 * kept] = turns[2 * peak + 2]
    if y[turns[-1]] < y[turns[2 * kept]]:
        turns[2 * kept] = turns[-1]
    return 2 * kept + 1


@subroutine
def _slow_ripple(y: Array, turns: Array, floor: float) -> float:
    """The period of a train of shallow maxima on the upper half of the tallest peak, or 0."""
    tallest, train = floor, 0
    for turn in range(1, len(turns), 2):
        tallest = max(tallest, y[turns[turn]])
    for turn in range(2, len(turns) - 1, 2):
        valley, lower = y[turns[turn]], min(y[turns[turn - 1]], y[turns[turn + 1]])
        train = train + 1 if valley > (floor + tallest) / 2 and lower - valley < SHALLOW * (lower - floor) else 0
        if train == TRAIN:
            return (turns[turn + 1] - turns[turn + 1 - 2 * TRAIN]) / TRAIN
    return 0.0


@subroutine
def _is_rough(y: Array, raw: Array, top: int, depth: float, noise: float, width: float) -> bool:
    """Whether what smoothing took away here is as large as this depth, and far more than the baseline's noise."""
    start, stop = max(top - int(width / 4), 0), min(top + int(width / 4) + 1, len(y))
    total = squares = 0.0
    for i in range(start, stop):
        total, squares = total + raw[i] - y[i], squares + (raw[i] - y[i]) ** 2
    variance = squares / (stop - start) - (total / (stop - start)) ** 2  # any top loses some height to smoothing
    return variance > max(depth / 4, 2 * noise * width**0.5) ** 2


@kernel
def outline(y: Array, turns: Array, noise: float, width: float, peaks: Array) -> None:
    """Fill in the top, apex, width and feet of each maximum."""
    for place in range(len(peaks)):
        peak = peaks[place]
        peak.start, peak.top, peak.end = turns[2 * place], turns[2 * place + 1], turns[2 * place + 2]
        _outline(y, peak, peak.start, peak.end, noise, width)
    # On a slope the valley lies within the peak's own flank, which goes on uphill unless a neighbour is there.
    for place in range(len(peaks)):
        peak, before, after = peaks[place], turns[2 * place], turns[2 * place + 2]
        peak.start = min(peaks[place - 1].end + 1 if place else 0, before)
        peak.end = max(peaks[place + 1].start - 1 if place + 1 < len(peaks) else len(y) - 1, after)
        _outline(y, peak, before, after, noise, width)


@subroutine
def _outline(y: Array, peak: Outline, before: int, after: int, noise: float, width: float) -> None:
    """From its valleys. Its `start` and `end` say at first how far its feet are sought."""
    top = peak.top
    half = (y[top] + max(y[before], y[after])) / 2
    left, right = _reach(y, top, -1, half), _reach(y, top, 1, half)
    # Noise moves the highest point, but hardly the middle of the top tenth.
    level = y[top] - min(max(0.2 * (y[top] - half), 5 * noise), y[top] - half)
    peak.apex, peak.width = top + (_reach(y, top, 1, level) - _reach(y, top, -1, level)) / 2, left + right
    # A weak peak's tail goes on under the noise, the further the more lopsided it is.
    skew = int(HIDDEN_TAIL * (right - left)) if FLAT * (y[top] - half) < noise else 0
    peak.start = _foot(y, top, before, peak.start, int(max(2 * left, width / 2)) + 1, noise, -skew)
    peak.end = _foot(y, top, after, peak.end, int(max(2 * right, width / 2)) + 1, noise, skew)


@subroutine
def _reach(y: Array, top: int, side: int, level: float) -> float:
    i = top
    while y[i + side] > level:
        i += side
    return abs(i - top) + (y[i] - level) / (y[i] - y[i + side])


@subroutine
def _foot(y: Array, top: int, valley: int, limit: int, width: int, noise: float, hidden: int) -> int:
    """Where the flank has become straight, or else the valley."""
    tolerance = max(2 * noise, FLAT * (y[top] - y[valley]))
    side, room = 1 if limit > top else -1, abs(limit - top)
    for distance in range(width, room - width):
        i = top + side * distance
        step = max(width, min(int(distance * STRIDE), (room - distance) // 4))  # a long tail bends slowly
        fall = y[i] - y[i + side * step]
        if distance + 4 * width <= room:
            ends = abs(fall - (y[i + side * step] - y[i + 2 * side * step])) < tolerance
            # A bump on a tail straightens it for a moment, but the tail then falls more slowly.
            ends = ends and fall - (y[i + 2 * side * step] - y[i + 3 * side * step]) < 3 * tolerance
        else:  # this near the next peak, a level stretch high above the valley is a shoulder
            ends = fall < tolerance and y[i] - y[valley] < 5 * tolerance
        if ends:
            beyond = (3 * width // 4 if side > 0 else width // 2) + max(hidden, 0)
            return i + side * min(beyond, room - distance)
    return valley + side * min(width, abs(limit - valley))
