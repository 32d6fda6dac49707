"""`spectra convert` and `spectra denoise`: the input as one array, streamed to a file."""

from functools import partial

import numpy as np
import xarray as xr

from spectra.core.chunk import Chunk
from spectra.core.engine import mapped, total
from spectra.core.errors import UsageError, counted
from spectra.core.labelled import over
from spectra.core.peak_table import without_private
from spectra.decomposition.pca import PCA
from spectra.io.combine.measurements import Measurements
from spectra.io.convert import write_csv, write_hdf5
from spectra.pipeline.input_data import InputData
from spectra.pipeline.job import Job
from spectra.pipeline.resume import Scratch
from spectra.pipeline.stages import prepare, stage_notes, stages_for
from spectra.preprocessing.scale import Scale


def convert(job: Job, *, preprocess: bool) -> Measurements:
    measurements = job.open()
    measurements = measurements.as_floats() if preprocess and job.recipe.preprocess != [] else measurements
    with Scratch(job, measurements) as store:
        source = InputData.of(measurements, job.budget)
        stages = stages_for(job.recipe, source) if preprocess else []
        if len(measurements) == 1 and any(stage.rescales and stage.refits for stage in stages):
            stages = [stage for stage in stages if not (stage.rescales and stage.refits)]
            measurements.notes.append("One sample has no spread to be scaled by, so it was left unscaled.")
        _write(job, prepare(stages, source, store)[0] if stages else source.data, xr.Dataset())
    measurements.notes.extend(stage_notes(stages))
    return measurements


def denoise(job: Job) -> Measurements:
    """Rebuild the spectra from a few components. Counts are weighted by their noise first, and restored after."""
    if job.recipe.preprocess:
        raise UsageError(
            "denoise keeps the spectra in their own units, so it takes no stages. Run `spectra convert` first."
        )
    measurements, pca = job.open().as_floats(), job.recipe.pca
    count, axis = len(measurements), measurements.labels.axis
    scale = Scale(method="poisson") if measurements.labels.technique == "edxrf" else None
    scale = Scale() if axis.is_table else scale
    with Scratch(job, measurements) as store:
        data, sample = prepare([], InputData.of(measurements, job.budget), store)
        data = pca.train(data, sample, [scale] if scale else [], None, store).kept
        removed, size = total(data, partial(_squares, pca, scale))
        scores = store.keep(mapped(data, partial(pca.diagnosed, weighting=scale)))
        k, error = pca.n_components_, np.sqrt(removed / (count * len(axis)))
        saved = 1 - (count * k + (k + 1) * len(axis)) / (count * len(axis))
        weight, mean = (scale.weight_, scale.mean_) if scale else (1, pca.mean_)
        factors = over("sample component", scores=scores.data) | over(axis.name, mean=mean)
        factors |= over(f"component {axis.name}", shapes=pca.components_ / weight)
        about = {"rms_error": error, "relative_error": np.sqrt(removed / size), "size_saved": saved}
        _write(job, mapped(data, partial(_rebuilt, pca, scale)), xr.Dataset(factors, attrs=about))
    measurements.notes.append(
        f"Rebuilt from {counted(k, 'component')} ({pca.rule_}). They differ from the input by {error:.3g} "
        f"{measurements.labels.units or 'units'} RMS ({np.sqrt(removed / size):.2%}). "
        f"Scores and shapes alone would save {max(saved, 0):.1%} of the size."
    )
    return measurements


def _write(job: Job, data: xr.DataArray, extra: xr.Dataset) -> None:
    assert job.output
    if job.output.suffix.lower() not in (".h5", ".hdf5", ".nc", ".csv"):
        raise UsageError(f"{job.output}: name an .h5 or a .csv file to write.")
    data = without_private(data)
    with job.writing() as path:
        if job.output.suffix.lower() == ".csv":
            write_csv(path, data)
        else:
            write_hdf5(path, data, extra)


def _rebuilt(pca: PCA, scale: Scale | None, chunk: Chunk) -> Chunk:
    values = pca.rebuild(pca.diagnosed(chunk, scale)).values
    return chunk.having(values=(values / scale.weight_ + scale.mean_).astype(values.dtype) if scale else values)


def _squares(pca: PCA, scale: Scale | None, chunk: Chunk) -> np.ndarray:
    removed = chunk.values - _rebuilt(pca, scale, chunk).values
    return np.array([np.nansum(removed**2, dtype=float), np.nansum(chunk.values**2, dtype=float)])
