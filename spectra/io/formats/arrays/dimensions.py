"""What each dimension of an array is: the channels, a detector's elements, or a place in a stack or map."""

import re
from typing import NamedTuple

from spectra.core.errors import DataError
from spectra.io.axes import ANALYSER_SIZES
from spectra.io.formats.arrays.tree import Node, Tree

AXIS_NAMES = ("energy", "time", "channel")
ENERGY = re.compile(r"energ|(?<![a-z])k?ev(?![a-z])", re.I)
LENGTH = re.compile(r"[mcuµμ]?m|microns?|(milli|micro)?met(er|re)s?|deg(rees?)?", re.I)
SAMPLES = re.compile(r"(sample|run|spectrum|point|pixel)s?|spectra", re.I)
ELEMENTS = re.compile(r"det|elem|chan", re.I)  # some electronics call an element a channel
MOST_ELEMENTS = 32


class Dimension(NamedTuple):
    size: int
    name: str = ""
    scale: Node | None = None

    @property
    def units(self) -> str:
        return self.scale.text("units") or self.scale.text("unit") if self.scale else ""

    @property
    def is_spectral(self) -> bool:
        channels = "chan" in self.name.lower() and self.size > MOST_ELEMENTS
        return channels or bool(ENERGY.search(f"{self.name} {self.units}"))

    @property
    def is_length(self) -> bool:
        return bool(LENGTH.fullmatch(self.units)) and "wave" not in self.name.lower()

    @property
    def is_place(self) -> bool:
        return self.is_length or self.name.lower() in ("x", "y", "z") or bool(SAMPLES.fullmatch(self.name))

    def fits(self, scale: Node) -> bool:
        """With a value for each place, or for each edge between them."""
        return scale.shape in ((self.size,), (self.size + 1,))


def dimensions_of(tree: Tree, node: Node) -> list[Dimension]:
    """From attached scales and names, from NeXus, and failing those from the names and units of its neighbours."""
    neighbours, dimensions = tree.neighbours(node), [Dimension(size) for size in node.shape]

    def offer(place: int, name: str, scale: Node | None) -> None:
        known = dimensions[place]
        offered = Dimension(known.size, name, scale if scale and known.fits(scale) else None)
        if not known.name or (offered.scale and (not known.scale or _rank(offered) > _rank(known))):
            dimensions[place] = offered

    for place, attached in node.dimensions.items():
        if isinstance(attached, Node):
            offer(place, attached.name, attached)
        elif place < len(dimensions):
            offer(place, attached, neighbours.get(attached))
    for name, stated in _nexus_axes(tree, node):
        if scale := neighbours.get(name):
            fitting = [place for place, dimension in enumerate(dimensions) if dimension.fits(scale)]
            if stated in fitting or (fitting and stated is None):
                offer(fitting[-1] if stated is None else stated, name, scale)
    taken = {dimension.name for dimension in dimensions if dimension.scale}
    for name, scale in neighbours.items():
        if name not in taken and scale.is_numeric and _may_be_axis(name, scale):
            # A time along the first dimension is that of each spectrum.
            places = [len(dimensions) - 1] if name.lower() == "time" else [len(dimensions) - 1, 0]
            exact = [place for place in places if scale.shape == (dimensions[place].size,)]
            for place in (exact or [place for place in places[:1] if dimensions[place].fits(scale)])[:1]:
                if not dimensions[place].is_place or not dimensions[place].scale:
                    offer(place, name, scale)
    return dimensions


def _rank(dimension: Dimension) -> int:
    """Of several scales for one dimension, energies say most and channel numbers least."""
    return 2 if ENERGY.search(f"{dimension.name} {dimension.units}") else int("chan" not in dimension.name.lower())


def _may_be_axis(name: str, scale: Node) -> bool:
    return name.lower() in (*AXIS_NAMES, "energies", "channels") or scale.text("units").lower() in ("kev", "ev")


def _nexus_axes(tree: Tree, node: Node) -> list[tuple[str, int | None]]:
    """Each axis with its dimension, where that is stated by NAME_indices or by its place in a full list."""
    axes: list[tuple[str, int | None]] = []
    for owner in (*tree.groups_of(node), node):
        listed = owner.attrs.get("axes", [])
        names = re.split(r"\s*[:,]\s*", listed.strip("[] ")) if isinstance(listed, str) else listed
        names = list(map(str, names)) if isinstance(names, list) else []
        others = [key.removesuffix("_indices") for key in owner.attrs if key.endswith("_indices")]
        for place, name in enumerate([*names, *others]):
            if name != "." and place < len(names) and owner is not node:
                tree.require_link(f"{owner.paths[0]}/{name}")
            indices = owner.numbers(f"{name}_indices")
            if len(indices) == 1:
                axes.append((name, int(indices[0]) if indices[0] in range(len(node.shape)) else None))
            elif not indices:
                axes.append((name, place if place < len(names) == len(node.shape) else None))
    return axes


def channel_dimension(dimensions: list[Dimension]) -> int:
    """The last, unless another is shown to be. An energy before an analyser's channels is that of the beam."""
    last = dimensions[-1]
    spectral = [place for place, dimension in enumerate(dimensions) if dimension.is_spectral]
    if spectral and not last.is_spectral and (last.size not in ANALYSER_SIZES or last.is_place):
        return spectral[0]
    if len(dimensions) == 2 and SAMPLES.fullmatch(last.name) and not SAMPLES.fullmatch(dimensions[0].name):
        return 0
    return len(dimensions) - 1


def element_dimension(dimensions: list[Dimension], channel: int, *, nexus: bool, asked: bool) -> int | None:
    """That of a detector's elements. Three dimensions are a map, unless the file or the user (`asked`) says not."""
    others = [place for place in range(len(dimensions)) if place != channel]
    if len(others) < 2:
        return None
    free = [place for place in others if not dimensions[place].is_place]
    if named := [place for place in free if ELEMENTS.search(dimensions[place].name)]:
        return named[-1]
    if len(others) == 3:
        unscaled = [place for place in free if not dimensions[place].scale] or free
        if not unscaled:
            raise DataError("its spectra fill a volume, which is not read. Save each slice as a dataset of its own")
        before_channels = unscaled[-1]
        few = dimensions[before_channels].size <= MOST_ELEMENTS // 2
        return before_channels if few else min(unscaled, key=lambda place: dimensions[place].size)
    scan, inner = (dimensions[place] for place in others)
    if others[1] not in free or inner.size > MOST_ELEMENTS:
        return None
    return others[1] if asked or (nexus and not inner.scale and may_be_elements(scan.size, inner.size)) else None


def may_be_elements(rows: int, columns: int) -> bool:
    """Few maps are this narrow."""
    return columns <= 8 and rows > 2 * columns
