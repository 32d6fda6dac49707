"""`spectra convert` and `spectra denoise`: the input as one array, streamed to a file."""

from functools import partial

import numpy as np

from spectra.core.block import Block
from spectra.core.errors import UsageError, counted
from spectra.core.group import Group
from spectra.decomposition.pca import PCA
from spectra.decomposition.training import train
from spectra.io.combine.samples import Dataset
from spectra.io.convert import write_array
from spectra.pipeline import chain
from spectra.pipeline.job import Job
from spectra.pipeline.run import stages_for
from spectra.pipeline.scratch import Keeper
from spectra.preprocessing.scale import Scale


def convert(job: Job, *, preprocess: bool) -> Dataset:
    assert job.output
    dataset = job.open()
    stages = stages_for(job.recipe, dataset) if preprocess else []
    data = chain.fit_each((dataset.as_floats() if stages else dataset).blocks(job.budget), stages)
    write_array(job.output, data.stream(), len(data), job.force)
    dataset.notes.extend(filter(None, (stage.state.attrs.get("note") for stage in stages)))
    return dataset


def denoise(job: Job) -> Dataset:
    """Rebuild the spectra from a few components. Counts are weighted by their noise first, and restored after."""
    assert job.output
    if job.recipe.preprocess:
        raise UsageError(
            "denoise keeps the spectra in their own units, so it takes no stages. Run `spectra convert` first."
        )
    dataset, pca = job.open().as_floats(), job.recipe.pca
    scale = Scale(method="poisson") if dataset.labels.technique == "edxrf" else None
    scale = Scale() if dataset.labels.axis.is_table else scale
    with Keeper(dataset, job.budget, job.output, job.scratch, job.resume) as keep:
        data = train(dataset.blocks(job.budget), [scale] if scale else [], pca, keep=keep).kept
        removed, size = data.total(partial(_squares, pca, scale))
        scores = data.then(partial(pca.diagnosed, scale=scale)).gather().values
        (count, k), axis = scores.shape, dataset.labels.axis
        weight, mean = (scale.weight_, scale.mean_) if scale else (1, pca.mean_)
        error = np.sqrt(removed / (count * len(axis)))
        saved = 1 - (count * k + (k + 1) * len(axis)) / (count * len(axis))
        factors = Group(rms_error=error, relative_error=np.sqrt(removed / size), size_saved=saved)
        factors.add("scores", "sample component", scores).add("mean", axis.name, mean)
        factors.add("shapes", f"component {axis.name}", pca.components_ / weight)
        write_array(job.output, data.then(partial(_rebuilt, pca, scale)).stream(), count, job.force, factors)
    dataset.notes.append(
        f"Rebuilt from {counted(k, 'component')} ({pca.state.attrs['rule']}). "
        f"They differ from the input by {error:.3g} "
        f"{dataset.labels.units or 'units'} RMS ({np.sqrt(removed / size):.2%}). "
        f"Scores and shapes alone would save {max(saved, 0):.1%} of the size."
    )
    return dataset


def _rebuilt(pca: PCA, scale: Scale | None, block: Block) -> Block:
    values = pca.rebuild(pca.diagnosed(block, scale)).values
    return block.having(values=(values / scale.weight_ + scale.mean_).astype(values.dtype) if scale else values)


def _squares(pca: PCA, scale: Scale | None, block: Block) -> np.ndarray:
    removed = block.values - _rebuilt(pca, scale, block).values
    return np.array([np.nansum(removed**2, dtype=float), np.nansum(block.values**2, dtype=float)])
