"""Matching peaks between runs, whether they were integrated here or listed by a vendor's software."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array, Selection, texts
from spectra.core.errors import listing
from spectra.core.labelled import Group, over

REACH = 0.8  # of a peak's width: how far from its usual time a compound is sought
ALIKE = 0.7  # the cosine between two mass spectra of one compound
THRESHOLDS = 0.3, 1.0  # per cent of a run's area: the range of the default above which a new peak fails it


class PeakList(NamedTuple):
    """The peaks of a run, or the compounds of a batch. `ions` is shaped (peak, m/z or abundance, ion)."""

    time: Array
    width: Array
    area: Array
    ions: Array | None = None

    def take(self, selection: Selection) -> Self:
        ions = None if self.ions is None else self.ions[selection]
        return type(self)(self.time[selection], self.width[selection], self.area[selection], ions)

    def largest(self, count: int) -> Self:
        return self if len(self.time) <= count else self.take(np.sort(np.argsort(self.area)[-count:]))

    def at(self, times: Array) -> Self:
        return type(self)(times, *self[1:])

    def saved(self, dim: str) -> dict[str, Any]:
        ions = {} if self.ions is None else over(f"{dim} ion_property ion", **{f"{dim}_ions": self.ions})
        return over(dim, **{f"{dim}_{name}": getattr(self, name) for name in ("time", "width", "area")}) | ions

    @classmethod
    def restored(cls, dim: str, state: Group) -> Self:
        return cls(*(state.variables[key].values for name in cls._fields if (key := f"{dim}_{name}") in state))


def joined(runs: Sequence[PeakList]) -> PeakList:
    time, width, area = (np.concatenate([run[field] for run in runs]) for field in range(3))
    shape = next((run.ions.shape[1:] for run in runs if run.ions is not None), None)
    if shape is None:
        return PeakList(time, width, area)
    ions = [np.zeros((len(run.time), *shape)) if run.ions is None else run.ions for run in runs]
    return PeakList(time, width, area, np.concatenate(ions))


def candidates(one: PeakList, other: PeakList, reach: Array | float) -> tuple[Array, Array]:
    """The indices of the pairs that may be one compound: within reach of the first, and alike in their ions."""
    order = np.argsort(other.time, kind="stable")
    ranked = other.time[order]
    first, stop = ranked.searchsorted(one.time - reach), ranked.searchsorted(one.time + reach, "right")
    ours = np.repeat(np.arange(len(one.time)), stop - first)
    place_in_reach = np.arange(len(ours)) - ours.searchsorted(ours)
    theirs = order[first[ours] + place_in_reach]
    if one.ions is None or other.ions is None:
        return ours, theirs
    alike = _alike(one.ions[ours], other.ions[theirs])
    return ours[alike], theirs[alike]


def _alike(one: Array, other: Array) -> Array:
    """Whether two spectra may be one compound's. An unknown spectrum is all zeros, and fits any."""
    same_mass = one[:, 0, :, None] == other[:, 0, None, :]
    product = np.einsum("...i,...ij,...j", one[:, 1], same_mass, other[:, 1])
    return np.asarray(product >= ALIKE * np.linalg.norm(one[:, 1], axis=1) * np.linalg.norm(other[:, 1], axis=1))


def wander(runs: Sequence[PeakList], typical: PeakList) -> float:
    """How far the large peaks lie from a typical run's, up to one and a half widths. Once aligned, hardly at all."""
    moves = []
    for large in [run.largest(10) for run in runs if len(run.time)]:
        distance = np.sort(np.minimum(nearest(large.time, typical.time)[1], 1.5 * large.width))
        moves.append(distance[(len(distance) - 1) // 2])
    return float(np.quantile(moves, 0.9)) if moves else 0.0


def consensus(runs: Sequence[PeakList], least_reach: float) -> tuple[PeakList, list[Array]]:
    """The compounds that account for every peak, in time order, and which of them each run's peaks are.

    The largest peak that is still free gathers the best of each other run's, until none is left.
    """
    sizes = [len(run.time) for run in runs]
    every, owner = joined(runs), np.repeat(np.arange(len(runs)), sizes)
    order = np.argsort(every.time, kind="stable")
    every, owner = every.take(order), owner[order]
    group, centres = np.full(len(order), -1), []
    seeds: list[int] = []
    for seed in np.argsort(-every.area, kind="stable").tolist():
        if group[seed] >= 0:
            continue
        centre, reach = every.time[seed], max(REACH * every.width[seed], least_reach)
        near = np.arange(*every.time.searchsorted([centre - 2 * reach, centre + 2 * reach]))
        near = np.union1d(near[group[near] < 0], [seed])
        if every.ions is not None:
            near = near[_alike(every.ions[[seed]], every.ions[near])]
        for _ in range(2):  # the largest peak is often overloaded, and so off the centre
            miss = np.abs(every.time[near] - centre) / reach
            cost = np.where(near == seed, -1, _cost(miss, every.area[near] / every.area[seed]))
            ranked = near[np.argsort(cost, kind="stable")][: np.count_nonzero(cost < np.inf)]
            members = ranked[np.unique(owner[ranked], return_index=True)[1]]
            centre = _middle(every.time[members])
        group[members] = len(seeds)
        seeds.append(seed)
        centres.append((centre, _middle(every.width[members]), _middle(every.area[members])))
    times, widths, areas = np.reshape(centres, (-1, 3)).T
    compounds = PeakList(times, widths, areas, None if every.ions is None else every.ions[seeds])
    by_time = np.argsort(compounds.time, kind="stable")
    return compounds.take(by_time), np.split(np.argsort(by_time)[group][np.argsort(order)], np.cumsum(sizes)[:-1])


def assign(run: PeakList, compounds: PeakList, reach: Array) -> Array:
    """Which compound each peak is, or -1. No compound gets two."""
    peak, compound = candidates(run, compounds, np.maximum(REACH * run.width, reach.max(initial=0)))
    width, reach = compounds.width[compound], reach[compound]
    # An overloaded peak broadens by as much as its apex moves.
    own_reach = np.minimum(run.width[peak], 3 * width) * np.minimum(reach / width, REACH)
    miss = np.abs(run.time[peak] - compounds.time[compound]) / np.maximum(reach, own_reach)
    return cheapest_pairs(peak, compound, _cost(miss, run.area[peak] / compounds.area[compound]), len(run.time))


def cheapest_pairs(seekers: Array, targets: Array, cost: Array, count: int) -> Array:
    """For each of `count` seekers its target, or -1, from the candidate pairs of finite cost, the cheapest first."""
    chosen, taken = [-1] * count, set()
    order = np.argsort(cost, kind="stable")[: np.count_nonzero(cost < np.inf)]
    for seeker, target in zip(seekers[order].tolist(), targets[order].tolist(), strict=True):
        if chosen[seeker] < 0 and target not in taken:
            chosen[seeker] = target
            taken.add(target)
    return np.array(chosen, int)


def nearest(times: Array, targets: Array) -> tuple[Array, Array]:
    """For each time, the index of the nearest target and the distance to it."""
    if not len(targets):
        return np.zeros(len(times), int), np.full(len(times), np.inf)
    distance = np.abs(times[:, None] - targets)
    return distance.argmin(axis=1), distance.min(axis=1)


def match_times(times: Array, targets: Array, reach: Array) -> tuple[Array, Array]:
    """As models of release 0.1.0 match: the nearest target if within its reach, or -1; and the distance over that."""
    target, distance = nearest(times, targets)
    miss = distance / reach[target] if len(targets) else distance
    return np.where(miss <= 1, target, -1), miss


def time_names(times: Array, units: str) -> list[str]:
    """Names such as "3.20 min". Those that would clash get more decimals or, if that fails, a number."""
    names = texts(evenly_named(times[[place]], units)[0] for place in range(len(times)))
    for name in [name for name, count in Counter(names).items() if count > 1]:
        finer = evenly_named(times[names == name], units)
        numbered = [f"{name} ({number})" for number in range(1, len(finer) + 1)]
        names[names == name] = finer if len(set(finer)) == len(finer) else numbered
    return list(names)


def evenly_named(times: Array, units: str) -> list[str]:
    """All with as many decimals as it takes to tell them apart."""
    for decimals in range(2 if units else 0, 8):
        names = [f"{time:.{decimals}f} {units}" if units else f"point {time:.{decimals}f}" for time in times]
        if len(set(names)) == len(names):
            break
    return names


def new_peaks_text(times: Array, shares: Array, units: str) -> str:
    """The largest first."""
    order = np.argsort(-shares, kind="stable")
    places = zip(time_names(times[order], units), 100 * shares[order], strict=True)
    described = [f"{name} ({share:.{2 if share < 10 else 3}g} % of the area)" for name, share in places]
    return f"new peak at {listing(described, 10)}" if described else ""


def _cost(miss: Array, ratio: Array) -> Array:
    """Size only decides between peaks that are both within reach."""
    return np.where(miss <= 1, miss**2 + np.minimum(0.1 * np.log(ratio) ** 2, 2), np.inf)


def _middle(values: Array) -> float:
    ranked = sorted(values.tolist())
    return (ranked[len(ranked) // 2] + ranked[(len(ranked) - 1) // 2]) / 2
