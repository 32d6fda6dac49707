"""The stages of a run: which they are, and fitting those that run once."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.blocks import Blocks
from spectra.core.group import Group
from spectra.io.combine.samples import Dataset
from spectra.io.combine.variables import levels
from spectra.pipeline.defaults import default_text
from spectra.pipeline.recipe import Recipe
from spectra.preprocessing import STAGES
from spectra.preprocessing.per_signal import BlockWeight, PerSignal
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.tidy import Tidy

PREVIEW_ROWS = 8
PREVIEW_POINTS = 6000
RESCALING = ("transform", "scale", "block_weight")


def default_stages(dataset: Dataset) -> list[Stage]:
    labels = dataset.labels
    technique = "table" if labels.axis.is_table else labels.technique
    stages = Recipe.parse(default_text(technique)).preprocess or [] if technique else []
    if technique == "edxrf":
        timed = labels.coords.get("live_time", np.zeros(1)) > 0
        if not timed.all():
            stages[1:2] = [STAGES.create("normalize", {"method": "total"})] if timed.any() else []
            done = "Some spectra state no live time, so all were divided by their total." if timed.any() else ""
            dataset.notes.extend(filter(None, [done]))
    return stages


def assemble(stages: Sequence[Stage], axis: Axis, chosen: bool) -> list[Stage]:
    """The recipe's stages, with those that the kind of input calls for."""
    if axis.is_table:
        return [Tidy(chosen=chosen), *stages]
    if "signal" in axis.coords:
        return [*(PerSignal(stage=stage) for stage in stages), BlockWeight()]
    return list(stages)


def split(stages: Sequence[Stage]) -> tuple[list[Stage], list[Stage]]:
    """Those that run once, and the rest, which validation repeats. The variables of a table are settled once."""
    settled = max(
        (place + 1 for place, stage in enumerate(stages) if stage.key in ("lines", "peaks", "calibrate")), default=0
    )
    rest = next(
        (i for i, stage in enumerate(stages) if i >= settled and (stage.refits or stage.key in RESCALING)), len(stages)
    )
    return list(stages[:rest]), list(stages[rest:])


def fit_each(data: Blocks, stages: Sequence[Stage]) -> Blocks:
    """Fit the stages in turn, and return the data after them. Spectra stay lazy; a table is gathered."""
    sample = data.sample() if data.whole is None and stages else data.whole
    for stage in stages:
        assert sample is not None
        data = data.then(stage.fit_blocks(data, sample).apply)
        sample = stage.apply(sample) if data.whole is None else data.whole
        if sample.axis.is_table and data.whole is None:
            sample = data.gather()
            data = Blocks.of(sample)
    return data


def natural_table(prepared: Block, stages: Sequence[Stage]) -> Block:
    """Through the stages that leave values in their natural units."""
    for stage in stages:
        if stage.key in RESCALING:
            break
        prepared = stage.apply(prepared)
    return prepared


def steps(data: Blocks, stages: Sequence[Stage]) -> list[Block]:
    """A few samples as read, and after each stage."""
    rows = data.sample_rows(PREVIEW_ROWS) if len(data) > PREVIEW_ROWS else np.arange(len(data))
    blocks = [data.take(rows)]
    for stage in stages:
        blocks.append(stage.apply(blocks[-1]))
    return blocks


def preview(blocks: Sequence[Block], stages: Sequence[Stage]) -> Group:
    group = Group()
    for place, (key, block) in enumerate(zip(["input", *(stage.key for stage in stages)], blocks, strict=True)):
        shown = block.columns(slice(None, None, len(block.axis) // PREVIEW_POINTS + 1))
        child = Group(stage=key, units=block.units).add("sample", "sample", block.names).add_axis(shown.axis)
        group.children[f"{place}_{key}"] = child.add(
            "values", f"sample {shown.axis.name}", shown.values.astype(np.float32)
        )
        if key == "peaks" and hasattr(stages[place - 1], "outline"):
            child.add("outline", "variable corner", stages[place - 1].outline(blocks[place - 1]))
    return group


def saved_states(dataset: Dataset, data: Blocks, blocks: Sequence[Block], stages: Sequence[Stage]) -> Group:
    """Each stage's state, after a description of the input that `apply` holds new samples to."""
    axis = blocks[0].axis
    if axis.is_table:
        table = data.gather().reference_rows()
        axis = replace(axis, coords={**axis.coords, **levels(table.values)})[
            np.isin(axis.values, blocks[1].axis.values)
        ]
    else:
        last = next(block.axis for block in reversed(blocks) if block.axis.is_spectral)
        signals, kept = (one.coords.get("signal", np.zeros(len(one))) for one in (axis, last))
        used = np.zeros(len(axis), bool)
        for signal in set(signals):
            span = last.values[kept == signal]
            used |= (signals == signal) & (axis.values >= span[0]) & (axis.values <= span[-1])
        axis = replace(axis, coords={**axis.coords, "used": used})
    group = Group()
    group.children["0_input"] = Group(
        technique=dataset.labels.technique, units=dataset.labels.units, precision=dataset.dtype.name
    ).add_axis(axis)
    group.children |= {f"{place}_{stage.key}": stage.state for place, stage in enumerate(stages, 1)}
    return group
