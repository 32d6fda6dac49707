"""The one way to hold samples out and fit again, for limits, for rank and for every analysis."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Annotated, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import Field

from spectra.core import tasks
from spectra.core.arrays import Array, as_text
from spectra.core.block import Block
from spectra.core.errors import DataError
from spectra.preprocessing.stage import Stage

Result = TypeVar("Result")
Scheme = Literal["loo"] | Annotated[int, Field(ge=2)]
MOST_LEAVE_ONE_OUT = 5000
THREADED_CELLS = 200_000  # smaller folds spend their time in Python, where threads only queue


class Fold(NamedTuple):
    train: Block
    test: Block
    train_rows: Array
    test_rows: Array


def objects_of(replicates: Array | None, count: int) -> Array:
    """Number the objects that rows are replicates of. A row without a key is an object of its own."""
    if replicates is None:
        return np.arange(count)
    keys = as_text(replicates)
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key.strip().casefold() or row, len(numbers)) for row, key in enumerate(keys)])


def default_scheme(objects: Array) -> Scheme:
    return "loo" if len(np.unique(objects)) <= 300 else 10


def folds(objects: Array, scheme: Scheme, strata: Array | None = None) -> list[Array]:
    """The rows that each fold holds out. Replicates stay together, and `strata` are dealt out evenly."""
    _, first_rows, owner = np.unique(objects, return_index=True, return_inverse=True)
    count = len(first_rows)
    if scheme == "loo" and count > MOST_LEAVE_ONE_OUT:
        raise DataError(f"Leave-one-out is limited to {MOST_LEAVE_ONE_OUT:,} objects, not {count:,}. Use cv: 10.")
    parts = count if scheme == "loo" else min(scheme, count)
    order = np.random.default_rng(0).permutation(count)
    if strata is not None:
        order = order[np.argsort(strata[first_rows][order], kind="stable")]
    fold = np.empty(count, int)
    fold[order] = np.arange(count) % parts
    return [np.flatnonzero(fold[owner] == part) for part in range(parts)]


def refit(stages: Sequence[Stage], train: Block, test: Block) -> tuple[Block, Block]:
    """Both blocks through the stages, of which those that learn from samples see only `train`."""
    for stage in stages:
        stage = stage.unfitted().fit_block(train) if stage.refits else stage
        train, test = stage.apply(train), stage.apply(test)
    return train, test


def cross_validate(
    function: Callable[[Fold], Result], block: Block, stages: Sequence[Stage], held_out: Sequence[Array]
) -> list[Result]:
    """`function` of each fold."""
    # Only the gross counts and numeric columns can matter to a stage, and each fold would copy the rest.
    coords = {name: values for name, values in block.coords.items() if values.dtype != object or name == "sample"}
    block = block.having(coords=coords, reference=np.ones(len(block), bool))
    run = partial(_run_folds, function, block, stages)
    if block.values.size < THREADED_CELLS or len(held_out) == 1 or tasks.active_client():
        with tasks.one_blas_thread():
            return run(held_out)
    share = -(-len(held_out) // tasks.slots())
    batches = [held_out[start : start + share] for start in range(0, len(held_out), share)]
    return [result for batch in tasks.each(run, batches) for result in batch]


def in_row_order(parts: Sequence[Array], held_out: Sequence[Array]) -> Array:
    """Per-fold arrays as one, with a row for each sample."""
    return np.concatenate(parts)[np.argsort(np.concatenate(held_out))]


def _run_folds(
    function: Callable[[Fold], Result], block: Block, stages: Sequence[Stage], held_out: Sequence[Array]
) -> list[Result]:
    return [function(fold) for fold in _each_fold(block, stages, held_out)]


def _each_fold(block: Block, stages: Sequence[Stage], held_out: Sequence[Array]) -> Iterator[Fold]:
    for rows in held_out:
        others = np.delete(np.arange(len(block)), rows)
        yield Fold(*refit(stages, block.rows(others), block.rows(rows)), others, rows)
