"""What the line model says of a whole spectrum: how well it fits, and how much of the tube's light was scattered."""

from typing import Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.counting import divisor_of, gross_of
from spectra.core.labelled import over
from spectra.core.rebin import binned
from spectra.core.xray import line_energy
from spectra.preprocessing.xrf.line_model import Fit, Model
from spectra.preprocessing.xrf.line_terms import RESOLVED_KEV, Term

BINS_IN_A_PEAK = 2
COMPTON = 0.91, 0.97  # of the energy of the tube's Kα
FREE_OF_LINES = 0.05  # of a bin's counts


class WholeFit(NamedTuple):
    """On bins of a few channels, where it costs little more than the areas do. Saved with the prefix `fit_`."""

    factor: int
    basis: Array  # (bin, term). With its transpose, it takes a spectrum over its `scale` to the fitted one
    scale: Array
    scattered: Array  # marks the bins that measure the scatter

    @classmethod
    def of(cls, model: Model, fit: Fit, terms: list[Term], gross: Array, width: float, tube: str) -> Self:
        factor = max(round(width / BINS_IN_A_PEAK), 1)
        shapes, scale = binned(fit.weighted * model.deviation, factor), np.sqrt(binned(model.deviation**2, factor))
        weighted = shapes / scale
        basis = np.linalg.solve(np.linalg.cholesky(weighted @ weighted.T + fit.penalty), weighted).T
        shares, mixing = np.linalg.eigh(basis.T @ basis)
        own = [place for place, term in enumerate(terms) if term.family or np.isfinite(term.prior)]
        gross, lines = binned(gross, factor), np.abs(fit.areas[own]) @ shapes[own]
        free = np.where(lines < FREE_OF_LINES * gross, gross, 0)
        scattered = _scattered(free, binned(model.energy, factor) / factor, tube)
        return cls(factor, basis @ mixing[:, shares > 1e-4], scale, scattered)

    @classmethod
    def load(cls, state: Any) -> Self:
        return cls(*(state.variables[f"fit_{name}"].values[()] for name in cls._fields))

    def saved(self) -> dict[str, Any]:
        dims = (), ("bin", "term"), "bin", "bin"
        return {f"fit_{name}": (dim, values) for name, dim, values in zip(self._fields, dims, self, strict=True)}

    def flags(self, chunk: Chunk, one_count: Array) -> dict[str, Array]:
        """The scatter is kept as counted, so that it holds through any later normalisation."""
        chi2, scatter = np.empty((2, len(chunk)))
        projection, scattered = self._projection(chunk.values.dtype), self.scattered.astype(chunk.values.dtype)
        for rows in cached_rows(chunk.values):
            gross, residual, variance = self._fitted(chunk.rows(rows), one_count[rows], projection)
            chi2[rows], scatter[rows] = np.vecdot(residual, residual / variance), gross @ scattered
        freedom = max(len(self.basis) - (self.basis**2).sum(), 1)
        return {"fit_chi2": chi2 / freedom, "scatter": scatter * divisor_of(chunk)}

    def shown(self, chunk: Chunk, one_count: Array) -> dict[str, Any]:
        """In the spectra's own units for each channel."""
        gross, residual, variance = self._fitted(chunk, one_count, self._projection(chunk.values.dtype))
        curves = {"fit_measured": gross, "fit_model": gross - residual, "fit_deviation": np.sqrt(variance)}
        variables = over(
            "sample fit_energy", **{name: (one / self.factor).astype("f4") for name, one in curves.items()}
        )
        return variables | over("fit_energy", fit_energy=binned(chunk.axis.values, self.factor) / self.factor)

    def _projection(self, kind: np.dtype) -> tuple[Array, Array]:
        """From a binned spectrum to its terms, and back."""
        return (self.basis / self.scale[:, None]).astype(kind), (self.basis.T * self.scale).astype(kind, order="C")

    def _fitted(self, chunk: Chunk, one_count: Array, projection: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        """The gross values, the residuals and their variances."""
        kind, values = chunk.values.dtype, binned(chunk.values, self.factor)
        gross = binned(gross_of(chunk), self.factor) if "gross" in chunk.cells else values
        into, back = projection
        residual, one_count = values - values @ into @ back, one_count.astype(kind)
        expected = np.maximum(gross - residual, gross / 4)  # a poor fit may leave far fewer counts than there are
        return gross, residual, np.maximum(expected, one_count) * one_count


def line_labels(terms: list[Term], fit: Fit, axis: Axis) -> dict[str, Any]:
    """The names and energies of the lines that a plot of the fit should mark."""
    labels = {}
    for term, area, variance in zip(terms, fit.areas, np.diag(fit.covariance), strict=False):
        if term.family and np.isinf(term.prior):
            element, shell = term.family
            labels[term.family.energy] = f"{element} {shell}α"
            if term.family.energy > RESOLVED_KEV:
                labels[line_energy(element, f"{shell}b1")] = f"{element} {shell}β"
        elif term.name and area > 3 * np.sqrt(variance):
            labels[term.energies[term.shares.argmax()]] = term.name
    energies = sorted(energy for energy in labels if axis.values[0] < energy < axis.values[-1])
    return over("fitted_line", line_name=texts(labels[one] for one in energies), line_energy=np.array(energies))


def _scattered(counts: Array, energy: Array, tube: str) -> Array:
    """The Compton peak or, if the tube's lines are not excited, the middle half of the continuum."""
    share = energy / line_energy(tube, "Ka1")
    compton = (share > COMPTON[0]) & (share < COMPTON[1]) & (counts > 0)
    if counts[compton].sum() > 0.08 * counts.sum():
        return compton
    passed = np.cumsum(counts) / (counts.sum() or 1)
    return (counts > 0) & (passed > 0.25) & (passed < 0.75)
