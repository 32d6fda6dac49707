"""Negative peaks: valleys that cut into a baseline which runs straight on both sides. Places are in points.

A trough is one with a flat floor, as where a valve or a filament was switched.
"""

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine

STRAIGHT = 0.08  # of the depth: how far the baseline on both sides may stray from one line
FURTHEST = 24  # strides, within which that baseline is sought
WALLS = 1.5  # peak widths: both walls of a trough together, from half its depth to its floor
SURROUNDINGS = 40  # strides each way, most of which a negative peak lies below


@kernel
def find_dips(y: Array, turns: Array, least: float, width: float, dips: Array) -> int:
    """Fill in the outline of each negative peak that is deeper than `least`. Returns their count."""
    count = 0
    for bottom in turns[::2]:
        if count and bottom <= dips[count - 1].end:
            continue
        for scale, trough in ((0.5, False), (1.5, False), (0.5, True), (1.5, True)):
            stride = max(round(scale * width), 2)
            left, right = _rim(y, bottom, -stride, least, trough), _rim(y, bottom, stride, least, trough)
            if left < 0 or right < 0:
                continue
            depth = _line(y, left, right, bottom) - y[bottom]
            outer_left, outer_right = left - 3 * stride, right + 3 * stride
            astray = max(
                abs(y[left] - _line(y, outer_left, outer_right, left)),
                abs(y[right] - _line(y, outer_left, outer_right, right)),
            )
            if depth < least or astray > STRAIGHT * depth or not _is_low(y, bottom, stride, y[bottom] + depth / 2):
                continue
            left, right = left - stride, right + stride
            dip = dips[count]
            dip.top, dip.height = bottom, y[bottom] - _line(y, left, right, bottom)
            rise, fall = _under(y, left, right, bottom, -1, depth / 2), _under(y, left, right, bottom, 1, depth / 2)
            dip.width, dip.apex = rise + fall + 1, bottom + (fall - rise) / 2 * trough
            dip.start = bottom - _under(y, left, right, bottom, -1, 0.0) - 1
            dip.end = bottom + _under(y, left, right, bottom, 1, 0.0) + 1
            dip.baseline_start, dip.baseline_end = _line(y, left, right, dip.start), _line(y, left, right, dip.end)
            floor = _under(y, left, right, bottom, -1, 0.9 * depth) + _under(y, left, right, bottom, 1, 0.9 * depth)
            # A stretch of baseline between two humps has a flat floor. A peak has none, and a trough has sheer walls.
            if trough:
                sheer = dip.width - floor < WALLS * width and right - left - dip.width < 4 * (stride + width)
                fits = sheer and _is_alone(y, turns, left, right, stride, depth)
            else:
                fits = floor < 0.6 * dip.width and dip.width < 3 * stride
            if fits:
                count += 1
                break
    return count


@subroutine
def _rim(y: Array, bottom: int, stride: int, least: float, trough: bool) -> int:
    """Where the first straight stretch above the bottom begins, or -1."""
    for steps in range(1, FURTHEST):
        i = bottom + steps * stride
        if not 0 <= i + 3 * stride < len(y):
            break
        rise = y[i] - y[bottom]
        if trough and rise < least / 2:
            continue
        if rise < least / 2 * (steps > 2):
            break
        far = i + 3 * stride
        bend = max(
            abs(y[i + stride] - _line(y, i, far, i + stride)), abs(y[far - stride] - _line(y, i, far, far - stride))
        )
        most_slope = rise * min(2 / steps, 1) if trough else rise  # a sloping floor is as steep as the way up to it
        if bend < STRAIGHT / 4 * rise + least / 8 and abs(y[far] - y[i]) < most_slope:
            return i
    return -1


@subroutine
def _is_low(y: Array, bottom: int, stride: int, level: float) -> bool:
    balance = 0
    reach = min(SURROUNDINGS, bottom // stride + 8, (len(y) - bottom) // stride + 8) * stride
    for i in range(max(bottom - reach, 0), min(bottom + reach, len(y)), stride):
        balance += 1 if y[i] > level else -1
    return balance > 0


@subroutine
def _is_alone(y: Array, turns: Array, left: int, right: int, stride: int, depth: float) -> bool:
    """A trough holds no peak, which bridging would erase. Nor is there another nearby, as between saturated peaks."""
    for top in turns[1::2]:
        if left < top < right and y[top] < _line(y, left, right, top) - STRAIGHT * depth:
            return False
    for i in range(max(left - SURROUNDINGS * stride, 0), min(right + SURROUNDINGS * stride, len(y)), stride):
        if not left < i < right and y[i] < _line(y, left, right, i) - depth / 2:
            return False
    return True


@subroutine
def _under(y: Array, left: int, right: int, bottom: int, side: int, margin: float) -> int:
    """For how many points from the bottom the trace stays more than `margin` under the line."""
    i = bottom + side
    while left < i < right and y[i] < _line(y, left, right, i) - margin:
        i += side
    return abs(i - bottom) - 1


@inlined
def _line(y: Array, left: int, right: int, at: int) -> float:
    return y[left] + (y[right] - y[left]) * (at - left) / (right - left)
