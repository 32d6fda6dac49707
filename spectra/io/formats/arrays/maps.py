"""What the readers of maps share: limits, each pixel's place and size, and its exposure."""

from math import isfinite, nan
from typing import Any

import numpy as np

from spectra.core.arrays import Array, folded
from spectra.core.errors import DataError
from spectra.core.places import PIXEL_SIZE
from spectra.io.damage import damaged

MOST_SPECTRA = 500_000_000
UNCHECKED = 2**22  # pixels
MICRONS = {"nm": 1e-3, "um": 1, "μm": 1, "micron": 1, "microns": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}
STEADY = 0.05  # a dwell time whose logarithm has less spread shows nothing about the monitor


def require_map(height: int, width: int) -> None:
    if height < 1 or width < 1 or height * width > MOST_SPECTRA:
        raise DataError(f"it declares {height:,} x {width:,} pixels, but a map has 1 to {MOST_SPECTRA:,}")


def require_stored(dataset: Any, pixels: int) -> None:
    """HDF5 can declare any shape and store nothing, and each pixel's labels take memory before any is read."""
    is_own = hasattr(dataset, "id") and not (dataset.is_virtual or dataset.external)
    if is_own and pixels > max(dataset.id.get_storage_size(), UNCHECKED):
        raise damaged(f"it declares {pixels:,} pixels but stores under a byte for each")


def microns(length: float, unit: str) -> float:
    return abs(length) * MICRONS.get(folded(unit), nan)


def pixel_labels(height: int, width: int, size: tuple[float, float] = (nan, nan)) -> dict[str, Any]:
    """For pixels in rows. `size` is the height and width of one in µm, if known."""
    y, x = np.indices((height, width), np.int32).reshape(2, -1)
    is_known = all(isfinite(side) and side > 0 for side in size)
    return {"y": y, "x": x} | (dict(zip(PIXEL_SIZE, size, strict=True)) if is_known else {})


def exposure(live: Array | None, real: Array | None, monitor: Array | None) -> Array | None:
    """What a spectrum's counts are in proportion to, where that is not simply its live time."""
    if monitor is None or not (monitor > 0).any():
        return real if live is None else None
    if live is None or not (live > 0).any():
        return monitor
    has_real = real is not None and (real > 0).any()
    dwell = real if real is not None and has_real else live
    usable = (dwell > 0) & (monitor > 0)
    times, readings = np.log(dwell[usable]), np.log(monitor[usable])
    # A monitor mostly counts throughout the dwell. One that does not follow the dwell gives a rate.
    is_rate = len(times) > 2 and times.std() > STEADY and np.polyfit(times, readings, 1)[0] < 0.5
    return monitor * live / (1 if is_rate else np.where(dwell > 0, dwell, np.inf))
