"""The groups of a results file that describe the samples and their preprocessing."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np
import xarray as xr

import spectra
from spectra.analyses.study import Study
from spectra.core.arrays import legible, texts
from spectra.core.chunk import Chunk
from spectra.core.engine import drawn_rows, gathered
from spectra.core.labelled import (
    REFERENCE,
    Group,
    along,
    axis_of,
    flags_of,
    label_variables,
    over,
    reference_of,
    sample_names,
    tree,
    unpacked,
)
from spectra.core.peak_table import PEAK_TABLE, peak_table, without_private
from spectra.core.scheduling import compute
from spectra.io.combine.variables import levels
from spectra.io.results import FORMAT_VERSION
from spectra.pipeline.input_data import InputData
from spectra.pipeline.views import with_traces
from spectra.preprocessing.stage import Stage

LIBRARIES = ("numpy", "scipy", "numba", "dask", "xarray", "h5py", "pandas", "sklearn")
PREVIEW_ROWS = 8
PREVIEW_POINTS = 6000


def results_of(
    root: xr.Dataset,
    source: InputData,
    stages: Sequence[Stage],
    study: Study,
    found: Mapping[str, Group],
    described: xr.Dataset | None = None,
) -> xr.DataTree:
    """What was `found`, after the samples and their preprocessing. `apply` gives the model's `described` input."""
    chunks = _examples(source, stages)
    described = _described(source.data, chunks, stages) if described is None else described
    states = {f"{place}_{stage.key}": stage.state for place, stage in enumerate(stages, 1)}
    results = tree(
        root,
        samples=samples_group(source, study.table if study.scores is None else study.scores),
        preprocess=tree(xr.Dataset(), **{"0_input": described}, **states),
        **_table_group(study),
        preview=_preview_group(chunks, stages),
        **found,
    )
    return with_traces(results, source, stages)


def root_group(kind: str, recipe: str, source: InputData) -> xr.Dataset:
    versions = {"spectra": spectra.__version__, "python": sys.version.split()[0]}
    versions |= {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    attrs = {"format_version": FORMAT_VERSION, "recipe": recipe, "kind": kind}
    attrs |= {"technique": source.measurements.labels.technique, "formats": ", ".join(source.measurements.formats)}
    return xr.Dataset(attrs=attrs | {f"{name}_version": number for name, number in versions.items()})


def samples_group(source: InputData, judged: xr.DataArray) -> xr.Dataset:
    """`judged` has every label that reading gave, and every flag that the stages did."""
    group = label_variables(judged, flags_of(without_private(judged)) | {REFERENCE: reference_of(judged)})
    if skipped := source.measurements.skipped:
        files, reasons = texts(map(legible, skipped)), texts(map(legible, skipped.values()))
        group.update(over("skipped", skipped_file=files, skipped_reason=reasons))
    return group.assign_attrs(notes=legible("\n".join(source.notes)))


def peaks_group(samples: xr.DataArray) -> dict[str, xr.Dataset]:
    """Empty unless the samples carry peak tables of their own."""
    flags = {name: values for name, values in flags_of(samples).items() if name.startswith(PEAK_TABLE)}
    if not flags:
        return {}
    names, *tables = compute(samples["sample"].data, *flags.values())
    return {"peaks": peak_table(dict(zip(flags, tables, strict=True)), names)}


def _table_group(study: Study) -> dict[str, xr.Dataset]:
    """Empty unless the run's variables are a table. With it come the runs' own peaks."""
    if not axis_of(study.prepared).is_table:
        return {}
    table = unpacked(study.table)
    variables = over("sample variable", **table.cells)
    variables["values"] = ("sample", "variable"), table.values, {"units": table.units}
    variables["missing"] = "variable", compute(np.isnan(table.values).sum(axis=0))[0]
    group = along(table.axis, variables, units=table.units).assign_coords(sample_names(study.table))
    return {"table": group, **peaks_group(study.prepared)}


def _examples(source: InputData, stages: Sequence[Stage]) -> list[Chunk]:
    """A few samples as read, and after each stage."""
    count = len(source.data)
    first = gathered(source.take(drawn_rows(source.data, PREVIEW_ROWS) if count > PREVIEW_ROWS else np.arange(count)))
    return list(accumulate(stages, lambda chunk, stage: stage.apply(chunk), initial=first))


def _preview_group(chunks: Sequence[Chunk], stages: Sequence[Stage]) -> xr.DataTree:
    steps = {"0_input": _shown("input", chunks[0])}
    for place, stage in enumerate(stages, 1):
        steps[f"{place}_{stage.key}"] = _shown(stage.key, chunks[place]).assign(stage.illustrate(chunks[place - 1]))
    return tree(xr.Dataset(), **steps)


def _described(data: xr.DataArray, chunks: Sequence[Chunk], stages: Sequence[Stage]) -> xr.Dataset:
    """The input, as `apply` holds new samples to it."""
    axis = chunks[0].axis
    if axis.is_table:
        axis = replace(axis, coords={**axis.coords, **levels(gathered(data).reference_rows().values)})
        modelled, watched = (np.isin(axis.values, names) for names in (chunks[1].axis.values, stages[0].watching))
        axis = replace(axis, coords={**axis.coords, "optional": ~modelled})[modelled | watched]
    else:
        last = next(chunk.axis for chunk in reversed(chunks) if chunk.axis.is_spectral)
        signals, kept = (one.coords.get("signal", np.zeros(len(one))) for one in (axis, last))
        used = np.zeros(len(axis), bool)
        for signal in set(signals):
            span = last.values[kept == signal]
            used |= (signals == signal) & (axis.values >= span[0]) & (axis.values <= span[-1])
        axis = replace(axis, coords={**axis.coords, "used": used})
    return along(axis, technique=chunks[0].technique, units=chunks[0].units, precision=data.dtype.name)


def _shown(key: str, chunk: Chunk) -> xr.Dataset:
    shown = chunk.columns(slice(None, None, len(chunk.axis) // PREVIEW_POINTS + 1))
    values = over(f"sample {shown.axis.name}", values=shown.values.astype(np.float32))
    return along(shown.axis, values | {"sample": chunk.names}, stage=key, units=chunk.units)
