"""`spectra apply`: new samples through a finished run, with nothing fitted again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np

from spectra.core.arrays import as_text, folded, texts
from spectra.core.blocks import Blocks
from spectra.core.errors import DataError, UsageError
from spectra.core.group import Group
from spectra.decomposition.monitor import Monitor
from spectra.io.combine.samples import Dataset
from spectra.io.combine.variables import LEVELS
from spectra.io.read import unit_key
from spectra.io.results import read_results
from spectra.pipeline import chain
from spectra.pipeline.job import Job, root_group, samples_group, table_group
from spectra.pipeline.recipe import Recipe
from spectra.pipeline.run import build_study
from spectra.preprocessing.stage import Stage
from spectra.report.summary import verdicts

MOST_REFERENCE_SCORES = 5000
MOST_HISTORY = 100_000


@dataclass
class Model:
    """A finished run, ready for new samples."""

    saved: Group
    recipe: Recipe
    stages: list[Stage]

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_results(path, leave=["preview", "table"])
        if saved.attrs["kind"] != "run" or "pca" not in saved.children:
            raise UsageError(f"{path} holds no model. Give the file that `spectra run` wrote, with a PCA in it.")
        recipe = Recipe.parse(saved.attrs["recipe"])
        described, *states = saved.children["preprocess"].children.values()
        stages = chain.assemble(recipe.preprocess or [], described.axis, chosen=True)
        # What chose among the old samples says nothing about the new.
        recipe.input = recipe.input.model_copy(
            update={"paths": [], "samples": None, "exclude": None, "reference": None}
        )
        if described.attrs["technique"] == "table":
            recipe.input.variables = list(described.axis.values)
        recipe.pca.restore(saved.children["pca"])
        for name, analysis in recipe.analyses.items():
            analysis.restore(saved.children[name])
        return cls(saved, recipe, [stage.restore(state) for stage, state in zip(stages, states, strict=True)])

    def prepare(self, job: Job) -> tuple[Dataset, Blocks, Blocks, Monitor]:
        """The input, its blocks as read and after the stages that run once, and the rest of the model."""
        described = self.saved.children["preprocess"].children["0_input"]
        axis = described.axis
        dataset = job.open(axis).as_floats(np.dtype(described.attrs["precision"]))
        labels, units = dataset.labels, described.attrs["units"]
        if units and labels.units and unit_key(units) != unit_key(labels.units):
            raise DataError(f"{dataset.paths[0]}: its values are in {labels.units}, but the model's are in {units}.")
        axis = replace(axis, coords={k: v for k, v in axis.coords.items() if k not in ("used", *LEVELS)})
        labels = labels.having(axis=axis, technique=described.attrs["technique"], units=units)
        dataset = replace(dataset, labels=labels)
        data = dataset.blocks(job.budget)
        once, repeated = chain.split(self.stages)
        prepared = data.then(*(stage.apply for stage in once))
        replicates = self.recipe.input.replicates
        known = replicates and folded(replicates) in map(folded, labels.coords)
        return dataset, data, prepared, Monitor(repeated, self.recipe.pca, replicates if known else None)


def apply(model: Model, job: Job, history: Sequence[Path] = ()) -> Group:
    saved, recipe = model.saved, model.recipe
    earlier = [_earlier_history(path, saved) for path in history] or [_history_of(saved, "model")]
    dataset, data, prepared, monitor = model.prepare(job)
    whole = saved.attrs["analysed"] == "variables" and (recipe.analyses or monitor.pca.state.axis.is_table)
    if whole:
        prepared = Blocks.of(prepared.gather())
    judged, scores = monitor.assess(prepared)
    study = build_study(prepared.gather() if whole else None, monitor, judged, scores)
    results: dict[str, Group] = {}
    for name, analysis in recipe.analyses.items():
        if (result := analysis.apply(replace(study, earlier=results))) is not None:
            results[name] = result

    root = root_group("apply", recipe.dump(model.stages), dataset)
    root.attrs["model"] = _identity(saved)
    root.children = {
        "samples": samples_group(dataset, scores),
        "preprocess": saved.children["preprocess"],
        **({"table": table_group(study.table)} if study.table.axis.is_table else {}),
        "preview": chain.preview(chain.steps(data, model.stages), model.stages),
        "pca": judged,
        "reference": _reference(saved),
        **results,
    }
    root.children["history"] = _joined([*earlier, _history_of(root, "new")])
    job.save(root)
    return root


def _identity(saved: Group) -> str:
    return sha256(saved.children["pca"]["loadings"].tobytes()).hexdigest()[:16]


def _reference(saved: Group) -> Group:
    """The model's own samples, for drawing the new ones over."""
    samples, pca = saved.children["samples"], saved.children["pca"]
    rows = np.flatnonzero(samples["in_reference"])
    rows = rows[:: len(rows) // MOST_REFERENCE_SCORES + 1]
    group = Group().add_coords({name: values[rows] for name, values in samples.over("sample").items()})
    return group.add("scores", "sample component", pca["scores"][rows])


def _history_of(results: Group, origin: str) -> Group:
    """The runs of one results file in chart order."""
    chart, samples = verdicts(results), results.children["samples"]
    order = chart["order"] if "order" in chart.attrs else samples["date"] if "date" in samples else None
    rows = (np.argsort(chart["position"]) if "position" in chart else np.arange(len(chart["status"])))[-MOST_HISTORY:]
    blank = texts([""] * len(rows))
    return (
        Group()
        .add_all(
            "run",
            name=as_text(chart["sample"][rows]),
            order=blank if order is None else as_text(order[rows]),
            checksum=samples["checksum"][rows] if "checksum" in samples else blank,
            origin=np.full(len(rows), origin, object),
            **{name: chart[name][rows] for name in ("t2", "q", "status")},
        )
        .add_all("confidence", **{name: chart[name] for name in ("confidence", "t2_limit_new", "q_limit_new")})
    )


def _earlier_history(path: Path, saved: Group) -> Group:
    earlier = read_results(path, leave=["preview", "table", "preprocess"])
    if earlier.attrs.get("model", "pca" in earlier.children and _identity(earlier)) != _identity(saved):
        raise UsageError(f"{path} comes from another model, so its charts cannot be extended. Leave out --history.")
    history = earlier.children.get("history") or _history_of(earlier, "model")
    history["origin"][history["origin"] == "new"] = "earlier"
    return history


def _joined(histories: Sequence[Group]) -> Group:
    """A run that was scored twice counts once, at its last place."""
    columns = {name: np.concatenate([history[name] for history in histories]) for name in histories[0].over("run")}
    last = {key: row for row, key in enumerate(zip(columns["name"], columns["checksum"], strict=True))}
    rows = np.sort(list(last.values()))[-MOST_HISTORY:]
    return (
        Group()
        .add_all("run", **{name: values[rows] for name, values in columns.items()})
        .add_all("confidence", **histories[-1].over("confidence"))
    )
