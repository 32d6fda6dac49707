"""What a kernel or a validation fold is handed: some whole spectra, as plain arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array, Selection
from spectra.core.axis import Axis
from spectra.core.errors import DataError, listing

CACHE_CELLS = 2**18  # stays in cache between two operations; with less, threads queue for Python's lock
Place = tuple[str, str]  # of an array in a chunk: the field, and the name within it


@dataclass(frozen=True, eq=False)
class Chunk:
    """Samples in rows.

    `coords` holds the user's labels, always with the names under "sample", and `flags` what stages add for each
    sample. `cells` holds arrays shaped like `values`: errors, or the gross counts under a corrected spectrum.
    `reference` marks the rows that models may be fitted on.
    """

    values: Array
    axis: Axis
    coords: Mapping[str, Array]
    reference: Array
    cells: Mapping[str, Array] = field(default_factory=dict)
    flags: Mapping[str, Array] = field(default_factory=dict)
    units: str = ""
    technique: str = ""

    @classmethod
    def of(cls, values: Array, axis: Axis | None = None) -> Self:
        """Unnamed samples, all in the reference."""
        count, width = values.shape
        axis = Axis("column", np.arange(width)) if axis is None else axis
        return cls(values, axis, {"sample": np.arange(count)}, np.ones(count, bool))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> Array:
        return self.coords["sample"]

    @property
    def measured(self) -> Array:
        """The rows that hold at least one value."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    def having(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def with_flags(self, **flags: Array) -> Self:
        return self.having(flags={**self.flags, **flags})

    def arrays(self) -> dict[Place, Array]:
        """Every array that has a row for each sample."""
        named = {(kind, name): one for kind in ("coords", "flags", "cells") for name, one in vars(self)[kind].items()}
        return {("values", ""): self.values, ("reference", ""): self.reference, **named}

    def with_arrays(self, arrays: Mapping[Place, Array]) -> Self:
        """The same kind of chunk, made of these arrays."""
        fields: dict[str, Any] = {"coords": {}, "flags": {}, "cells": {}}
        for (kind, name), array in arrays.items():
            fields[kind] = fields[kind] | {name: array} if kind in fields else array
        return self.having(**fields)

    def rows(self, selection: Selection) -> Self:
        return self.with_arrays({place: array[selection] for place, array in self.arrays().items()})

    def columns(self, selection: Selection) -> Self:
        cells = {name: values[:, selection] for name, values in self.cells.items()}
        return self.having(values=self.values[:, selection], axis=self.axis[selection], cells=cells)

    def reference_rows(self) -> Self:
        return self if self.reference.all() else self.rows(self.reference)

    def spread(self, count: int) -> Self:
        """At most `count` rows, evenly spaced."""
        return self if len(self) <= count else self.rows(np.linspace(0, len(self) - 1, count).astype(int))

    def alerted(self, messages: Mapping[Any, str], *, unfit: bool = False) -> Self:
        """Add to the `alert` of some rows. An alert fails a sample; `unfit` also bars it from every fit."""
        alerts = self.flags.get("alert", np.full(len(self), "", object)).copy()
        reference = self.reference.copy()
        for row, message in messages.items():
            alerts[row] = f"{alerts[row]}; {message}" if alerts[row] else message
            reference[row] &= not unfit
        return self.with_flags(alert=alerts).having(reference=reference)

    def describe_rows(self, selection: Array) -> str:
        """Name rows for a message: pixels by their place, others by name."""
        if "y" in self.coords and "x" in self.coords:
            places = zip(self.coords["y"][selection], self.coords["x"][selection], strict=True)
            return listing(f"pixel (y={y}, x={x})" for y, x in places)
        return listing(f"sample {name}" for name in self.names[selection])

    def require_finite(self) -> None:
        if not np.isfinite(self.values).all():
            rows = np.flatnonzero(~np.isfinite(self.values).all(axis=1))
            raise DataError(
                f"Missing or infinite values in {self.describe_rows(rows)}. "
                "Mend or exclude them, or pass --skip-bad to leave them out."
            )


Step = Callable[[Chunk], Chunk]


def through(steps: Sequence[Step], chunk: Chunk) -> Chunk:
    for step in steps:
        chunk = step(chunk)
    return chunk


def cached_rows(values: Array, fewest: int = 16) -> Iterator[slice]:
    """Runs of rows that fit in cache."""
    rows = max(CACHE_CELLS // max(values.shape[1], 1), fewest)
    return (slice(start, start + rows) for start in range(0, len(values), rows))
