"""A job's input as one array, with a quick way to some of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import xarray as xr

from spectra.core.arrays import Array
from spectra.core.engine import Fetch, is_lazy, take
from spectra.core.memory import Budget
from spectra.io.combine.measurements import Measurements
from spectra.preprocessing.chain import applied
from spectra.preprocessing.stage import Stage


@dataclass(frozen=True)
class InputData:
    measurements: Measurements
    data: xr.DataArray

    @classmethod
    def of(cls, measurements: Measurements, budget: Budget) -> Self:
        return cls(measurements, measurements.array(budget))

    @property
    def notes(self) -> list[str]:
        return self.measurements.notes

    def take(self, rows: Array, stages: Sequence[Stage] = ()) -> xr.DataArray:
        """These rows in memory, after the stages. They ascend. Dask would make the whole of their chunks."""
        return applied(stages, self.measurements.take(rows) if is_lazy(self.data) else take(self.data, rows))

    def fetching(self, stages: Sequence[Stage], prepared: xr.DataArray) -> Fetch:
        """The quickest way to rows of `prepared`, which is the data after the stages."""
        is_kept = not is_lazy(prepared) or any(stage.makes_table for stage in stages)
        return partial(take, prepared) if is_kept else partial(self.take, stages=stages)
