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


class Cost(IntEnum):
    """What it costs to make a chunk again, and so where it is worth keeping: nowhere, in memory, or even on disk."""

    LOW = 0
    MEDIUM = 1
    HIGH = 2

    def label(self, job: str) -> str:
        """A name for a new layer of a graph, from which `of` tells the cost, whatever code the array went through."""
        return f"{job}_{self.name.lower()}_cost-{uuid4().hex}"

    @classmethod
    def of(cls, array: Any) -> "Cost":
        names = " ".join(array.dask.layers) if is_dask(array) else ""
        return max((cost for cost in cls if f"_{cost.name.lower()}_cost-" in names), default=cls.LOW)


def is_dask(array: object) -> bool:
    return dask.is_dask_collection(array)


def even_sizes(count: int, most: int) -> tuple[int, ...]:
    """Of equal chunks with at most `most` rows each."""
    parts = max(-(-count // max(most, 1)), 1)
    return tuple(np.diff(np.arange(parts + 1) * count // parts).tolist())


def runs(sizes: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise(np.cumsum([0, *sizes]).tolist())]


def from_parts(parts: Sequence[Any], sizes: Sequence[int], example: Any, name: str) -> Any:
    """Rows shaped like `example`'s. Each part is an array, or a function that loads one."""
    import dask.array as da

    corner = (0,) * (example.ndim - 1)
    graph = {(name, place, *corner): (part,) if callable(part) else part for place, part in enumerate(parts)}
    return da.Array(graph, name, (tuple(sizes), *((size,) for size in example.shape[1:])), meta=_meta(example))


def views(array: Array, sizes: Sequence[int]) -> Any:
    """`dask.array.from_array` without its copy."""
    return from_parts([array[run] for run in runs(sizes)], sizes, array, Cost.LOW.label("view"))


def for_each_chunk(whole: Chunk, function: Callable[[Chunk], Any], cost: Cost = Cost.LOW) -> Any:
    """A Dask array of objects, with `function` of each chunk of `whole`, whose values are a Dask array."""
    import dask.array as da

    sizes = whole.values.chunks[0]  # type: ignore[attr-defined]
    # Of the labels, only names and numbers can matter to a stage.
    arrays = {
        (kind, name): array
        for (kind, name), array in whole.arrays().items()
        if kind != "coords" or name == "sample" or array.dtype != object
    }
    lazy: dict[Place, Any] = {place: array for place, array in arrays.items() if is_dask(array)}
    held = [{place: array[run] for place, array in arrays.items() if place not in lazy} for run in runs(sizes)]
    inputs = [from_parts(list(map(boxed, held)), [1] * len(held), boxed(None), Cost.LOW.label("labels")), "ij"]
    for array in lazy.values():
        inputs += [array.rechunk((sizes, -1)[: array.ndim]), "ij"[: array.ndim]]
    empty = whole.with_arrays({}).having(values=None, reference=None)
    # As a task of its own, the function and its fitted state go to each worker once.
    shared = dask.delayed(partial(_run, function, empty, list(lazy)), name=f"model-{uuid4().hex}", traverse=False)
    options = {"adjust_chunks": {"i": 1, "j": 1}, "align_arrays": False, "meta": np.empty((0, 0), object)}
    return da.blockwise(_call, "ij", shared, None, *inputs, name=cost.label("chunks"), **options)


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


def _run(function: Callable[[Chunk], Any], empty: Chunk, places: list[Place], held: Array, *arrays: Array) -> Array:
    return boxed(function(empty.with_arrays(held.item() | dict(zip(places, arrays, strict=True)))))


def _unbox(pick: Callable[[Any], Array], box: Array) -> Array:
    return pick(box.item())
