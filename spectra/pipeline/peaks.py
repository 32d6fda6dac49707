"""`spectra peaks`: every peak of every GC run, as a CSV file."""

import csv
from pathlib import Path

import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.engine import slabs
from spectra.core.errors import DataError, UsageError, counted
from spectra.core.labelled import flags_of
from spectra.core.peak_table import PEAK_TABLE
from spectra.io.combine.measurements import Measurements
from spectra.io.convert import spelt
from spectra.pipeline.groups import peaks_group
from spectra.pipeline.input_data import InputData
from spectra.pipeline.job import Job
from spectra.pipeline.resume import Scratch
from spectra.pipeline.stages import prepare, stage_notes, stages_for


def write_peaks(job: Job) -> Measurements:
    """Through the recipe's stages, as far as the first that makes a table."""
    assert job.output
    if job.output.suffix.lower() != ".csv":
        raise UsageError(f"{job.output}: name a .csv file to write.")
    measurements = job.open().as_floats()
    labels = measurements.labels
    listed = any(flag.startswith(PEAK_TABLE) for flag in labels.flags)
    if not listed and (labels.axis.is_table or labels.technique == "edxrf"):
        raise DataError(
            f"{measurements.paths[0]}: it holds neither GC traces nor peak lists. Give the runs themselves."
        )
    with Scratch(job, measurements) as store:
        data = measurements.array(job.budget).assign_attrs(technique=labels.technique or "gc")
        source = InputData(measurements, data)
        as_listed = listed and not any(stage.key == "peaks" for stage in job.recipe.preprocess or [])
        stages = [] if as_listed else stages_for(job.recipe, source)
        stages = stages[: next((place + 1 for place, stage in enumerate(stages) if stage.makes_table), 0)]
        data = prepare(stages, source, store)[0] if stages else data
        if not any(flag.startswith(PEAK_TABLE) for flag in flags_of(data)):
            raise UsageError("The recipe has no peaks stage. Add `- peaks: {}` under preprocess.")
        table = peaks_group(data)["peaks"]
    with job.writing() as path:
        _write(path, table)
    measurements.notes.extend(stage_notes(stages))
    about = f"Times are in {table.time_units or 'points'}, and areas in {table.area_units or 'the unit of the lists'}."
    measurements.notes.append(f"Found {counted(table.sizes['peak'], 'peak')} in all. {about}")
    return measurements


def _write(path: Path, table: xr.Dataset) -> None:
    columns = {str(name): one.values for name, one in table.data_vars.items() if one.ndim == 1 and name != "row"}
    if "ion_mz" in table:
        columns["spectrum"] = texts(map(_spectrum, table["ion_mz"].values, table["ion_abundance"].values, strict=True))
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for _, parts in slabs(*columns.values()):
            writer.writerows(zip(*map(spelt, parts), strict=True))


def _spectrum(masses: Array, abundances: Array) -> str:
    return " ".join(f"{mass:.0f}:{size:.3g}" for mass, size in zip(masses, abundances, strict=True) if size > 0)
