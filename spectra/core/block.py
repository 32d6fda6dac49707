"""The unit of work: whole spectra, with their axis and labels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array, Selection
from spectra.core.axis import Axis
from spectra.core.errors import DataError, listing


@dataclass(frozen=True, eq=False)
class Block:
    """Samples in rows.

    `coords` holds one value for each sample, always including its name under "sample". `cells` holds
    arrays shaped like `values`: errors, flags, and the gross counts under a corrected spectrum.
    `reference` marks the rows that models may be fitted on.
    """

    values: Array
    axis: Axis
    coords: Mapping[str, Array]
    reference: Array
    cells: Mapping[str, Array] = field(default_factory=dict)
    units: str = ""
    technique: str = ""

    @classmethod
    def of(cls, values: Array, axis: Axis | None = None) -> Self:
        """A block of unnamed samples, all in the reference."""
        count, width = values.shape
        axis = Axis("column", np.arange(width)) if axis is None else axis
        return cls(values, axis, {"sample": np.arange(count)}, np.ones(count, bool))

    @classmethod
    def stack(cls, blocks: Iterable["Block"], count: int) -> "Block":
        """One block of `count` rows. Each part is copied in as it comes, so that its memory serves the next."""
        labels: list[tuple[Mapping[str, Array], Array]] = []
        start = 0
        for block in blocks:
            if len(block) == count:
                return block
            parts = [block.values, *block.cells.values()]
            if not labels:
                arrays = [np.empty((count, *part.shape[1:]), part.dtype) for part in parts]
            for array, part in zip(arrays, parts, strict=True):
                array[start : start + len(block)] = part
            start += len(block)
            labels.append((block.coords, block.reference))
        return block.having(
            values=arrays[0],
            cells=dict(zip(block.cells, arrays[1:], strict=True)),
            coords={name: np.concatenate([coords[name] for coords, _ in labels]) for name in block.coords},
            reference=np.concatenate([reference for _, reference in labels]),
        )

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> Array:
        return self.coords["sample"]

    def having(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    def with_coords(self, **coords: Array) -> Self:
        return self.having(coords={**self.coords, **coords})

    def rows(self, selection: Selection) -> Self:
        return self.having(
            values=self.values[selection],
            reference=self.reference[selection],
            coords={name: values[selection] for name, values in self.coords.items()},
            cells={name: values[selection] for name, values in self.cells.items()},
        )

    def columns(self, selection: Selection) -> Self:
        cells = {name: values[:, selection] for name, values in self.cells.items()}
        return self.having(values=self.values[:, selection], axis=self.axis[selection], cells=cells)

    @property
    def measured(self) -> Array:
        """The rows that hold at least one value."""
        return np.asarray(~np.isnan(self.values).all(axis=1))

    def reference_rows(self) -> Self:
        return self if self.reference.all() else self.rows(self.reference)

    def spread(self, count: int) -> Self:
        """At most `count` rows, evenly spaced."""
        return self if len(self) <= count else self.rows(np.linspace(0, len(self) - 1, count).astype(int))

    def alerted(self, messages: Mapping[Any, str], *, unfit: bool = False) -> Self:
        """Add to the `alert` of some rows. An alert fails a sample; `unfit` also bars it from every fit."""
        alerts = self.coords.get("alert", np.full(len(self), "", object)).copy()
        reference = self.reference.copy()
        for row, message in messages.items():
            alerts[row] = f"{alerts[row]}; {message}" if alerts[row] else message
            reference[row] &= not unfit
        return self.with_coords(alert=alerts).having(reference=reference)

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
