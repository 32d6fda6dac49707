"""Under each peak a straight baseline, and above that its area. Places are in points."""

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine
from spectra.preprocessing.gc.detection import Outline

RESOLVED, FUSED, SHOULDER, RIDER, NEGATIVE = range(5)  # as in `detection`: a kernel may use no other module's constants
AS_FOUND, SKIM, DROP = range(3)
DWARFED = 10  # a rider stands out by less than its parent over this, in height or in area
TAIL = 0.01  # of a rider's height: the least that the parent's tail still holds beyond it
CLAIM = 4  # times their ratio of heights, if that is more
OWN_REACH = 4  # widths, within which a peak's own tail ends
UNRESOLVED = 0.85  # of the smaller height: a valley above this is no guide to where two peaks part
STEEP = 0.3  # of a peak's height: a baseline that falls by more under it is a tail
SLACK = 3  # times the noise: how far the trace may lie under a baseline


@kernel
def draw_baselines(y: Array, peaks: Array, rules: Array, noise: float, width: float) -> None:
    """Peaks that share a valley share a baseline, and are parted by drops. Riders are skimmed off their parent."""
    first = 0
    for last in range(len(peaks)):
        if last + 1 < len(peaks) and peaks[last].end == peaks[last + 1].start:
            continue
        cluster = peaks[first : last + 1]
        head, tail = cluster[0], cluster[-1]
        for foot in (head.start, tail.end):
            _steady(y, foot, int(min(head.width, tail.width) / 2), noise)
        _stretch_under(y, cluster, head.start, SLACK * noise)
        _part(y, cluster, rules, SLACK * noise, width)
        first = last + 1


@subroutine
def _steady(y: Array, foot: int, reach: int, noise: float) -> None:
    """Where the trace is straight, put the mean of its surroundings in place of one noisy point."""
    reach, total = min(reach, foot, len(y) - 1 - foot), 0.0
    for i in range(foot - reach, foot + reach + 1):
        total += y[i]
    if abs(total / (2 * reach + 1) - y[foot]) < SLACK * noise:
        y[foot] = total / (2 * reach + 1)


@subroutine
def _stretch_under(y: Array, peaks: Array, start: int, slack: float) -> None:
    """Give these peaks the baseline of a string that is pulled tight beneath them."""
    left = right = peaks[0].start = start
    for peak in peaks:
        if peak.top >= right:
            left, right = right, peaks[-1].end
            while True:
                deepest, depth, slope = -1, slack, (y[right] - y[left]) / (right - left)
                for i in range(left + 1, right):
                    below = y[left] + slope * (i - left) - y[i]
                    if below > depth:
                        deepest, depth = i, below
                if deepest < 0:
                    break
                left, right = (deepest, right) if deepest <= peak.top else (left, deepest)
        peak.start, peak.end = max(peak.start, left), min(peak.end, right)
        peak.baseline_start, peak.baseline_end = _line(y, left, right, peak.start), _line(y, left, right, peak.end)
        peak.height = y[peak.top] - _line(y, left, right, peak.top)


@subroutine
def _part(y: Array, peaks: Array, rules: Array, slack: float, width: float) -> None:
    """Tell riders from fused peaks, and settle where each begins."""
    place = 0
    while place < len(peaks) - 1:
        parent, last = peaks[place], place
        while last + 1 < len(peaks) and _rides(y, parent, peaks[last], peaks[last + 1], rules, width):
            last += 1
        if last > place:
            riders = peaks[place + 1 : last + 1]
            parent.end, parent.baseline_end = riders[-1].end, riders[-1].baseline_end
            _stretch_under(y, riders, max(riders[0].start - int(riders[0].width), parent.top), slack)
            for rider in riders:
                rider.kind = RIDER
        if last + 1 < len(peaks) and parent.end == peaks[last + 1].start:
            following = peaks[last + 1]
            if last == place:
                _drop_between(y, parent, following)
            if y[following.start] - following.baseline_start > 0.01 * min(parent.height, following.height) + slack:
                parent.kind, following.kind = max(parent.kind, FUSED), max(following.kind, FUSED)
        place = last + 1


@subroutine
def _rides(y: Array, parent: Outline, previous: Outline, peak: Outline, rules: Array, width: float) -> bool:
    rule = rules[peak.top]
    if previous.end != peak.start or rule != AS_FOUND:
        return previous.end == peak.start and rule == SKIM
    width = max(peak.width, min(width, parent.width))  # above a high valley, a peak seems narrower than it is
    beyond = min(peak.top + int(1.5 * width) + 1, peak.end)
    tail = min(y[beyond] - _level(peak, beyond), y[peak.start] - peak.baseline_start)
    falling = y[beyond] < y[peak.start] and peak.width < 2 * parent.width  # a broad hump is no rider
    size = (peak.height - tail) / parent.height * min(width / parent.width, 1)
    tail *= max((peak.end - peak.top) / (OWN_REACH * width), 1)  # a drop would give it a low tail's whole length
    # The nearer the two are in size, the more tail it takes.
    return falling and DWARFED * size < 1 and tail > max(TAIL, CLAIM * size) * peak.height


@subroutine
def _drop_between(y: Array, one: Outline, other: Outline) -> None:
    """A shallow valley slides towards the smaller peak and vanishes, while the sharpest bend stays in place."""
    smaller = one if one.height < other.height else other
    shallow = (y[one.end] - one.baseline_end) / smaller.height
    if not shallow > UNRESOLVED:
        return
    if DWARFED * smaller.height < max(one.height, other.height):  # the sharpest bend is then the larger one's own
        return
    lag, reach = max((other.top - one.top) // 5, 1), int(max(one.width, other.width) / 2) + 1
    drop, sharpest = one.end, 0.0
    for i in range(max(one.top + lag, one.end - reach), min(other.top - lag, one.end + reach) + 1):
        bend = y[i - lag] + y[i + lag] - 2 * y[i]
        if bend > sharpest:
            drop, sharpest = i, bend
    drop = one.end + round((drop - one.end) * min(2 * (shallow - UNRESOLVED) / (1 - UNRESOLVED), 1))  # with no jump
    one.baseline_end = other.baseline_start = _level(one, drop)
    one.end = other.start = drop
    # Above so high a valley, only its cap was measured. It would then be sought too narrowly in other runs.
    smaller.kind, smaller.width = SHOULDER, max(smaller.width, min(max(one.width, other.width), other.top - one.top))


@kernel
def follow_tails(y: Array, peaks: Array) -> None:
    """Find the apex and width of each peak on a steep tail anew, and bend its baseline as the tail bends."""
    parent = 0
    for place in range(len(peaks)):
        peak = peaks[place]
        parent = parent if peak.kind == RIDER else place
        if parent != place:
            _skim_exponentially(peak, peaks[parent])
        steep = abs(peak.baseline_start - peak.baseline_end) > STEEP * peak.height
        if peak.kind != RIDER and not (peak.kind == RESOLVED and steep):
            continue
        for i in range(peak.start, peak.end):
            peak.top = i if y[i] - _level(peak, i) > y[peak.top] - _level(peak, peak.top) else peak.top
        peak.height, left, right = y[peak.top] - _level(peak, peak.top), peak.top, peak.top
        while left > peak.start and y[left] - _level(peak, left) > peak.height / 2:
            left -= 1
        while right < peak.end and y[right] - _level(peak, right) > peak.height / 2:
            right += 1
        peak.apex, peak.width = peak.top, max(right - left - 1, 1)
        earliest, latest = 0, peaks[place + 1].start if place + 1 < len(peaks) else len(y) - 1
        if place:
            earliest = peaks[place - 1].end if peaks[place - 1].end < peak.top else peaks[place - 1].top
        for reach in (3.0, 2.5, 2.0):  # half widths. A steep tail follows a parabola only for a short way
            start, end = peak.top - int(reach * (peak.top - left)), peak.top + int(reach * (right - peak.top))
            step = int(reach * (right - left)) // 6 + 1
            if earliest + step <= start < end <= latest - step and _bend_baseline(y, peak, start, end, step):
                break


@subroutine
def _skim_exponentially(rider: Outline, parent: Outline) -> None:
    """An exponential tail lies under its chord, by the gap between two means. It never turns upwards."""
    first = rider.baseline_start - _level(parent, rider.start)
    last = max(rider.baseline_end - _level(parent, rider.end), 0.0)
    if first > last:
        rider.sag = min((first + last) / 2 - (first * last) ** 0.5, (first - last) / 4)


@subroutine
def _bend_baseline(y: Array, peak: Outline, start: int, end: int, step: int) -> bool:
    """Give it these limits and a parabola between them, if the tail curves alike on both sides."""
    chord = (y[end] - y[start]) / (end - start)
    before, after = chord - (y[start] - y[start - step]) / step, (y[end + step] - y[end]) / step - chord
    if not (0 < after < 4 * before and before < 4 * after):
        return False
    sag = (before * after) ** 0.5 / (end - start + step) * (end - start) ** 2 / 4
    for foot in (peak.start, peak.end):
        if _curve(y, start, end, sag, foot) - y[foot] >= 0.03 * peak.height:  # the curve would cut through it
            return False
    peak.start, peak.end, peak.baseline_start, peak.baseline_end = start, end, y[start], y[end]
    peak.sag, peak.height = sag, y[peak.top] - _curve(y, start, end, sag, peak.top)
    return True


@kernel
def measure(bridged: Array, raw: Array, axis: Array, peaks: Array) -> None:
    """Areas, by trapezoids. A parent does not keep what its riders hold, nor pay for a negative peak."""
    parent = 0
    for place in range(len(peaks)):
        peak = peaks[place]
        y = raw if peak.kind == NEGATIVE else bridged
        twice = (4 / 3 * peak.sag - peak.baseline_start - peak.baseline_end) * (axis[peak.end] - axis[peak.start])
        values, places = y[peak.start : peak.end + 1], axis[peak.start : peak.end + 1]
        for i in range(peak.end - peak.start):
            twice += (values[i] + values[i + 1]) * (places[i + 1] - places[i])
        peak.area = -twice / 2 if peak.kind == NEGATIVE else twice / 2
        if peak.kind < RIDER:
            parent = place
        elif peak.kind == RIDER and peak.top < peaks[parent].end and place != parent:
            peaks[parent].area -= peak.area


@inlined
def _curve(y: Array, left: int, right: int, sag: float, at: int) -> float:
    return _line(y, left, right, at) - 4 * sag * (at - left) * (right - at) / (right - left) ** 2


@inlined
def _level(peak: Outline, at: int) -> float:
    part = (at - peak.start) / (peak.end - peak.start)
    return peak.baseline_start + part * (peak.baseline_end - peak.baseline_start - 4 * peak.sag * (1 - part))


@inlined
def _line(y: Array, left: int, right: int, at: int) -> float:
    return y[left] + (y[right] - y[left]) * (at - left) / (right - left)
