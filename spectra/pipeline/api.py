"""Runs from Python. Dask's scheduler is obeyed, so an active `distributed.Client` is used if there is one."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.engine import gathered
from spectra.core.labelled import packed
from spectra.core.memory import Budget
from spectra.io.given import is_paths
from spectra.io.read import Paths, as_strings
from spectra.io.results import loaded, read_results
from spectra.pipeline import apply as applying
from spectra.pipeline import run as running
from spectra.pipeline.job import Job
from spectra.pipeline.recipe import Recipe
from spectra.preprocessing.chain import adapted, applied
from spectra.report.abridging import abridged
from spectra.report.inputs import default_output
from spectra.report.summary import summary_text

File = str | os.PathLike[str]
type Inputs = Paths | xr.DataArray | pd.DataFrame | np.ndarray


def run(
    recipe: Mapping[str, Any] | Inputs | None = None,
    inputs: Inputs | None = None,
    *,
    output: File | None = None,
    samples: File | None = None,
    force: bool = False,
    skip_bad: bool = False,
    report: bool = True,
    memory_limit: str | float | None = None,
    scratch: File | None = None,
    resume: bool = False,
) -> xr.DataTree:
    """Carry out a recipe.

    Parameters
    ----------
    recipe : path or dict, optional
        A YAML file or its contents. Data in its place get the default recipe.
    inputs : path, list of paths, DataArray, DataFrame or array, optional
        Replaces the recipe's `input.paths`.
    output : path, optional
        The results file. Nothing is written unless this or the recipe names one.
    samples : path, optional
        A sample sheet.
    force, skip_bad, report, memory_limit, scratch, resume
        As the command's options.

    Returns
    -------
    xarray.DataTree
        The groups of the results file. What is too large for memory is read from `output` on demand.
    """
    is_file = isinstance(recipe, (str, os.PathLike)) and os.fspath(recipe).lower().endswith((".yaml", ".yml"))
    if not (is_file or recipe is None or isinstance(recipe, Mapping)):
        recipe, inputs = None, recipe
    parsed = Recipe.load(recipe) if isinstance(recipe, (str, os.PathLike)) else Recipe.of(recipe)
    job = Job(
        parsed, _path(output) or parsed.output, force, skip_bad, Budget.parse(memory_limit), _path(scratch), resume
    )
    with running.run(_reading(job, inputs, samples)) as results:
        return _finish(results, job, report)


def apply(
    model: File,
    inputs: Inputs,
    *,
    output: File | None = None,
    samples: File | None = None,
    signal: str | int | None = None,
    history: File | Sequence[File] = (),
    force: bool = False,
    skip_bad: bool = False,
    report: bool = True,
    memory_limit: str | float | None = None,
) -> xr.DataTree:
    """Put new samples through a finished run, with nothing fitted again.

    Parameters
    ----------
    model : path
        The results file of `run`.
    inputs, output, samples, force, skip_bad, report, memory_limit
        As for `run`.
    signal : str or int, optional
        The beam or detector, where it is not called as the model's was.
    history : path or list of paths, optional
        Earlier outputs of `apply`, whose control charts are extended.

    Returns
    -------
    xarray.DataTree
    """
    saved, earlier = applying.SavedRun.load(Path(model)), [Path(path) for path in as_strings(history)]
    job = Job(saved.recipe, _path(output), force, skip_bad, Budget.parse(memory_limit), also_read=[Path(model)])
    job.recipe.override([], None, [] if signal is None else [str(signal)])
    with applying.apply(saved, _reading(job, inputs, samples), earlier) as results:
        return _finish(results, job, report)


def contributions(model: File, inputs: Inputs, *, samples: File | None = None) -> xr.Dataset:
    """Each variable's part of T² and of Q, for every sample.

    Parameters
    ----------
    model, inputs, samples
        As for `apply`.

    Returns
    -------
    xarray.Dataset
        `t2` and `q`, over the samples and the variables.
    """
    saved = applying.SavedRun.load(Path(model))
    job = _reading(Job(saved.recipe), inputs, samples)
    data = saved.open(job).array(job.budget)
    chunk = gathered(applied(adapted(saved.stages, data, []), data)).having(cells={})
    of_t2, residuals = saved.recipe.pca.contributions(chunk.values)
    return xr.Dataset({"t2": packed(chunk.having(values=of_t2)), "q": packed(chunk.having(values=residuals**2))})


def open_results(path: File) -> xr.DataTree:
    """Load a results file of this or any earlier release.

    Parameters
    ----------
    path : path

    Returns
    -------
    xarray.DataTree
    """
    return loaded(read_results(path))


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _reading(job: Job, inputs: Any, samples: File | None) -> Job:
    job.given = None if inputs is None or is_paths(inputs) else inputs
    job.recipe.override(as_strings(inputs or []) if job.given is None else [], samples)
    return job


def _finish(results: xr.DataTree, job: Job, report: bool) -> xr.DataTree:
    shown = abridged(results, to_draw=report and bool(job.output))
    if report and job.output:
        from spectra.report.html.page import write_report

        write_report(shown, default_output(job.output, shown, ".html"), force=job.force)
    results = read_results(job.output) if job.output and not job.budget.holds(results.nbytes) else loaded(results)
    results.attrs = {"summary": summary_text(shown), **results.attrs}  # what a notebook shows first
    return results
