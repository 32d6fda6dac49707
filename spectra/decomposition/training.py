"""Getting data ready for the solver in one pass: the stages that learn from samples, and the moments after them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.engine import Data, gathered
from spectra.core.labelled import without_cells
from spectra.core.moments import Moments
from spectra.core.store import Store
from spectra.decomposition.held_out import HeldOut
from spectra.decomposition.solvers import krylov
from spectra.preprocessing.chain import fit_stages, split_weighting
from spectra.preprocessing.stage import Stage, Weighting


@dataclass
class Training:
    """What fitting leaves behind for the limits and the scores."""

    prepared: xr.DataArray  # before the stages, with any outliers out of the reference
    sample: xr.DataArray  # rows drawn from it
    stages: Sequence[Stage]
    replicates: str | None
    kept: xr.DataArray  # after the stages, except for `weighting`
    kept_sample: xr.DataArray
    weighting: Weighting | None  # a last stage that is never applied to the stored chunks
    held: HeldOut | None = None

    @classmethod
    def of(cls, prepared: xr.DataArray, sample: xr.DataArray, stages: Sequence[Stage], replicates: str | None) -> Self:
        early, weighting = split_weighting(stages)
        return cls(prepared, sample, stages, replicates, *fit_stages(early, prepared, sample), weighting)

    def measure(self, store: Store, count: int | None, seed: int) -> krylov.Scatter:
        """The one pass that makes the data. Given a `count` of components, it makes the solver's first product too."""
        rows, probe = gathered(self.kept_sample).reference_rows(), None
        if count and len(rows) > 1 and np.isfinite(rows.values).all():
            moments = Moments.of(rows)
            probe = krylov.Probe.of(rows.values, moments.mean, self._weight(moments, rows), count, seed)
        if self.weighting is None:  # nothing needs the gross counts
            self.kept = without_cells(self.kept)
        self.kept, moments = store.keep_measured(self.kept, probe.measure if probe else Moments.of, "spectra")
        return krylov.Scatter(self.kept, moments, self._weight(moments, self.kept), rows.values, probe)

    def _weight(self, moments: Moments, data: Data) -> Array:
        if self.weighting is None:
            return np.ones(len(moments.mean))
        return self.weighting.restore(self.weighting.weigh(moments, data)).weight_
