"""The edge of the Python API: users' arrays to blocks, and blocks back to the kind of array given."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from spectra.core import tasks
from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.blocks import BLOCK_CELLS, Blocks, unchanged
from spectra.core.errors import DataError, listing

if TYPE_CHECKING:
    import xarray as xr


def to_blocks(data: Any) -> Blocks:
    """Accept a DataArray, a DataFrame, a Dask array or anything that NumPy takes."""
    block = _unpack(data)
    if not hasattr(block.values, "dask"):
        return Blocks.of(_as_floats(block.values.size, block))
    import dask

    rows = max(BLOCK_CELLS // len(block.axis), 1)
    lazy: Any = block.values
    lazy = lazy.rechunk({0: lazy.chunks[0] if max(lazy.chunks[0]) <= 4 * rows else rows, 1: -1})
    bounds = np.cumsum([0, *lazy.chunks[0]])
    cells = {name: _chunks(values, lazy.chunks) for name, values in block.cells.items()}
    labels = block.having(values=np.empty((len(block), 0)), cells={})
    parts = [
        dask.delayed(partial(_filled, labels.rows(slice(*bounds[i : i + 2])), lazy.size))(
            chunk, {name: chunks[i] for name, chunks in cells.items()}
        )
        for i, chunk in enumerate(_chunks(lazy, lazy.chunks))
    ]
    return Blocks(parts, bounds, block.reference, len(block.axis))


def to_block(data: Any) -> Block:
    return to_blocks(data).gather()


def like(data: Any, blocks: Blocks) -> Any:
    """`blocks` as the kind of array that `data` is."""
    lazy = hasattr(data.data if _is_labelled(data) else data, "dask")
    block = to_lazy_block(blocks, _unpack(data).coords) if lazy else blocks.gather()
    return to_data_array(block) if _is_labelled(data) else block.values


def to_lazy_block(blocks: Blocks, known: Mapping[str, Array]) -> Block:
    """One block whose arrays are Dask arrays, except the `known` coordinates that no stage rewrites."""
    import dask.array as da

    example = blocks.take(np.arange(1))
    deferred = tasks.defer(blocks.task(unchanged), blocks.parts)

    def joined(pick: Any) -> Any:
        model = pick(example)
        return da.concatenate(
            [
                da.from_delayed(pick(part), (int(size), *model.shape[1:]), model.dtype)
                for part, size in zip(deferred, np.diff(blocks.bounds), strict=True)
            ]
        )

    return example.having(
        values=joined(lambda block: block.values),
        reference=blocks.reference,
        coords={
            name: known[name] if name in known.keys() - {"alert", "divisor"} else joined(lambda b, n=name: b.coords[n])
            for name in example.coords
        },
        cells={name: joined(lambda block, name=name: block.cells[name]) for name in example.cells},
    )


def to_data_array(block: Block, **attrs: Any) -> "xr.DataArray":
    import pandas as pd
    import xarray as xr
    from xarray.indexes import PandasIndex

    axis, dims = block.axis, ("sample", block.axis.name)
    # Without `fastpath`, xarray would search every string of every coordinate for dates, and then copy it.
    variable = partial(xr.Variable, fastpath=True)
    variables: dict[Any, Any] = {name: variable("sample", one) for name, one in block.coords.items() if one.ndim == 1}
    variables |= {name: variable(axis.name, values) for name, values in axis.coords.items()}
    variables |= {name: variable(dims, values) for name, values in block.cells.items()}
    variables[axis.name] = variable(axis.name, axis.values, {"units": axis.units})
    indexes: dict[Any, Any] = {}
    for dim, labels in zip(dims, (block.names, axis.values), strict=True):
        index = pd.Index(labels, labels.dtype, copy=False, name=dim)
        indexes[dim] = PandasIndex(index, dim, labels.dtype, fastpath=True)
        variables |= indexes[dim].create_variables(variables)
    values = variable(dims, block.values, {"units": block.units, "technique": block.technique} | attrs)
    return xr.DataArray(values, variables, indexes=indexes, fastpath=True)


def matched(blocks: Blocks, fitted: Axis) -> Blocks:
    """Refuse data on another axis than the fitted one. A table's variables may come in any order."""
    return blocks.then(partial(_matched, fitted))


def _matched(fitted: Axis, block: Block) -> Block:
    axis = block.axis
    if axis.is_table and fitted.is_table and not axis.same_as(fitted):
        places = {name: place for place, name in enumerate(axis.values)}
        if missing := [name for name in fitted.values if name not in places]:
            raise DataError(f"The data lack variables that the model was fitted on: {listing(missing)}.")
        return block.columns(np.array([places[name] for name in fitted.values]))
    if len(axis) != len(fitted):
        raise DataError(f"The data have {len(axis)} columns, but the model was fitted on {len(fitted)}.")
    if axis.is_spectral and fitted.is_spectral and not np.allclose(axis.values, fitted.values):
        raise DataError(
            f"The data run from {axis.extent}, but the model was fitted on {fitted.extent}. "
            "Read both sets in one call, or use spectra.apply, to put them on one grid."
        )
    return block.having(axis=fitted)


def _is_labelled(data: Any) -> bool:
    return "xarray" in sys.modules and isinstance(data, sys.modules["xarray"].DataArray)


def _unpack(data: Any) -> Block:
    if not _is_labelled(data) and hasattr(data, "columns") and hasattr(data, "index"):
        block = Block.of(data.to_numpy(float), Axis.of_variables(data.columns))
        return block.with_coords(sample=np.asarray(data.index))
    values = data.data if _is_labelled(data) else data if hasattr(data, "dask") else np.asarray(data)
    if values.ndim != 2 or 0 in values.shape:
        raise DataError(f"Expected samples in rows and variables in columns, but the shape is {values.shape}.")
    if not _is_labelled(data):
        return Block.of(values)
    data = data.transpose() if data.dims[1] == "sample" else data
    rows, across = data.dims
    variables = data.coords.variables

    def over(*dims: Any) -> dict[str, Any]:
        return {str(name): one.data for name, one in variables.items() if one.dims == dims and name != dims[0]}

    def labels(dim: Any) -> Array:
        return _plain(variables[dim].values) if dim in variables else np.arange(data.sizes[dim])

    positions = labels(across)
    name = str(across) if across in ("energy", "time", "channel", "component") else "column"
    axis = Axis(
        "variable" if positions.dtype == object else name,
        positions,
        variables[across].attrs.get("units", "") if across in variables else "",
        {key: _plain(values) for key, values in over(across).items()},
    )
    coords = {key: _plain(values) for key, values in over(rows).items()} | {"sample": labels(rows)}
    technique = data.attrs.get("technique", {"energy": "edxrf", "time": "gc"}.get(name, ""))
    everyone = np.ones(len(data), bool)
    return Block(data.data, axis, coords, everyone, over(rows, across), data.attrs.get("units", ""), technique)


def _plain(values: Any) -> Array:
    values = np.asarray(values)
    return texts(values) if values.dtype.kind in "UT" else values


def _chunks(values: Any, chunks: Any) -> list[Any]:
    import dask.array as da

    return list(da.asarray(values).rechunk(chunks).to_delayed()[:, 0])


def _filled(labels: Block, size: int, values: Array, cells: dict[str, Array]) -> Block:
    return _as_floats(size, labels.having(values=values, cells=cells))


def _as_floats(size: int, block: Block) -> Block:
    return block.having(values=block.values.astype(working_type(block.values.dtype, size), copy=False))


def working_type(recorded: np.dtype, cells: int) -> np.dtype:
    """float32 for large sets of counts or of float32 values, where it halves time and memory; else float64."""
    single = cells > BLOCK_CELLS and (recorded.kind in "iub" or recorded.itemsize <= 4)
    return np.dtype(np.float32 if single else np.float64)
