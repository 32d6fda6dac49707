"""Which of a file's datasets are spectra: those that NeXus declares so, or else all that could be."""

import re

from spectra.core.errors import DataError, listing
from spectra.io.formats.arrays.dimensions import dimensions_of
from spectra.io.formats.arrays.tree import GROUP, Node, Tree
from spectra.io.options import Input
from spectra.io.record import NotData

OF_ELEMENTS = re.compile(r" (sum|element \d+)$")  # may follow a dataset's path in a signal's name
ABOUT_SPECTRA = re.compile(r"(.*_)?(errors|uncertainties)|calibration|(live|real|elapsed|dead|count)_?time", re.I)


def spectra_in(tree: Tree, options: Input) -> tuple[dict[str, Node], list[str]]:
    """The datasets by path, and notes on what else there is."""
    paths = [OF_ELEMENTS.sub("", signal) for signal in options.signals]
    if named := {path: node for path in paths if (node := tree.dataset(path))}:
        return named, []
    declared = _declared(tree)
    beside = [tree.dataset(path) for path in [*options.coordinates.values(), options.mask] if path]
    possible = _possible(tree, [node for node in tree.datasets if node not in beside])
    chosen = {path: node for node, path in declared.items() if node in possible}
    absent = {link: file for link, file in tree.broken.items() if file}
    for link in absent:  # it may have held the spectra, or some of them
        if not chosen or any(link.rpartition("/")[0] in node.folders for node in chosen.values()):
            tree.require_link(link)
    chosen = chosen or {node.paths[0]: node for node in possible}
    chosen = chosen or {path: node for node, path in declared.items() if _is_one_spectrum(tree, node)}
    if not chosen and declared:
        node, path = next(iter(declared.items()))
        raise DataError(f"its signal {path}, of the shape {node.shape}, is no set of spectra. Name one with --signal")
    if not chosen:
        raise NotData("it holds no array of spectra")
    notes = [f"Files that it links to are missing, and were not needed: {listing(absent.values())}."] if absent else []
    if others := [node.paths[0] for node in possible if node not in chosen.values()]:
        notes.append(f"Read what NeXus declares as the signal, and not {listing(others)}.")
    return chosen, notes


def is_declared(tree: Tree, node: Node) -> bool:
    return any(group.text("NX_class") in ("NXdata", "NXdetector") for group in tree.groups_of(node))


def _declared(tree: Tree) -> dict[Node, str]:
    """The signals of NXdata groups and the data of detectors, each with the path that declares it."""
    paths = []
    for path, node in tree.nodes.items():
        if node.kind != GROUP:
            paths += [path] if node.attrs.get("signal") in (1, "1") else []  # the convention before 2014
        elif node.text("signal") and node.text("NX_class") in ("NXdata", ""):
            paths.append(f"{path}/{node.text('signal')}")
        elif node.text("NX_class") == "NXdetector":
            paths.append(f"{path}/data")
    declared: dict[Node, str] = {}
    for path in paths:
        if signal := tree.dataset(path):
            declared.setdefault(signal, path)
    return declared


def _possible(tree: Tree, datasets: list[Node]) -> list[Node]:
    arrays = [node for node in datasets if node.is_numeric and len(node.shape) in (2, 3, 4)]
    # A map's live time, monitor or mask has the map's shape, less the channels and perhaps the detector's elements.
    shapes = {node.shape for node in arrays}
    parts = {part for shape in shapes if len(shape) > 2 for part in (shape[:2], shape[:-1])}
    parts |= {shape[1:] for shape in shapes if len(shape) > 2 and shape[0] >= 256 > shape[-1]}  # channels first
    arrays = [node for node in arrays if node.shape not in parts and not _describes_spectra(tree, node)]
    return [node for node in arrays if node.shape[-1] > 3] or arrays  # rather than positions


def _describes_spectra(tree: Tree, node: Node) -> bool:
    """Such as errors, a monitor, an axis, or an image of one element."""
    groups, dimensions = tree.groups_of(node), dimensions_of(tree, node)
    if ABOUT_SPECTRA.fullmatch(node.name):
        return True
    if any(group.text("NX_class") == "NXmonitor" or f"{node.name}_indices" in group.attrs for group in groups):
        return True
    return dimensions[-1].is_length and not any(dimension.is_spectral for dimension in dimensions)


def _is_one_spectrum(tree: Tree, node: Node) -> bool:
    if not node.is_numeric or len(node.shape) != 1:
        return False
    [dimension] = dimensions_of(tree, node)
    return dimension.is_spectral or "time" in dimension.name.lower() or "calibration" in tree.neighbours(node)
