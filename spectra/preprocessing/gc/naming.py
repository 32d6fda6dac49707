"""Finding the compounds that the analyst named, whose times may be those of any one run."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import listing
from spectra.core.retention import PeakList, cheapest_pairs, nearest
from spectra.preprocessing.gc.run import Run

AS_GOOD = 0.95  # of the best fit of the given times to a run


class Naming(NamedTuple):
    compounds: Array  # for each name, or -1
    times: Array  # as given, on the aligned scale
    note: str


def locate(
    names: Sequence[str], given: Array, runs: Sequence[Run], known: PeakList, found_in: Array, tolerance: Array
) -> Naming:
    """The run whose peaks lie nearest to the given times tells which compounds are meant."""
    fits = np.array([_fit(given, run) for run in runs])
    best = np.argsort(-fits, kind="stable")[: np.count_nonzero(fits >= AS_GOOD * fits.max())]
    frames = [runs[run].own_warp.aligned(runs[run].trace_warp.aligned(given)) for run in best]
    readings = [tuple(_choose(times, known, found_in, tolerance).tolist()) for times in frames]
    reading = Counter(readings).most_common(1)[0][0]
    chosen, times = np.array(reading), frames[readings.index(reading)]
    doubtful = (np.array(readings) != chosen).any(axis=0)
    notes = []
    for place, name in enumerate(names):
        distance = np.abs(known.time - times[place])
        near = np.flatnonzero(distance <= tolerance[place])
        if chosen[place] < 0:
            rivals = [names[reading.index(one)] for one in near if one in reading and distance[one] < known.width[one]]
            notes.append(f"{name} cannot be told from {rivals[0]}" if rivals else f"{name} was not found")
            continue
        own = chosen[place]
        free = [one for one in near if one not in reading and known.area[one] * found_in[one] > known.area[own] / 10]
        if doubtful[place] or any(distance[one] < distance[own] + known.width[own] / 2 for one in free):
            notes.append(f"{name} cannot be told from its neighbour, and was taken at {known.time[own]:.3f}")
    return Naming(chosen, times, f"Check these compounds: {listing(notes, 20)}." if notes else "")


def _fit(given: Array, run: Run) -> float:
    peaks = run.observed.take(run.integration.clear)
    if not len(peaks.time):
        return 0.0
    peak, distance = nearest(given, peaks.time)
    weight = (peaks.area[peak] / peaks.area.sum()) ** 0.1  # a small peak is near any time by chance
    return float((weight / (1 + (2 * distance / peaks.width[peak]) ** 2)).sum())


def _choose(times: Array, known: PeakList, found_in: Array, tolerance: Array) -> Array:
    """The nearest and largest within the tolerance, and no compound twice."""
    miss = np.abs(times[:, None] - known.time) / tolerance[:, None]
    name, compound = np.nonzero(miss <= 1)
    cost = 8 * miss[name, compound] ** 2 - np.log(known.area[compound] * found_in[compound])
    return cheapest_pairs(name, compound, cost, len(times))
