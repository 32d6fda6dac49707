"""`spectra run`: from the input to a fitted, saved model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import xarray as xr

from spectra.analyses.study import Study
from spectra.core.arrays import column
from spectra.core.engine import drawn, gathered
from spectra.core.errors import DataError
from spectra.core.labelled import axis_of, tree
from spectra.decomposition.monitor import Monitor
from spectra.io.combine.measurements import Measurements
from spectra.pipeline.groups import results_of, root_group, samples_group
from spectra.pipeline.input_data import InputData
from spectra.pipeline.job import Job
from spectra.pipeline.judging import Analyse, analysed, findings, known_classes, study_of
from spectra.pipeline.recipe import Recipe
from spectra.pipeline.resume import Scratch
from spectra.pipeline.stages import prepare, stage_notes, stages_for
from spectra.preprocessing.chain import fit_stages, remarks, split
from spectra.preprocessing.stage import Stage
from spectra.validation import replicate_column


@contextmanager
def run(job: Job) -> Iterator[xr.DataTree]:
    """The results, once saved. Those of many samples are lazy, and last as long as the context."""
    measurements = _with_reference(job.open().as_floats(), job.recipe)
    with Scratch(job, measurements, resumable=True) as store:
        source = InputData.of(measurements, job.budget)
        results = (_model if source.data.shape[1] else _categories_only)(job.recipe, source, store)
        job.save(results)
        yield results


def _model(recipe: Recipe, source: InputData, store: Scratch) -> xr.DataTree:
    once, repeated = split(stages_for(recipe, source))
    prepared, sample = prepare(once, source, store)
    if not prepared.shape[1]:
        raise DataError("No variable is left to analyse, since all are over half missing. Exclude the sparse samples.")
    if axis_of(prepared).is_table and len(gathered(sample).reference_rows()) == 1:
        return _table_only(recipe, source, Study(prepared, store, repeated), once)
    monitor, fetch = Monitor(repeated, recipe.pca, recipe.input.replicates), source.fetching(once, prepared)
    judged, scores = monitor.learn(prepared, sample, store, fetch, known_classes(recipe.analyses, prepared))
    store.note_if_unused()
    study, stages = study_of(prepared, monitor, judged, scores, store), [*once, *monitor.stages_]
    source.notes.extend(remarks(stages, scores))
    found = findings(monitor, study, _runs(recipe), fetch)
    return results_of(root_group("run", recipe.dump(stages, monitor.pca_), source), source, stages, study, found)


def _runs(recipe: Recipe) -> dict[str, Analyse]:
    return {name: analysis.run for name, analysis in recipe.analyses.items()}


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


def _table_only(recipe: Recipe, source: InputData, study: Study, once: list[Stage]) -> xr.DataTree:
    """One reference sample gives a table, but no model."""
    fit_stages(study.stages, study.prepared, drawn(study.prepared))
    stages, table = [*once, *study.stages], gathered(study.table)
    alerts = zip(table.names, table.flags.get("alert", ()), strict=False)
    source.notes.extend([*stage_notes(once), *(f"{name}: {alert}." for name, alert in alerts if alert)])
    source.notes.append("One reference sample is too few for a model or limits, so there are no verdicts.")
    return results_of(root_group("run", recipe.dump(stages, recipe.pca), source), source, stages, study, {})


def _categories_only(recipe: Recipe, source: InputData, store: Scratch) -> xr.DataTree:
    """A table without numbers has no PCA, but some analyses need none."""
    if not recipe.analyses or any(analysis.needs_numbers for analysis in recipe.analyses.values()):
        raise DataError(
            f"{source.measurements.paths[0]}: it has no column of measurements. "
            "Name them in input.variables, or check the file."
        )
    analyses = analysed(Study(source.data, store), _runs(recipe))
    root = root_group("run", recipe.dump([], recipe.pca), source)
    return tree(root, samples=samples_group(source, source.data), **analyses)
