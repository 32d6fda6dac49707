"""Several beams or detectors in one model: they lie side by side, told apart by the axis's `signal` coordinate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from spectra.core.arrays import texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.group import Group
from spectra.core.moments import Moments
from spectra.preprocessing.stage import Stage


class PerSignal(Stage):
    """Runs a stage on each signal, with a state of its own."""

    uses_every_row = True
    stage: Stage

    @property
    def key(self) -> str:  # type: ignore[override]
        return self.stage.key

    @property
    def refits(self) -> bool:
        return self.stage.refits

    def settings(self) -> dict[str, Any]:
        return self.stage.settings()

    def learn(self, block: Block) -> Group:
        states = [self.stage.unfitted().fit_block(part).state for _, part in _split(block)]
        state = Group(note=" ".join(dict.fromkeys(own.attrs.get("note", "") for own in states)).strip())
        state.children = {f"signal_{place}": own for place, own in enumerate(states)}
        return state

    def apply(self, block: Block) -> Block:
        parts = {}
        for (signal, part), state in zip(_split(block), self.state.children.values(), strict=True):
            shared = {"alert": block.coords["alert"]} if "alert" in block.coords else {}
            done = parts[signal] = self.stage.unfitted().restore(state).apply(part.with_coords(**shared))
            added = {
                name if name == "alert" else f"{name} [{signal}]": values
                for name, values in done.coords.items()
                if values is not part.coords.get(name)
            }
            block = block.with_coords(**added).having(reference=block.reference & done.reference)
        return _join(block, parts)


class BlockWeight(Stage):
    """Gives every signal the same total variance."""

    key = "block_weight"

    @property
    def refits(self) -> bool:
        return True

    def learn(self, block: Block) -> Group:
        names, signal = np.unique(block.axis.coords["signal"], return_inverse=True)
        weight = np.bincount(signal, Moments.of(block).variance) ** -0.5
        return (
            Group()
            .add("signal", "signal", names)
            .add("block_weight", "signal", weight)
            .add("weight", "column", weight[signal])
        )

    def apply(self, block: Block) -> Block:
        return block.having(values=block.values * self.weight_.astype(block.values.dtype), cells={})


def _split(block: Block) -> Iterator[tuple[str, Block]]:
    signals = block.axis.coords["signal"]
    for signal in dict.fromkeys(signals):
        places = np.flatnonzero(signals == signal)
        part, tag = block.columns(slice(places[0], places[-1] + 1)), f" [{signal}]"
        own = {name.removesuffix(tag): values for name, values in block.coords.items() if name.endswith(tag)}
        names = texts(name.removesuffix(tag) for name in part.axis.values) if part.axis.is_table else part.axis.values
        axis_coords = {name: values for name, values in part.axis.coords.items() if name != "signal"}
        yield signal, part.with_coords(**own).having(axis=replace(part.axis, values=names, coords=axis_coords))


def _join(block: Block, parts: dict[str, Block]) -> Block:
    first = next(iter(parts.values()))
    positions = [
        texts(f"{name} [{signal}]" for name in part.axis.values) if part.axis.is_table else part.axis.values
        for signal, part in parts.items()
    ]
    coords = {name: np.concatenate([part.axis.coords[name] for part in parts.values()]) for name in first.axis.coords}
    coords["signal"] = np.repeat(texts(parts), list(map(len, positions)))
    return block.having(
        values=np.hstack([part.values for part in parts.values()]),
        axis=Axis(first.axis.name, np.concatenate(positions), first.axis.units, coords),
        cells={name: np.hstack([part.cells[name] for part in parts.values()]) for name in first.cells},
        units=first.units,
    )
