"""Several beams or detectors in one model: they lie side by side, told apart by the axis's `signal` coordinate."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered, mapped, total
from spectra.core.labelled import axis_of, tree
from spectra.core.moments import Moments
from spectra.preprocessing.stage import Stage


class PerSignal(Stage):
    """Runs a stage on each signal, with a state of its own."""

    stage: Stage

    def __post_init__(self) -> None:
        for trait in ("key", "cost", "makes_table", "rescales", "moves_peaks", "most_rows"):
            setattr(self, trait, getattr(self.stage, trait))

    @property
    def refits(self) -> bool:
        return self.stage.refits

    def settings(self) -> dict[str, Any]:
        return self.stage.settings()

    def label_columns(self) -> list[str]:
        return self.stage.label_columns()

    def adapted(self, data: xr.DataArray, earlier: Callable[[xr.DataArray], xr.DataArray]) -> tuple[Stage, str]:
        signals = dict.fromkeys(axis_of(data).coords["signal"])
        found = [
            stage.adapted(data, partial(_one_signal_after, earlier, signal))
            for signal, stage in zip(signals, self._stages, strict=True)
        ]
        ready = copy(self)
        ready._stages = [stage for stage, _ in found]
        return ready, " ".join(note for _, note in found).strip()

    def remark(self, samples: Any) -> str:
        return self.stage.remark(samples)

    def illustrate(self, before: Chunk) -> dict[str, Any]:
        """The signals' variables end to end. For each dimension, `<dimension>_signal` tells them apart."""
        if before.axis.name != "energy":
            return {}
        stages = zip(_signals(before), self._stages, strict=True)
        shown = {signal: stage.illustrate(_only(signal, before)) for signal, stage in stages}
        joined = {}
        for name, (dims, _) in next(iter(shown.values())).items():
            parts = [own[name][1] for own in shown.values()]
            joined[name] = dims, np.concatenate(parts, axis=-1)
            joined[f"{dims[-1]}_signal"] = dims[-1:], np.repeat(texts(shown), [np.shape(part)[-1] for part in parts])
        return joined

    def learn_from(self, data: Data, sample: Data) -> xr.DataTree:
        states = {}
        for place, signal in enumerate(_signals(gathered(sample))):
            only = partial(_only, signal)
            fitted = self.stage.unfitted().fit_to(mapped(data, only, example=sample), mapped(sample, only))
            states[f"signal_{place}"] = fitted.state
        note = " ".join(dict.fromkeys(state.attrs.get("note", "") for state in states.values())).strip()
        return tree(xr.Dataset(attrs={"note": note}), **states)

    def restore(self, state: Any) -> PerSignal:
        self._stages = [self.stage.unfitted().restore(own) for own in state.children.values()]
        return super().restore(state)

    def apply(self, chunk: Chunk) -> Chunk:
        parts = {}
        for signal, stage in zip(_signals(chunk), self._stages, strict=True):
            part = _only(signal, chunk)
            done = parts[signal] = stage.apply(part)
            added = {
                name if name == "alert" else f"{name} [{signal}]": values
                for name, values in done.flags.items()
                if values is not part.flags.get(name)
            }
            chunk = chunk.with_flags(**added).having(reference=done.reference)
        return _joined(chunk, parts)


class SignalWeight(Stage):
    """Gives every signal the same total variance."""

    key, rescales = "block_weight", True

    @property
    def refits(self) -> bool:
        return True

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        names, signal = np.unique(gathered(sample).axis.coords["signal"], return_inverse=True)
        weight = np.bincount(signal, total(data, Moments.of).variance) ** -0.5
        return xr.Dataset({"block_weight": ("signal", weight), "weight": ("column", weight[signal])}, {"signal": names})

    def apply(self, chunk: Chunk) -> Chunk:
        return chunk.having(values=chunk.values * self.weight_.astype(chunk.values.dtype), cells={})


def of_each_signal(stage: Stage) -> list[Stage]:
    return stage._stages if isinstance(stage, PerSignal) else [stage]


def _signals(chunk: Chunk) -> list[str]:
    return list(dict.fromkeys(chunk.axis.coords["signal"]))


def _one_signal_after(earlier: Callable[[xr.DataArray], xr.DataArray], signal: str, data: xr.DataArray) -> xr.DataArray:
    return mapped(earlier(data), partial(_only, signal))


def _only(signal: str, chunk: Chunk) -> Chunk:
    """One signal's columns. Its own labels and flags, such as "live_time [40 kV]", take the plain names."""
    places = np.flatnonzero(chunk.axis.coords["signal"] == signal)
    part, tag = chunk.columns(slice(places[0], places[-1] + 1)), f" [{signal}]"
    arrays = part.arrays()
    own = {(kind, name.removesuffix(tag)): values for (kind, name), values in arrays.items() if name.endswith(tag)}
    names = texts(name.removesuffix(tag) for name in part.axis.values) if part.axis.is_table else part.axis.values
    axis_coords = {name: values for name, values in part.axis.coords.items() if name != "signal"}
    return part.with_arrays(arrays | own).having(axis=replace(part.axis, values=names, coords=axis_coords))


def _joined(chunk: Chunk, parts: dict[str, Chunk]) -> Chunk:
    first = next(iter(parts.values()))
    positions = [
        texts(f"{name} [{signal}]" for name in part.axis.values) if part.axis.is_table else part.axis.values
        for signal, part in parts.items()
    ]
    coords = {name: np.concatenate([part.axis.coords[name] for part in parts.values()]) for name in first.axis.coords}
    coords["signal"] = np.repeat(texts(parts), list(map(len, positions)))
    return chunk.having(
        values=np.hstack([part.values for part in parts.values()]),
        axis=Axis(first.axis.name, np.concatenate(positions), first.axis.units, coords),
        cells={name: np.hstack([part.cells[name] for part in parts.values()]) for name in first.cells},
        units=first.units,
    )
