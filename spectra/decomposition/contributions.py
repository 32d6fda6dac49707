"""Naming what makes a sample unusual."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from spectra.core.arrays import EVERYTHING, Array, texts
from spectra.core.axis import Axis
from spectra.core.labelled import axis_of, over
from spectra.core.xray import name_line
from spectra.decomposition.corrections import best_corrections
from spectra.decomposition.line_causes import Difference
from spectra.decomposition.pca import PCA

CAUSES = 3
UNUSUAL, PLAINLY_UNUSUAL = 2.5, 4  # standard deviations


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
        chosen, removed = best_corrections(values[:flagged], pca, CAUSES)
        causes = [_in_words(places, shares, axis) for places, shares in zip(chosen, removed, strict=True)]
        parts |= over(f"worst {axis.name}", cause_share=np.pad(removed, [(0, len(values) - flagged), (0, 0)]))
    else:
        shares = np.where(by_q[:, None], residuals**2, of_t2)
        signs = np.where(by_q[:, None], residuals, values - pca.mean_)
        shares[:flagged] *= _suspects(pca, values[:flagged], residuals[:flagged])
        causes = [largest_shares(shares[row], signs[row], axis, weight) for row in range(flagged)]
    causes += [""] * (len(values) - flagged)
    return over("worst", cause=texts(causes), cause_of=texts(np.where(by_q, "Q", "T²"))) | parts


def _suspects(pca: PCA, values: Array, residuals: Array) -> Array:
    """Where each spectrum is unusual in itself, or everywhere if it is plainly so nowhere.

    Contributions smear a change in one line over the others that usually move with it.
    """
    window = _window(axis_of(pca.state))
    along_components = pca.explained_variance_ @ _smoothed(pca.components_, window) ** 2
    noise = (residuals**2).mean(axis=1, keepdims=True) * (window @ window)
    distances = np.abs(_smoothed(values - pca.mean_, window)) / np.sqrt(along_components + noise + 1e-300)
    return (distances > UNUSUAL) | (distances.max(axis=1, keepdims=True) < PLAINLY_UNUSUAL)


def _reach(axis: Axis) -> int:
    """About the width of a peak."""
    return max(len(axis) // 150, 2) if axis.is_spectral else 0


def _window(axis: Axis) -> Array:
    return np.hanning(_reach(axis) | 1)[1:-1] if _reach(axis) > 4 else np.ones(1)


def _smoothed(rows: Array, window: Array) -> Array:
    return np.reshape([np.convolve(row, window, "same") for row in rows], rows.shape)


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
    reach, shares = _reach(axis), np.convolve(shares, _window(axis), "same")
    places: list[int] = []
    floor = max(shares.max() / 6, 0)
    while len(places) < count and shares.max() > floor:
        places.append(int(shares.argmax()))
        shares[max(places[-1] - reach, 0) : places[-1] + reach + 1] = -np.inf
    return places


def largest_shares(shares: Array, signs: Array, axis: Axis, weight: Array | None = None) -> str:
    """The causes in a spectrum: its largest contributions. Each element is named once."""
    if axis.name != "energy":
        return _in_words(strongest(shares, axis, CAUSES), signs, axis)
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


def _in_words(places: Sequence[int], signs: Array, axis: Axis) -> str:
    return ", ".join(f"{position_name(axis, place)} {'high' if signs[place] > 0 else 'low'}" for place in places)
