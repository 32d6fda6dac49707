"""What a results file keeps only for the report's views. It is bounded, however many the samples."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import drawn_rows, first_marked, gathered, picked
from spectra.core.labelled import REFERENCE, along, axis_of, flag_variables, flags_of, over, tree
from spectra.pipeline.input_data import InputData
from spectra.preprocessing.chain import applied
from spectra.preprocessing.stage import Stage
from spectra.report.abridging import abridged
from spectra.report.summary import verdicts
from spectra.report.traces import KEEPS_ITS_TRACE, Traces, usual_traces

MOST_TRACE_CELLS = 5_000_000
COPIES_OF_A_SPECTRUM = 4  # as read, corrected, and a line fit's two curves
MOST_TRACES, TRACES_OF_MANY, FEWEST_TRACES = 600, 240, 8
MOST_REFERENCE_ROWS, MOST_REFERENCE_CELLS = 5000, 1_000_000


def with_traces(results: xr.DataTree, source: InputData, stages: Sequence[Stage]) -> xr.DataTree:
    """Add `/traces`: every sample's own spectrum or, of many, the worst and an even spread."""
    axis, count = axis_of(source.data), len(source.data)
    if not axis.is_spectral:
        return results
    room = max(MOST_TRACE_CELLS // len(axis) // (1 if axis.name == "time" else COPIES_OF_A_SPECTRUM), FEWEST_TRACES)
    fits = count <= min(room, MOST_TRACES)
    rows = np.arange(count) if fits else _worst_and_spread(results, min(room, TRACES_OF_MANY))
    chosen = source.take(rows)
    passed = list(takewhile(lambda stage: not any(getattr(stage, trait) for trait in KEEPS_ITS_TRACE), stages))
    read, corrected = gathered(chosen), gathered(applied(passed, chosen))
    steps = {"read": _stored(read)}
    following = stages[len(passed) :]
    shown = following[0].illustrate(corrected) if following and axis.name == "energy" else {}
    if shown or not _only_cropped(read, corrected):
        steps["corrected"] = _stored(corrected).merge(
            xr.Dataset(shown).rename_dims({"sample": "trace"} if shown else {})
        )
    results["traces"] = tree(xr.Dataset(over("trace", row=rows, name=read.names)), **steps)
    return results


def reference_group(saved: xr.DataTree) -> xr.DataTree:
    """Some of a model's own samples and its usual spectrum, for drawing new ones over."""
    samples = saved["samples"].to_dataset()
    group = samples[[name for name, one in samples.data_vars.items() if one.dims == ("sample",)]]
    group = group.assign(scores=saved["pca"].variables["scores"]).drop_attrs(deep=False)
    if REFERENCE in (judged := verdicts(saved)):  # a standard group, with limits of its own
        group = group.assign(flag_variables({"standard": judged[REFERENCE].data}, group.variables))
    count = MOST_REFERENCE_ROWS
    if "table" in saved.children:
        values = saved["table"].variables["values"]
        group["table_values"] = ("sample", "table_variable"), values.data
        group["table_variable"] = saved["table"].dataset["variable"].values
        count = min(count, max(MOST_REFERENCE_CELLS // values.shape[1], 1))
    shown = abridged(saved, to_draw=False)
    traces = Traces.of(shown)
    usual = usual_traces(shown, traces) if traces else None
    return tree(picked(group, drawn_rows(group, count)), **({} if usual is None else {"usual": usual}))


def _worst_and_spread(results: xr.DataTree, count: int) -> Array:
    samples = results["samples"].dataset
    alerts = flags_of(samples).get("alert")
    parts = [drawn_rows(samples, count // 8)]
    if "pca" in results.children:
        parts.append(verdicts(results)["worst_row"].values[: count // 2])
    if alerts is not None:
        parts.append(first_marked(alerts != "", count // 4)[0])
    rows = np.unique(np.concatenate(parts))
    return np.union1d(rows, np.linspace(0, samples.sizes["sample"] - 1, count - len(rows)).astype(int))


def _only_cropped(read: Chunk, corrected: Chunk) -> bool:
    kept = np.isin(read.axis.values, corrected.axis.values)
    return bool(
        kept.sum() == len(corrected.axis)
        and all(map(np.array_equal, (row[kept] for row in read.values), corrected.values, strict=True))
    )


def _stored(chunk: Chunk) -> xr.Dataset:
    return along(
        chunk.axis, over(f"trace {chunk.axis.name}", values=chunk.values.astype(np.float32)), units=chunk.units
    )
