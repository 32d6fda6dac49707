"""Naming what makes a sample unusual."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectra.core.arrays import EVERYTHING, Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.labelled import axis_of, over
from spectra.core.xray import name_line
from spectra.decomposition.line_causes import Difference
from spectra.decomposition.pca import PCA
from spectra.preprocessing.chain import applied
from spectra.preprocessing.stage import Stage

CAUSES = 3
STILL_OUTSIDE = 1.5  # T² and Q together, each over its 95 % limit
ENOUGH_REMOVED = 0.5  # of that distance, by the corrections


def explained(pca: PCA, values: Array, ratios: Array, weight: Array | None) -> dict[str, Any]:
    """The contributions and causes of the worst rows.

    `ratios` are their T² and Q over the 95 % limits, and `weight` what each variable was scaled by.
    """
    axis, (t2, q) = axis_of(pca.state), ratios
    of_t2, residuals = pca.contributions(values)
    by_q = (q > np.minimum(t2, 1)) & (q > t2 / 3)
    flagged = int((np.fmax(t2, q) > 1).sum())
    parts = over(f"worst {axis.name}", t2_contribution=of_t2, q_contribution=residuals**2, q_residual=residuals)
    if "fault_direction" in pca.state:
        causes, removed = best_corrections(values[:flagged], pca)
        parts |= over(f"worst {axis.name}", cause_share=np.pad(removed, [(0, len(values) - flagged), (0, 0)]))
    else:
        shares = np.where(by_q[:, None], residuals**2, of_t2)
        signs = np.where(by_q[:, None], residuals, values - pca.mean_)
        causes = [largest_shares(shares[row], signs[row], axis, weight) for row in range(flagged)]
    causes += [""] * (len(values) - flagged)
    return over("worst", cause=texts(causes), cause_of=texts(np.where(by_q, "Q", "T²"))) | parts


def position_name(axis: Axis, place: int) -> str:
    """A variable's name, or a channel's place and the line there."""
    value = axis.values[place]
    if axis.is_table:
        return str(axis.coords["line"][place] if "line" in axis.coords and "signal" not in axis.coords else value)
    signal = f" [{axis.coords['signal'][place]}]" if "signal" in axis.coords else ""
    if axis.name == "energy":
        line = name_line(value)
        return (f"{line} ({value:.2f} keV)" if line else f"{value:.2f} keV") + signal
    return (f"{value:.2f} min" if axis.name == "time" else f"{axis.name} {value:g}") + signal


def strongest(shares: Array, axis: Axis, count: int) -> list[int]:
    """The places of the largest shares, down to a sixth of the first. In a spectrum, each peak counts once."""
    reach = max(len(axis) // 150, 2) if axis.is_spectral else 0
    if reach:
        shares = np.convolve(shares, np.hanning(reach | 1)[1:-1] if reach > 4 else np.ones(1), "same")
    shares = np.array(shares, float)
    places: list[int] = []
    floor = max(shares.max() / 6, 0)
    while len(places) < count and shares.max() > floor:
        places.append(int(shares.argmax()))
        shares[max(places[-1] - reach, 0) : places[-1] + reach + 1] = -np.inf
    return places


def largest_shares(shares: Array, signs: Array, axis: Axis, weight: Array | None = None) -> str:
    """The causes in a spectrum: its largest contributions. Each element is named once."""
    if axis.name != "energy":
        return _in_words([(place, signs[place]) for place in strongest(shares, axis, CAUSES)], axis)
    causes: dict[str, str] = {}
    differences: dict[str, Difference] = {}
    weight = np.ones(len(axis)) if weight is None else weight
    for place in strongest(shares, axis, 2 * CAUSES):
        signal = axis.coords["signal"][place] if "signal" in axis.coords else ""
        if signal not in differences:
            own = axis.coords["signal"] == signal if signal else EVERYTHING
            differences[signal] = Difference(axis.values[own], signs[own], weight[own])
        if len(causes) < CAUSES and (feature := differences[signal].feature_at(axis.values[place])):
            words = f"{feature.name}{f' [{signal}]' if signal else ''} {'high' if feature.is_high else 'low'}"
            causes.setdefault(feature.element or feature.name, words)
    return ", ".join(causes.values()) or "small differences over the whole spectrum"


def fault_directions(table: Chunk, stages: Sequence[Stage]) -> Array:
    """How a typical row moves, after the stages, when one variable rises. If rows have a fixed sum, the others fall."""
    typical, totals = np.nanmedian(table.values, axis=0), table.values.sum(axis=1)
    rows = np.vstack([typical, typical + np.diag(1e-3 * np.nanstd(table.values, axis=0))])
    totals = totals[np.isfinite(totals)]
    if len(totals) and np.ptp(totals) < 1e-6 * np.abs(totals).max():
        rows *= typical.sum() / rows.sum(axis=1, keepdims=True)
    moved = applied(stages, table.rows(np.zeros(len(rows), int)).having(values=rows, cells={}))
    return np.nan_to_num(moved.values[1:] - moved.values[0])


def best_corrections(values: Array, pca: PCA) -> tuple[list[str], Array]:
    """The causes in a table: the variables whose correction brings each row furthest back (Alcala and Qin, 2009).

    Plain contributions smear a fault over the variables that correlate with it, and can rank an innocent one first.
    Where no few corrections will do, many variables have moved together, and those furthest from usual are named.
    Also gives each variable's signed share of the distance, by which it was chosen.
    """
    loadings, axis = pca.components_, axis_of(pca.state)
    within = np.sqrt(pca.t2(np.eye(len(loadings))) / pca.t2_limit_new_[0])[:, None] * loadings
    metric = np.vstack([within, (np.eye(len(axis)) - loadings.T @ loadings) / np.sqrt(pca.q_limit_new_[0])])
    precisions = pca.communality_ / (pca.explained_variance_ @ loadings**2 + 1e-300)  # of each variable alone
    directions, causes, removed = pca.fault_direction_ @ metric.T, [], np.zeros(values.shape)
    for row, shares in zip(values - pca.mean_, removed, strict=True):
        # A gap may hold anything, so whatever it could explain is set aside.
        gaps, row = np.isnan(row), np.nan_to_num(row)
        places, shares[:], left = _corrections(row @ metric.T, directions * ~gaps[:, None], metric.T[gaps])
        if left > STILL_OUTSIDE and np.abs(shares[places]).sum() < ENOUGH_REMOVED:
            shares[:] = row * np.abs(row) * precisions / (row**2 @ precisions)
            places = strongest(np.abs(shares), axis, CAUSES)
        causes.append(_in_words([(place, shares[place]) for place in places], axis))
    return causes, removed


def _corrections(target: Array, options: Array, settled: Array) -> tuple[list[int], Array, float]:
    """Gives the options chosen, the signed share of the squared distance that each removes, and what is left of it.

    An option that was not chosen gets the share that it would remove next.
    """
    sizes = (options**2).sum(axis=1)
    chosen: dict[int, float] = {}
    while True:
        basis = np.linalg.qr(settled.T)[0]
        rest, free = target - basis @ (basis.T @ target), options - options @ basis @ basis.T
        pull, size = free @ rest, (free**2).sum(axis=1)
        gains = pull**2 / np.where(size > 1e-12 * sizes, size, np.inf)
        place, shares = int(gains.argmax()), np.sign(pull) * gains / (target @ target or 1)
        is_minor = chosen and (rest @ rest < STILL_OUTSIDE or gains[place] < 0.3 * rest @ rest)
        if not gains[place] or is_minor or len(chosen) == CAUSES:
            shares[list(chosen)] = list(chosen.values())
            return list(chosen), shares, rest @ rest
        chosen[place] = shares[place]
        settled = np.vstack([settled, options[place]])


def _in_words(found: Sequence[tuple[int, float]], axis: Axis) -> str:
    return ", ".join(f"{position_name(axis, place)} {'high' if sign > 0 else 'low'}" for place, sign in found)
