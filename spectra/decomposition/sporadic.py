"""Peaks that most runs lack. They stay in the table, but come and go too wildly to have a say in T² and Q."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.errors import listing
from spectra.core.labelled import axis_of
from spectra.preprocessing.stage import Stage


class Silence(Stage):
    """Sets the named variables to 0. It follows a `Monitor`'s own stages, and is never part of a recipe."""

    key = "silence"
    names: tuple[str, ...] = ()

    def apply(self, chunk: Chunk) -> Chunk:
        return chunk.having(values=np.where(np.isin(chunk.axis.values, self.names), 0, chunk.values))


def silencing(reference: Chunk) -> list[Stage]:
    """The stage that these runs call for, if any. Where no peak is in most runs, all are kept."""
    if "retention_time" not in reference.axis.coords or "below_detection" not in reference.cells or not len(reference):
        return []
    sporadic = reference.cells["below_detection"].mean(axis=0) > 0.5
    varies = (reference.values != reference.values[0]).any(axis=0)
    return _stages(reference.axis.values[sporadic]) if (varies & ~sporadic).any() else []


def saved_silencing(state: xr.Dataset) -> list[Stage]:
    return _stages(axis_of(state).values[state["sporadic"].values]) if "sporadic" in state else []


def with_sporadic(state: xr.Dataset, stages: list[Stage]) -> tuple[xr.Dataset, list[str]]:
    """A PCA's state with the silenced variables marked, and a note of them."""
    if not stages:
        return state, []
    axis = axis_of(state)
    sporadic = np.isin(axis.values, stages[0].names)
    note = f"Lacking in most reference runs, and so left out of T² and Q: {listing(axis.values[sporadic], 12)}."
    return state.assign(sporadic=(axis.name, sporadic), constant=state["constant"] & ~sporadic), [note]


def _stages(names: Array) -> list[Stage]:
    return [Silence(names=tuple(names)).restore(xr.Dataset())] if len(names) else []
