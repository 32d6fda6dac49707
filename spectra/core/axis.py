"""The second dimension of a set of samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from spectra.core.arrays import Array, Selection, texts
from spectra.core.errors import DataError


@dataclass(frozen=True, eq=False)
class Axis:
    """The second dimension: `energy`, `time`, `channel`, `variable`, or `column` for a bare array."""

    name: str
    values: Array
    units: str = ""
    coords: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def of_variables(cls, names: Sequence[str] | Array, **coords: Array) -> Self:
        return cls("variable", texts(names), coords=coords)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, selection: Selection) -> Self:
        coords = {name: values[selection] for name, values in self.coords.items()}
        return replace(self, values=self.values[selection], coords=coords)

    @property
    def is_table(self) -> bool:
        return self.name == "variable"

    @property
    def is_spectral(self) -> bool:
        return self.name in ("energy", "time", "channel")

    @cached_property
    def step(self) -> float:
        return float(self.values[-1] - self.values[0]) / max(len(self) - 1, 1)

    @property
    def extent(self) -> str:
        return f"{self.values[0]:.4g} to {self.values[-1]:.4g} {self.units}".rstrip()

    def same_as(self, other: Axis) -> bool:
        if self is other:
            return True
        if self.name != other.name or len(self) != len(other):
            return False
        return not len(self) or bool(self.values[-1] == other.values[-1] and np.array_equal(self.values, other.values))

    def between(self, low: float | None, high: float | None) -> slice:
        """The positions from `low` to `high`, both included."""
        slack = 1e-6 * self.step  # so that rounding in the calibration cannot drop a bound
        start = 0 if low is None else int(np.searchsorted(self.values, low - slack))
        stop = len(self) if high is None else int(np.searchsorted(self.values, high + slack, "right"))
        if stop <= start:
            raise DataError(
                f"No channel lies between {low} and {high}: the {self.name} axis runs from {self.extent}. "
                "Give limits in the axis's units."
            )
        return slice(start, stop)
