"""Setting aside the samples that a group of outliers would hide, adapted from ROBPCA (Hubert et al., 2005)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, Step, through
from spectra.decomposition.held_out import validation_rows
from spectra.decomposition.solvers.choice import leading
from spectra.decomposition.solvers.exact import t2_and_q
from spectra.preprocessing.chain import applied, fit_stages, split_weighting
from spectra.preprocessing.stage import Stage

CLEAN_SHARE = 0.75
DIRECTIONS = 250
CONFIDENCE = 0.995


@dataclass(frozen=True)
class Screen:
    """A PCA of the majority, with the distances within and from its plane that an outlier exceeds."""

    centre: Array
    weight: Array
    loadings: Array
    variances: Array
    within: float = np.inf
    outside: float = np.inf

    @classmethod
    def fit(cls, values: Array, count: int, scaled: bool) -> Screen:
        median = np.nanmedian(values, axis=0)
        values = np.where(np.isnan(values), median, values)
        weight = np.ones(values.shape[1])
        if scaled:
            spread = _mad(values)
            spread = np.where(spread > 0, spread, values.std(axis=0))
            weight = 1 / np.where(spread > 0, spread, 1)
        majority = int(np.ceil(CLEAN_SHARE * len(values)))
        count = max(min(count, majority - 2, values.shape[1]), 1)
        screen = cls._of(values[np.argsort(_outlyingness((values - median) * weight))[:majority]], weight, count)
        for _ in range(3):
            within, outside = screen.distances(values)
            # Q to the power 1/3 is near normal. T² is scaled so that its median is that of a χ².
            within = np.median(within) / special.chdtri(count, 0.5) * special.chdtri(count, 1 - CONFIDENCE)
            outside = (np.median(np.cbrt(outside)) + special.ndtri(CONFIDENCE) * _mad(np.cbrt(outside))) ** 3
            final = replace(screen, within=within, outside=outside + 1e-12 * screen.variances.sum())
            screen = cls._of(values[~final.outliers(values)], weight, count)
        return final

    @classmethod
    def _of(cls, clean: Array, weight: Array, count: int) -> Screen:
        centre = clean.mean(axis=0)
        squares, loadings, _, _ = leading((clean - centre) * weight, min(count, len(clean) - 1), 1e-3)
        variances = np.maximum(squares[: len(loadings)], 1e-20 * squares[0] + 1e-300) / (len(clean) - 1)
        return cls(centre, weight, loadings, variances)

    def distances(self, values: Array) -> tuple[Array, Array]:
        centred = np.nan_to_num((values - self.centre) * self.weight)
        return t2_and_q(centred, self.loadings, self.variances)

    def outliers(self, values: Array) -> Array:
        within, outside = self.distances(values)
        return (within > self.within) | (outside > self.outside)


def screening(sample: Chunk, stages: Sequence[Stage], count: int) -> Step:
    """The step that takes outliers out of the reference, and flags them."""
    rows = sample.rows(validation_rows(sample))
    if len(rows) < 3:  # there is no majority
        return partial(through, ())
    early, weighting = split_weighting(stages)
    scaled = bool(weighting and weighting.equalises)  # then the screen scales by a spread that outliers cannot move
    stages = [stage.unfitted() for stage in (early if scaled else stages)]
    return partial(_screened, stages, Screen.fit(fit_stages(stages, rows, rows)[0].values, count, scaled))


def _screened(stages: Sequence[Stage], screen: Screen, chunk: Chunk) -> Chunk:
    outlier = screen.outliers(applied(stages, chunk).values)
    return chunk.with_flags(outlier=outlier).having(reference=chunk.reference & ~outlier)


def _outlyingness(values: Array) -> Array:
    """How far out each sample lies at worst, along lines through pairs of samples."""
    first, second = np.random.default_rng(0).integers(len(values), size=(2, DIRECTIONS))
    projected = values @ (values[first] - values[second]).T
    spread = _mad(projected)
    return (np.abs(projected - np.median(projected, axis=0)) / np.where(spread > 0, spread, np.inf)).max(axis=1)


def _mad(values: Array) -> Array:
    return 1.4826 * np.median(np.abs(values - np.median(values, axis=0)), axis=0)
