import h5py
import numpy as np
import pytest
import zarr

import spectra
from spectra.core.memory import Budget
from spectra.io.options import Input
from spectra.io.read import open_measurements
from tests import simulated
from tests.io import writers
from tests.simulated import ENERGY, write_cube


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"chunks": (700, 100), "compression": "gzip", "shuffle": True},
        {"chunks": (5000, 16), "compression": "gzip"},
        {"chunks": (1, 1024), "compression": "lzf"},
    ],
)
def test_large_arrays_are_lazy_whatever_their_chunks(tmp_path, storage):
    values = np.arange(5000 * 1024, dtype=">u4").reshape(5000, 1024) % 1009
    data = spectra.read(write_cube(tmp_path / "a.h5", values, **storage))
    assert data.chunks
    np.testing.assert_array_equal(data, values)
    np.testing.assert_array_equal(data.energy, ENERGY)


@pytest.mark.parametrize("fits", [True, False])
def test_packed_files_are_unpacked_once_if_they_fit(tmp_path, monkeypatch, fits):
    values = simulated.counts(35).reshape(5, 7, -1)
    with h5py.File(tmp_path / "map.h5", "w") as file:
        file.create_dataset("counts", data=values.transpose(2, 0, 1), chunks=(300, 2, 4), compression="gzip")
        file["energy"] = ENERGY
    monkeypatch.setattr("spectra.io.combine.measurements.CHUNK_CELLS", 1)
    monkeypatch.setattr(Budget, "holds", lambda *_: fits)
    found = open_measurements(Input(paths=str(tmp_path)), False, Budget())
    found.hold_packed(Budget())
    if fits:
        (tmp_path / "map.h5").unlink()
    assert isinstance(found.layers[0].records[0].values, np.ndarray) == fits
    np.testing.assert_array_equal(found.take(rows := np.array([0, 9, 10, 34])), values.reshape(35, -1)[rows])


def test_many_files_and_zarr_are_one_set(tmp_path):
    values = simulated.counts(9)
    write_cube(tmp_path / "a.h5", values[:3], energy=None)
    zarr.save_array(tmp_path / "b.zarr", values[3:6])
    zarr.save_group(tmp_path / "c.zarr", counts=values[6:])
    data = spectra.read(tmp_path)
    np.testing.assert_array_equal(data, values)
    assert data.sample.values[4] == "b:1"


@pytest.mark.parametrize("swapped", [False, True])
def test_a_mask_hides_only_its_pixel(tmp_path, swapped):
    values, valid = simulated.counts(15).reshape(3, 5, -1), np.ones((3, 5), bool)
    values[0, 3], valid[0, 3] = 10**7, False
    live = np.arange(1.0, 16).reshape(3, 5)
    with h5py.File(tmp_path / "map.h5", "w") as file:
        file["entry/data"], file["entry/kev"], file["entry/live"], file["entry/valid"] = (
            values,
            ENERGY,
            live,
            valid.T if swapped else valid,
        )
    options = {"mask": "/entry/valid", "coordinates": {"energy": "/entry/kev", "live_time": "/entry/live"}}
    data = spectra.read(tmp_path / "map.h5", **options)
    np.testing.assert_array_equal(data, values[valid])
    np.testing.assert_array_equal(data.live_time, live[data.y, data.x])
    results = spectra.run({"input": options}, tmp_path / "map.h5")
    image = spectra.figures.score_image(results).images[0].get_array()
    assert np.argwhere(image.mask).tolist() == [[0, 3]]


def test_bad_pixels_are_named_or_left_out(tmp_path):
    values = simulated.counts(24).astype(float).reshape(4, 6, -1)
    values[1, 2], values[3, 0, 500] = np.nan, np.inf
    path = write_cube(tmp_path / "map.h5", values)
    with pytest.raises(spectra.DataError, match=r"y=1, x=2.*y=3, x=0"):
        spectra.run(path)
    results = spectra.run(path, skip_bad=True)
    assert np.isfinite(results["pca/scores"]).all("component").sum() == 22
    assert results["samples/skipped_file"].size == 2


def test_several_datasets_need_a_choice(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["one"], file["two"] = np.ones((3, 40)), np.full((3, 40), 2)
    with pytest.raises(spectra.UsageError, match="/two"):
        spectra.read(tmp_path / "a.h5")
    assert spectra.read(tmp_path / "a.h5", "two").max() == spectra.read(tmp_path / "a.h5", 1).max() == 2


def test_a_huge_shape_is_refused_before_allocating(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("counts", (3, 10**10), "u1", chunks=(1, 1024))
    with pytest.raises(spectra.DataError, match="5,000,000"):
        spectra.read(tmp_path / "a.h5")


@pytest.mark.parametrize("suffix", [".h5", ".csv"])
@pytest.mark.parametrize("name", ["a.msa", "v81.ch", "table.csv", "lists.txt"])
def test_convert_reads_back_equal(tmp_path, command, name, suffix):
    (tmp_path / name).write_bytes(writers.EVERY[name]())
    command("convert", name, "-o", f"out{suffix}")
    before, after = spectra.read(tmp_path / name), spectra.read(tmp_path / f"out{suffix}")
    assert (before.dims, before.units) == (after.dims, after.units)
    np.testing.assert_array_equal(before, after)
    for coordinate in {*before.dims, "live_time", "error", "below_detection", "file"} & set(before.coords):
        np.testing.assert_array_equal(before[coordinate], after[coordinate])
