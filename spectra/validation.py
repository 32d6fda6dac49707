"""The one way to hold samples out and fit again, for limits, for rank and for every analysis."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import xarray as xr
from pydantic import Field

from spectra.core.arrays import Array, as_text, column, folded
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, drawn, gathered, subset
from spectra.core.errors import DataError
from spectra.core.scheduling import in_parallel, one_blas_thread, slots
from spectra.preprocessing.chain import applied, fit_stages, for_refitting
from spectra.preprocessing.stage import Stage

Scheme = Literal["loo"] | Annotated[int, Field(ge=2)]
REPLICATE_SET = "replicate_set"  # the flag that rows share if they were noticed to be shots of one object
MOST_LEAVE_ONE_OUT = 5000
THREADED_CELLS = 200_000  # smaller folds spend their time in Python, where threads only queue


class Fold(NamedTuple):
    """Samples after the stages, of which those that learn from samples have seen only `train`."""

    train: Any  # a Chunk, or a lazy DataArray
    sample: Chunk  # all of `train` if that is a Chunk, and otherwise rows drawn from it
    test: Any
    train_rows: Array
    test_rows: Array


def objects_of(replicates: Array | None, count: int) -> Array:
    """Number the objects that rows are replicates of. A row without a key is an object of its own."""
    if replicates is None:
        return np.arange(count)
    keys = as_text(replicates)
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key.strip().casefold() or row, len(numbers)) for row, key in enumerate(keys)])


def replicate_column(replicates: str | None) -> str | None:
    """The column that `input.replicates` names. With "none" there is no column, and none are looked for."""
    return None if replicates is None or folded(replicates) == "none" else replicates


def objects_in(chunk: Chunk, replicates: str | None) -> Array:
    """By the column that the user named, or else by the sets that were noticed."""
    if replicates:
        return objects_of(np.asarray(column(chunk.coords, replicates)), len(chunk))
    return np.asarray(chunk.flags.get(REPLICATE_SET, np.arange(len(chunk))))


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


def cross_validate[Result, Kind: (xr.DataArray, Chunk)](
    function: Callable[[Fold], Result], data: Kind, stages: Sequence[Stage], held_out: Sequence[Array]
) -> list[Result]:
    """`function` of each fold. The folds of a Chunk run side by side, and those of lazy data one after another."""
    if not isinstance(data, Chunk):
        return _run_folds(function, data, stages, held_out)
    # Only names and numbers can matter to a stage, and each fold would copy the rest.
    coords = {name: values for name, values in data.coords.items() if values.dtype != object or name == "sample"}
    run = partial(_run_folds, function, data.having(coords=coords, reference=np.ones(len(data), bool)), stages)
    if data.values.size < THREADED_CELLS or len(held_out) == 1:
        with one_blas_thread():
            return run(held_out)
    share = -(-len(held_out) // slots())
    batches = [held_out[start : start + share] for start in range(0, len(held_out), share)]
    return [result for batch in in_parallel(run, batches, here=True) for result in batch]


def in_row_order(parts: Sequence[Array], held_out: Sequence[Array]) -> Array:
    """Per-fold arrays as one, with a row for each sample."""
    return np.concatenate(parts)[np.argsort(np.concatenate(held_out))]


def _run_folds[Result, Kind: (xr.DataArray, Chunk)](
    function: Callable[[Fold], Result], data: Kind, stages: Sequence[Stage], held_out: Sequence[Array]
) -> list[Result]:
    return [function(_fold(data, for_refitting(stages), rows)) for rows in held_out]


def _fold(data: Data, stages: Sequence[Stage], rows: Array) -> Fold:
    others = np.delete(np.arange(len(data)), rows)
    train = subset(data, others)
    train, sample = fit_stages(stages, train, drawn(train))
    return Fold(train, gathered(sample), applied(stages, subset(data, rows)), others, rows)
