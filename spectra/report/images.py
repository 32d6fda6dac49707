"""A map's results as images: arrays for Python, and TIFF files."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.errors import UsageError, listing, suggestion
from spectra.core.places import Map, maps_of
from spectra.report.abridging import opened

EXPORTED = ("values", "scores", "abundance", "label")
UM_PER_CM = 10_000


def images(results: Any, name: str | None = None, *, file: str | None = None) -> xr.DataArray:
    """A result of a map as images.

    Parameters
    ----------
    results : DataTree or path
    name : str, optional
        Any result with a number for each sample, such as "phases/abundance", "phases/label" or "pca/q". By default
        the element maps, "table/values", or without a table "pca/scores".
    file : str, optional
        Which map, if the run read several.

    Returns
    -------
    xarray.DataArray
        Over `y` and `x`, after the result's own dimension if it has one. Places without a spectrum are NaN. The
        attribute `pixel_um` holds a pixel's height and width, if the file states them.

    Examples
    --------
    >>> spectra.images("map.h5").sel(variable="Fe").plot()  # doctest: +SKIP
    """
    results = opened(results)
    known = _per_sample(results)
    name = (name or ("table/values" if "table/values" in known else "pca/scores")).strip("/")
    if name not in known:
        raise UsageError(f"'{name}' is no result with a number for each sample. {suggestion(name, known)}")
    values = known[name]
    image = _chosen(maps_of(results["samples"].dataset), file).fold(values).rename(values.name)
    image.attrs |= {"units": values.attrs["units"]} if "units" in values.attrs else {}
    if values.ndim == 1:
        return image
    dim = values.dims[1]
    return image.rename(layer=dim).assign_coords({dim: values[dim].values})


def _per_sample(results: xr.DataTree) -> dict[str, xr.DataArray]:
    return {
        f"{group}/{name}": values
        for group, node in results.children.items()
        if node.sizes.get("sample") == results["samples"].sizes["sample"]
        for name, values in node.dataset.data_vars.items()
        if values.dims[:1] == ("sample",) and values.ndim <= 2 and values.dtype.kind in "iufb"
    }


def _chosen(maps: list[Map], file: str | None) -> Map:
    if not maps:
        raise UsageError("These samples are no map. Give a cube, or a sample sheet with the columns x and y.")
    named = [one for one in maps if file in (None, one.name, PurePath(one.name).stem)]
    if len(named) != 1:
        raise UsageError(f"Choose one map with `file`: {listing((one.name for one in maps), 20)}.")
    return named[0]


def image_files(results: xr.DataTree) -> dict[str, tuple[Map, Any]]:
    """The name of each TIFF file of an export, with the map and the values that it shows."""
    maps = maps_of(results["samples"].dataset)
    files: dict[str, tuple[Map, Any]] = {}
    for one in maps:
        for title, values in _columns(results):
            stem = re.sub(r"[^\w.-]+", "_", f"{one.name} {title}" if len(maps) > 1 else title)
            while f"{stem}.tif".casefold() in map(str.casefold, files):  # Co and CO are one file on Windows
                stem += "_"
            files[f"{stem}.tif"] = one, values
    return files


def _columns(results: xr.DataTree) -> Iterator[tuple[str, Any]]:
    for path, values in _per_sample(results).items():
        group, _, name = path.partition("/")
        if name not in EXPORTED or group == "samples":
            continue
        if values.ndim == 1:
            yield f"{group} {name}", values.data
            continue
        prefix = {"table": "", "pca": "PC"}.get(group, f"{group} ")
        for place, entry in enumerate(values[values.dims[1]].values):
            yield f"{prefix}{entry}", values.data[:, place]


def write_tiff(within: Map, values: Any, path: Path) -> None:
    """32-bit floats, with the pixel size as the resolution, which ImageJ reads as the scale."""
    from PIL import Image

    scale: dict[str, Any] = {}
    if within.pixel_um:
        height, width = within.pixel_um
        scale = {"resolution_unit": 3, "x_resolution": UM_PER_CM / width, "y_resolution": UM_PER_CM / height}
    Image.fromarray(np.ascontiguousarray(within.fold(values).values)).save(path, "TIFF", **scale)
