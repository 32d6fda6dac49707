"""From paths to one labelled data set."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from spectra.core.arrays import Array, folded
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.blocks import BLOCK_CELLS, MEMORY_CELLS
from spectra.core.errors import DataError, UsageError, counted, listing, suggestion
from spectra.core.labelled import to_data_array, to_lazy_block, working_type
from spectra.core.memory import Budget
from spectra.io.combine.common_axis import common_axis
from spectra.io.combine.names import source_coords
from spectra.io.combine.pairing import paired, split_signals
from spectra.io.combine.peak_lists import match_peaks
from spectra.io.combine.samples import Dataset, Layer
from spectra.io.combine.selection import select
from spectra.io.combine.sheet import join_sheet, read_sheet, sheet_notes
from spectra.io.combine.signals import Signal, choose
from spectra.io.combine.variables import align_tables
from spectra.io.discovery.inventory import TECHNIQUE_NAMES, Inventory, mixture, require_one_technique, take_inventory
from spectra.io.formats.arrays.stored import StoredArray
from spectra.io.options import Input
from spectra.io.record import Record, linear_axis, listed_axis
from spectra.io.tables.roles import variable_key

if TYPE_CHECKING:
    import xarray as xr

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read(paths: Paths, signal: Any = None, *, skip_bad: bool = False, **options: Any) -> "xr.DataArray":
    """Read files, folders or globs into a DataArray of (sample, energy | time | channel | variable).

    Values are as recorded, and Dask-backed when they are many. `options` are those of a recipe's
    `input` section, such as `samples`, `variables` or `exclude`.
    """
    options = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    options.setdefault("checksums", False)
    budget = Budget()
    dataset = open_dataset(Input(paths=as_strings(paths), signal=signal, **options), skip_bad, budget)
    cells = len(dataset) * len(dataset.labels.axis)
    already_read = isinstance(dataset.layers[0].records[0].values, np.ndarray)
    if cells <= (MEMORY_CELLS if already_read else BLOCK_CELLS) or dataset.labels.axis.is_table:
        block = dataset.rows()
    else:
        block = to_lazy_block(dataset.blocks(budget), dataset.labels.coords)
    skipped = [f"{name}: {reason}" for name, reason in dataset.skipped.items()]
    attrs = {"signal": ", ".join(dataset.signals), "notes": "\n".join(dataset.notes), "skipped": "\n".join(skipped)}
    return to_data_array(block, **attrs)


def as_strings(paths: Paths) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]


def open_dataset(options: Input, skip_bad: bool, budget: Budget, model: Axis | None = None) -> Dataset:
    """With a `model`'s axis, the samples are put on that instead of one of their own."""
    found = take_inventory(as_strings(options.paths), options, skip_bad, budget)
    require_one_technique(found.sources)
    if any("signal" in source.records[0].axis.coords for source in found.sources):
        parts = [_already_paired(found, options, model)]
    else:
        wanted: Sequence[str | None] = options.signals or [None]
        targets: Sequence[Axis | None] = split_signals(model) if model is not None else [None] * len(wanted)
        parts = [_one_signal(found, options, name, target) for name, target in zip(wanted, targets, strict=True)]
    for layer in (part.layers[0] for part in parts):
        for record in layer.records[layer.rows == 0]:
            record.meta = {}  # now in the labels, and not to be sent to every worker
    if options.samples:
        parts = _with_sheet(parts, options, found.notes)
    dataset = parts[0] if len(parts) == 1 else paired(parts, options.pair or "sample", found.notes)
    formats = list(dict.fromkeys(source.format for source in found.sources))
    dataset = replace(
        dataset,
        formats=formats,
        paths=[source.path for source in found.sources],
        notes=found.notes,
        skipped=found.skipped,
    )
    dataset = _selected(dataset, options)
    return _without_gaps(dataset, budget) if skip_bad else dataset


def _already_paired(found: Inventory, options: Input, model: Axis | None) -> Dataset:
    """What `spectra convert` made of several signals can be neither resampled nor taken apart."""
    axes = [source.records[0].axis for source in found.sources]
    first = next(axis for axis in axes if "signal" in axis.coords)
    names = list(dict.fromkeys(first.coords["signal"]))
    fits = first.is_table or all(axis.same_as(model or first) for axis in axes)
    if options.signals not in ([], names) or not fits:
        raise DataError(
            f"{found.sources[axes.index(first)].path}: it holds the signals {listing(names)} side by side, on a grid "
            "that cannot be changed. Give the exports that it was converted from."
        )
    return replace(_one_signal(found, options, None, model), signals=[] if first.is_table else names)


def _one_signal(found: Inventory, options: Input, wanted: str | None, target: Axis | None) -> Dataset:
    chosen, name = choose(found, wanted)
    for _, record in chosen:
        _apply_overrides(record, options)
    technique = next((record.technique for _, record in chosen if record.technique), "")
    if target is not None:
        _require_fit(chosen, target)
    if technique == "peaks":
        chosen, axis = match_peaks(chosen, target)
    elif technique == "table":
        chosen, axis = align_tables(chosen, found.notes, target)
        _require_variables(axis, options, chosen)
    elif target is not None:
        axis = target
    else:
        chosen, axis = common_axis(chosen, found)
    records = np.array([record for _, record in chosen], object)
    found.notes += [
        note for note in dict.fromkeys(n for record in records for n in record.notes) if note not in found.notes
    ]
    sizes = np.array([record.values.shape[0] for record in records])
    rows = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    coords = source_coords(chosen, sizes)
    labels = Block(np.empty((len(rows), 0)), axis, coords, np.ones(len(rows), bool), {}, _units(chosen), technique)
    resampled = not all(own.same_as(axis) for own in {id(r.axis): r.axis for r in records}.values())
    dtype = np.result_type(*{record.values.dtype for record in records}).newbyteorder("=")
    if dtype.kind in "iu" and resampled:
        dtype = working_type(dtype, len(rows) * len(axis))
    elif dtype.kind in "iu" and not isinstance(records[0].values, StoredArray):
        dtype = np.dtype(np.int64)
    return Dataset([Layer(np.repeat(records, sizes), rows, axis)], labels, dtype, signals=[name] if name else [])


def _apply_overrides(record: Record, options: Input) -> None:
    if options.calibration and record.axis.name == "channel":
        gain, offset = options.calibration["gain"], options.calibration.get("offset", 0.0)
        channels = record.axis.values
        if channels[0] == 0 and channels[-1] == len(channels) - 1:
            record.axis = linear_axis("energy", len(channels), offset, gain)
        else:
            record.axis = listed_axis("energy", offset + gain * channels)
        record.technique = "edxrf"
    if record.axis.name == "channel" and options.technique:
        record.technique = options.technique
    record.units = record.units or options.unit or ""


def unit_key(unit: str) -> str:
    """Equal for spellings of one unit, such as uV and µVolts."""
    return folded(unit).replace("μ", "u").replace("olts", "").replace(" ", "")


def _units(chosen: list[Signal]) -> str:
    stated = {record.units for _, record in chosen} - {""}
    if len(set(map(unit_key, stated))) > 1:
        raise DataError(
            mixture([s for s, _ in chosen], [f"values in {r.units or 'no stated unit'}" for _, r in chosen])
        )
    return min(stated, default="")


def _require_fit(chosen: list[Signal], target: Axis) -> None:
    """Refuse what a saved model cannot judge. `target.coords["used"]` marks the channels that it looks at."""
    kind = "peak" if "retention_time" in target.coords else target.name
    used = target[target.coords["used"]] if "used" in target.coords else target
    for source, record in chosen:
        axis = record.axis
        if axis.name != kind and not (kind == "peak" and axis.is_table):
            raise DataError(
                f"{source.path}: it holds {TECHNIQUE_NAMES[record.technique]} on an axis of {axis.name}, "
                f"but the model was fitted on an axis of {kind}. Give data of the model's kind."
            )
        if axis.is_spectral:
            slack = 0 if kind == "channel" else 0.005 * np.ptp(used.values) + used.step
            other_channels = kind == "channel" and len(axis) != len(target)
            if axis.values[0] > used.values[0] + slack or axis.values[-1] < used.values[-1] - slack or other_channels:
                raise DataError(
                    f"{source.path}: its {kind} axis runs from {axis.extent}, which does not cover the model's "
                    f"{(target if other_channels else used).extent}. Measure it as the model's samples were, "
                    "or refit on a crop."
                )


def _require_variables(axis: Axis, options: Input, chosen: list[Signal]) -> None:
    present = {variable_key(name) for name in axis.values} | set(map(variable_key, options.labels))
    for name in options.variables or []:
        if variable_key(name) not in present and not (set(name) & set("*?") and len(axis)):
            source, record = chosen[0]
            raise UsageError(f"{source.path}: it has no variable '{name}'. {suggestion(name, record.meta)}")


def _with_sheet(parts: list[Dataset], options: Input, notes: list[str]) -> list[Dataset]:
    assert options.samples
    sheet = read_sheet(options.samples, options)
    joined, unlisted, used = [], [], set()
    for part in parts:
        coords, matches, names = join_sheet(part.labels.coords, sheet, options.samples)
        joined.append(replace(part, labels=part.labels.having(coords=coords)))
        unlisted += list(part.labels.names[matches < 0])
        used |= set(names[matches[matches >= 0]])
    notes += sheet_notes(list(dict.fromkeys(unlisted)), [name for name in names if name and name not in used])
    return joined


def _selected(dataset: Dataset, options: Input) -> Dataset:
    coords = dict(dataset.labels.coords)
    keep = np.ones(len(dataset), bool)
    if options.mask and "valid" in coords:
        keep = coords.pop("valid")
        dataset.notes.append(f"The mask leaves out {counted(np.count_nonzero(~keep), 'spectrum', 'spectra')}.")
    if options.exclude:
        excluded = select(coords, options.exclude)
        names = listing(dataset.labels.names[excluded]) or "input.exclude matches none"
        dataset.notes.append(f"Excluded {counted(np.count_nonzero(excluded), 'sample')}: {names}.")
        keep = keep & ~excluded
    reference = select(coords, options.reference) if options.reference else dataset.labels.reference
    if not (keep & reference).any():
        raise UsageError(
            "input.reference matches no sample." if keep.any() else "input.exclude or input.mask leaves no sample."
        )
    dataset = replace(dataset, labels=dataset.labels.having(coords=coords, reference=reference))
    return dataset if keep.all() else dataset.subset(keep)


def _without_gaps(dataset: Dataset, budget: Budget) -> Dataset:
    if dataset.dtype.kind != "f" or not dataset.labels.axis.is_spectral:
        return dataset
    finite = np.concatenate(dataset.blocks(budget).map(_finite_rows))
    if not finite.any():
        raise DataError("Every spectrum holds missing or infinite values. Export them again.")
    for row in np.flatnonzero(~finite):
        dataset.skipped[dataset.labels.describe_rows(np.array([row]))] = "it holds missing or infinite values"
    return dataset.subset(finite)


def _finite_rows(block: Block) -> Array:
    return np.asarray(np.isfinite(block.values).all(axis=1))
