"""Fitting the stages that learn from samples, and the PCA after them, in as few passes as the data allow."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array, column
from spectra.core.block import Block
from spectra.core.blocks import BLOCK_CELLS, Blocks, through
from spectra.core.moments import Moments
from spectra.decomposition.held_out import HeldOut, hold_out
from spectra.decomposition.pca import PCA
from spectra.preprocessing.scale import Scale
from spectra.preprocessing.stage import Stage
from spectra.validation import objects_of

MOST_VALIDATED = 20_000
MOST_TRIED = 20
ROBUST_COMPONENTS = 2
Keeper = Callable[[Blocks], tuple[Blocks, Moments]]


class Training(NamedTuple):
    prepared: Blocks  # before the stages, with any outliers out of the reference
    kept: Blocks  # after the stages, except for `scale`
    scale: Scale | None  # a last stage that only weights columns, and so is never applied to the stored blocks
    held: HeldOut | None


def as_they_are(data: Blocks) -> tuple[Blocks, Moments]:
    return data, data.total(Moments.of)


def train(
    prepared: Blocks, stages: Sequence[Stage], pca: PCA, replicates: str | None = None, keep: Keeper = as_they_are
) -> Training:
    """Fit `stages` and `pca` in place. `keep` may store the blocks, so that further passes need not remake them."""
    scale = stages[-1] if stages and isinstance(stages[-1], Scale) else None
    early = stages[:-1] if scale else stages
    if pca.robust:
        prepared = _screened(prepared, early, scale, pca)
    data, sample = prepared, prepared.sample(None if early else 8)
    for stage in early:
        stage.fit_blocks(data, sample)
        data = data.then(stage.apply)
        sample = data.sample() if data.whole is not None else stage.apply(sample)
    kept, moments = keep(data)
    weight = scale.fit_moments(moments, kept).weight_ if scale else np.ones(len(sample.axis))
    count, held = pca.n_components, None
    if pca.needs_validation:
        # With one direction or none left over, a closed table's cells would predict each other exactly.
        most = min(MOST_TRIED, moments.rows // 2, int((~moments.constant).sum()) - 2)
        held = validate(prepared, stages, replicates, max(most, 1))
        count = max(held.rank if held else 1, 1 if pca.rule else 2)
    pca.learn(kept, moments, sample.axis, weight, count)
    if scale:
        pca.state.add("mean", sample.axis.name, np.zeros(len(weight)))
    if held:
        pca.state.add_numbering("tried", held.press.shape[1]).add("cv_error", "tried", held.errors.mean(axis=0))
    if pca.needs_validation and (not held or held.rank < pca.n_components_):
        pca.state.attrs["rule"] = (
            "two for plots, though cross-validation supports one" if held else "too few samples to choose"
        )
    return Training(prepared, kept, scale, held)


def validation_rows(prepared: Blocks) -> Array:
    """All the reference rows of a small set, and a subsample of a large one."""
    return prepared.sample_rows(min(max(BLOCK_CELLS // prepared.width, 200), MOST_VALIDATED))


def validate(prepared: Blocks, stages: Sequence[Stage], replicates: str | None, most: int) -> HeldOut | None:
    """The result's rows count from the start of `prepared`."""
    rows = validation_rows(prepared)
    block = prepared.take(rows)
    rows, block = rows[block.reference], block.reference_rows()
    objects = objects_of(column(block.coords, replicates) if replicates else None, len(block))
    held = hold_out(block, stages, objects, most, partly=block.values.size > BLOCK_CELLS / 4)
    return held and held._replace(rows=rows[held.rows])


def _screened(prepared: Blocks, early: Sequence[Stage], scale: Scale | None, pca: PCA) -> Blocks:
    from spectra.decomposition.robust import Screen

    sample, stages = prepared.take(validation_rows(prepared)).reference_rows(), []
    if len(sample) < 3:  # there is no majority
        return prepared
    for stage in early:
        stages.append(stage.unfitted().fit_block(sample))
        sample = stages[-1].apply(sample)
    if scale and scale.method != "auto":
        stages.append(scale.unfitted().fit_block(sample))
        sample = stages[-1].apply(sample)
    screen = Screen.fit(
        sample.values, pca.n_components or ROBUST_COMPONENTS, scaled=bool(scale and scale.method == "auto")
    )

    def screened(block: Block) -> Block:
        outlier = screen.outliers(through([stage.apply for stage in stages], block).values)
        return block.with_coords(outlier=outlier).having(reference=block.reference & ~outlier)

    return prepared.then(screened)
