"""HDF5, NeXus and Zarr as their conventions have them. All data are simulated."""

import h5py
import hdf5plugin
import numpy as np
import pytest
import xarray as xr

import spectra
from spectra.io.discovery.source import read_source
from spectra.io.options import Input

ENERGY = np.linspace(1, 20, 256)
CUBE = np.random.default_rng(0).poisson(9, (5, 6, 4, 256)).astype("u2")  # y, x, element, channel
STACK = CUBE[:, :, 0].reshape(30, 256)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.nxs"


def write(path, counts, attrs=(), kind="NXdata", units=(), **beside):
    with h5py.File(path, "w") as file:
        group = file.create_group("entry/data")
        group.attrs.update({"NX_class": kind} | ({"signal": "data"} if kind == "NXdata" else {}) | dict(attrs))
        group.update(data=counts, **beside)
        for name, unit in dict(units).items():
            group[name].attrs["units"] = unit
        file["entry/monitor/i0"] = np.ones((7, 50))
    return path


def test_the_declared_signal_is_read_and_the_rest_named(path):
    data = spectra.read(write(path, STACK, errors=STACK**0.5))
    np.testing.assert_array_equal(data, STACK)
    assert "/entry/monitor/i0" in data.notes
    assert spectra.read(path, "entry/monitor/i0").shape == (7, 50)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (0, 2, 1)])
@pytest.mark.parametrize("style", ["list", "colons", "indices"])
@pytest.mark.parametrize("edges", [False, True])
def test_axes_in_any_order_and_style(path, order, style, edges):
    names = [["y", "x", "mca"][place] for place in order]
    attrs = {"list": {"axes": names}, "colons": {"axes": ":".join(names)}, "indices": {"mca_indices": order.index(2)}}
    step = ENERGY[1] - ENERGY[0]
    mca = 1000 * (np.r_[ENERGY, 20 + step] - step / 2 if edges else ENERGY)
    scales = {"y": np.arange(5), "x": np.arange(6), "mca": mca}
    data = spectra.read(write(path, CUBE[:, :, 0].transpose(order), attrs[style], units={"mca": "eV"}, **scales))
    np.testing.assert_array_equal(data, STACK)
    np.testing.assert_allclose(data.energy, ENERGY)
    assert (data.y[-1], data.x[-1]) == (4, 5)


def test_the_beams_energy_is_not_the_axis(path):
    data = spectra.read(write(path, STACK, {"axes": ["energy", "."]}, energy=np.linspace(7, 7.2, 30)))
    assert data.dims == ("sample", "channel") and data.shape == (30, 256)


def test_an_image_is_no_set_of_spectra(path):
    write(path, np.ones((20, 30)), {"axes": ["y", "x"]}, units={"x": "mm"}, y=np.arange(20), x=np.arange(30))
    with h5py.File(path, "a") as file:
        del file["entry/monitor"]
    with pytest.raises(spectra.DataError, match="no set of spectra"):
        spectra.read(path)


def test_a_single_spectrum(path):
    write(path, STACK[0], {"axes": "energy"}, energy=ENERGY)
    with h5py.File(path, "a") as file:
        file["entry/monitor"].attrs["NX_class"] = "NXmonitor"
    np.testing.assert_array_equal(spectra.read(path), STACK[:1])


@pytest.mark.parametrize("shape", [(5, 6), (30,)])
def test_a_detectors_elements_are_signals(path, shape):
    live = np.random.default_rng(1).uniform(500, 900, (*shape, 4))
    beside = {"live_time": live, "calibration": [0.1, 0.02, 0]}
    write(path, CUBE.reshape(*shape, 4, 256), kind="NXdetector", units={"live_time": "ms"}, **beside)
    with pytest.raises(spectra.UsageError, match="element 4"):
        spectra.read(path)
    second, total = spectra.read(path, "element 2"), spectra.read(path, "sum")
    np.testing.assert_array_equal(second, CUBE[:, :, 1].reshape(30, 256))
    np.testing.assert_array_equal(total, CUBE.sum(2).reshape(30, 256))
    np.testing.assert_allclose(second.live_time, live[..., 1].ravel() / 1000)
    np.testing.assert_allclose(total.live_time, live.sum(-1).ravel() / 1000)
    np.testing.assert_allclose(total.energy, 0.1 + 0.02 * np.arange(256))


def test_elements_that_differ_in_gain_are_not_summed(path):
    write(path, CUBE, calibration=[[0, gain] for gain in (0.02, 0.021, 0.02, 0.02)])
    assert spectra.read(path, 1).energy[100] == pytest.approx(2.1)
    with pytest.raises(spectra.DataError, match="differ in calibration"):
        spectra.read(path, "sum")


def test_a_narrow_map_may_be_elements(path):
    with h5py.File(path, "w") as file:
        file["counts"] = CUBE.reshape(30, 4, 256)
    assert "--signal sum" in spectra.read(path).notes
    np.testing.assert_array_equal(spectra.read(path, "sum"), CUBE.sum(2).reshape(30, 256))


def test_linked_data_keep_their_detectors_calibration(path):
    write(path, STACK, kind="NXdetector", calibration=[0, 0.02, 0])
    with h5py.File(path, "a") as file:
        file["entry/a_plot/counts"] = h5py.SoftLink("/entry/data/data")
        file["entry/a_plot"].attrs.update(NX_class="NXdata", signal="counts")
    assert spectra.read(path).energy[100] == 2


def test_nexus_adds_its_offset_before_scaling(path):
    np.testing.assert_array_equal(
        spectra.read(write(path, STACK, data_scaling_factor=0.5, data_offset=2)), STACK / 2 + 1
    )


@pytest.mark.parametrize("virtual", [False, True])
def test_other_files_are_listed_and_must_be_there(path, virtual):
    part = write(path.with_name("part.h5"), STACK)
    with h5py.File(path, "w") as file:
        if virtual:
            layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
            layout[:] = h5py.VirtualSource("part.h5", "entry/data/data", STACK.shape)
            file.create_virtual_dataset("counts", layout)
        else:
            file["counts"] = h5py.ExternalLink("part.h5", "entry/data/data")
    np.testing.assert_array_equal(spectra.read(path), STACK)
    assert read_source(str(path), Input()).linked == [str(part)]
    h5py.File(part, "w").close()
    with pytest.raises(spectra.DataError, match=r"part\.h5"):
        spectra.read(path)
    part.unlink()
    with pytest.raises(spectra.DataError, match=r"part\.h5"):
        spectra.read(path)


def test_a_missing_file_that_is_not_needed_is_mentioned(path):
    with h5py.File(write(path, STACK), "a") as file:
        file["entry/camera"] = h5py.ExternalLink("camera.h5", "/data")
    assert "camera.h5" in spectra.read(path).notes


@pytest.mark.parametrize("store", ["h5", 2, 3])
@pytest.mark.parametrize("encoding", [{"dtype": "i2", "scale_factor": 0.25, "add_offset": 3}, {"dtype": "f4"}])
@pytest.mark.parametrize("dims", [("sample", "keV"), ("keV", "sample")])
def test_what_xarray_packs_is_unpacked(tmp_path, store, encoding, dims):
    values = STACK / 4
    values[3, 7] = np.nan
    names = [f"s{n}" for n in range(30)]
    data = xr.Dataset({"rate": (("sample", "keV"), values)}, {"keV": ENERGY, "sample": np.array(names, object)})
    data, path, encoding = data.transpose(*dims), tmp_path / "a", {"rate": encoding | {"_FillValue": -999}}
    if store == "h5":
        data.to_netcdf(path, engine="h5netcdf", encoding=encoding)
    else:
        data.to_zarr(path, zarr_format=store, consolidated=False, encoding=encoding)
    found = spectra.read(path)
    np.testing.assert_array_equal(found, values)
    np.testing.assert_array_equal(found.energy, ENERGY)
    assert found["sample"].values.tolist() == names


@pytest.mark.parametrize("storage", [{}, hdf5plugin.Bitshuffle(), hdf5plugin.Zstd()])
def test_filters_and_user_blocks_in_a_new_process(tmp_path, command, storage):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=8192) as file:
        file.create_dataset("counts", data=STACK, **storage)
    with open(tmp_path / "a.h5", "r+b") as file:
        file.write(b"Scan 12, by the night shift\n".ljust(8192))
    command("convert", "a.h5", "-o", "b.h5")
    np.testing.assert_array_equal(spectra.read(tmp_path / "b.h5"), STACK)


def test_a_plain_stack_is_read_without_the_library(path, monkeypatch):
    [record] = read_source(str(write(path, STACK)), Input()).records
    monkeypatch.delattr(h5py, "File")
    np.testing.assert_array_equal(record.values[np.array([2, 3, 9])], STACK[[2, 3, 9]])


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_file_cut_short_is_named(path, share):
    whole = write(path, STACK).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(spectra.DataError, match=r"a\.nxs.*cut short"):
        spectra.read(path)
