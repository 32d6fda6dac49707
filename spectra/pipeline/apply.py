"""`spectra apply`: new samples through a finished run, with nothing fitted again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import xarray as xr

from spectra.core.arrays import folded, legible
from spectra.core.axis import Axis
from spectra.core.errors import DataError, UsageError
from spectra.core.labelled import axis_of
from spectra.decomposition.monitor import Monitor
from spectra.io.combine.measurements import Measurements
from spectra.io.combine.signals import MissingSignal
from spectra.io.combine.variables import LEVELS
from spectra.io.read import unit_key
from spectra.io.results import read_results
from spectra.pipeline.groups import results_of, root_group
from spectra.pipeline.history import earlier_history, history_of, identity, joined
from spectra.pipeline.input_data import InputData
from spectra.pipeline.job import Job
from spectra.pipeline.judging import findings, study_of
from spectra.pipeline.late_peaks import with_late_peaks
from spectra.pipeline.recipe import Recipe
from spectra.pipeline.resume import Scratch
from spectra.pipeline.stages import assemble
from spectra.pipeline.views import reference_group
from spectra.preprocessing.chain import adapted, applied, remarks, split
from spectra.preprocessing.stage import Stage


@dataclass
class SavedRun:
    """A finished run, ready for new samples."""

    path: Path
    results: xr.DataTree
    recipe: Recipe
    stages: list[Stage]

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_results(path)
        if saved.attrs["kind"] != "run" or "pca" not in saved.children:
            raise UsageError(f"{path} holds no model. Give the file that `spectra run` wrote, with a PCA in it.")
        recipe = Recipe.parse(saved.attrs["recipe"])
        described, *states = saved["preprocess"].children.values()
        stages = assemble(recipe.preprocess or [], axis_of(described), chosen=True)
        # What chose among the old samples says nothing about the new.
        recipe.input = recipe.input.model_copy(
            update={"paths": [], "samples": None, "exclude": None, "reference": None}
        )
        if described.attrs["technique"] == "table":
            recipe.input.variables = list(axis_of(described).values)
        recipe.pca.restore(saved["pca"].to_dataset().drop_dims(["sample", "worst"]))
        for name, analysis in recipe.analyses.items():
            analysis.restore(saved.children[name])
        stages = [stage.restore(state) for stage, state in zip(stages, states, strict=True)]
        return cls(path.absolute(), saved, recipe, stages)

    def open(self, job: Job) -> Measurements:
        """The input, on the model's axis."""
        described = self.results["preprocess/0_input"]
        axis, units = axis_of(described), described.attrs["units"]
        measurements = self._opened(job, axis).as_floats(np.dtype(described.attrs["precision"]))
        labels = measurements.labels
        if units and labels.units and unit_key(units) != unit_key(labels.units):
            raise DataError(
                f"{measurements.paths[0]}: its values are in {labels.units}, but the model's are in {units}."
            )
        axis = replace(axis, coords={k: v for k, v in axis.coords.items() if k not in ("used", *LEVELS)})
        return replace(
            measurements, labels=labels.having(axis=axis, technique=described.attrs["technique"], units=units)
        )

    def _opened(self, job: Job, axis: Axis) -> Measurements:
        """Another instrument has its own beams. If check standards will correct for it, its only one serves."""
        try:
            return job.open(axis)
        except MissingSignal:
            transfers = any(stage.state.attrs.get("corrects_instrument") for stage in self.stages)
            as_saved = job.recipe.input.signals == Recipe.parse(self.results.attrs["recipe"]).input.signals
            if not (transfers and as_saved and len(job.recipe.input.signals) == 1):
                raise
        job.recipe.input.signal = None
        return job.open(axis)


@contextmanager
def apply(model: SavedRun, job: Job, history: Sequence[Path] = ()) -> Iterator[xr.DataTree]:
    """The results, once saved. Those of many samples are lazy, and last as long as the context."""
    saved, recipe = model.results, model.recipe
    earlier = [earlier_history(path, saved) for path in history] or [history_of(saved, "model")]
    measurements = with_late_peaks(model.open(job), model.stages)
    source = InputData.of(measurements, job.budget)
    stages = adapted(model.stages, source.data, source.notes)
    once, repeated = split(stages)
    replicates = recipe.input.replicates
    known = replicates and folded(replicates) in map(folded, measurements.labels.coords)
    monitor = Monitor(replicates=replicates if known else None).adopt(repeated, recipe.pca)
    with Scratch(job, measurements) as store:
        prepared = applied(once, source.data)
        prepared = store.keep(prepared) if axis_of(prepared).is_table else prepared
        fetch = source.fetching(once, prepared)
        judged, scores = monitor.assess(prepared, store, fetch)
        source.notes.extend(remarks(stages, scores))
        study = study_of(prepared, monitor, judged, scores, store)
        found = findings(monitor, study, {name: one.apply for name, one in recipe.analyses.items()}, fetch)
        root = root_group("apply", recipe.dump(model.stages, recipe.pca), source)
        root.attrs |= {"model": identity(saved), "model_file": legible(str(model.path))}
        results = results_of(root, source, stages, study, found, saved["preprocess/0_input"].to_dataset())
        results["reference"] = reference_group(saved)
        results["history"] = xr.DataTree(joined([*earlier, history_of(results, "new")]))
        job.save(results)
        yield results
