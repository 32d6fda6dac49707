"""What the reference runs have in common: which compounds, how large, and how parted from their neighbours."""

from collections.abc import Sequence

import numpy as np

from spectra.core.arrays import Array
from spectra.core.retention import REACH, THRESHOLDS, consensus, wander
from spectra.core.warping import FEWEST_ANCHORS, most_typical
from spectra.preprocessing.gc.compounds import Compounds
from spectra.preprocessing.gc.detection import FUSED, SHOULDER
from spectra.preprocessing.gc.run import Run

RECURS = 0.08  # the share of the runs in which a peak must be found to be known
GROWN = 3  # times its height in the reference: a peak that the model does not follow then counts as new
OUTGROWN = 2  # times its greatest height there: so does one that the model follows, unless the analyst named it
FEWEST_FOR_CEILING = 10  # runs
SPIKE = 0.4  # of the usual width


def every_compound(runs: Sequence[Run], tolerance: float | None) -> tuple[Compounds, Array]:
    """A compound for every peak of any run, and the share of the runs that have each."""
    clear = [run.peaks.take(run.integration.clear) for run in runs]
    typical = most_typical(clear)
    for run in runs:
        run.warp_to(clear[typical])
    aligned = [run.aligned for run in runs]
    drifting = aligned
    if len(clear[typical].time) < FEWEST_ANCHORS:  # the runs that drift most are then not aligned at all
        drifting = [run.observed.take(run.integration.clear) for run in runs]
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
        plain = np.isin(outlines["kind"], (FUSED, SHOULDER)) & run.analytes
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


def worth_keeping(compounds: Compounds, counts: Array, runs: list[Run], threshold: float | None) -> Compounds:
    """Those that recur, and the lone ones that are large, named, or might merge with a neighbour."""
    least_share = (THRESHOLDS[0] if threshold is None else threshold) / 100
    least_area = least_share * min(run.peaks.area[~run.solvent].sum() for run in runs)
    kept = (compounds.peaks.area > least_area) | (compounds.column >= 0) | (compounds.host >= 0)
    kept[: len(counts)] |= counts.round() >= _fewest(len(runs))
    return compounds.take(kept)


def _usual_threshold(strays: Sequence[float], shares: Array) -> float:
    """Well above the stray peaks of ordinary runs, and not lost in how much their compositions differ."""
    ordinary = np.quantile(strays, 0.9, method="lower") if len(strays) > 3 else 0
    difference = np.median(np.abs(shares - np.median(shares, axis=0)).sum(axis=1))
    return round(float(np.clip(100 * max(5 * ordinary, difference / 15), *THRESHOLDS)), 2)


def _fewest(runs: int) -> int:
    """In how many runs a peak must be found to be known."""
    return max(round(RECURS * runs), 2 if runs > 3 else 1)


def note_sizes(compounds: Compounds, runs: Sequence[Run], threshold: float | None, named: bool) -> tuple[Array, float]:
    """Fill in which compounds are common, and how tall each may be.

    Returns which deserve a column, and the reporting threshold.
    """
    heights, for_area, shares, clear, solvent = np.zeros((5, len(runs), len(compounds.reach)))
    identities = [compounds.identify(run) for run in runs]
    for row, (run, found) in enumerate(zip(runs, identities, strict=True)):
        peaks = np.flatnonzero(found >= 0)
        values = *run.heights, run.shares, run.integration.clear, run.solvent
        for table, own in zip((heights, for_area, shares, clear, solvent), values, strict=True):
            table[row, found[peaks]] = own[peaks]
    enough, trace = _fewest(len(runs)), runs[0].integration.trace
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
