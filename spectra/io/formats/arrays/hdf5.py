"""Spectra in HDF5, NeXus or Zarr: a stack (sample, channel) or a map (y, x, channel), read lazily."""

from math import prod

from spectra.io.archives import require_small_file
from spectra.io.formats.arrays import aps
from spectra.io.formats.arrays.contents import spectra_in
from spectra.io.formats.arrays.converted import read_converted
from spectra.io.formats.arrays.records import records_of
from spectra.io.formats.arrays.stored import open_root
from spectra.io.formats.arrays.tree import Tree, as_damaged_structure
from spectra.io.formats.gc import andi
from spectra.io.formats.gc.netcdf import NetCDF, Variable
from spectra.io.options import Input
from spectra.io.record import Export, Format, NotData, Record
from spectra.io.results import CONVERTED


def read(export: Export) -> list[Record]:
    with open_root(export.path) as root:
        with as_damaged_structure():
            if str(root.attrs.get("content")) == CONVERTED:
                return [read_converted(root, export.path)]
            if "format_version" in root.attrs and "recipe" in root.attrs:
                raise NotData("it is a results file. To put new samples through it, use `spectra apply`")
        tree = Tree(root, export.path)
        if any(all(f"/{name}" in tree.nodes for name in names) for names in andi.FLAVOURS):
            return andi.records_in(_as_netcdf(tree))
        if tree.dataset(aps.CUBES[0]) and not _names_other_datasets(tree, export.options):
            return aps.records_in(tree, export.options)
        return _spectra(tree, export)


def _names_other_datasets(tree: Tree, options: Input) -> bool:
    return any(node and node.paths[0] not in aps.CUBES for node in map(tree.dataset, options.signals))


def _spectra(tree: Tree, export: Export) -> list[Record]:
    datasets, notes = spectra_in(tree, export.options)
    records = []
    for path, node in datasets.items():
        is_named = any(path.strip("/") in signal and signal != "sum" for signal in export.options.signals)
        records += records_of(tree, path, node, export.options, path if is_named or len(datasets) > 1 else "")
    for record in records:
        record.notes, record.linked = [*record.notes, *notes], tree.linked
    return records


def _as_netcdf(tree: Tree) -> NetCDF:
    """ANDI in netCDF-4, which is HDF5. Its reader does the unpacking."""
    nodes = {name: node for name in andi.VARIABLES if (node := tree.dataset(name))}
    for node in nodes.values():
        require_small_file(prod(node.shape) * 8)
    variables = {name: Variable(tree.load_packed(node), node.attrs) for name, node in nodes.items()}
    return NetCDF(variables, tree.nodes[""].attrs)


HDF5 = Format("HDF5", lambda head: head.startswith(b"\x89hdf\r\n"), read, (".h5", ".hdf5", ".nxs"), lazy=True)
ZARR = Format("Zarr", lambda head: False, read, lazy=True)  # a folder
