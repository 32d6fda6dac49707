"""`spectra run`: from the input to a fitted, saved model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import xarray as xr

from spectra.analyses.regions import regions_group
from spectra.analyses.study import Study
from spectra.core.arrays import column
from spectra.core.engine import drawn, gathered
from spectra.core.errors import DataError
from spectra.core.labelled import axis_of, tree
from spectra.decomposition.monitor import Monitor
from spectra.io.combine.measurements import Measurements
from spectra.pipeline.groups import examples, preprocess_group, preview_group, root_group, samples_group, table_group
from spectra.pipeline.job import Job
from spectra.pipeline.judging import final_verdicts, known_classes, study_of
from spectra.pipeline.recipe import Recipe
from spectra.pipeline.resume import Scratch
from spectra.pipeline.stages import prepare, stages_for
from spectra.pipeline.views import with_traces
from spectra.preprocessing.chain import fit_stages, remarks, split
from spectra.preprocessing.stage import Stage
from spectra.validation import replicate_column


@contextmanager
def run(job: Job) -> Iterator[xr.DataTree]:
    """The results, once saved. Those of many samples are lazy, and last as long as the context."""
    measurements = _with_reference(job.open().as_floats(), job.recipe)
    with Scratch(job, measurements, resumable=True) as store:
        data = measurements.array(job.budget)
        results = (_model if data.shape[1] else _categories_only)(job.recipe, measurements, data, store)
        job.save(results)
        yield results


def _model(recipe: Recipe, measurements: Measurements, data: xr.DataArray, store: Scratch) -> xr.DataTree:
    once, repeated = split(stages_for(recipe, data, measurements.notes))
    prepared, sample, fetch = prepare(once, measurements, data, store)
    if not prepared.shape[1]:
        raise DataError("No variable is left to analyse, since all are over half missing. Exclude the sparse samples.")
    if axis_of(prepared).is_table and len(gathered(sample).reference_rows()) == 1:
        return _table_only(recipe, measurements, data, Study(prepared, store, repeated), once)
    monitor = Monitor(repeated, recipe.pca, recipe.input.replicates)
    judged, scores = monitor.learn(prepared, sample, store, fetch, known_classes(recipe.analyses, prepared))
    store.note_if_unused()
    study, stages = study_of(prepared, monitor, judged, scores, store), [*once, *monitor.stages_]
    measurements.notes.extend(remarks(stages, scores))
    analyses = _analysed(recipe, study)
    chunks = examples(measurements, data, stages)
    results = tree(
        root_group("run", recipe.dump(stages, monitor.pca_), measurements),
        samples=samples_group(measurements, scores),
        preprocess=preprocess_group(data, chunks, stages),
        **table_group(study),
        preview=preview_group(chunks, stages),
        pca=final_verdicts(monitor, study, analyses, fetch),
        **regions_group(study, fetch),
        **analyses,
    )
    return with_traces(results, measurements, data, stages)


def _analysed(recipe: Recipe, study: Study) -> dict[str, xr.DataTree]:
    results: dict[str, xr.DataTree] = {}
    for name, analysis in recipe.analyses.items():
        results[name] = analysis.run(replace(study, earlier=results))
    return results


def _with_reference(measurements: Measurements, recipe: Recipe) -> Measurements:
    """Check that the named columns exist, and fit on the labelled samples unless told otherwise."""
    labels, analyses = measurements.labels.coords, recipe.analyses.values()
    replicates = replicate_column(recipe.input.replicates)
    for name in filter(None, [replicates, *(name for one in analyses for name in one.label_columns())]):
        column(labels, name)
    known = [rows for one in analyses if (rows := one.default_reference(labels)) is not None]
    if recipe.input.reference or not known:
        return measurements
    if not np.any(known):
        raise DataError("No sample has a label or response to learn from. Fill that column for the reference samples.")
    reference = np.any(known, axis=0) & measurements.labels.reference
    return replace(measurements, labels=measurements.labels.having(reference=reference))


def _table_only(
    recipe: Recipe, measurements: Measurements, data: xr.DataArray, study: Study, once: list[Stage]
) -> xr.DataTree:
    """One reference sample gives a table, but no model."""
    fit_stages(study.stages, study.prepared, drawn(study.prepared))
    stages, table = [*once, *study.stages], gathered(study.table)
    alerts = zip(table.names, table.flags.get("alert", ()), strict=False)
    measurements.notes.extend(filter(None, (stage.state.attrs.get("note") for stage in once)))
    measurements.notes.extend(f"{name}: {alert}." for name, alert in alerts if alert)
    measurements.notes.append("One reference sample is too few for a model or limits, so there are no verdicts.")
    chunks = examples(measurements, data, stages)
    results = tree(
        root_group("run", recipe.dump(stages, recipe.pca), measurements),
        samples=samples_group(measurements, study.table),
        preprocess=preprocess_group(data, chunks, stages),
        **table_group(study),
        preview=preview_group(chunks, stages),
    )
    return with_traces(results, measurements, data, stages)


def _categories_only(recipe: Recipe, measurements: Measurements, data: xr.DataArray, store: Scratch) -> xr.DataTree:
    """A table without numbers has no PCA, but some analyses need none."""
    if not recipe.analyses or any(analysis.needs_numbers for analysis in recipe.analyses.values()):
        raise DataError(
            f"{measurements.paths[0]}: it has no column of measurements. "
            "Name them in input.variables, or check the file."
        )
    analyses = _analysed(recipe, Study(data, store))
    root = root_group("run", recipe.dump([], recipe.pca), measurements)
    return tree(root, samples=samples_group(measurements, data), **analyses)
