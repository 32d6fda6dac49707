"""What an analysis is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, column
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import gathered, is_lazy, per_sample
from spectra.core.errors import UsageError, suggestion
from spectra.core.labelled import labels_of, packed, reference_of, unpacked
from spectra.core.scheduling import compute
from spectra.core.store import Store
from spectra.decomposition.pca import PCA
from spectra.decomposition.replicates import makes_whole_class
from spectra.preprocessing.chain import applied, in_natural_units
from spectra.preprocessing.stage import Stage, Weighting
from spectra.validation import objects_in

COPIES = 4  # of its data, that a method which works in memory holds at once


@dataclass(frozen=True)
class Study:
    """The samples at each step of a run. Any of them may be lazy."""

    prepared: xr.DataArray  # before `stages`
    store: Store
    stages: Sequence[Stage] = ()
    weighting: Weighting | None = None  # the run's last stage, if it only weights the variables
    scores: xr.DataArray | None = None
    pca: PCA | None = None
    judged: xr.Dataset | None = None  # the PCA's result
    replicates: str | None = None
    earlier: Mapping[str, xr.DataTree] = field(default_factory=dict)  # results of the analyses before, by name

    @cached_property
    def variables(self) -> xr.DataArray:
        return applied(self.stages, self.prepared)

    @cached_property
    def table(self) -> xr.DataArray:
        return in_natural_units(self.stages, self.prepared)

    @property
    def reference(self) -> Array:
        return np.array(compute(reference_of(self.prepared))[0])

    @property
    def is_on_scores(self) -> bool:
        return self.prepared.dims[1] in ("component", "factor")

    def column(self, name: str) -> Array:
        return np.asarray(compute(column(labels_of(self.prepared), name))[0])

    def objects(self) -> Array:
        """A number for each row, which replicates share."""
        return objects_in(unpacked(self.prepared), self.replicates)

    def objects_among(self, rows: Array, groups: Array) -> Array:
        """The objects of the marked rows, which are in these groups. A whole group is never taken for one unasked."""
        objects = self.objects()[rows]
        if self.replicates:
            return objects
        return np.where(makes_whole_class(objects, groups), np.flatnonzero(rows) + len(rows), objects)

    def in_memory(self, data: xr.DataArray, what: str) -> Chunk:
        """For a method that cannot work chunk by chunk. It is refused, never changed, where they do not fit."""
        if is_lazy(data):
            self.require_room(COPIES * data.nbytes, what, "ask for fewer variables (space: scores, or a bin stage)")
        return gathered(data)

    def require_room(self, size: float, what: str, remedy: str) -> None:
        if not self.store.budget.holds(size):
            raise UsageError(
                f"{what} needs {size / 1e9:.2g} GB of memory here. "
                f"Pass --memory-limit {self.store.budget.limit_for(size) / 1e9:.1f}GB or more, or {remedy}."
            )

    def per_sample(self, function: Callable[[Chunk], Mapping[str, Any]]) -> xr.Dataset:
        """What `function` says of each sample's variables: lazy, if the samples are many."""
        return self.store.keep(per_sample(self.variables, function))

    def on(self, data: xr.DataArray) -> Self:
        """The same samples, described by `data` instead of their variables."""
        return replace(self, prepared=data, stages=())

    def on_scores(self) -> Self:
        if self.scores is None:
            raise UsageError("space: scores needs the run's PCA. In Python, pass the scores themselves.")
        return self.on(self.scores)

    def on_result(self, name: str) -> Self:
        sources = [key for key, group in self.earlier.items() if "scores" in group]
        if name not in sources:
            raise UsageError(
                f"space: '{name}' is no earlier factor analysis. {suggestion(name, ['variables', 'scores', *sources])}"
            )
        scores = self.earlier[name].dataset["scores"]
        axis = Axis("factor", scores["factor"].values)
        labels = unpacked(self.prepared if self.scores is None else self.scores)
        return self.on(packed(labels.having(values=scores.data, axis=axis, cells={})))
