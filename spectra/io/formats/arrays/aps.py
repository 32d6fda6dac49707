"""Raw maps of the Advanced Photon Source: a cube for each detector element, with the channels first."""

from spectra.core.errors import DataError
from spectra.io.formats.arrays.maps import pixel_labels, require_map, require_stored
from spectra.io.formats.arrays.stored import StoredArray
from spectra.io.formats.arrays.tree import Tree, as_damaged_structure
from spectra.io.options import Input
from spectra.io.record import Record, linear_axis

CUBES = [f"/MAPS_RAW/data_{letter}" for letter in "abcdefgh"]
TIMES = {"live_time": "/MAPS_RAW/livetime", "real_time": "/MAPS_RAW/realtime"}


def records_in(tree: Tree, options: Input) -> list[Record]:
    records = []
    for place, path in enumerate(CUBES):
        if (node := tree.dataset(path)) is None:
            continue
        if not node.is_numeric or len(node.shape) != 3:
            raise DataError(f"{path} has the shape {node.shape}, and is no map of spectra")
        channels, height, width = node.shape
        require_map(height, width)
        with as_damaged_structure():
            require_stored(node.handle, height * width)
        axis, meta = linear_axis("channel", channels), pixel_labels(height, width)
        for key, name in TIMES.items():
            if times := options.exposure and tree.dataset(name):
                if not times.is_numeric or times.shape[1:] != (height, width) or not place < times.shape[0] <= 64:
                    raise DataError(f"{name} has the shape {times.shape}, which does not fit {path}")
                meta[key] = tree.load(times)[place].ravel().astype(float)
        tree.use(node)
        with as_damaged_structure():
            values = StoredArray.of(tree.path, path, node.handle, channel=0)
        records.append(Record(values, axis, "edxrf", "counts", f"{path} element {place + 1}", meta, linked=tree.linked))
    records[0].is_default = True
    return records
