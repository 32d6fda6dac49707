"""Scaling the elements of a core, so that those which are only noise do not lead."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, column, folded
from spectra.core.engine import Data, gathered
from spectra.core.errors import UsageError, listing
from spectra.core.labelled import labels_of, over
from spectra.core.moments import Moments
from spectra.core.places import depth_column
from spectra.preprocessing.stage import Weighting

MOSTLY_SIGNAL = 0.5
LEAST_WEIGHT = 0.1  # so that a layer of an element which is otherwise absent still stands out
FEWEST_STEPS = 30


class Reliability(Weighting):
    """Scale each variable to unit variance, and multiply it by its correlation from one step of a core to the next.

    Noise does not carry over between steps, so that correlation is the share of the variance that is signal.

    Parameters
    ----------
    along : str, optional
        The column of depths or positions. By default, the one that is named so.

    Attributes
    ----------
    correlation_ : ndarray
        Of each variable.
    mean_, weight_ : ndarray
        What is subtracted from each variable, and what it is then multiplied by.
    """

    key, phrase, needs_real_data = "reliability", "autoscaling, weighted by the correlation between steps", True
    along: str | None = None

    def label_columns(self) -> list[str]:
        return [self.along] if self.along else []

    def weigh(self, moments: Moments, data: Data) -> xr.Dataset:
        core = gathered(data).reference_rows()
        name = self.along or depth_column(core.coords)
        if name is None or column(core.coords, name).dtype.kind not in "iuf":
            raise UsageError("reliability: no column of depths was found. Name one that holds numbers, in `along`.")
        correlation = step_correlation(core.values, column(core.coords, name))
        weight = correlation.clip(LEAST_WEIGHT, 1) / np.sqrt(np.where(moments.constant, 1, moments.variance))
        note = f"Weighted each variable by its correlation from step to step of {name}."
        if (noisy := (correlation < MOSTLY_SIGNAL) & ~moments.constant).any():
            note += f" Mostly noise, and so given little weight: {listing(core.axis.values[noisy], 20)}."
        fitted = over("column", mean=moments.mean, weight=weight, constant=moments.constant, correlation=correlation)
        return xr.Dataset(fitted, attrs={"along": name, "note": note})


def for_core(data: xr.DataArray) -> Reliability | None:
    """The stage, if these are the steps of a core in which some variables are mostly signal and some mostly noise."""
    name = depth_column(labels_of(data))
    if name is None or folded(name) == "position":  # without a unit, it may be a place in an autosampler
        return None
    core = gathered(data).reference_rows()
    depths = core.coords[name]
    if len(np.unique(depths[np.isfinite(depths)])) < FEWEST_STEPS:
        return None
    varying = np.fmax.reduce(core.values) > np.fmin.reduce(core.values)
    is_signal = step_correlation(core.values[:, varying], depths) > MOSTLY_SIGNAL
    return Reliability(along=name) if is_signal.any() and not is_signal.all() else None


def step_correlation(values: Array, positions: Array) -> Array:
    """Of each column, between neighbours in a core. Repeated scans of one step are no neighbours."""
    placed = np.isfinite(positions)
    values, positions = values[placed], positions[placed].astype(float)
    steps = np.diff(positions)
    # Sections whose depths each start afresh are in order as they stand, and sorting would shuffle them together.
    if min(np.sum(steps > 0), np.sum(steps < 0)) > 0.1 * len(steps):
        order = np.argsort(positions, kind="stable")
        values, steps = values[order], np.diff(positions[order])
    before, after = values[:-1][steps != 0], values[1:][steps != 0]
    both = np.isfinite(before + after)
    before, after = (np.where(both, one, 0) for one in (before, after))
    before, after = (both * (one - one.sum(axis=0) / np.maximum(both.sum(axis=0), 1)) for one in (before, after))
    spread = np.sqrt((before**2).sum(axis=0) * (after**2).sum(axis=0))
    return (before * after).sum(axis=0) / np.where(spread > 0, spread, np.inf)
