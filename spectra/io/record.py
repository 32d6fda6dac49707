"""What a reader returns, and what a format module declares."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from math import isfinite
from typing import Any, NamedTuple, cast

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError
from spectra.io.damage import damaged
from spectra.io.options import Input

MOST_CHANNELS = 5_000_000
POINT = "PMC"  # the label that numbers the points of a scan, each of which has a file for each detector
AXIS_UNITS = {"energy": "keV", "time": "min", "channel": ""}
TECHNIQUES = {"energy": "edxrf", "time": "gc", "channel": ""}


class NotData(DataError):
    """The file is no export at all. In a folder it is passed over."""


class UnreadFormat(NotData):
    """The file may well hold measurements, but in a format that has no reader."""


class TableError(DataError):
    """A table is faulty. Beside spectra it is a sample sheet or a note, and is passed over."""


@contextmanager
def as_table_error() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise (error if isinstance(error, NotData) else TableError(error)) from None


@dataclass(slots=True, eq=False)
class Record:
    """One signal of one or more samples. `meta` holds a value, or an array of one for each row."""

    values: Any  # (samples, channels): an array, or anything with `shape`, `dtype` and row indexing
    axis: Axis
    technique: str  # "edxrf", "gc", "table", "peaks", or "" for other spectra
    units: str = ""
    signal: str = ""
    meta: dict[str, Any] = field(default_factory=dict)
    cells: dict[str, Array] = field(default_factory=dict)
    notes: Sequence[str] = ()
    converted: bool = False  # written by `spectra convert`, and so a copy of other files
    setup: tuple[str, ...] = ()  # such as "detector A": each joins the signal's name where the input has several
    reading: Hashable = None  # equal for one measurement in two exports
    is_default: bool = False  # among the elements of one detector, it is used unless another is asked for
    linked: Sequence[str] = ()  # other files that it is read from


class OnDisk:
    """Values that stay in their file until rows are asked for, which ascend. They have a `shape` and a `dtype`."""


@dataclass(frozen=True, slots=True)
class Steps:
    """Stands for an evenly spaced axis. Each run starts at a moment of its own, and arrays would double the memory."""

    size: int
    start: float
    step: float

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, place: Any) -> Any:
        return self.start + self.step * range(self.size)[place] if isinstance(place, int) else np.asarray(self)[place]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.start + self.step * np.arange(self.size, dtype=float)


class Export(NamedTuple):
    """A file's bytes: unpacked, and as UTF-8 if they were UTF-16."""

    data: bytes
    path: str
    options: Input


class Format(NamedTuple):
    name: str
    matches: Callable[[bytes], object]  # given the first bytes, in lower case
    read: Callable[[Export], list[Record]]
    suffixes: tuple[str, ...] = ()  # that only this format uses, so that an unreadable one is a damaged export
    lazy: bool = False  # opens the path itself, and is given the first bytes only


def spectrum(
    counts: Array, offset: float = 0.0, gain: float = 0.0, quadratic: float = 0.0, *, beam: str = "", **meta: Any
) -> Record:
    """An EDXRF spectrum. Without a positive gain it is uncalibrated; `beam` adds to the voltage in its name."""
    if counts.dtype.kind == "f" and np.array_equal(counts, counts.clip(0, 2**31 - 1).round()):
        counts = counts.astype(np.int32)
    calibrated = gain > 0 and isfinite(gain)
    offset = offset if isfinite(offset) else 0.0
    size = len(counts)
    axis = linear_axis("energy", size, offset, gain, quadratic) if calibrated else linear_axis("channel", size)
    meta |= {"gain": gain, "offset": offset} if calibrated else {}
    voltage = meta.get("voltage", np.nan)
    signal = f"{voltage:.0f} kV {beam}".strip() if voltage > 0 else beam
    return Record(counts[None], axis, "edxrf", "counts", signal, meta)


def trace(minutes: Array | Axis, values: Array, units: str = "", signal: str = "", **meta: Any) -> Record:
    if len(minutes) != len(values):
        raise DataError(f"it holds {len(minutes):,} times but {len(values):,} values")
    axis = minutes if isinstance(minutes, Axis) else listed_axis("time", minutes)
    return Record(values[None], axis, "gc", units, signal, meta)


def peak_list(minutes: Any, areas: Any, names: Any = None, units: str = "", signal: str = "", **meta: Any) -> Record:
    """A vendor's peaks. Compounds that it looked for and did not find have no area and are dropped."""
    minutes, areas = np.asarray(minutes, float), np.asarray(areas, float)
    names = texts("" if name.strip() == "?" else name.strip() for name in names or [""] * len(areas))
    if not len(minutes) == len(areas) == len(names):
        raise damaged("the columns of its peak table differ in length")
    found = (areas > 0) & np.isfinite(minutes + areas)
    axis = Axis("peak", minutes[found], "min", {"name": names[found]})
    return Record(areas[found][None], axis, "peaks", units, f"{signal} peaks".strip(), meta)


@lru_cache(1024)
def linear_axis(name: str, size: int, start: float = 0.0, step: float = 1.0, curve: float = 0.0) -> Axis:
    """Cached, so that a batch from one instrument shares a single axis."""
    require_size(size)
    if name == "time" and 1e-9 * abs(start) < step < 1e9:
        return Axis(name, cast(Array, Steps(size, start, step)), AXIS_UNITS[name])
    index = np.arange(size)
    if name == "channel":
        return Axis(name, index)
    with np.errstate(all="ignore"):
        return listed_axis(name, start + step * index + (curve * index**2 if isfinite(curve) else 0))


def sampled_axis(size: int, hertz: float) -> Axis:
    if not hertz > 0:
        raise DataError("it states no sampling rate, so its times are unknown")
    return linear_axis("time", size, 0.0, 1 / (60 * hertz))


def listed_axis(name: str, positions: Array) -> Axis:
    require_size(len(positions))
    if not np.isfinite(positions).all():
        raise DataError(f"its {name} axis has no value at point {np.argmin(np.isfinite(positions)) + 1:,}")
    if not (positions[1:] > positions[:-1]).all():
        even = np.linspace(positions[0], positions[-1], len(positions))
        with np.errstate(all="ignore"):
            rises = np.diff(positions)
            if rises.min() < 0 or not np.abs(positions - even).max() < rises.max() < np.ptp(even) / 4:
                raise DataError(f"its {name} axis does not rise steadily")
        positions = even  # the repeats came from rounding
    return Axis(name, positions, AXIS_UNITS[name])


def require_size(channels: int) -> None:
    if not 2 <= channels <= MOST_CHANNELS:
        raise DataError(f"it holds {channels:,} points, but a spectrum has 2 to {MOST_CHANNELS:,}")


def require_count(found: int, declared: float) -> None:
    """Headers may leave the count out, but must not contradict the body."""
    if isfinite(declared) and found != declared:
        raise damaged(f"its header declares {declared:,.0f} points but it holds {found:,}")
