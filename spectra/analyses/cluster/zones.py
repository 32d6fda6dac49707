"""Cutting a core or a series into unbroken zones with the least sum of squares, and finding how many."""

from typing import NamedTuple, Self

import numpy as np

from spectra.analyses.groups import group_means
from spectra.core.arrays import Array
from spectra.core.errors import DataError, counted

MOST_ZONES = 20
MOST_PLACES = 1500  # at which all cuts are tried together. Of more, each cut is then moved to its best place nearby
MOST_CORRELATION = 0.9


class Steps(NamedTuple):
    """Running sums over the distinct positions, in order. Rows at one position are never parted."""

    counts: Array
    sums: Array

    @classmethod
    def of(cls, x: Array, steps: Array) -> Self:
        counts, means = group_means(x - x.mean(axis=0), steps, steps.max() + 1)
        return cls(np.append(0, counts.cumsum()), np.vstack([0 * means[0], (means * counts[:, None]).cumsum(axis=0)]))

    def explained(self, starts: Array, ends: Array) -> Array:
        """The sum of squares that the mean of each zone accounts for, shaped (start, end)."""
        first, last = self.sums[starts], self.sums[ends]
        squares = np.vecdot(first, first)[:, None] + np.vecdot(last, last) - 2 * first @ last.T
        sizes = self.counts[ends] - self.counts[starts, None]
        return np.where(sizes > 0, squares / np.maximum(sizes, 1), -np.inf)

    def best_edges(self, most: int) -> list[Array]:
        """The edges of 1, 2, ... `most` zones, by dynamic programming."""
        last = len(self.counts) - 1
        places = np.unique(np.linspace(0, last, max(MOST_PLACES, most) + 1).round().astype(int))
        explained = self.explained(places, places)
        best, previous, found = explained[0], [], [np.array([0, last])]
        for _ in range(most - 1):
            totals = best[:, None] + explained
            previous.append(totals.argmax(axis=0))
            best, edges = totals.max(axis=0), [len(places) - 1]
            for choice in reversed(previous):
                edges.append(choice[edges[-1]])
            found.append(self._refined(places[[0, *edges[::-1]]]))
        return found

    def _refined(self, edges: Array) -> Array:
        for place in range(1, len(edges) - 1):
            before, after = edges[place - 1 : place], edges[place + 1 : place + 2]
            between = np.arange(before[0] + 1, after[0])
            edges[place] = between[(self.explained(before, between)[0] + self.explained(between, after)[:, 0]).argmax()]
        return edges


def zones_of(x: Array, steps: Array, count: int | None) -> Array:
    """Each row's zone, from 0. `steps` numbers the rows' distinct positions in order."""
    distinct = steps.max() + 1
    if count and count > distinct:
        raise DataError(f"cluster: {counted(distinct, 'position')} cannot make {count} zones. Ask for fewer.")
    tried = Steps.of(x, steps).best_edges(count or max(min(MOST_ZONES, distinct // 4), 1))
    zonings = [np.searchsorted(edges, steps, "right") - 1 for edges in tried]
    if count:
        return zonings[-1]
    order = np.argsort(steps, kind="stable")
    within, prices = np.array([_fit(x[order], zones[order]) for zones in zonings]).T
    # Too many zones leave too little noise, and so too low a price: it is set again until the count holds.
    chosen = len(zonings) - 1
    while (cheapest := int(np.argmin((within + prices[chosen] * np.arange(len(within)))[: chosen + 1]))) < chosen:
        chosen = cheapest
    return zonings[chosen]


def _fit(x: Array, zones: Array) -> tuple[float, float]:
    """The sum of squares within the zones, and the most that one more cut could take from such noise by chance."""
    residuals = x - group_means(x, zones, zones.max() + 1)[1][zones]
    within = float(np.vdot(residuals, residuals))
    # Noise that carries over from step to step wanders, and makes false zones far more easily.
    carried = np.clip(np.vdot(residuals[1:], residuals[:-1]) / (within or 1), 0, MOST_CORRELATION)
    gram = residuals.T @ residuals if len(x) > x.shape[1] else residuals @ residuals.T
    variances = np.linalg.eigvalsh(gram) / max(len(x) - zones.max() - 1, 1) * (1 + carried) / (1 - carried)
    places = np.log(len(x))
    price = variances.sum() + 2 * np.sqrt(places * variances @ variances) + 2 * places * variances[-1]
    return within, price + 1e-12 * x.var(axis=0).sum() * len(x)
