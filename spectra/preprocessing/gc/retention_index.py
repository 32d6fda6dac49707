"""Linear retention indices (van den Dool and Kratz, 1963), from a run of n-alkanes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.core.labelled import over
from spectra.core.retention import PeakList
from spectra.preprocessing.gc.run import Run
from spectra.preprocessing.gc.solvent import find_front

FEWEST_ALKANES, MOST_CANDIDATES = 3, 80
SHRINKS, GROWS = 0.8, 2.2  # from one gap to the next, at no cost: gaps double in an isothermal run
MINOR = 0.25  # of the usual alkane's area, to the root: a smaller peak adds nothing to the series


class Ladder(NamedTuple):
    times: Array  # as observed
    carbons: Array

    @classmethod
    def of(cls, run: Run, first: int | Sequence[int], name: str) -> Self:
        """`first` is the first alkane's carbon number, or those of all."""
        run.mark_solvent(find_front([run.integration]))
        outlines = run.integration.outlines
        distinct = run.analytes & (outlines["height"] > 0) & (outlines["topless"] == 0)
        return cls(*_alkanes(run.observed.take(distinct), first, name))

    def indices(self, times: Array) -> Array:
        """NaN outside the ladder."""
        return np.asarray(np.interp(times, self.times, 100.0 * self.carbons, np.nan, np.nan))

    def times_at(self, indices: Array) -> Array:
        return np.asarray(np.interp(indices, 100.0 * self.carbons, self.times, np.nan, np.nan))

    def saved(self) -> dict[str, Any]:
        return over("alkane", alkane_time=self.times, carbons=self.carbons)

    def note(self, name: str, units: str) -> str:
        first, last = (f"C{self.carbons[end]} at {self.times[end]:.3f}" for end in (0, -1))
        return f"The ladder {name} runs from {first} to {last} {units}".rstrip() + "."


def _alkanes(ladder: PeakList, first: int | Sequence[int], name: str) -> tuple[Array, Array]:
    """Their times and carbon numbers."""
    ladder = ladder.largest(MOST_CANDIDATES)
    times = ladder.time[_series(ladder)] if len(ladder.time) >= FEWEST_ALKANES else ladder.time
    if len(times) < (FEWEST_ALKANES if isinstance(first, int) else len(first)):
        wanted = f"at least {FEWEST_ALKANES}" if isinstance(first, int) else len(first)
        raise DataError(f"peaks: the ladder {name} shows a series of {len(times)} peaks, not {wanted}. Check the run.")
    if not isinstance(first, int):
        return times[: len(first)], np.array(first)
    # A gap that is twice both of its neighbours lacks an alkane.
    gaps = np.diff(times)
    inner = gaps[1:-1] / ((gaps[:-2] + gaps[2:]) / 2)
    steps = np.ones(len(gaps), int)
    steps[1:-1] = np.where(gaps[1:-1] > 1.5 * np.maximum(gaps[:-2], gaps[2:]), inner.round(), 1)
    return times, first + np.append(0, np.cumsum(steps))


def _series(ladder: PeakList) -> list[int]:
    """The chain of large peaks whose gaps change smoothly, which leaves out impurities and a standard."""
    usual = np.median(ladder.area[ladder.area >= 0.1 * np.sort(ladder.area)[-FEWEST_ALKANES]])
    worth = np.minimum(np.sqrt(ladder.area / usual), 1) - MINOR
    gaps = ladder.time - ladder.time[:, None]
    # For the best chain that ends in each pair of peaks: its score, and the peak before them.
    score, before = np.where(gaps > 0, worth[:, None] + worth, -np.inf), np.full(gaps.shape, -1)
    for middle in range(1, len(worth) - 1):
        ratio = gaps[middle, middle + 1 :] / np.maximum(gaps[:middle, middle, None], 1e-12)
        uneven = np.log(ratio / ratio.clip(SHRINKS, GROWS))
        linked = score[:middle, middle, None] + worth[middle + 1 :] - 4 * uneven**2 - 0.3 * np.abs(np.log(ratio))
        longer = linked.max(axis=0) > score[middle, middle + 1 :]
        before[middle, middle + 1 :][longer] = linked.argmax(axis=0)[longer]
        score[middle, middle + 1 :][longer] = linked.max(axis=0)[longer]
    chain = list(divmod(int(score.argmax()), len(worth)))
    while before[chain[0], chain[1]] >= 0:
        chain.insert(0, int(before[chain[0], chain[1]]))
    return chain
