"""A column of the design: categories, or a measured quantity."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from spectra.analyses.analysis import classes_of
from spectra.analyses.groups import group_means
from spectra.core.arrays import Array
from spectra.core.errors import DataError


class DesignFactor(NamedTuple):
    name: str
    levels: Array  # as text
    codes: Array  # each row's level, or -1
    is_quantity: bool = False

    @classmethod
    def of(cls, name: str, column: Array) -> Self:
        return cls(name, *classes_of(column))

    def among(self, rows: Array, objects: Array) -> Self:
        """For the marked rows. Numbers that most of their objects share with no other are a quantity."""
        present, codes = np.unique(self.codes[rows], return_inverse=True)
        if len(present) < 2:
            found = f"is always '{self.levels[present[0]]}'" if len(present) else "is never known"
            raise DataError(
                f"effects: '{self.name}' {found} in the reference samples that have every factor, and needs two "
                "levels. Fill it in, or leave it out of factors."
            )
        factor = self._replace(levels=self.levels[present], codes=codes)
        sizes = np.bincount(np.unique(np.c_[codes, objects], axis=0)[:, 0])
        is_quantity = np.sum(sizes == 1) > sizes.sum() / 2 and np.isfinite(factor._numbers).all()
        return factor._replace(is_quantity=bool(is_quantity))

    @property
    def values(self) -> Array:
        return self._numbers[self.codes] if self.is_quantity else self.codes

    def highest(self, x: Array) -> Array:
        """Where each of these centred columns is highest, in words."""
        if self.is_quantity:
            return np.where(self.values @ x > 0, "rises", "falls")
        return "most in " + self.levels[group_means(x, self.codes, len(self.levels))[1].argmax(axis=0)]

    @property
    def _numbers(self) -> Array:
        return np.asarray(pd.to_numeric(self.levels, errors="coerce"), float)
