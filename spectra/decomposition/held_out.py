"""What a model does with samples that it has not seen: their T², their Q, and how well it predicts their cells."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.graphs import CHUNK_CELLS
from spectra.core.moments import Moments
from spectra.decomposition.solvers.choice import leading
from spectra.decomposition.solvers.exact import observed_mean, project_with_gaps
from spectra.preprocessing.stage import Stage
from spectra.validation import Fold, cross_validate, folds, in_row_order, objects_in

MOST_LEAVE_ONE_OUT_OBJECTS = 60
FOLDS = 10
MOST_TRIED = (20, 60)
# Held out from a large set, beyond which more folds add little.
ENOUGH_CELLS, FEWEST_ROWS, MOST_ROWS = 800_000, 40, 2000
FEWEST_VALIDATED = 200
CHARGE = 0.25
TOLERANCE = 1e-2


class HeldOut(NamedTuple):
    """Each array has a column for every count of components, from 1."""

    rows: Array
    t2: Array
    q: Array
    press: Array

    @property
    def rank(self) -> int:
        """The count that predicts cells best, after a charge for each component that matters only with few samples."""
        charges = (1 + CHARGE / len(self.rows)) ** np.arange(self.press.shape[1])
        return int(np.argmin(self.errors.mean(axis=0) * charges)) + 1

    @property
    def errors(self) -> Array:
        """Samples far outside are scaled down, so that one cannot decide alone."""
        least = self.press.min(axis=1, keepdims=True)
        return self.press / np.maximum(least / (5 * np.median(least) + 1e-300), 1)


def validation_rows(sample: Chunk) -> Array:
    """The reference rows of a sample, or as many of them as folds can afford."""
    rows = np.flatnonzero(sample.reference)
    most = max(CHUNK_CELLS // len(sample.axis), FEWEST_VALIDATED)
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def choose_rank(
    sample: Chunk, stages: Sequence[Stage], replicates: str | None, variables: Chunk
) -> tuple[HeldOut | None, bool]:
    """Validates more components for as long as the last is among the best. Also says if it stopped while that held.

    `variables` are the sample's rows after the stages.
    """
    moments = Moments.of(variables)
    # With one direction or none left over, a closed table's cells would predict each other exactly.
    allowed = max(min(moments.rows // 2, int((~moments.constant).sum()) - 2), 1)
    for most in MOST_TRIED:
        held = validate(sample, stages, replicates, min(most, allowed))
        if held is None or held.rank < most - 1 or allowed <= most:
            return held, False
    return held, True


def validate(sample: Chunk, stages: Sequence[Stage], replicates: str | None, most: int) -> HeldOut | None:
    """Up to `most` components, or None if there are too few objects to hold any out."""
    rows = validation_rows(sample)
    chunk = sample.rows(rows)
    objects = objects_in(chunk, replicates)
    count = len(np.unique(objects))
    if count < 4:
        return None
    held = folds(objects, "loo" if count <= MOST_LEAVE_ONE_OUT_OBJECTS and chunk.values.size < 4e6 else FOLDS)
    if chunk.values.size > CHUNK_CELLS / 4:
        enough = np.clip(ENOUGH_CELLS // len(chunk.axis), FEWEST_ROWS, MOST_ROWS)
        held = held[: int(np.searchsorted(np.cumsum(list(map(len, held))), enough)) + 1]
    most = min(most, len(chunk) - max(map(len, held)) - 1, len(chunk.axis))
    if most < 1:
        return None
    results = cross_validate(partial(_judge, most), chunk, stages, held)
    return HeldOut(
        rows[np.sort(np.concatenate(held))], *(in_row_order(part, held) for part in zip(*results, strict=True))
    )


def _judge(most: int, fold: Fold) -> tuple[Array, Array, Array]:
    train = fold.train.values
    gaps = np.isnan(train.sum())
    mean = observed_mean(train) if gaps else train.mean(axis=0)
    squares, loadings, _, _ = leading(train - mean, most, 1e-3 if gaps else TOLERANCE)
    variances = np.where(squares > 1e-20 * squares[0], squares, np.inf)[:most] / (len(train) - 1)
    rest = fold.test.values - mean
    observed = ~np.isnan(rest)
    scores = np.nan_to_num(project_with_gaps(rest, loadings)[0]) if gaps or not observed.all() else rest @ loadings.T
    rest, leverage = np.nan_to_num(rest), np.zeros(train.shape[1])
    q, press = np.empty((2, len(rest), most))
    for component, loading in enumerate(loadings):
        rest -= np.outer(scores[:, component], loading) * observed
        leverage += loading**2
        errors = rest * rest
        q[:, component] = errors.sum(axis=1)
        # A cell predicted from the others in its row misses by its residual over (1 - leverage).
        press[:, component] = errors @ np.maximum(1 - leverage, 1e-6) ** -2.0
    return np.cumsum(scores**2 / variances, axis=1), q, press
