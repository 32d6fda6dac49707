"""The stages of a run: which they are, and fitting those that run once."""

from collections.abc import Sequence

import xarray as xr

from spectra.core.axis import Axis
from spectra.core.engine import drawn, drawn_rows, is_lazy
from spectra.core.labelled import axis_of
from spectra.core.store import Store
from spectra.pipeline.defaults import default_text
from spectra.pipeline.input_data import InputData
from spectra.pipeline.recipe import Recipe
from spectra.preprocessing.chain import applied, fit_stages
from spectra.preprocessing.exposure import with_exposure
from spectra.preprocessing.per_signal import PerSignal, SignalWeight
from spectra.preprocessing.stage import Stage, Weighting
from spectra.preprocessing.tidy import Tidy


def stages_for(recipe: Recipe, source: InputData) -> list[Stage]:
    stages = _default_stages(recipe, source) if recipe.preprocess is None else recipe.preprocess
    stages = with_exposure([stage.among(stages) for stage in stages], source.data, recipe.input, source.notes)
    return assemble(stages, axis_of(source.data), chosen=recipe.input.variables is not None)


def assemble(stages: Sequence[Stage], axis: Axis, chosen: bool) -> list[Stage]:
    """The recipe's stages, with those that the kind of input calls for."""
    if axis.is_table:
        return [Tidy(chosen=chosen), *stages]
    if "signal" in axis.coords:
        return [*(PerSignal(stage=stage) for stage in stages), SignalWeight()]
    return list(stages)


def prepare(stages: Sequence[Stage], source: InputData, store: Store) -> tuple[xr.DataArray, xr.DataArray]:
    """Fit the stages. Returns the data after them, and rows drawn from those."""
    data = source.data
    last = next((place for place, stage in enumerate(stages) if stage.makes_table), len(stages))
    sample = source.take(drawn_rows(data, stages[last].most_rows if last < len(stages) else 0))
    before, drawn_before = fit_stages(stages[:last], data, sample)
    if last == len(stages):
        return before, drawn_before
    stages[last].fit_to(before, drawn_before)  # the drawn rows need not go through it, since all rows now do
    table = applied(stages[: last + 1], data, sample) if is_lazy(data) else applied([stages[last]], before)
    table = store.keep(table, name="table")
    return fit_stages(stages[last + 1 :], table, drawn(table))


def stage_notes(stages: Sequence[Stage]) -> list[str]:
    """For a command without a summary, which would show them."""
    return [note for stage in stages if (note := stage.state.attrs.get("note"))]


def _default_stages(recipe: Recipe, source: InputData) -> list[Stage]:
    technique = "table" if axis_of(source.data).is_table else source.data.attrs["technique"]
    usual = Recipe.parse(default_text(technique)).preprocess or [] if technique else []
    if any(analysis.is_linear for analysis in recipe.analyses.values()):
        usual = [stage for stage in usual if isinstance(stage, Weighting) or not stage.rescales]
    suited = [stage.suited_to(source.data) for stage in usual]
    source.notes.extend(note for _, note in suited if note)
    return [stage for stage, _ in suited if stage]
