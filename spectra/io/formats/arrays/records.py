"""One dataset as records: a stack or a map for each of a detector's elements, with what lies beside it."""

import re
from dataclasses import dataclass
from math import nan, prod
from posixpath import commonpath
from typing import Any

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, UsageError, listing
from spectra.io.axes import ANALYSER_SIZES, guess_axis, guess_technique
from spectra.io.formats.arrays.contents import is_declared
from spectra.io.formats.arrays.dimensions import (
    AXIS_NAMES,
    Dimension,
    channel_dimension,
    dimensions_of,
    element_dimension,
    may_be_elements,
)
from spectra.io.formats.arrays.maps import MOST_SPECTRA, exposure, microns, pixel_labels, require_stored
from spectra.io.formats.arrays.stored import Elements, StoredArray
from spectra.io.formats.arrays.tree import Node, Tree, as_damaged_structure, as_text
from spectra.io.options import Input
from spectra.io.record import TECHNIQUES, Record, linear_axis, listed_axis, require_size
from spectra.io.text import units_per_kev

MOST_SIGNALS = 1000
EXPOSURES = {  # by a dataset's name, less its punctuation
    "live_time": re.compile(r"(elapsed)?livetimes?"),
    "real_time": re.compile(r"(elapsed)?realtimes?|elapsedtime|dwell(time)?|counttime"),
    "i0": re.compile(r"i0|izero|monitor"),
}
SECONDS = {"": 1, "s": 1, "sec": 1, "second": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}


def records_of(tree: Tree, path: str, node: Node, options: Input, label: str) -> list[Record]:
    """`label` opens the name of each signal."""
    if not node.is_numeric or len(node.shape) not in (1, 2, 3, 4):
        raise DataError(f"{path} has the shape {node.shape}, and is no stack or map of numbers")
    dimensions = dimensions_of(tree, node)
    channel = _channels(tree, node, dimensions, options)
    asked = [found[1] for signal in options.signals if (found := re.search(r"(?:^| )(sum|element)(?: \d+)?$", signal))]
    element = element_dimension(dimensions, channel, nexus=is_declared(tree, node), asked=bool(asked))
    count = 1 if element is None else node.shape[element]
    require_size(node.shape[channel])
    if not 0 < prod(node.shape) // node.shape[channel] <= MOST_SPECTRA or count > MOST_SIGNALS:
        raise DataError(f"{path} has the shape {node.shape}, but a file holds 1 to {MOST_SPECTRA:,} spectra")
    tree.use(node)
    array = _Array(tree, path, node, options, dimensions, channel)
    if element is None:
        return [array.record(None, label)]
    if "sum" in asked:
        return [array.record(Elements(element, 0, count), f"{label} sum".strip())]
    names = [f"{label} element {number + 1}".strip() for number in range(count)] if count > 1 else [label]
    return [array.record(Elements(element, number, number + 1), name) for number, name in enumerate(names)]


def _channels(tree: Tree, node: Node, dimensions: list[Dimension], options: Input) -> int:
    """The dimension of the channels, which takes the recipe's axis if there is one."""
    last = len(dimensions) - 1
    title = next((title for title in options.coordinates if title in AXIS_NAMES), "")
    if not title:
        return last if node.text("interpretation") == "spectrum" else channel_dimension(dimensions)
    scale = _named(tree, options.coordinates[title])
    may_lead = title != "time" and node.shape[-1] not in ANALYSER_SIZES
    for place in (last, 0) if may_lead else (last,):
        if dimensions[place].fits(scale) and scale.is_numeric:
            dimensions[place] = Dimension(node.shape[place], title, scale)
            return place
    raise DataError(f"its {title} axis has the shape {scale.shape}, but there are {node.shape[-1]} channels")


def _named(tree: Tree, path: str) -> Node:
    node = tree.dataset(path)
    if node is None:
        raise UsageError(f"it has no dataset {path}. It holds: {listing((one.paths[0] for one in tree.datasets), 20)}")
    return node


@dataclass
class _Array:
    tree: Tree
    path: str
    node: Node
    options: Input
    dimensions: list[Dimension]
    channel: int

    def record(self, elements: Elements | None, signal: str) -> Record:
        packing = self.tree.packing(self.node)
        with as_damaged_structure():
            stored = StoredArray.of(self.tree.path, self.path, self.node.handle, self.channel, elements, packing)
            if len(stored.layout) == 3:
                require_stored(self.node.handle, stored.shape[0])
        values = stored if len(self.node.shape) > 1 else self.tree.load(self.node)[None]
        grid, notes = stored.layout[:-1], list[str]()
        meta = self._exposures(grid, elements, notes) | self._labels(grid, elements)
        if len(grid) == 2:
            meta = pixel_labels(*grid, (self._step(stored.order[0]), self._step(stored.order[1]))) | meta
            if elements is None and may_be_elements(*grid) and not self.dimensions[1].name:
                notes.append(
                    f"Read {self.path} as a map {grid[1]} pixels wide. If those are a detector's elements, "
                    "pass --signal sum or --signal 'element 1'."
                )
        axis = self._axis(values, elements)
        record = Record(values, axis, TECHNIQUES[axis.name], self.node.text("units"), signal, meta, notes=notes)
        record.technique = record.technique or guess_technique(record)
        return record

    def _step(self, place: int) -> float:
        """Between pixels along a dimension, in µm."""
        dimension = self.dimensions[place]
        if not (dimension.scale and dimension.scale.is_numeric and dimension.is_length and dimension.size > 1):
            return nan
        return microns(float(np.median(np.diff(self.tree.load(dimension.scale).astype(float)))), dimension.units)

    def _exposures(self, grid: tuple[int, ...], elements: Elements | None, notes: list[str]) -> dict[str, Any]:
        """Live and real times beside the spectra, in seconds, and the incident beam's monitor."""
        found, named = {}, set(map(folded, self.options.coordinates))
        for key in (key for key in EXPOSURES if self.options.exposure and key not in named):
            if node := self._beside(key):
                factor = 1 if key == "i0" else SECONDS.get(node.text("units").lower())
                values = self._per_spectrum(node, grid, elements)
                if factor and values is not None:
                    found[key] = values * float(factor)
                else:
                    notes.append(f"Did not use {node.paths[0]}, whose unit or shape does not fit the spectra.")
        combined = exposure(*map(found.get, EXPOSURES))
        return found if combined is None or named & {*EXPOSURES, "exposure"} else found | {"exposure": combined}

    def _beside(self, key: str) -> Node | None:
        """In the spectra's own group or, if the file has only one such dataset, anywhere in their entry."""

        def fits(name: str, node: Node) -> bool:
            classes = [group.text("NX_class") for group in self.tree.groups_of(node)]
            plain = "monitor" if name == "data" and "NXmonitor" in classes else re.sub(r"[\W_]", "", name.lower())
            return node.is_numeric and bool(EXPOSURES[key].fullmatch(plain))

        near = [node for name, node in self.tree.neighbours(self.node).items() if fits(name, node)]
        far = [node for node in self.tree.datasets if fits(node.name, node) and not self._is_anothers(node)]
        return near[0] if near else far[0] if len(far) == 1 else None

    def _is_anothers(self, node: Node) -> bool:
        """Whether other spectra lie nearer to it in the file."""

        def nearness(array: Node) -> int:
            return max(len(commonpath([one, node.paths[0]])) for one in array.paths)

        rivals = (other for other in self.tree.datasets if len(other.shape) > len(node.shape) and other.shape[1:])
        return any(nearness(other) > nearness(self.node) for other in rivals)

    def _labels(self, grid: tuple[int, ...], elements: Elements | None) -> dict[str, Any]:
        """What the recipe names, and the samples' names."""
        paths = {key: path for key, path in self.options.coordinates.items() if key not in AXIS_NAMES}
        labels = {}
        for key, path in (paths | ({"valid": self.options.mask} if self.options.mask else {})).items():
            node = _named(self.tree, path)
            values = self._per_spectrum(node, grid, elements)
            if values is None:
                raise DataError(f"{path} has the shape {node.shape}, but the spectra are laid out as {grid}")
            labels[key] = values.astype(bool) if key == "valid" and self.options.mask else values
        scales = [one.scale for place, one in enumerate(self.dimensions) if place != self.channel]
        for names in (self.tree.neighbours(self.node).get("sample"), *scales):
            if "sample" not in labels and names and names.shape == (prod(grid),) and names.kind in tuple("OSTU"):
                labels["sample"] = texts(map(as_text, self.tree.load(names)))
        return labels

    def _per_spectrum(self, node: Node, grid: tuple[int, ...], elements: Elements | None) -> Array | None:
        """One value for each spectrum, or None if its shape does not allow that. Those of summed elements add up."""
        element_at = None
        if elements and node.is_numeric:
            count = self.node.shape[elements.dimension]
            as_spectra = self.node.shape[: self.channel] + self.node.shape[self.channel + 1 :]
            places = {(count,): 0, (count, *grid): 0}
            places[as_spectra] = elements.dimension - (self.channel < elements.dimension)
            element_at = places.get(node.shape)
        if element_at is None and node.shape not in (grid, grid[::-1], (prod(grid),), (), (1,)):
            return None
        values = self.tree.load(node)
        if elements and element_at is not None:
            values = values.take(range(elements.start, elements.stop), element_at).sum(element_at)
        values = np.broadcast_to((values if values.shape == grid else values.T).ravel(), prod(grid))
        return values if values.dtype.kind in "iufb" else texts(map(as_text, values))

    def _axis(self, values: Any, elements: Elements | None) -> Axis:
        dimension = self.dimensions[self.channel]
        axis = linear_axis("channel", dimension.size)
        if dimension.scale and dimension.scale.is_numeric:
            positions = self.tree.load(dimension.scale)
            positions = positions.astype(float if positions.dtype.kind == "f" else int)
            if len(positions) > dimension.size:  # the edges of the channels
                positions = (positions[1:] + positions[:-1]) / 2
            title = f"{dimension.name} ({dimension.units})"
            axis = guess_axis(positions, title, values, self.options, otherwise="energy")
        return self._calibrated(axis, elements) if axis.name == "channel" else axis

    def _calibrated(self, channels: Axis, elements: Elements | None) -> Axis:
        """By a `calibration` beside the spectra: offset, gain and quadratic term, perhaps for each element."""
        node = self.tree.neighbours(self.node).get("calibration")
        count = self.node.shape[elements.dimension] if elements else 1
        if not node or not node.is_numeric or node.shape not in ((2,), (3,), (count, 2), (count, 3)):
            return channels
        rows = np.atleast_2d(self.tree.load(node)).astype(float)
        rows = rows[elements.start : elements.stop] if elements and len(rows) > 1 else rows
        if not np.array_equal(rows, np.broadcast_to(rows[0], rows.shape), equal_nan=True):
            raise DataError("its elements differ in calibration, and so cannot be summed. Choose one with --signal")
        if not rows[0, 1] > 0 or rows[0, :2].tolist() == [0, 1]:  # a placeholder
            return channels
        per_kev = units_per_kev((self.options.axis_unit or node.text("units")).encode()) or 1
        return listed_axis("energy", np.polynomial.polynomial.polyval(channels.values, rows[0]) / per_kev)
