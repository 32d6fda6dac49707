"""The compounds of a batch: what its runs have in common, and how a new run is held against that."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.labelled import Group, over
from spectra.core.retention import REACH, THRESHOLDS, PeakList, assign, consensus, wander
from spectra.core.warping import FEWEST_ANCHORS, Warp, find_warp, knots_between, most_typical, usual_max_shift
from spectra.preprocessing.gc.detection import FUSED, RIDER, SHOULDER
from spectra.preprocessing.gc.integration import Integration
from spectra.preprocessing.gc.solvent import Front

RECURS = 0.08  # the share of the runs in which a peak must be found to be known
GROWN = 3  # times its height in the reference: a peak that the model does not follow then counts as new
OUTGROWN = 2  # times its greatest height there: so does one that the model follows, unless the analyst named it
FEWEST_FOR_CEILING = 10  # runs
SPIKE = 0.4  # of the usual width
CLOSE = 1.6  # widths between two apexes, within which the valley between them may vanish
# Of its least height beside its neighbour. It is split off if it adds the one to the flank, or the flank has the other.
ADDED, NEARLY = 1 / 3, 0.6


@dataclass
class Run:
    """`align` has warped its trace, or else its peaks' times are warped here."""

    integration: Integration
    trace_warp: Warp | None
    front: Front
    own_warp: Warp | None = None

    @property
    def aligned(self) -> PeakList:
        peaks = self.integration.peaks
        return peaks.at(self.own_warp.aligned(peaks.time)) if self.own_warp else peaks

    @property
    def solvent(self) -> Array:
        return self.front.holds(self.integration.peaks.time, self.integration.peaks.area)

    @property
    def solvent_and_rest(self) -> tuple[float, float]:
        areas, solvent = self.integration.peaks.area, self.solvent
        return areas[solvent].sum(), areas[~solvent].sum()

    @property
    def shares(self) -> Array:
        areas = self.integration.peaks.area
        return np.asarray(areas / (areas[~self.solvent].sum() or np.inf))

    @property
    def heights(self) -> tuple[Array, Array]:
        """As they are, and over the run's area."""
        heights = np.abs(self.integration.outlines["height"])
        return heights, heights * self.shares / self.integration.peaks.area

    def observed(self, times: Array) -> Array:
        """Of times on its trace."""
        return self.trace_warp.observed(times) if self.trace_warp else times

    def columns(self) -> dict[str, Array]:
        """Its own peak table, as the instrument saw it."""
        run = self.integration
        outlines, times, widths = run.outlines, run.peaks.time, run.peaks.width
        places = [times, run.positions[outlines["start"]], run.positions[outlines["end"]], times + widths]
        time, start, end, later = self.observed(np.array(places))
        height = outlines["height"] * widths / (later - time)
        sizes = {
            "height": height,
            "area": run.peaks.area,
            "share": np.where(self.solvent, np.nan, self.shares),
            "width": later - time,
        }
        rest = {name: outlines[name] for name in ("kind", "baseline_start", "baseline_end")}
        rest["baseline_sag"] = outlines["sag"]
        return (
            {"time": time, "start": start, "end": end, "signal_to_noise": np.abs(height) / run.trace.raw_noise}
            | sizes
            | rest
        )

    def warp_to(self, reference: PeakList) -> None:
        if self.trace_warp is None:
            run = self.integration
            knots = knots_between(run.positions[0], run.positions[-1])
            max_shift = usual_max_shift(knots, run.trace.width * run.axis.step)
            self.own_warp = find_warp(run.peaks.take(run.clear), reference, knots, max_shift)[0]


@dataclass
class Compounds:
    """Every peak that the reference runs know, whether the table lists it or not."""

    peaks: PeakList
    reach: Array
    common: Array  # most runs have it clearly
    column: Array  # in the table, or -1
    tallest: Array  # above this height, it counts as new
    tallest_for_area: Array  # if it is also above this much of the run's whole area
    host: Array  # the neighbour that it may merge with, or -1
    offset: Array  # of its apex from the host's, in points
    drop: Array  # and of the drop between them
    ratio: Array  # its least height over the host's

    @classmethod
    def of(cls, peaks: PeakList, reach: Array) -> Self:
        blank = {field.name: np.zeros(len(reach)) for field in fields(cls)[2:]}
        blank |= {"common": np.zeros(len(reach), bool)} | {name: np.full(len(reach), -1) for name in ("column", "host")}
        return cls(peaks, reach, **blank)

    @classmethod
    def restored(cls, state: Group) -> Self:
        rest = [state.variables[f"known_{field.name}"].values for field in fields(cls)[1:]]
        return cls(restored_peaks("known", state), *rest)

    def saved(self) -> dict[str, Any]:
        rest = {f"known_{name}": values for name, values in vars(self).items() if name != "peaks"}
        return saved_peaks("known", self.peaks) | over("known", **rest)

    def take(self, kept: Array) -> Self:
        some = type(self)(self.peaks.take(kept), *(getattr(self, field.name)[kept] for field in fields(self)[1:]))
        some.host = np.where((some.host >= 0) & kept[some.host], np.cumsum(kept)[some.host] - 1, -1)
        return some

    def identify(self, run: Run) -> Array:
        """Which compound each peak is, or -1. A pair that other runs part by a drop is first parted so in this one."""
        found = assign(run.aligned, self.peaks, self.reach)
        place, split = np.full(len(self.host) + 1, -1), False
        place[found] = np.arange(len(found))
        own, hosts, outlines = place[:-1], place[self.host], run.integration.outlines
        unparted = np.append(outlines["kind"] == RIDER, True)[own]
        for compound in np.flatnonzero((self.host >= 0) & (hosts >= 0) & unparted):
            split |= self._split_off(int(compound), run.integration, int(hosts[compound]), int(own[compound]))
        if split:
            run.integration.settle()
        return assign(run.aligned, self.peaks, self.reach) if split else found

    def are_new(self, found: Array, run: Run) -> Array:
        """The peaks that are unknown, or far taller than the compound that they lie on ever was."""
        heights, for_area = run.heights
        grown = (heights > np.append(self.tallest, 0)[found]) & (for_area > np.append(self.tallest_for_area, 0)[found])
        return np.asarray(grown & run.integration.clear & ~run.solvent)

    def _split_off(self, compound: int, run: Integration, peak: int, rider: int) -> bool:
        """From the host's `peak`. It replaces the `rider`, unless that is -1."""
        host, offset = run.outlines[peak], round(self.offset[compound])
        top, drop = round(host.apex) + offset, round(host.apex + self.drop[compound])
        level, least = run.net(peak, top), self.ratio[compound] * host.height
        # The other flank shows what the host would hold there alone.
        bulges = abs(offset) < CLOSE * host.width and level - run.net(peak, top - 2 * offset) > ADDED * least
        between = min(host.top, top) < drop < max(host.top, top)
        if not (between and host.start < top < host.end and least > 0 and (bulges or level > NEARLY * least)):
            return False
        if rider >= 0:
            run.outlines["end"][rider] = run.outlines["start"][rider]  # `settle` drops what has no area
        run.split(peak, drop, top)
        return True


def saved_peaks(dim: str, peaks: PeakList) -> dict[str, Any]:
    ions = {} if peaks.ions is None else over(f"{dim} ion_property ion", **{f"{dim}_ions": peaks.ions})
    return over(dim, **{f"{dim}_{name}": getattr(peaks, name) for name in ("time", "width", "area")}) | ions


def restored_peaks(dim: str, state: Group) -> PeakList:
    return PeakList(*(state.variables[key].values for name in PeakList._fields if (key := f"{dim}_{name}") in state))


def gather(runs: Sequence[Run], tolerance: float | None) -> tuple[Compounds, Array]:
    """A compound for every peak of any run, and the share of the runs that have each."""
    clear = [run.integration.peaks.take(run.integration.clear) for run in runs]
    typical = most_typical(clear)
    for run in runs:
        run.warp_to(clear[typical])
    aligned = [run.aligned for run in runs]
    drifting = aligned
    if len(clear[typical].time) < FEWEST_ANCHORS:  # the runs that drift most are then not aligned at all
        drifting = [peaks.at(run.observed(peaks.time)) for peaks, run in zip(clear, runs, strict=True)]
    least_reach = tolerance or 2 * wander(drifting, drifting[typical])
    peaks, groups = consensus(aligned, least_reach)
    reach = np.full(len(peaks.time), tolerance or np.maximum(REACH * peaks.width, least_reach))
    compounds = Compounds.of(peaks, reach)
    _note_shoulders(compounds, runs, groups)
    return compounds, np.bincount(np.concatenate(groups), minlength=len(reach)) / len(runs)


def _note_shoulders(compounds: Compounds, runs: Sequence[Run], groups: Sequence[Array]) -> None:
    """For each compound that a drop parts from a neighbour in some run, where it lies and how small it gets."""
    seen = []
    for run, group in zip(runs, groups, strict=True):
        outlines = run.integration.outlines
        plain = np.isin(outlines["kind"], (FUSED, SHOULDER)) & run.integration.clear & ~run.solvent
        for first in np.flatnonzero((outlines["end"][:-1] == outlines["start"][1:]) & plain[:-1] & plain[1:]):
            drop = outlines["end"][first]
            for own, other in ((first, first + 1), (first + 1, first)):
                one, host, valley = outlines[own], outlines[other], run.integration.net(int(own), drop)
                places = one.apex - host.apex, drop - host.apex
                seen.append((group[own], group[other], valley / one.height, *places, one.height / host.height))
    pairs = np.reshape(seen, (-1, 6))
    for compound in np.unique(pairs[:, 0]).astype(int):
        own = pairs[pairs[:, 0] == compound]
        host = compounds.host[compound] = np.bincount(own[:, 1].astype(int), own[:, 2].clip(1e-9)).argmax()
        offsets, drops, ratios = own[own[:, 1] == host, 3:].T
        compounds.offset[compound], compounds.drop[compound] = offsets.mean(), drops.mean()
        compounds.ratio[compound] = min(ratios.min(), 1)


def _usual_threshold(strays: Sequence[float], shares: Array) -> float:
    """Well above the stray peaks of ordinary runs, and not lost in how much their compositions differ."""
    ordinary = np.quantile(strays, 0.9, method="lower") if len(strays) > 3 else 0
    difference = np.median(np.abs(shares - np.median(shares, axis=0)).sum(axis=1))
    return round(float(np.clip(100 * max(5 * ordinary, difference / 15), *THRESHOLDS)), 2)


def fewest(runs: int) -> int:
    """In how many runs a peak must be found to be known."""
    return max(round(RECURS * runs), 2 if runs > 3 else 1)


def survey(compounds: Compounds, runs: Sequence[Run], threshold: float | None, named: bool) -> tuple[Array, float]:
    """Fill in what is usual for each compound, from the reference runs.

    Returns which deserve a column, and the reporting threshold.
    """
    heights, for_area, shares, clear, solvent = np.zeros((5, len(runs), len(compounds.reach)))
    identities = [compounds.identify(run) for run in runs]
    for row, (run, found) in enumerate(zip(runs, identities, strict=True)):
        peaks = np.flatnonzero(found >= 0)
        values = *run.heights, run.shares, run.integration.clear, run.solvent
        for table, own in zip((heights, for_area, shares, clear, solvent), values, strict=True):
            table[row, found[peaks]] = own[peaks]
    enough, trace = fewest(len(runs)), runs[0].integration.trace
    compounds.common = clear.mean(axis=0) > 0.5
    if threshold is None:
        recurs = np.append(clear.sum(axis=0) >= enough, False)
        strays = (run.shares[~recurs[found] & ~run.solvent] for run, found in zip(runs, identities, strict=True))
        threshold = _usual_threshold([own.max(initial=0) for own in strays], shares * (1 - solvent))
    no_spike = compounds.peaks.width > SPIKE * trace.width * runs[0].integration.axis.step
    large = (100 * (shares * clear).max(axis=0) > threshold) & no_spike
    is_solvent = solvent.sum(axis=0) > (heights > 0).sum(axis=0) / 2
    deserving = ((clear.sum(axis=0) >= enough) | large) & ~is_solvent
    deserving = deserving if deserving.any() else ((heights > 0).sum(axis=0) >= enough) & ~is_solvent
    # The model follows common compounds, but a contaminant can hide in the spread of a variable one.
    followed = compounds.common & (compounds.column >= 0 if named else deserving)
    factor = np.inf if named or len(runs) < FEWEST_FOR_CEILING else OUTGROWN
    for name, table in (("tallest", heights), ("tallest_for_area", for_area)):
        ranked = np.sort(table, axis=0)
        ceiling = GROWN * ranked[-enough]
        ceiling[followed] = factor * ranked[-1, followed]
        setattr(compounds, name, ceiling)
    return deserving, threshold
