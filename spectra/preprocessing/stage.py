"""What every stage is."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, drawn, drawn_rows, gathered, mapped, take, total
from spectra.core.errors import DataError, UsageError
from spectra.core.estimator import Transformer
from spectra.core.graphs import Cost
from spectra.core.labelled import Group
from spectra.core.moments import Moments


class Stage(Transformer):
    """A subclass declares its parameters and traits, and defines `apply` and, if it needs the data, `learn`."""

    needs: ClassVar[str] = ""  # "spectra" or "table"
    cost: ClassVar[Cost] = Cost.LOW
    makes_table: ClassVar[bool] = False  # chooses the variables, so neither it nor a stage before it is refitted
    rescales: ClassVar[bool] = False  # leaves values in no natural unit
    removes_baseline: ClassVar[bool] = False
    moves_peaks: ClassVar[bool] = False
    most_rows: ClassVar[int] = 0  # that are worth drawing for a stage that makes a table; 0 for the usual number

    @property
    def refits(self) -> bool:
        """Whether it learns statistics of the samples, and so is fitted again in every validation fold.

        The others learn only settings of the instrument, such as peak widths, and run once.
        """
        return False

    @property
    def needs_rows(self) -> bool:
        """False where its parameters leave nothing to work out."""
        return True

    def learn(self, chunk: Chunk) -> Group:
        """From reference rows in memory: all of a small set, or rows drawn from everywhere."""
        return xr.Dataset()

    def learn_from(self, data: Data, sample: Data) -> Group:
        """A stage that must see every row overrides this instead of `learn`."""
        return self.learn(gathered(sample).reference_rows())

    def apply(self, chunk: Chunk) -> Chunk:
        raise NotImplementedError

    def suited_to(self, data: xr.DataArray) -> tuple[Stage | None, str]:
        """What stands in its place in a default recipe for these data, and a note if that is a change."""
        return self, ""

    def label_columns(self) -> list[str]:
        """The per-sample columns that it reads. They are never features."""
        return []

    def named_variables(self) -> list[str]:
        """Those that its parameters name, which no stage before it may drop."""
        return []

    def among(self, stages: Sequence[Stage]) -> Stage:
        """What stands in its place in a recipe of these stages."""
        return self

    def adapted(self, data: xr.DataArray, earlier: Callable[[xr.DataArray], xr.DataArray]) -> tuple[Stage, str]:
        """What `apply` uses for a batch of new samples, and a note. `earlier` takes them through the stages before."""
        return self, ""

    def remark(self, samples: Any) -> str:
        """What the summary should say, given the samples with the flags that it set."""
        return ""

    def illustrate(self, before: Chunk) -> dict[str, Any]:
        """Variables that the report needs, beside the examples before and after, to show what it did."""
        return {}

    def fit_to(self, data: Data, sample: Data) -> Self:
        rows = gathered(sample)
        if self.needs and rows.axis.is_table != (self.needs == "table"):
            held = "a table" if rows.axis.is_table else "spectra"
            raise UsageError(f"The stage {self.key} works on {self.needs}, but it is given {held}. Move or remove it.")
        if not rows.reference.any():
            raise DataError(f"No usable reference sample is left for the stage {self.key}. Check the input for blanks.")
        return self.restore(self.learn_from(data, sample))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Work out its settings and statistics.

        Parameters
        ----------
        X : DataArray, Dask array, DataFrame or ndarray
            Samples in rows.
        y : None
            Not used.
        """
        data = self._first_input(X)
        sample = drawn(data) if self.needs_rows else take(data, drawn_rows(data, 1))
        self._output_axis = self.fit_to(data, sample).apply(gathered(sample[:1])).axis
        return self

    def transformed(self, data: xr.DataArray) -> xr.DataArray:
        return mapped(data, self.apply, cost=self.cost)

    def output_axis(self) -> Axis:
        return self._output_axis


class Weighting(Stage):
    """Centres and weights each column, from moments alone. As the last stage it needs no pass of its own: the solver
    and the projection apply its `mean_` and `weight_` themselves.
    """

    rescales = True

    @property
    def refits(self) -> bool:
        return True

    @property
    def needs_rows(self) -> bool:
        return False

    @property
    def equalises(self) -> bool:
        """Whether every column ends with the same variance."""
        return False

    def weigh(self, moments: Moments, data: Data) -> xr.Dataset:
        """The `mean`, the `weight`, and which columns are `constant`."""
        raise NotImplementedError

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        return self.weigh(total(data, Moments.of), data)

    def apply(self, chunk: Chunk) -> Chunk:
        kind = chunk.values.dtype
        values = chunk.values - self.mean_.astype(kind)
        values *= self.weight_.astype(kind)
        if (constant := self.constant_).any():  # rounding must not pass for variation
            noise = 16 * np.finfo(kind).eps * np.abs(self.mean_ * self.weight_)[constant]
            values[:, constant] *= ~(np.abs(values[:, constant]) <= noise)
        return chunk.having(values=values, cells={}, units="")
