import tracemalloc
from io import BytesIO
from struct import pack

import numpy as np
import pytest
from scipy.io import netcdf_file

import spectra
from spectra.io.formats.gc.netcdf import read_classic
from tests.io import writers


def test_a_header_cannot_claim_more_than_the_file_holds():
    data = writers.andi().replace(b"point\0\0\0" + pack(">I", 300), b"point\0\0\0" + pack(">I", 2**31 - 1))
    with pytest.raises(spectra.DataError, match="more data than it holds"):
        read_classic(data, ())


def test_variables_cannot_claim_the_same_bytes_again_and_again():
    def variable(number):
        return pack(">I4s7I", 4, b"%04d" % number, 1, 0, 0, 0, 1, 10**6, 0)

    head = b"CDF\x01" + pack(">4I4sI4I", 0, 10, 1, 1, b"n", 10**6, 0, 0, 11, 200)
    data = head + b"".join(map(variable, range(200))) + bytes(10**6)
    tracemalloc.start()
    with pytest.raises(spectra.DataError, match="more data than it holds"):
        read_classic(data, ())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * len(data)


@pytest.mark.parametrize("mass", [False, True])
@pytest.mark.parametrize("mark", [-9999, 9.969209968386869e36])
def test_null_marks_are_no_values(tmp_path, mark, mass):
    values = writers.RAW.astype(float)
    values[[7, -2, -1]] = mark
    (tmp_path / "a.cdf").write_bytes(writers.andi(values, mass=mass))
    data = spectra.read(tmp_path / "a.cdf")
    np.testing.assert_array_equal(data[0], np.where(values == mark, np.nan, values)[:-2])
    assert "2 points marked as null" in data.notes


def test_a_signal_may_pass_through_the_null_mark(tmp_path):
    values = np.arange(-10100.0, -9800)
    (tmp_path / "a.cdf").write_bytes(writers.andi(values))
    np.testing.assert_array_equal(spectra.read(tmp_path / "a.cdf"), [values])


def test_a_null_total_ion_current_is_summed_from_the_scans(tmp_path):
    buffer = BytesIO()
    file = netcdf_file(buffer, "w")
    file.createDimension("scan", 3)
    file.createDimension("point", 5)
    scans = {"total_intensity": [-9999] * 3, "scan_acquisition_time": [1, 2, 3]}
    for name, values in (scans | {"scan_index": [0, 2, 2], "point_count": [2, 0, 3]}).items():
        file.createVariable(name, "i", ("scan",))[:] = values
    intensities = file.createVariable("intensity_values", "h", ("point",))
    intensities[:], intensities.scale_factor = [1, 2, 3, 4, 5], 10.0
    file.flush()
    (tmp_path / "a.cdf").write_bytes(buffer.getvalue())
    assert spectra.read(tmp_path / "a.cdf").values.tolist() == [[30, 0, 120]]
