"""Results files, as we and as xarray read them."""

import numpy as np
import xarray as xr

from spectra.core.arrays import texts
from spectra.io.results import read_tree, write_tree


def test_a_tree_comes_back_as_it_was_written(tmp_path):
    variables = {
        "scores": (("sample", "component"), np.arange(6.0).reshape(3, 2), {"units": "µg", "pixel": [1.0, 2.0]}),
        "square": (("row", "column"), texts("abcd").reshape(2, 2)),
        "kept": ("sample", [True, False, True]),
        "nothing": (("worst", "component"), np.empty((0, 2))),
        "row": ("column", [7, 8]),
        "figure": ((), 0.5),
    }
    attrs = {"note": "", "count": 3, "one": "景", "some": ["a", "b"]}
    group = xr.Dataset(variables, {"sample": texts("xyz"), "component": [1, 2]}, attrs)
    inner = xr.Dataset({"weight": ("component", [0.1, 0.2]), "other": ("length", [4, 5, 6, 7])})
    tree = xr.DataTree.from_dict({"pca": group, "pca/inner": inner})
    write_tree(tmp_path / "r.h5", tree)
    xr.testing.assert_identical(read_tree(tmp_path / "r.h5"), tree)
    with xr.open_datatree(tmp_path / "r.h5", engine="h5netcdf") as opened:
        xr.testing.assert_identical(opened.load(), tree)
