"""Dask arrays made of whole spectra, and of whatever a function makes of each chunk of them."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask
import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, Place

CHUNK_CELLS = 2**22  # large enough to hide the cost of a task, small enough to balance the load
RESULT_ROWS = 2**16  # in a chunk of labels or results, which are too narrow for less to be worth a task


class Cost(IntEnum):
    """What it costs to make a chunk again, and so where it is worth keeping: nowhere, in memory, or even on disk."""

    LOW = 0
    MEDIUM = 1
    HIGH = 2

    def label(self, job: str) -> str:
        """A name for a new layer of a graph, from which `of` tells the cost, whatever code the array went through."""
        return f"{job}_{self.name.lower()}_cost-{uuid4().hex}"

    @classmethod
    def of(cls, array: Any) -> Cost:
        names = " ".join(array.dask.layers) if is_dask(array) else ""
        return max((cost for cost in cls if f"_{cost.name.lower()}_cost-" in names), default=cls.LOW)


def is_dask(array: object) -> bool:
    return dask.is_dask_collection(array)


def even_sizes(count: int, most: int, multiple: int = 1) -> tuple[int, ...]:
    """Of equal chunks with at most `most` rows each. Several come in a `multiple`, so that no thread idles."""
    parts = max(-(-count // max(most, 1)), 1)
    parts = min(-(-parts // multiple) * multiple, count) if parts > multiple else parts
    return tuple(np.diff(np.arange(parts + 1) * count // parts).tolist())


def runs(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]).tolist())]


def from_parts(loaders: Sequence[Callable[[], Array]], sizes: Sequence[int], example: Any, name: str) -> Any:
    """Rows shaped like `example`'s, a chunk from each loader. Dask can fuse the loading with what follows."""
    import dask.array as da

    numbers = da.arange(len(loaders), chunks=1)
    shape = {"chunks": (tuple(sizes), *example.shape[1:]), "new_axis": list(range(1, example.ndim))}
    return da.map_blocks(_call, _shared(partial(_load, loaders)), numbers, name=name, meta=_meta(example), **shape)


def from_pieces(pieces: Sequence[Array]) -> Any:
    """Arrays in memory, one below another. Unlike `dask.array.from_array`, it does not copy them."""
    import dask.array as da

    name, first = f"piece-{uuid4().hex}", pieces[0]
    graph = {(name, place, *(0,) * (first.ndim - 1)): piece for place, piece in enumerate(pieces)}
    return da.Array(graph, name, (tuple(map(len, pieces)), *((size,) for size in first.shape[1:])), meta=_meta(first))


def for_each_chunk(whole: Chunk, function: Callable[[Chunk], Any], cost: Cost = Cost.LOW) -> Any:
    """A Dask array of objects, with `function` of each chunk of `whole`, whose values are a Dask array."""
    sizes, everyone = whole.values.chunks[0], not is_dask(whole.reference) and whole.reference.all()  # type: ignore[attr-defined]
    # Of the labels, only names and numbers can matter to a stage.
    arrays = {
        (kind, name): array if is_dask(array) else from_pieces([array[run] for run in runs(sizes)])
        for (kind, name), array in whole.arrays().items()
        if (kind != "coords" or name == "sample" or array.dtype != object) and not (kind == "reference" and everyone)
    }
    empty = whole.with_arrays({}).having(values=None, reference=None)
    return chunkwise(partial(_run, function, empty, list(arrays)), list(arrays.values()), cost.label("chunks"))


def chunkwise(function: Callable[..., Array], arrays: Sequence[Any], name: str, *boxes: Any) -> Any:
    """`function` takes one of each of the `boxes` and a chunk of each array, and gives a box."""
    import dask.array as da

    inputs = [item for box in boxes for item in (box, "ij")]
    for array in arrays:
        inputs += [array.rechunk((arrays[0].chunks[0], -1)[: array.ndim]), "ij"[: array.ndim]]
    options = {"adjust_chunks": {"i": 1, "j": 1}, "align_arrays": False, "meta": np.empty((0, 0), object)}
    return da.blockwise(_call, "ij", _shared(function), None, *inputs, name=name, **options)


def unboxed(boxes: Any, pick: Callable[[Any], Array], sizes: Sequence[int], example: Array) -> Any:
    """The arrays that `pick` takes from each object, one below another. Their rows are shaped like `example`'s."""
    return boxes.map_blocks(
        partial(_unbox, pick),
        name=f"pick-{uuid4().hex}",
        chunks=(tuple(sizes), *example.shape[1:]),
        drop_axis=[1] if example.ndim == 1 else [],
        meta=_meta(example),
    )


def boxed(item: object) -> Array:
    box = np.empty((1, 1), object)
    box[0, 0] = item
    return box


def _meta(example: Any) -> Array:
    return np.empty((0,) * example.ndim, example.dtype)


def _call(function: Callable[..., Array], *arrays: Array) -> Array:
    return function(*arrays)


def _shared(function: Callable[..., Array]) -> Any:
    """As a task of its own, a function and what it holds go to each worker once, and not with every chunk."""
    return dask.delayed(function, name=f"function-{uuid4().hex}", traverse=False)


def _load(loaders: Sequence[Callable[[], Array]], number: Array) -> Array:
    return loaders[number.item()]()


def _run(function: Callable[[Chunk], Any], empty: Chunk, places: list[Place], *arrays: Array) -> Array:
    everyone = {("reference", ""): np.ones(len(arrays[0]), bool)}
    return boxed(function(empty.with_arrays(everyone | dict(zip(places, arrays, strict=True)))))


def _unbox(pick: Callable[[Any], Array], box: Array) -> Array:
    return pick(box.item())
