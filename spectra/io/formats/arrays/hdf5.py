"""Spectra in HDF5, NeXus or Zarr: a stack (sample, channel) or a map (y, x, channel), read lazily."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, UsageError, listing
from spectra.io.axes import ANALYSER_SIZES, guess_axis, guess_technique
from spectra.io.damage import as_damage
from spectra.io.formats.arrays.converted import read_converted
from spectra.io.formats.arrays.stored import StoredArray, open_root
from spectra.io.options import Input
from spectra.io.record import TECHNIQUES, Export, Format, NotData, Record, linear_axis, require_size
from spectra.io.results import CONVERTED

AXIS_NAMES = ("energy", "time", "channel")
MOST_SPECTRA = 500_000_000


def read(export: Export) -> list[Record]:
    options = export.options
    with as_damage("structure", OSError, RuntimeError, KeyError), open_root(export.path) as root:
        if root.attrs.get("content") == CONVERTED:
            return [read_converted(root, export.path)]
        if "format_version" in root.attrs and "recipe" in root.attrs:
            raise NotData("it is a results file. To put new samples through it, use `spectra apply`")
        return [_record(root, name, signal, export) for name, signal in _chosen(root, options).items()]


def _datasets(group: Any, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key in group.keys():  # noqa: SIM118  (a Zarr group does not iterate over its keys)
        member = group.get(key)  # None for a broken link
        if hasattr(member, "shape"):
            yield f"{prefix}/{key}", member
        elif member is not None and depth < 12:
            yield from _datasets(member, f"{prefix}/{key}", depth + 1)


def _chosen(root: Any, options: Input) -> dict[str, str]:
    """The datasets to read, each with its signal name."""
    beside = {f"/{path.strip('/')}" for path in [*options.coordinates.values(), options.mask or ""]}
    found: dict[str, Any] = {}
    for name, dataset in _datasets(root):
        linked_twice = any(
            dataset is other or (hasattr(dataset, "id") and dataset == other) for other in found.values()
        )
        if (
            len(dataset.shape or ()) in (2, 3)
            and dataset.dtype.kind in "iuf"
            and name not in beside
            and not linked_twice
        ):
            found[name] = dataset
    named = [signal for signal in options.signals if hasattr(root.get(signal), "shape")]
    if named:
        return {signal: signal for signal in named}
    maps = {dataset.shape[:2] for dataset in found.values() if len(dataset.shape) == 3}
    spectra = [name for name, dataset in found.items() if dataset.shape not in maps]  # not a map's live time or mask
    spectra = [name for name in spectra if found[name].shape[-1] > 3] or spectra  # nor positions
    if not spectra:
        raise NotData("it holds no two- or three-dimensional array of numbers")
    return {name: name if len(spectra) > 1 or options.signals else "" for name in spectra}


def _record(root: Any, name: str, signal: str, export: Export) -> Record:
    options, dataset = export.options, root[name]
    if len(dataset.shape) not in (2, 3):
        raise DataError(f"{name} has the shape {dataset.shape}, not (sample, channel) or (y, x, channel)")
    scale = _scale(root, name, options)
    values = StoredArray.of(export.path, name, dataset, bool(scale and scale[1].shape != dataset.shape[-1:]))
    *layout, channels = values.layout
    require_size(channels)
    if not 0 < np.prod(layout, dtype=float) <= MOST_SPECTRA:
        raise DataError(f"{name} has the shape {dataset.shape}, but a file holds 1 to {MOST_SPECTRA:,} spectra")
    meta: dict[str, Any] = {}
    if len(layout) == 2:
        meta["y"], meta["x"] = np.indices(layout, np.int32).reshape(2, -1)
    for coordinate, path in options.coordinates.items():
        if coordinate not in AXIS_NAMES:
            meta[coordinate] = _per_spectrum(_member(root, path), tuple(layout), path)
    if options.mask:
        meta["valid"] = _per_spectrum(_member(root, options.mask), tuple(layout), options.mask).astype(bool)
    names = root.get(f"{name.rpartition('/')[0]}/sample")
    if "sample" not in meta and getattr(names, "shape", None) == values.shape[:1] and names.dtype.kind in "OSTU":
        meta["sample"] = texts(map(_text, names[:]))
    axis = _axis(*scale, values, options) if scale else linear_axis("channel", channels)
    record = Record(values, axis, TECHNIQUES[axis.name], _text(dataset.attrs.get("units", "")), signal, meta)
    record.technique = record.technique or guess_technique(record)
    return record


def _member(root: Any, path: str) -> Any:
    member = root.get(path)
    if not hasattr(member, "shape"):
        raise UsageError(f"it has no dataset {path}. It holds: {listing((name for name, _ in _datasets(root)), 20)}")
    return member


def _per_spectrum(dataset: Any, layout: tuple[int, ...], path: str) -> Array:
    if dataset.shape not in (layout, layout[::-1], (np.prod(layout),), (), (1,)):
        raise DataError(f"{path} has the shape {dataset.shape}, but the spectra are laid out as {layout}")
    values = np.asarray(dataset[()])
    values = values if values.shape == layout else values.T
    values = np.broadcast_to(values.ravel(), int(np.prod(layout)))
    return values if values.dtype.kind in "iufb" else texts(map(_text, values))


def _scale(root: Any, name: str, options: Input) -> tuple[str, Any] | None:
    """The channels' positions and their title: from the recipe, an attached scale, NeXus, or a neighbour's name."""
    dataset, parent = root[name], name.rpartition("/")[0]
    first, last = dataset.shape[:1], dataset.shape[-1:]
    # A time along the first dimension is that of each spectrum, and so is an energy if an analyser gave the last.
    may_lead = ("energy", "channel") if last[0] not in ANALYSER_SIZES else ()
    if title := next((title for title in options.coordinates if title in AXIS_NAMES), ""):
        scale = _member(root, options.coordinates[title])
        if scale.shape != last and not (scale.shape == first and title in may_lead):
            raise DataError(f"its {title} axis has the shape {scale.shape}, but there are {last[0]} channels")
        return title, scale
    declared = _text(np.atleast_1d((root[parent] if parent else root).attrs.get("axes", ""))[-1]).rpartition(":")[2]
    attached = dataset.dims[len(dataset.shape) - 1].values() if hasattr(dataset, "dims") else ()
    candidates = [
        *((title, root.get(f"{parent}/{title}"), first) for title in may_lead if first != last),
        *((scale.name.rpartition("/")[2], scale, last) for scale in attached),
        *((title, root.get(f"{parent}/{title}"), last) for title in (declared, *AXIS_NAMES) if title.strip(".")),
    ]
    for title, scale, shape in candidates:
        placeholder = "not a netCDF variable" in _text(getattr(scale, "attrs", {}).get("NAME", ""))
        if getattr(scale, "shape", None) == shape and scale.dtype.kind in "iuf" and not placeholder:
            return title, scale
    return None


def _axis(title: str, scale: Any, values: StoredArray, options: Input) -> Axis:
    positions = np.asarray(scale[()], float if scale.dtype.kind == "f" else int)
    title = f"{title} ({_text(scale.attrs.get('units', ''))})"
    return guess_axis(positions, title, values[np.arange(1)], options, otherwise="energy")


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


HDF5 = Format(
    "HDF5", lambda head: b"\x89hdf\r\n" in (head[:6], head[512:518]), read, (".h5", ".hdf5", ".nxs"), lazy=True
)
ZARR = Format("Zarr", lambda head: False, read, lazy=True)  # a folder
