"""The `spectra` command: arguments in, summary out. Heavy imports wait until a command needs them."""

import gc
import os
import signal as signals
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import spectra
from spectra.core.errors import SpectraError, UsageError, counted
from spectra.pipeline.defaults import default_text

if TYPE_CHECKING:
    import xarray as xr

    from spectra.io.combine.measurements import Measurements
    from spectra.pipeline.job import Job
    from spectra.pipeline.recipe import Recipe

app = typer.Typer(
    help="From a folder of EDXRF or GC exports to a verdict. Start with:  spectra run FOLDER",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Inputs = Annotated[
    list[str] | None, Argument(metavar="[INPUT]...", help="Files, folders or patterns.", show_default=False)
]
Results = Annotated[Path, Argument(metavar="RESULTS.h5", help="A file that run or apply wrote.")]
RecipeFile = Annotated[Path | None, Option("--recipe", "--config", "-c", help="A YAML recipe; see `spectra init`.")]
Output = Annotated[Path | None, Option("--output", "-o", help="The file to write.")]
NeededOutput = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Sheet = Annotated[Path | None, Option("--samples", help="A sample sheet (CSV or Excel), joined on the sample name.")]
Signal = Annotated[
    list[str] | None, Option("--signal", help="The beam, detector or measurements: a name, or a position from 0.")
]
NoReport = Annotated[bool, Option("--no-report", help="Do not write the HTML report.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="List unreadable files and go on without them.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Join a Dask cluster.")]
Workers = Annotated[
    int | None, Option("--workers", min=1, max=1024, help="Start a local cluster of this many processes.")
]
Memory = Annotated[str | None, Option("--memory-limit", metavar="SIZE", help="For the whole run, such as 4GB.")]
Scratch = Annotated[Path | None, Option("--scratch", help="A folder for chunks that do not fit in memory.")]
Resume = Annotated[bool, Option("--resume", help="Reuse the chunks that an interrupted run left on scratch.")]


class Technique(StrEnum):
    edxrf = "edxrf"
    gc = "gc"
    table = "table"


class ImageFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"
    png = "png"


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spectra {spectra.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, Option("--version", is_eager=True, callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    inputs: Inputs = None, recipe: RecipeFile = None, output: Output = None, samples: Sheet = None,
    signal: Signal = None, no_report: NoReport = False, skip_bad: SkipBad = False, force: Force = False,
    scheduler: Scheduler = None, workers: Workers = None, memory_limit: Memory = None, scratch: Scratch = None,
    resume: Resume = False,
) -> None:  # fmt: skip
    """Read, preprocess, fit a PCA and any analyses, and write results.h5 and a report."""
    from spectra.pipeline import run as running

    parsed = _recipe(recipe)
    output = output or parsed.output or Path("results.h5")
    with _job(parsed, locals()) as job, running.run(job) as results:
        _finish(results, job, no_report)


@app.command()
def apply(
    model: Annotated[Path, Argument(metavar="MODEL.h5", help="The results of an earlier run.")],
    inputs: Inputs = None, output: Output = None, samples: Sheet = None, signal: Signal = None,
    history: Annotated[list[Path] | None, Option(help="An earlier output of apply, whose charts are extended.")] = None,
    no_report: NoReport = False, skip_bad: SkipBad = False, force: Force = False,
    scheduler: Scheduler = None, workers: Workers = None, memory_limit: Memory = None,
) -> None:  # fmt: skip
    """Judge new samples against a finished run, with nothing refitted."""
    from spectra.pipeline import apply as applying

    loaded = applying.SavedRun.load(model)
    output = output or Path("applied.h5")
    with _job(loaded.recipe, locals()) as job:
        job.also_read.append(model)
        with applying.apply(loaded, job, history or []) as results:
            _finish(results, job, no_report)


@app.command()
def convert(
    output: NeededOutput, inputs: Inputs = None, recipe: RecipeFile = None, samples: Sheet = None,
    signal: Signal = None, skip_bad: SkipBad = False, force: Force = False,
    scheduler: Scheduler = None, workers: Workers = None, memory_limit: Memory = None,
) -> None:  # fmt: skip
    """Write the input as one labelled array (.h5 or .csv); with a recipe, after its stages."""
    from spectra.pipeline import convert as converting

    with _job(_recipe(recipe), locals()) as job:
        _report_array(converting.convert(job, preprocess=recipe is not None), output)


@app.command()
def peaks(
    output: NeededOutput, inputs: Inputs = None, recipe: RecipeFile = None, samples: Sheet = None,
    signal: Signal = None, skip_bad: SkipBad = False, force: Force = False,
    scheduler: Scheduler = None, workers: Workers = None, memory_limit: Memory = None,
) -> None:  # fmt: skip
    """Write every peak of every GC run (.csv), from one file or many."""
    from spectra.pipeline.peaks import write_peaks

    with _job(_recipe(recipe), locals()) as job:
        _report_array(write_peaks(job), output)


@app.command()
def denoise(
    output: NeededOutput, inputs: Inputs = None,
    components: Annotated[int | None, Option("--components", "-k", min=1, help="Default: cross-validated.")] = None,
    recipe: RecipeFile = None, samples: Sheet = None, signal: Signal = None, skip_bad: SkipBad = False,
    force: Force = False, scheduler: Scheduler = None, workers: Workers = None, memory_limit: Memory = None,
    scratch: Scratch = None,
) -> None:  # fmt: skip
    """Write the spectra as a few components rebuild them, in their own units."""
    from spectra.pipeline import convert as converting

    with _job(_recipe(recipe), locals()) as job:
        job.recipe.pca = spectra.PCA(components) if components else job.recipe.pca
        _report_array(converting.denoise(job), output)


@app.command()
def info(paths: Annotated[list[str], Argument(metavar="PATH...")], recipe: RecipeFile = None) -> None:
    """Say what a file, folder or result holds."""
    from spectra.pipeline.info import describe

    print(describe(paths, _recipe(recipe).input))


@app.command()
def init(technique: Technique) -> None:
    """Print a technique's default recipe, with comments."""
    print(default_text(technique), end="")


@app.command()
def report(
    results: Results, output: Output = None, force: Force = False,
    figures: Annotated[Path | None, Option(help="Also write each figure into this folder.")] = None,
    image_format: Annotated[ImageFormat, Option("--format", help="Of those figures.")] = ImageFormat.svg,
    elements: Annotated[
        list[str] | None, Option("--element", "-e", help="A variable or ratio for those figures, as in -e Rb -e Sr/Zr.")
    ] = None,
) -> None:  # fmt: skip
    """Write the HTML report of a results file."""
    from spectra.report.abridging import abridged
    from spectra.report.html import page
    from spectra.report.inputs import default_output

    if elements and not figures:
        raise UsageError("--element chooses what the figures show. Add --figures FOLDER.")
    tree = abridged(results)
    print(f"Report: {page.write_report(tree, output or default_output(results, tree, '.html'), force=force)}")
    if figures:
        from spectra.report.figures.files import write_figures

        written = write_figures(tree, figures, image_format, elements=elements or [], force=force)
        print(f"Wrote {counted(len(written), 'figure')} to {figures}")


@app.command()
def export(results: Results, output: Output = None, force: Force = False) -> None:
    """Write the result tables as a workbook (.xlsx), or as CSV files in a folder."""
    from spectra.io.results import read_results
    from spectra.report.inputs import default_output

    tree = read_results(results)
    print(f"Wrote {spectra.export(tree, output or default_output(results, tree, '.xlsx'), force=force)}")


def main() -> None:
    # Collecting garbage while large libraries load only costs time, and arrays are freed by their counts.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # else its idle threads spin for 0.1 s, in our way
    signals.signal(signals.SIGTERM, signals.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="spectra")
    except SpectraError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except MemoryError:
        print("Error: the memory ran out. Pass a lower --memory-limit, or fewer samples.", file=sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()  # spares the interpreter a last collection


def _recipe(path: Path | None) -> Recipe:
    from spectra.pipeline.recipe import Recipe

    return Recipe.load(path) if path else Recipe()


@contextmanager
def _job(recipe: Recipe, given: dict[str, Any]) -> Iterator[Job]:
    """A job from the options that the commands share, on its cluster and with a progress bar."""
    from spectra.core.memory import Budget
    from spectra.pipeline.cluster import cluster
    from spectra.pipeline.job import Job

    recipe.override(given["inputs"] or [], given["samples"], given["signal"] or [])
    budget = Budget.parse(given["memory_limit"])
    job = Job(
        recipe,
        given["output"],
        given["force"],
        given["skip_bad"],
        budget,
        given.get("scratch"),
        given.get("resume", False),
    )
    with cluster(given["workers"], given["scheduler"], budget), _progress():
        yield job


def _progress() -> AbstractContextManager[Any]:
    if not sys.stderr.isatty():
        return nullcontext()
    from spectra.pipeline.progress import progress_bars

    return progress_bars()


def _finish(results: xr.DataTree, job: Job, no_report: bool) -> None:
    from spectra.report.abridging import abridged
    from spectra.report.summary import summary_text

    assert job.output
    results = abridged(results, to_draw=not no_report)
    print(summary_text(results))
    print(f"Results: {job.output}", flush=True)
    if not no_report:
        try:
            from spectra.report.html.page import write_report
            from spectra.report.inputs import default_output

            print(f"Report:  {write_report(results, default_output(job.output, results, '.html'), force=job.force)}")
        except Exception as error:  # the results are safe, and `spectra report` can try again
            print(f"Warning: the report could not be written: {error}", file=sys.stderr)


def _report_array(measurements: Measurements, output: Path) -> None:
    skipped = [f"Skipped {file}: {reason}." for file, reason in measurements.skipped.items()]
    print("\n".join([*measurements.notes, *skipped, f"Wrote {counted(len(measurements), 'sample')} to {output}"]))
