"""Retention times: grouping those of one compound, matching peaks to them, and naming them."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import listing


def group_times(times: Array, tolerance: float) -> Array:
    """Number the groups in time order. Groups are the hills of the times' density, cut at its valleys."""
    order = np.argsort(times)
    step = tolerance / 8
    # Long gaps are shortened, so that the grid grows with the number of peaks and not with the run.
    places = np.round(np.cumsum(np.minimum(np.diff(times[order], prepend=times[order[0]]) / step, 40))).astype(int)
    bell = np.exp(-0.5 * (np.arange(-16, 17) / 4) ** 2)
    density = np.convolve(np.bincount(places), bell)[16:-16]
    valleys = np.flatnonzero((density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])) + 1
    groups = np.empty(len(times), int)
    groups[order] = np.unique(np.searchsorted(valleys, places), return_inverse=True)[1]
    return groups


def nearest(times: Array, targets: Array) -> tuple[Array, Array]:
    """For each time, the index of the nearest target and the distance to it."""
    if not len(targets):
        return np.zeros(len(times), int), np.full(len(times), np.inf)
    distance = np.abs(times[:, None] - targets)
    return distance.argmin(axis=1), distance.min(axis=1)


def match_times(times: Array, targets: Array, reach: Array) -> tuple[Array, Array]:
    """For each peak, the nearest target if it lies within that one's reach, or -1; and its distance over the reach."""
    target, distance = nearest(times, targets)
    miss = distance / reach[target] if len(targets) else distance
    return np.where(miss <= 1, target, -1), miss


def time_names(times: Array, units: str) -> list[str]:
    """Names such as "3.20 min", with as many decimals as it takes to tell them apart."""
    for decimals in range(2 if units else 0, 8):
        names = [f"{time:.{decimals}f} {units}" if units else f"point {time:.{decimals}f}" for time in times]
        if len(set(names)) == len(names):
            break
    return names


def new_peak_alert(times: Array, units: str) -> str:
    return f"new peak at {listing(time_names(times, units), 10)}" if len(times) else ""
