"""Runs from Python. An active `distributed.Client` is used if there is one."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from spectra.core.group import Group
from spectra.core.labelled import to_data_array
from spectra.core.memory import Budget
from spectra.io.read import Paths, as_strings
from spectra.io.results import read_results
from spectra.pipeline import apply as applying
from spectra.pipeline import run as running
from spectra.pipeline.job import Job
from spectra.pipeline.recipe import Recipe
from spectra.report.summary import summary_text

if TYPE_CHECKING:
    import xarray as xr

File = str | os.PathLike[str]


def run(
    recipe: File | Mapping[str, Any] | None = None,
    inputs: Paths | None = None,
    *,
    output: File | None = None,
    samples: File | None = None,
    force: bool = False,
    skip_bad: bool = False,
    report: bool = True,
    memory_limit: str | float | None = None,
    scratch: File | None = None,
    resume: bool = False,
) -> "xr.DataTree":
    """Carry out a recipe: a YAML file or a dictionary. A data path in its place gets the default recipe.

    A results file, and a report beside it, are written only if `output` or the recipe names one.
    """
    if isinstance(recipe, (str, os.PathLike)) and not os.fspath(recipe).lower().endswith((".yaml", ".yml")):
        recipe, inputs = None, recipe
    parsed = Recipe.load(recipe) if isinstance(recipe, (str, os.PathLike)) else Recipe.of(recipe)
    parsed.override(as_strings(inputs or []), samples)
    job = Job(
        parsed, _path(output) or parsed.output, force, skip_bad, Budget.parse(memory_limit), _path(scratch), resume
    )
    return _finish(running.run(job), job, report)


def apply(
    model: File,
    inputs: Paths,
    *,
    output: File | None = None,
    samples: File | None = None,
    history: File | Sequence[File] = (),
    force: bool = False,
    skip_bad: bool = False,
    report: bool = True,
    memory_limit: str | float | None = None,
) -> "xr.DataTree":
    """Put new samples through the run saved in `model`. `history` names earlier outputs whose charts are extended."""
    loaded, earlier = applying.Model.load(Path(model)), [Path(path) for path in as_strings(history)]
    loaded.recipe.override(as_strings(inputs), samples)
    job = Job(loaded.recipe, _path(output), force, skip_bad, Budget.parse(memory_limit), also_read=[Path(model)])
    return _finish(applying.apply(loaded, job, earlier), job, report)


def contributions(model: File, inputs: Paths, *, samples: File | None = None) -> "xr.Dataset":
    """Each variable's part of T² and of Q, for every sample in `inputs`."""
    import xarray as xr

    loaded = applying.Model.load(Path(model))
    loaded.recipe.override(as_strings(inputs), samples)
    _, _, data, monitor = loaded.prepare(Job(loaded.recipe))
    block = data.then(*(stage.apply for stage in monitor.stages)).gather().having(cells={})
    of_t2, residuals = monitor.pca.contributions(block.values)
    return xr.Dataset(
        {name: to_data_array(block.having(values=values)) for name, values in [("t2", of_t2), ("q", residuals**2)]}
    )


def open_results(path: File) -> "xr.DataTree":
    """A results file, in memory."""
    return read_results(path).to_tree()


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _finish(results: Group, job: Job, report: bool) -> "xr.DataTree":
    if report and job.output:
        from spectra.report.html.page import write_report

        write_report(results, job.output.with_suffix(".html"), force=job.force)
    tree = results.to_tree()
    tree.attrs = {"summary": summary_text(results), **tree.attrs}  # what a notebook shows first
    return tree
