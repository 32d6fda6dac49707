"""From paths to one labelled data set."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import folded
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, listing, suggestion
from spectra.core.inputs import working_type
from spectra.core.labelled import FLAG, REFERENCE
from spectra.core.memory import Budget
from spectra.io.combine.common_axis import common_axis
from spectra.io.combine.exclusion import as_chosen, without_gaps
from spectra.io.combine.measurements import Layer, Measurements
from spectra.io.combine.model_axis import longer_runs, require_fit
from spectra.io.combine.names import source_coords
from spectra.io.combine.pairing import paired, split_signals
from spectra.io.combine.peak_lists import match_peaks
from spectra.io.combine.sheet import with_positions, with_sheet
from spectra.io.combine.signals import Signal, choose
from spectra.io.combine.variables import align_tables
from spectra.io.discovery.inventory import Inventory, mixture, require_one_technique, take_inventory
from spectra.io.given import source_of
from spectra.io.options import Input
from spectra.io.record import OnDisk, Record, linear_axis, listed_axis
from spectra.io.tables.roles import variable_key

Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def read(paths: Paths, signal: Any = None, *, skip_bad: bool = False, **options: Any) -> xr.DataArray:
    """Read instrument exports.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or globs.
    signal : str, int or list, optional
        The beam, detector, sheet or dataset: a name, or a position from 0.
    skip_bad : bool, default False
        List unreadable files in the attribute `skipped`, instead of stopping.
    **options
        The keys of a recipe's `input`, such as `samples`, `variables` or `exclude`.

    Returns
    -------
    xarray.DataArray
        Over `sample` and `energy` (keV), `time` (minutes), `channel` or `variable`. Values are as recorded, and
        Dask-backed when they are many.
    """
    options = {key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in options.items()}
    options.setdefault("checksums", False)
    budget = Budget()
    found = open_measurements(Input(paths=as_strings(paths), signal=signal, **options), skip_bad, budget)
    data, skipped = found.array(budget), "\n".join(f"{name}: {reason}" for name, reason in found.skipped.items())
    data = data if "sample" in data.xindexes else data.assign_coords(sample=np.asarray(found.labels.names))
    return data.assign_attrs(signal=", ".join(found.signals), notes="\n".join(found.notes), skipped=skipped)


def as_strings(paths: Paths) -> list[str]:
    return [os.fspath(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]


def open_measurements(
    options: Input, skip_bad: bool, budget: Budget, model: Axis | None = None, given: Any = None
) -> Measurements:
    """With a `model`'s axis, the samples are put on that. An array that is `given` stands for the files."""
    if given is None:
        found = take_inventory(as_strings(options.paths), options, skip_bad, budget)
    else:
        found = Inventory([source_of(given, options)], skip_bad)
    require_one_technique(found.sources)
    if any("signal" in source.records[0].axis.coords for source in found.sources):
        parts = [_already_paired(found, options, model)]
    else:
        wanted: Sequence[str | None] = options.signals or [None]
        targets: Sequence[Axis | None] = split_signals(model) if model is not None else [None] * len(wanted)
        parts = [_one_signal(found, options, name, target) for name, target in zip(wanted, targets, strict=True)]
    for record in (record for part in parts for record in part.layers[0].records):
        record.meta = {}  # now in the labels, and not to be sent to every worker
    if found.positions:
        parts = with_positions(parts, found.positions, options, found.notes)
    if options.samples:
        parts = with_sheet(parts, options.samples, options, found.notes)
    measurements = parts[0] if len(parts) == 1 else paired(parts, options.pair or "sample", found.notes)
    formats = list(dict.fromkeys(source.format for source in found.sources))
    measurements = replace(
        measurements,
        formats=formats,
        paths=[path for source in found.sources for path in (source.path, *source.linked)] + found.positions,
        notes=found.notes,
        skipped=found.skipped,
    )
    measurements = as_chosen(measurements, options)
    return without_gaps(measurements, budget) if skip_bad else measurements


def _already_paired(found: Inventory, options: Input, model: Axis | None) -> Measurements:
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


def _one_signal(found: Inventory, options: Input, wanted: str | None, target: Axis | None) -> Measurements:
    chosen, name = choose(found, wanted)
    for _, record in chosen:
        _apply_overrides(record, options)
    technique = next((record.technique for _, record in chosen if record.technique), "")
    if target is not None:
        require_fit(chosen, target)
    if technique == "peaks":
        chosen, axis = match_peaks(chosen, target)
    elif technique == "table":
        chosen, axis = align_tables(chosen, found.notes, target)
        _require_variables(axis, options, chosen)
    elif target is not None:
        axis = target
        found.notes += longer_runs(chosen, target)
    else:
        chosen, axis = common_axis(chosen, found)
    records = [record for _, record in chosen]
    notes = dict.fromkeys(note for record in records for note in record.notes)
    found.notes += [note for note in notes if note not in found.notes]
    sizes = np.array([record.values.shape[0] for record in records])
    count, coords = int(sizes.sum()), source_coords(chosen, sizes)
    if options.samples or options.exclude or options.reference or len(options.signals) > 1:  # these look at every label
        coords = {name: np.asarray(values) for name, values in coords.items()}
    marked = [name for name in coords if name.startswith(f"{FLAG}:")]
    flags = {name.removeprefix(f"{FLAG}:"): np.asarray(coords.pop(name)) for name in marked}
    reference = flags.pop(REFERENCE, np.broadcast_to(True, count)).astype(bool, copy=False)
    labels = Chunk(np.empty((count, 0)), axis, coords, reference, {}, flags, _units(chosen), technique)
    resampled = not all(own.same_as(axis) for own in {id(r.axis): r.axis for r in records}.values())
    dtype = np.result_type(*{record.values.dtype for record in records}).newbyteorder("=")
    if dtype.kind in "iu" and resampled:
        dtype = working_type(dtype, count * len(axis))
    elif dtype.kind in "iu" and not (records[0].converted or isinstance(records[0].values, OnDisk)):
        dtype = np.dtype(np.int64)
    layer = Layer(records, np.cumsum(sizes) - sizes, pd.RangeIndex(count), axis)
    return Measurements([layer], labels, dtype, signals=[name] if name else [])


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


def _require_variables(axis: Axis, options: Input, chosen: list[Signal]) -> None:
    present = {variable_key(name) for name in axis.values} | set(map(variable_key, options.labels))
    for name in options.variables or []:
        if variable_key(name) not in present and not (set(name) & set("*?") and len(axis)):
            source, record = chosen[0]
            raise UsageError(f"{source.path}: it has no variable '{name}'. {suggestion(name, record.meta)}")
