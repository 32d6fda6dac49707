"""Peaks that have no maximum of their own, and show as a bulge on another's flank. Places are in points."""

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine
from spectra.preprocessing.gc.detection import Outline

RESOLVED, FUSED, SHOULDER, RIDER = range(4)  # as in `detection`: a kernel may use no other module's constants
AS_FOUND, SKIM, DROP = range(3)
DWARFED = 10  # a small one stands out by less than its parent's height over this
SIGNIFICANT = 10  # times the noise
SHARP, SHARP_IF_SMALL = 0.1, 0.02  # of its level: how much a bulge must curve
LEVELLING = 0.35  # of the slope beyond it: a large shoulder all but levels off


@kernel
def part_shoulders(y: Array, peaks: Array, count: int, rules: Array, noise: float, width: float, reach: int) -> int:
    """Add a peak for each bulge that has a hollow on both sides. Returns the new count."""
    found = count
    for place in range(found):
        peak = peaks[place]
        peak.height += _bulge(y, peak.top, reach) * (reach + 1) / (6 * max(reach, 1))  # what smoothing took
        if peak.rippled or peak.kind == RIDER:
            continue
        lag = max(round(min(max(peak.width, width / 2), 2 * width) / 4), 1)
        end = min(peak.end, peaks[place + 1].start) if place + 1 < found else peak.end
        for foot in (max(peak.start, lag), min(end, len(y) - 1 - lag)):
            step = max(lag // 3, 1) * (1 if foot < peak.top else -1)
            outer = crest = inner = -1  # from the foot upwards: where a bulge begins, is sharpest, and ends
            for i in range(foot, peak.top, step):
                bulge = _bulge(y, i, lag)
                if bulge > 0 and inner < 0:
                    crest = i if outer >= 0 and (crest < 0 or bulge > _bulge(y, crest, lag)) else crest
                elif crest < 0:
                    outer = i
                elif inner < 0:
                    inner = i
                if inner < 0 or _bulge(y, i + step, lag) < bulge:
                    continue
                if abs(inner - outer) >= 1.5 * lag and count < len(peaks):
                    new = peaks[count]
                    new.top, new.apex, new.width, new.topless = crest, crest, 1.18 * abs(inner - outer), True
                    if _take(y, peak, new, i, outer, lag, rules[crest], noise):
                        count += 1
                outer, crest, inner = i, -1, -1
    return count


@subroutine
def _take(y: Array, parent: Outline, new: Outline, hollow: int, outer: int, lag: int, rule: int, noise: float) -> bool:
    """Part a large bulge off by a drop, and skim a small one off a tail, unless it is no peak."""
    new.height, bulge = y[new.top] - _level(parent, new.top), _bulge(y, new.top, lag)
    curve, small = min(bulge, -_bulge(y, hollow, lag)), DWARFED * min(new.height, 3 * bulge) < parent.height
    if curve < max(SIGNIFICANT * noise, (SHARP_IF_SMALL if small else SHARP) * new.height):
        return False
    behind = new.top > parent.top
    if small and (not behind or _is_knee(y, new.top, outer, lag)):
        return False
    if not small and _steepness(y, (new.top + hollow) // 2, lag) > LEVELLING * _steepness(y, outer, lag):
        return False
    if behind and (rule == SKIM or (small and rule == AS_FOUND)):
        reach = min(4 * (new.top - hollow) // 3, 2 * int(new.width))
        new.kind, new.start, new.end = RIDER, max(new.top - reach, parent.top), min(new.top + reach, parent.end)
        new.baseline_start, new.baseline_end = y[new.start], y[new.end]
        return y[new.top] - _level(new, new.top) > SIGNIFICANT * noise
    level = _level(parent, hollow)
    if behind:
        new.start, new.end, new.baseline_start, new.baseline_end = hollow, parent.end, level, parent.baseline_end
        parent.end, parent.baseline_end = hollow, level
    else:
        new.start, new.end, new.baseline_start, new.baseline_end = parent.start, hollow, parent.baseline_start, level
        parent.start, parent.baseline_start = hollow, level
    new.kind, parent.kind = SHOULDER, max(parent.kind, FUSED)
    return True


@subroutine
def _is_knee(y: Array, crest: int, outer: int, lag: int) -> bool:
    """Where a tail breaks off, the hollow beyond is as sharp as the bulge. A peak's is under half as sharp."""
    sharpest = 0.0
    for i in range(outer, min(2 * outer - crest, len(y) - 1)):
        sharpest = max(sharpest, -_bulge(y, i, lag))
    return sharpest > 0.8 * _bulge(y, crest, lag)


@inlined
def _steepness(y: Array, i: int, lag: int) -> float:
    return abs(y[min(i + lag // 2 + 1, len(y) - 1)] - y[max(i - lag // 2 - 1, 0)])


@inlined
def _bulge(y: Array, i: int, lag: int) -> float:
    return 2 * y[i] - y[max(i - lag, 0)] - y[min(i + lag, len(y) - 1)]


@inlined
def _level(peak: Outline, at: int) -> float:
    return peak.baseline_start + (peak.baseline_end - peak.baseline_start) * (at - peak.start) / (peak.end - peak.start)
