"""What every stage is."""

from typing import Any, ClassVar, Self

from pydantic import PrivateAttr

from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.blocks import Blocks
from spectra.core.errors import DataError, UsageError
from spectra.core.estimator import Estimator
from spectra.core.group import Group
from spectra.core.labelled import like, matched, to_blocks


class Stage(Estimator):
    """A subclass declares its parameters, and defines `apply` and, if it needs anything from the data, `learn`."""

    needs: ClassVar[str] = ""  # "spectra" or "table"
    uses_every_row: ClassVar[bool] = False  # learns from samples outside the reference too
    _axis: Axis | None = PrivateAttr(None)

    @property
    def refits(self) -> bool:
        """Whether it learns statistics of the samples, and so is fitted again in every validation fold.

        The others learn only settings of the instrument, such as peak widths, and run once.
        """
        return False

    def learn(self, block: Block) -> Group:
        return Group()

    def apply(self, block: Block) -> Block:
        raise NotImplementedError

    def fit_block(self, block: Block) -> Self:
        if self.needs and block.axis.is_table != (self.needs == "table"):
            held = "a table" if block.axis.is_table else "spectra"
            raise UsageError(f"The stage {self.key} works on {self.needs}, but it is given {held}. Move or remove it.")
        if not block.reference.any():
            raise DataError(f"No usable reference sample is left for the stage {self.key}. Check the input for blanks.")
        return self.restore(self.learn(block if self.uses_every_row else block.reference_rows()))

    def fit_blocks(self, data: Blocks, sample: Block) -> Self:
        """`sample` holds a bounded number of the rows of `data`, which is enough for most stages."""
        return self.fit_block(sample)

    def fit(self, X: Any, y: Any = None) -> Self:
        return self._fit(to_blocks(X))

    def transform(self, X: Any) -> Any:
        """Return the same kind of array as `X`; lazy stays lazy."""
        _ = self.state
        data = to_blocks(X) if self._axis is None else matched(to_blocks(X), self._axis)
        return like(X, data.then(self.apply))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        data = to_blocks(X)
        return like(X, data.then(self._fit(data).apply))

    def _fit(self, data: Blocks) -> Self:
        sample = data.sample()
        self._axis = sample.axis
        return self.fit_blocks(data, sample)
