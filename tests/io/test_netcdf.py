from io import BytesIO

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import netcdf_file

from spectra.io.formats.gc.netcdf import NetCDF

SHAPES = [("three",), ("three", "five"), ("open",), ("open", "five")]


@given(st.lists(st.tuples(st.sampled_from("bhifd"), st.sampled_from(SHAPES)), max_size=5), st.sampled_from([1, 2]))
def test_what_scipy_writes_is_read_back(variables, version):
    buffer, lengths, written = BytesIO(), {"open": 7, "three": 3, "five": 5}, {}
    file = netcdf_file(buffer, "w", version=version)
    file.title = "odd length"[: 1 + len(variables)]
    for name, length in lengths.items():
        file.createDimension(name, None if name == "open" else length)
    for number, (kind, dims) in enumerate(variables):
        values = np.random.default_rng(number).integers(100, size=[lengths[dim] for dim in dims])
        variable = file.createVariable(f"v{number}", kind, dims)
        variable[:], variable.scale_factor, written[b"v%d" % number] = values, np.float32(0.5), values
    file.flush()
    found = NetCDF(buffer.getvalue())
    assert (found.attrs, found.variables.keys()) == ({b"title": file.title.encode()}, written.keys())
    for name, values in written.items():
        np.testing.assert_array_equal(found.variables[name].data, values)
        assert found.variables[name].attrs[b"scale_factor"] == 0.5
