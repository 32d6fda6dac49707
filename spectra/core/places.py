"""Where samples lie: on a map, whose values fold into images, or along a core."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, Selection, folded
from spectra.core.engine import slabs
from spectra.core.labelled import Group, labels_of
from spectra.core.scheduling import compute

PIXEL_SIZE = ("pixel_height_um", "pixel_width_um")
UNIT = r"(?:[ _]*[(\[]?([mcnuµμ]?m)[)\]]?)?"
PLACE = r"(?:(?:stage|pos|position)[ _]?)?{}(?:[ _-]?(?:pos|position))?" + UNIT
DEPTH = re.compile(r"(?:(?:core|section|composite)[ _.]?)?(?:depth|position)" + UNIT + r"|mbsf|mcd")
FEWEST_ON_GRID, FEWEST_SCATTERED = 9, 100  # fewer are finds with their places, rather than a scan
MOST_POINTS = 2_000_000
LONGEST_SIDE = 1000  # of the image of scattered points


@dataclass(frozen=True, eq=False)
class Map:
    """The samples in `rows`, at the places `y` and `x`."""

    name: str
    rows: Selection
    y: Any
    x: Any
    units: str = "pixel"
    pixel_um: tuple[float, float] | None = None

    @property
    def reach(self) -> tuple[float, float]:
        """Along y and x, a little over the distance between neighbours."""
        return 1.2, 1.2

    @cached_property
    def shape(self) -> tuple[int, int]:
        height, width = compute(self.y.max(), self.x.max())
        return int(height) + 1, int(width) + 1

    def fold(self, values: Any, most: int | None = None) -> xr.DataArray:
        """Values with a row for each sample as an image (y, x), or as one for each column.

        No side is longer than `most`: floats are averaged over blocks, and of whole numbers one stands for each.
        """
        values = values.data if isinstance(values, (xr.DataArray, xr.Variable)) else values
        layers, y, x = self._layers(values[self.rows].reshape(-1, int(np.prod(values.shape[1:]))), most)
        coords = {name: (name, places, {"units": self.units}) for name, places in (("y", y), ("x", x))}
        attrs = {"pixel_um": self.pixel_um} if self.pixel_um else {}
        image = xr.DataArray(layers, coords, ("layer", "y", "x"), attrs=attrs)
        return image if values.ndim > 1 else image[0]

    def _layers(self, values: Any, most: int | None) -> tuple[Array, Array, Array]:
        step = -(-max(self.shape) // most) if most else 1
        y, x = (np.arange(0, size, step) for size in self.shape)
        averaged = step > 1 and values.dtype.kind == "f"
        image = np.full((len(y) * len(x), values.shape[1]), 0 if averaged else np.nan, np.float32)
        counts = np.zeros(image.shape if averaged else 0, np.float32)
        for _, (part, rows, columns) in slabs(values, self.y, self.x):
            cells = rows.astype(np.int64) // step * len(x) + columns // step
            if averaged:
                np.add.at(image, cells, np.nan_to_num(part).astype(np.float32))
                np.add.at(counts, cells, np.isfinite(part).astype(np.float32))
            else:
                image[cells] = part
        if averaged:
            image /= np.where(counts > 0, counts, np.nan)
        middle = (step - 1) / 2 if step > 1 else 0
        return image.T.reshape(-1, len(y), len(x)), y + middle, x + middle


class Points(Map):
    """Spectra at places that a table gives. Off a grid, each pixel of an image shows the nearest one."""

    @cached_property
    def grid(self) -> tuple[Array, Array] | None:
        """The places of the rows and columns, if the points fill half of a grid."""
        y, x = _lines(self.y, self._gaps[0]), _lines(self.x, self._gaps[0])
        return None if y is None or x is None or len(y) * len(x) > 2 * len(self.y) else (y, x)

    @property
    def reach(self) -> tuple[float, float]:
        if self.grid:
            return 1.2 * (self.grid[0][1] - self.grid[0][0]), 1.2 * (self.grid[1][1] - self.grid[1][0])
        return 1.5 * self._gaps[1], 1.5 * self._gaps[1]

    @cached_property
    def _gaps(self) -> tuple[float, float]:
        """The usual distance to the nearest other place, and a long one."""
        from scipy.spatial import KDTree

        places = np.unique(np.c_[self.y, self.x], axis=0)
        usual, long = np.quantile(KDTree(places).query(places, 2)[0][:, 1], [0.5, 0.9])
        return float(usual), float(long)

    def _layers(self, values: Any, most: int | None) -> tuple[Array, Array, Array]:
        from scipy.spatial import KDTree

        step = max(self._gaps[0] / 2, max(np.ptp(self.y), np.ptp(self.x)) / LONGEST_SIDE)
        y, x = self.grid or (np.arange(one.min() - step, one.max() + 1.5 * step, step) for one in (self.y, self.x))
        stride = -(-max(len(y), len(x)) // most) if most else 1
        y, x = y[::stride], x[::stride]
        pixels = np.stack(np.meshgrid(y, x, indexing="ij"), axis=-1) / self.reach
        bound = 0.5 if self.grid else max(0.6, step * stride / self.reach[0])
        nearest = KDTree(np.c_[self.y, self.x] / self.reach).query(pixels, distance_upper_bound=bound)[1]
        known = np.vstack([compute(values)[0], np.full(values.shape[1], np.nan)]).astype(np.float32)
        return known.T[:, nearest], y, x


def _lines(places: Array, gap: float) -> Array | None:
    """The evenly spaced values that the places keep to, give or take the jitter of a stage."""
    ordered = np.sort(places)
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > gap / 3)
    centres = np.add.reduceat(ordered, starts) / np.diff(starts, append=len(ordered))
    if len(centres) < 2 or (count := round(np.ptp(centres) / np.median(np.diff(centres)))) > len(places):
        return None
    lines = np.linspace(centres[0], centres[-1], count + 1)
    steps = (places - lines[0]) / (lines[1] - lines[0])
    return lines if np.abs(steps - steps.round()).max() < 0.25 else None


def is_cube(labels: Mapping[str, Any]) -> bool:
    """Readers number a cube's pixels in 32 bits, which no column of a table has."""
    return all(getattr(labels.get(name), "dtype", None) == np.int32 for name in "yx")


def place_columns(titles: Collection[str]) -> tuple[str, str, str] | None:
    """The titles of the y and x columns, and their unit."""
    found = [
        next(((title, match[1] or "") for title in titles if (match := re.fullmatch(pattern, folded(title)))), None)
        for pattern in (PLACE.format("y"), PLACE.format("x"))
    ]
    return (found[0][0], found[1][0], found[1][1]) if found[0] and found[1] else None


def depth_column(labels: Mapping[str, Any]) -> str | None:
    """The column of numbers that gives each sample's place along a core."""
    names = [name for name, values in labels.items() if DEPTH.fullmatch(folded(name)) and values.dtype.kind in "iuf"]
    return min(names, key=lambda name: "position" in folded(name), default=None)


def maps_of(samples: xr.DataArray | Group) -> list[Map]:
    """One for each cube among the samples, one for a scan of points, or none."""
    labels = labels_of(samples)
    if is_cube(labels):
        return _cubes(labels)
    columns = place_columns([name for name, values in labels.items() if values.dtype.kind in "iuf"])
    if not columns or not FEWEST_ON_GRID <= len(labels[columns[0]]) <= MOST_POINTS:
        return []
    y, x = (np.asarray(labels[name], float) for name in columns[:2])
    rows = np.flatnonzero(np.isfinite(y + x))  # the table may lack a few
    if len(np.unique(y[rows] + 1j * x[rows])) < 0.8 * len(y):
        return []
    points = Points("", rows, y[rows], x[rows], columns[2])
    return [points] if points.grid or (len(y) >= FEWEST_SCATTERED and _are_spectra(labels)) else []


def _are_spectra(labels: Mapping[str, Any]) -> bool:
    """Rather than the rows of one table, such as a survey's."""
    return "live_time" in labels or len(set(np.asarray(labels.get("file", [""])[:2]))) > 1


def _cubes(labels: Mapping[str, Any]) -> list[Map]:
    count, files = len(labels["y"]), labels.get("file")
    starts = {"": 0} if files is None else {compute(files[0])[0]: 0}
    if files is not None and compute(files[-1])[0] not in starts:
        for start, (part,) in slabs(files):
            for row in np.flatnonzero(np.append(True, part[1:] != part[:-1])):
                starts.setdefault(part[row], start + int(row))
    cubes = []
    for name, (start, stop) in zip(starts, pairwise([*starts.values(), count]), strict=True):
        height, width = (float(compute(labels[key][start])[0]) if key in labels else np.nan for key in PIXEL_SIZE)
        size = (height, width) if height > 0 and width > 0 else None
        rows = slice(start, stop)
        cubes.append(Map(str(name), rows, labels["y"][rows], labels["x"][rows], pixel_um=size))
    return cubes
