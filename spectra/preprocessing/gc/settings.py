"""What integration needs to know of a batch: the width of its peaks, and the detector's smallest step."""

from functools import cache

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.preprocessing.gc.artefacts import without_artefacts
from spectra.preprocessing.gc.detection import DETECTION
from spectra.preprocessing.gc.trace import Trace, low_level, maxima, turns_of

RUNS = 64  # that settings and compounds are drawn from
WIDTH_RUNS, WIDTH_PEAKS = 6, 20
MOST_STEPS = 4000  # that the detector's step is sought among
FEWEST_BLIPS = 20


def trace_settings(chunk: Chunk) -> dict[str, float]:
    """The usual `peak_width`, in points, and the detector's `resolution`."""
    chunk.require_finite()
    # Warping blurs the steps, but never those of the run that the others were warped to.
    resolution = max(map(_resolution, chunk.values))
    rows = chunk.spread(WIDTH_RUNS).values
    widths = [width for row in rows for width in _clear_widths(without_artefacts(row, resolution), resolution)]
    widths = widths or [width for row in rows for width in _clear_widths(row, resolution)]  # peaks of one point
    width = np.quantile(widths, 0.5, method="lower") if widths else len(chunk.axis) / 200
    return {"peak_width": float(max(width, 2)), "resolution": resolution}


def _resolution(values: Array) -> float:
    """The step of a detector that often rests on one count, or else 0."""
    stride, bridged = len(values) // MOST_STEPS + 1, without_artefacts(values, 0.0)  # dropouts are steps of one size
    steps = np.sort(np.abs(bridged[1::stride] - bridged[:-1:stride]))
    # Sorted, the steps then jump from next to nothing onto a plateau.
    span = max(len(steps) // 400, 2)
    places = np.arange(len(steps) // 5 + span, len(steps) - span)
    jumps = (steps[places - span] < steps[places] / 8) & (steps[places + span] < 1.1 * steps[places])
    if jumps.any():
        return float(steps[places[jumps][-1]])
    resting = steps.searchsorted(0.0, "right")
    if not len(steps) // 5 < resting < len(steps):
        return 0.0
    # Where a threshold cuts the noise off, what is left of it shows as lone blips.
    blips = np.abs(values[1:-1] - values[2:])[(values[:-2] == values[2:]) & (values[1:-1] != values[2:])]
    return float(np.median(blips) if len(blips) >= FEWEST_BLIPS else steps[resting])


def _clear_widths(values: Array, resolution: float) -> list[float]:
    """Of the tallest peaks that stand free, as ripple does not, and that noise of their own width could not make."""
    some = values[:: len(values) // 4000 + 1]
    excursions = some - Trace(some, len(some) / 4).smooth
    values = -values if -excursions.min() > 3 * excursions.max() else values
    noise = cache(lambda octave: Trace(values, 2.0**octave, resolution).noise)
    for guess in (4, 32):  # a weak, finely sampled peak shows only once smoothed
        trace = Trace(values, guess, resolution)
        peaks = maxima(trace, trace.smooth, turns_of(trace.smooth, trace.noise))
        tops, feet = trace.smooth[peaks["top"]], trace.smooth[[peaks["start"], peaks["end"]]].reshape(2, -1)
        rise = tops - feet.max(axis=0)
        rise *= (rise > 0.5 * (tops - feet.min(axis=0))) & (rise > 0.2 * (tops - low_level(values)))
        tallest = np.argsort(-rise)[:WIDTH_PEAKS]
        widths = [
            width
            for width, height in zip(peaks["width"][tallest].tolist(), rise[tallest], strict=True)
            if width > guess / 3 and height > 3 * DETECTION * noise(int(np.log2(max(width, 2))))
        ]
        if widths:
            return widths
    return []
