"""`spectra run`: from the input to a fitted, saved model."""

from dataclasses import replace

import numpy as np

from spectra.analyses.analysis import Study
from spectra.core.arrays import column
from spectra.core.block import Block
from spectra.core.blocks import Blocks, through
from spectra.core.errors import DataError
from spectra.core.group import Group
from spectra.decomposition.monitor import Monitor
from spectra.io.combine.samples import Dataset
from spectra.pipeline import chain
from spectra.pipeline.job import Job, root_group, samples_group, table_group
from spectra.pipeline.recipe import Recipe
from spectra.pipeline.scratch import Keeper
from spectra.preprocessing.stage import Stage


def run(job: Job) -> Group:
    recipe = job.recipe
    dataset = _with_reference(job.open().as_floats(), recipe)
    data, stages = dataset.blocks(job.budget), stages_for(recipe, dataset)
    if not data.width:
        return _categories_only(job, dataset)
    once, repeated = chain.split(stages)
    prepared = chain.fit_each(data, once)
    width = len(prepared.take(np.arange(1)).axis)
    if not width:
        raise DataError("No variable is left to analyse, since all are over half missing. Exclude the sparse samples.")
    in_memory = prepared.source is not None and not prepared.steps
    if not in_memory and recipe.analyses and job.budget.holds_whole(len(data), width):
        prepared, in_memory = Blocks.of(prepared.gather()), True

    monitor = Monitor(repeated, recipe.pca, recipe.input.replicates)
    with Keeper(dataset, job.budget, job.output, job.scratch, job.resume) as keep:
        keep.recipe = recipe.dump(once) + repr(repeated)
        judged, scores = monitor.learn(prepared, keep)
        if job.resume and keep.folder is None:
            dataset.notes.append("Started afresh: this input is small enough to need no scratch.")

    study = build_study(
        prepared.gather().having(reference=scores.reference) if in_memory else None, monitor, judged, scores
    )
    results: dict[str, Group] = {}
    for name, analysis in recipe.analyses.items():
        results[name] = analysis.run(replace(study, earlier=results))

    root = root_group("run", recipe.dump(stages), dataset)
    root.attrs["analysed"] = "variables" if in_memory else "scores"
    examples = chain.steps(data, stages)
    root.children = {
        "samples": samples_group(dataset, scores),
        "preprocess": chain.saved_states(dataset, data, examples, stages),
        **({"table": table_group(study.table)} if study.table.axis.is_table else {}),
        "preview": chain.preview(examples, stages),
        "pca": judged,
        **results,
    }
    job.save(root)
    return root


def stages_for(recipe: Recipe, dataset: Dataset) -> list[Stage]:
    stages = chain.default_stages(dataset) if recipe.preprocess is None else recipe.preprocess
    return chain.assemble(stages, dataset.labels.axis, chosen=recipe.input.variables is not None)


def build_study(prepared: Block | None, monitor: Monitor, judged: Group, scores: Block) -> Study:
    """Without the `prepared` samples in memory, analyses get the scores."""
    stages = monitor.stages
    scale = stages[-1] if stages and stages[-1].key == "scale" else None
    study = Study(scores, scores, scores, (), scale, scores, monitor.pca, judged, monitor.replicates)
    if prepared is None:
        return study
    variables = through([stage.apply for stage in stages], prepared)
    return replace(
        study, table=chain.natural_table(prepared, stages), prepared=prepared, variables=variables, stages=stages
    )


def _with_reference(dataset: Dataset, recipe: Recipe) -> Dataset:
    """Check that the named columns exist, and fit on the labelled samples unless told otherwise."""
    coords = dataset.labels.coords
    for name in filter(
        None, [recipe.input.replicates, *(name for one in recipe.analyses.values() for name in one.columns())]
    ):
        column(coords, name)
    known = [rows for one in recipe.analyses.values() if (rows := one.default_reference(coords)) is not None]
    if recipe.input.reference or not known:
        return dataset
    if not np.any(known):
        raise DataError("No sample has a label or response to learn from. Fill that column for the reference samples.")
    return replace(dataset, labels=dataset.labels.having(reference=np.any(known, axis=0)))


def _categories_only(job: Job, dataset: Dataset) -> Group:
    """A table without numbers has no PCA, but may have a correspondence analysis."""
    analyses = job.recipe.analyses
    if not analyses or any(analysis.key != "correspondence" for analysis in analyses.values()):
        raise DataError(
            f"{dataset.paths[0]}: it has no column of measurements. Name them in input.variables, or check the file."
        )
    block = dataset.rows()
    results = {name: analysis.run(Study.of(block)) for name, analysis in analyses.items()}
    root = root_group("run", job.recipe.dump([]), dataset)
    root.children = {"samples": samples_group(dataset, block), **results}
    job.save(root)
    return root
