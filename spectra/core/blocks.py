"""A data set of any size, as parts that load on demand and steps still to be run on each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from spectra.core import tasks
from spectra.core.arrays import EVERYTHING, Array, Selection
from spectra.core.block import Block

Result = TypeVar("Result")
Step = Callable[[Block], Block]

BLOCK_CELLS = 2**22  # large enough to hide the cost of a task, small enough to balance the load
MEMORY_CELLS = 2**25  # up to this size a data set is simply held as one array
SLICE_CELLS = 2**18  # stays in cache between two operations; with less, threads queue for Python's lock
SAMPLE_RUNS = 8


class Part(Protocol):
    """Anything that yields rows as a block: a `Block` itself, or a reader of files."""

    def rows(self, selection: Selection) -> Block: ...


@dataclass(frozen=True, eq=False)
class Blocks:
    parts: Sequence[Any]  # each a `Part`, or a Dask `Delayed` that gives one
    bounds: Array  # the first row of each part, then the row count
    reference: Array
    width: int  # before the steps
    steps: tuple[Step, ...] = ()
    source: Block | None = None  # the block in memory that the parts are views of

    @classmethod
    def of(cls, block: Block) -> Self:
        """A block in memory, cut into views."""
        bounds = even_bounds(len(block), BLOCK_CELLS // max(len(block.axis), 1))
        parts = [block] if len(bounds) == 2 else [block.rows(slice(start, stop)) for start, stop in pairwise(bounds)]
        return cls(parts, bounds, block.reference, len(block.axis), source=block)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @property
    def whole(self) -> Block | None:
        """The data, if they are one block in memory."""
        return self.source if len(self.parts) == 1 else None

    def then(self, *steps: Step) -> "Blocks":
        if self.whole is not None:
            return Blocks.of(through(steps, self.whole))
        return replace(self, steps=(*self.steps, *steps))

    def task(self, function: Callable[[Block], Result]) -> Callable[[Part], Result]:
        return partial(_run, self.steps, function)

    def map(self, function: Callable[[Block], Result]) -> list[Result]:
        return list(tasks.each(self.task(function), self.parts))

    def total(self, function: Callable[[Block], Result]) -> Result:
        return tasks.total(self.task(function), self.parts)

    def gather(self) -> Block:
        if self.source is not None and not self.steps:
            return self.source
        return Block.stack(tasks.each(self.task(unchanged), self.parts), len(self))

    def stream(self) -> Iterator[Block]:
        """The blocks in order, a few at a time."""
        return tasks.stream(self.task(unchanged), self.parts)

    def take(self, rows: Array) -> Block:
        """These rows, in ascending order. Only they go through the steps."""
        if self.source is not None:
            return through(self.steps, self.source.rows(rows))
        cuts = np.searchsorted(rows, self.bounds)
        wanted = [
            tasks.pair(part, rows[start:stop] - first)
            for part, first, (start, stop) in zip(self.parts, self.bounds, pairwise(cuts), strict=False)
            if stop > start
        ]
        return through(self.steps, Block.stack(tasks.each(_pick, wanted), len(rows)))

    def sample_rows(self, count: int) -> Array:
        """About `count` reference rows, whatever the block size. A few long runs are cheap to read."""
        rows = np.flatnonzero(self.reference)
        if len(rows) <= count:
            return rows
        length = max(count // SAMPLE_RUNS, 1)
        starts = np.linspace(0, len(rows) - length, min(SAMPLE_RUNS, count)).astype(int)
        return rows[np.unique(starts[:, None] + np.arange(length))]

    def sample(self, count: int | None = None) -> Block:
        """Reference rows to work out settings from: all of them, if they are one block and no count is set."""
        if count is None and self.whole is not None:
            return self.whole.reference_rows()
        count = count or int(np.clip(BLOCK_CELLS // 4 // max(self.width, 1), 32, 256))
        return self.take(self.sample_rows(count)).reference_rows()


def even_bounds(count: int, most: int) -> Array:
    """Bounds of equal parts with at most `most` rows each."""
    parts = max(-(-count // max(most, 1)), 1)
    return np.arange(parts + 1) * count // parts


def slices(values: Array, fewest: int = 16) -> Iterator[slice]:
    """Runs of rows that fit in cache."""
    rows = max(SLICE_CELLS // max(values.shape[1], 1), fewest)
    return (slice(start, start + rows) for start in range(0, len(values), rows))


def unchanged(block: Block) -> Block:
    return block


def _run(steps: Sequence[Step], function: Callable[[Block], Result], part: Part) -> Result:
    return function(through(steps, part.rows(EVERYTHING)))


def through(steps: Sequence[Step], block: Block) -> Block:
    for step in steps:
        block = step(block)
    return block


def _pick(entry: tuple[Part, Array]) -> Block:
    part, rows = entry
    return part.rows(rows)
