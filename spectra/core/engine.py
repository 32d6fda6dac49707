"""Running NumPy functions of whole spectra over samples of any number.

Each function here calls them directly on small data, and maps them over the chunks of a Dask array otherwise. A
`Chunk` may stand for a DataArray, so that validation folds share the code of whole runs.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, Place, Step, through
from spectra.core.graphs import (
    CHUNK_CELLS,
    RESULT_ROWS,
    Cost,
    even_sizes,
    for_each_chunk,
    from_pieces,
    is_dask,
    runs,
    unboxed,
)
from spectra.core.labelled import packed, reference_of, sample_names, unpacked
from spectra.core.scheduling import compute, runs_here, scheduled, slots

Data = TypeVar("Data", xr.DataArray, Chunk)  # shared by the stages, which would otherwise each spell it out
type Fetch = Callable[[Array], xr.DataArray]  # gives some rows in memory, sooner than Dask would by making their chunks

DRAWN_CELLS, FEWEST_DRAWN, MOST_DRAWN = 2**23, 200, 20_000
SLAB_BYTES, TEXT_BYTES = 2**23, 64
FAN_IN = 4


def is_lazy(data: xr.DataArray | Chunk) -> bool:
    return isinstance(data, xr.DataArray) and data.chunks is not None


def lazily(data: xr.DataArray) -> xr.DataArray:
    if is_lazy(data):
        return data
    sizes = even_sizes(len(data), CHUNK_CELLS // data.shape[1], slots())
    return data.copy(deep=False, data=from_pieces([data.values[run] for run in runs(sizes)]))


def mapped(data: Data, *steps: Step, cost: Cost = Cost.LOW, example: Data | None = None) -> Data:
    """The samples after the steps; lazy stays lazy. An `example` of their rows saves computing one."""
    function = partial(through, steps)
    if isinstance(data, Chunk):
        return function(data)
    if not steps:
        return data
    if _is_small(data):
        return packed(function(unpacked(data)))
    before = _first_row(data if example is None else example)
    after, whole = function(before), unpacked(lazily(data))
    boxes, sizes = for_each_chunk(whole, function, cost), lazily(data).data.chunks[0]
    given, old = whole.arrays(), before.arrays()
    arrays = {
        place: given[place] if array is old.get(place) else unboxed(boxes, partial(_array_at, place), sizes, array)
        for place, array in after.arrays().items()
        if place in given or array is not old.get(place)
    }
    return packed(after.with_arrays(arrays if is_lazy(data) else in_memory(arrays, here=True)))


def per_sample(data: xr.DataArray, function: Callable[[Chunk], Mapping[str, Any]]) -> xr.Dataset:
    """`function` gives the dimensions and values of variables that have a row for each sample."""
    if _is_small(data):
        return xr.Dataset(function(unpacked(data)), sample_names(data))
    boxes, sizes = for_each_chunk(unpacked(lazily(data)), function), lazily(data).data.chunks[0]
    example = function(_first_row(data))
    arrays = {name: unboxed(boxes, partial(_values_of, name), sizes, values) for name, (_, values) in example.items()}
    arrays = arrays if is_lazy(data) else in_memory(arrays, here=True)
    return xr.Dataset({name: (dims, arrays[name]) for name, (dims, _) in example.items()}, sample_names(data))


def each[Result](data: xr.DataArray | Chunk, function: Callable[[Chunk], Result]) -> list[Result]:
    """`function` of each chunk, in order."""
    if _is_small(data):
        return [function(gathered(data))]
    assert isinstance(data, xr.DataArray)
    return list(compute(for_each_chunk(unpacked(lazily(data)), function), here=not is_lazy(data))[0].ravel())


def total[Result](data: xr.DataArray | Chunk, function: Callable[[Chunk], Result]) -> Result:
    """The sum of `function` over the chunks."""
    if _is_small(data):
        return function(gathered(data))
    assert isinstance(data, xr.DataArray)
    return compute(summed(for_each_chunk(unpacked(lazily(data)), function)), here=not is_lazy(data))[0].item()


def summed(boxes: Any) -> Any:
    """As a tree, so that few terms exist at once."""
    return boxes.sum(axis=0, keepdims=True, split_every=FAN_IN)


def gathered(data: xr.DataArray | Chunk) -> Chunk:
    """All the samples, in memory."""
    if isinstance(data, Chunk):
        return data
    whole = unpacked(data)
    return whole.with_arrays(in_memory(whole.arrays()))


def in_memory(arrays: Mapping[Any, Any], *, here: bool = False) -> dict[Any, Array]:
    """Computed together. Where tasks can fill them in place, nothing is held twice."""
    lazy = {key: array for key, array in arrays.items() if is_dask(array)}
    if not lazy or not (here or runs_here()):
        return dict(zip(arrays, compute(*arrays.values()), strict=True))
    import dask.array as da

    filled = {key: np.empty(array.shape, array.dtype) for key, array in lazy.items()}
    with scheduled(here=True) as options:
        da.store(list(lazy.values()), list(filled.values()), lock=False, **options)
    return {**arrays, **filled}


def subset(data: Data, rows: Array) -> Data:
    return data.rows(rows) if isinstance(data, Chunk) else data.isel(sample=rows)


def take(data: xr.DataArray, rows: Array) -> xr.DataArray:
    """These rows in memory. They ascend."""
    chosen = data if len(rows) == len(data) else subset(data, rows)
    return packed(gathered(chosen)) if is_lazy(data) else chosen


def drawn_rows(data: xr.DataArray | xr.Dataset, count: int = 0) -> Array:
    """The reference rows or, of many, one at random from each stretch of them. Only the data's shape decides."""
    count = count or min(max(DRAWN_CELLS // data.shape[1], FEWEST_DRAWN), MOST_DRAWN)
    [reference] = compute(reference_of(data))
    eligible = None if reference.all() else np.flatnonzero(reference)
    size = len(reference) if eligible is None else len(eligible)
    edges = np.arange(min(count, size) + 1) * size // max(min(count, size), 1)
    places = np.random.default_rng(0).integers(edges[:-1], edges[1:])
    return places if eligible is None else eligible[places]


def drawn(data: Data) -> Data:
    """Reference rows from everywhere, in memory: what settings, limits and starting values are worked out from."""
    return data if isinstance(data, Chunk) else take(data, drawn_rows(data))


def slabs(*arrays: Any) -> Iterator[tuple[int, tuple[Array, ...]]]:
    """Arrays of equally many rows, a bounded part at a time, each with the number of its first row."""
    lazy = [array for array in arrays if is_dask(array)]
    bounds = np.cumsum([0, *(lazy[0].chunks[0] if lazy else even_sizes(len(arrays[0]), RESULT_ROWS))]).tolist()
    held = sum(array.size * (TEXT_BYTES if array.dtype == object else array.itemsize) for array in arrays)
    chunk_bytes = max(held, TEXT_BYTES * bounds[-1]) / (len(bounds) - 1)  # work on a narrow row takes more than the row
    step = max(int(SLAB_BYTES / (chunk_bytes + 1)), slots() if lazy else 1)
    for first in range(0, len(bounds) - 1, step):
        start, stop = bounds[first], bounds[min(first + step, len(bounds) - 1)]
        yield start, compute(*(array[start:stop] for array in arrays))


def first_marked(marks: Any, most: int) -> tuple[Array, int]:
    """The first `most` rows that are marked, and how many are."""
    rows, count = np.empty(0, int), 0
    for start, (part,) in slabs(marks):
        rows, count = np.append(rows, start + np.flatnonzero(part)[: most - len(rows)]), count + int(part.sum())
    return rows, count


def picked(group: xr.Dataset, rows: Array) -> xr.Dataset:
    """These rows of a result, in memory. They ascend."""
    long = {name: one for name, one in group.variables.items() if one.dims[:1] == ("sample",)}
    pieces = []
    for start, parts in slabs(*(one.data for one in long.values())):
        inside = rows[slice(*np.searchsorted(rows, [start, start + len(parts[0])]))] - start
        pieces.append([part[inside] for part in parts])
    columns = map(np.concatenate, zip(*pieces, strict=True))
    chosen = {name: (one.dims, values, one.attrs) for (name, one), values in zip(long.items(), columns, strict=True)}
    return group.drop_vars(long).assign(chosen)


def _is_small(data: xr.DataArray | Chunk) -> bool:
    return isinstance(data, Chunk) or (not is_lazy(data) and data.size <= CHUNK_CELLS)


def _first_row(data: xr.DataArray) -> Chunk:
    return gathered(data[:1])


def _array_at(place: Place, chunk: Chunk) -> Array:
    return chunk.arrays()[place]


def _values_of(name: str, variables: Mapping[str, Any]) -> Array:
    return variables[name][1]
