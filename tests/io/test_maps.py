"""Maps in their own formats, and folders of point spectra."""

import json
import tarfile
import tracemalloc
from struct import pack, pack_into

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import spectra
from spectra.core.places import maps_of
from spectra.io.formats.xrf.bcf import container, reader
from tests.io import map_writers as writers
from tests.io.writers import amptek

CUBE = np.random.default_rng(0).poisson(0.4 + 30 * np.exp(-(((np.arange(256) - 100) / 4) ** 2)), (5, 7, 256))
CUBE[1, 2] = CUBE[3] = 0
FLAT = CUBE.reshape(-1, 256)


@pytest.mark.parametrize("place", range(5))
def test_real_maps_match_count_for_count(shared, place):
    expected = json.loads((shared / "real/xrf/expected-more.json").read_text(encoding="utf-8"))[place]
    data = spectra.read(shared / "real/xrf" / expected["path"])
    cube = np.zeros(expected["shape"], int)
    cube[data.y.values, data.x.values] = data.values
    assert cube.sum() == expected["total_counts"]
    if "detectors" in expected:
        each = [spectra.read(shared / "real/xrf" / expected["path"], signal) for signal in range(4)]
        assert [one.sum() for one in each] == expected["total_counts_each"]
        assert [one.live_time.sum() for one in each] == pytest.approx(expected["live_time_s_each"], abs=1e-3)
        return
    edges = [expected[f"counts_in_{part}"] for part in ("first_row", "first_column", "last_pixel")]
    assert [cube[0].sum(), cube[:, 0].sum(), cube[-1, -1].sum()] == edges
    assert data.energy[:2].values == pytest.approx(expected["offset_kev"] + np.array([0, expected["gain_kev"]]))
    if "pixel_um_y_x" in expected:
        assert maps_of(data)[0].pixel_um == pytest.approx(expected["pixel_um_y_x"], rel=1e-5)


def test_a_real_bcf_that_lacks_its_last_bytes_is_refused(shared, tmp_path):
    (tmp_path / "a.bcf").write_bytes((shared / "real/xrf/maps/over16bit.bcf").read_bytes()[:-100])
    with pytest.raises(spectra.DataError, match="cut short"):
        spectra.read(tmp_path / "a.bcf")


@pytest.mark.parametrize("piece", [0, 500])
@pytest.mark.parametrize("factor", [1, 300, 2**17])
def test_bcf_in_every_packing(tmp_path, monkeypatch, piece, factor):
    monkeypatch.setattr(container, "PLAIN_PIECE", 700)
    monkeypatch.setattr(reader, "WINDOW", 3000)
    path = writers.bcf(tmp_path / "a.bcf", CUBE * factor, (0, 1, 2, 3) if factor == 1 else (2, 3), piece)
    data = spectra.read(path)
    assert np.array_equal(data, FLAT * factor)
    assert (data.energy[1], maps_of(data)[0].pixel_um) == (pytest.approx(-0.46), (4, 2.5))
    assert np.array_equal(spectra.read(path, exclude={"x": ["0", "3"]}), data[~data.x.isin([0, 3])])


@pytest.fixture(scope="module", params=[0, 500])
def whole_bcf(request, tmp_path_factory):
    return writers.bcf(tmp_path_factory.mktemp("bcf") / "a.bcf", CUBE, piece=request.param)


@given(st.floats(0, 1), st.binary(min_size=1, max_size=4), st.booleans())
def test_a_damaged_bcf_is_read_or_refused(whole_bcf, share, noise, is_cut):
    data = whole_bcf.read_bytes()
    at, path = int(share * (len(data) - 1100)), whole_bcf.with_name("b.bcf")
    path.write_bytes(data[:at] if is_cut else data[:at] + noise + data[at + len(noise) :])
    try:
        assert spectra.read(path).shape[1] == 256
        assert not is_cut
    except spectra.DataError as error:
        assert "b.bcf" in str(error)


def _one_pixel(height, width, pixel=None):
    return pack("<ii408xiI", height, width, 1, 0) + (pixel or writers.bcf_pixel(FLAT[0], 1))


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        (_one_pixel(2**31 - 1, 2**31 - 1), "a map has 1 to"),
        (_one_pixel(1, 400_000_000), "no side may pass"),
        (_one_pixel(20_000, 20_000), "but holds 1"),
        (_one_pixel(20_000, 20_000) + bytes(4 * 19_999), "pixels but holds 1"),
        (_one_pixel(1, 1) + _one_pixel(1, 1)[416:], "but holds more"),
        (_one_pixel(1, 1, pack("<8xHHHI", 1, 0, 60_000, 2) + bytes(2)), "does not fit"),
        (_one_pixel(1, 1, writers.bcf_pixel(np.ones(300, int), 1)), "its 256 channels"),
        (_one_pixel(1, 1, writers.bcf_pixel(np.ones(300, int), 2)), "its 256 channels"),
    ],
    ids=range(8),
)
def test_a_bcf_that_lies_is_refused_in_little_memory(tmp_path, whole_bcf, stream, words):
    path = writers.bcf(tmp_path / "a.bcf", CUBE, stream=stream)
    spectra.read(whole_bcf)  # compiles the kernels
    tracemalloc.start()
    with pytest.raises(spectra.DataError, match=words):
        spectra.read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_a_bcf_cannot_loop_or_unpack_without_end(tmp_path, monkeypatch):
    data = bytearray(writers.bcf(tmp_path / "a.bcf", CUBE).read_bytes())
    pack_into("<I", data, 280 + 1080, 1)
    (tmp_path / "a.bcf").write_bytes(data)
    with pytest.raises(spectra.DataError, match="chain"):
        spectra.read(tmp_path / "a.bcf")
    monkeypatch.setattr(container, "MOST_PIECE", 2**20)
    with pytest.raises(spectra.DataError, match="limit of 1 MiB"):
        spectra.read(writers.bcf(tmp_path / "a.bcf", CUBE, piece=2**21, stream=bytes(2**21)))


@pytest.mark.parametrize("order", ["vector", "image"])
@pytest.mark.parametrize("kind", ["u1", ">u2", "<i4", ">f4"])
def test_lispix_in_every_layout(tmp_path, order, kind):
    sizes = {"width_scale": "0,02", "height_scale": 0.03, "width_units": "mm", "height_units": "mm"}
    path = writers.lispix(tmp_path / "a.rpl", CUBE, order, kind, 12, ev_per_chan=20, **sizes)
    for given_path in (path, path.with_suffix(".raw"), tmp_path, tmp_path / "*"):
        data = spectra.read(given_path)
        assert np.array_equal(data, FLAT) and not data.attrs["notes"]
    assert (data.energy[50], maps_of(data)[0].pixel_um) == (1, pytest.approx((30, 20)))
    assert np.array_equal(spectra.read(path, exclude={"y": ["0", "2"]}), data[~data.y.isin([0, 2])])


def test_lispix_is_checked_against_its_raw_file(tmp_path):
    path = writers.lispix(tmp_path / "a.rpl", CUBE)
    before = spectra.read(path, checksums=True)
    assert before.dims[1] == "channel"
    assert spectra.read(writers.lispix(path, CUBE + 1), checksums=True).checksum[0] != before.checksum[0]
    for keys, words in [({"width": 10**6}, "declares"), ({"height": -5}, "height"), ({"data_length": 3}, "no type")]:
        with pytest.raises(spectra.DataError, match=words):
            spectra.read(writers.lispix(path, CUBE, **keys))
    writers.lispix(path, CUBE).with_suffix(".raw").unlink()
    with pytest.raises(spectra.DataError, match="is missing"):
        spectra.read(path)


def test_the_elements_of_an_aps_map_add_up(tmp_path):
    live = np.random.default_rng(0).uniform(1, 2, (2, 5, 7))
    path = writers.aps(tmp_path / "a.h5", [CUBE, 2 * CUBE], live)
    assert np.array_equal(spectra.read(path), FLAT) and "--signal sum" in spectra.read(path).attrs["notes"]
    assert np.array_equal(spectra.read(path, "/MAPS_RAW/data_b"), 2 * FLAT)
    summed = spectra.read(path, "sum")
    assert np.array_equal(summed, 3 * FLAT) and np.allclose(summed.live_time, live.sum(axis=0).ravel())


@pytest.mark.parametrize(("name", "shape"), [("MAPS_RAW/data_a", (256, 9000, 9000)), ("counts", (9000, 9000, 256))])
def test_a_map_that_stores_nothing_is_refused(tmp_path, name, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, shape, "i2", chunks=True)
    with pytest.raises(spectra.DataError, match="81,000,000 pixels"):
        spectra.read(tmp_path / "a.h5")


DWELL, FLUX, ALIVE = np.random.default_rng(1).uniform(0.4, 1, (3, 12, 15))


@pytest.mark.parametrize(
    ("exposure", "beside"),
    [
        (DWELL, {"livetime": DWELL}),
        (DWELL, {"dwell_time": DWELL}),
        (FLUX, {"scalers/I0": 1e5 * FLUX}),
        (FLUX * DWELL, {"I0": FLUX * DWELL, "live_time": DWELL}),
        (FLUX * DWELL, {"I0": FLUX, "live_time": DWELL}),
        (FLUX * DWELL * ALIVE, {"i0": FLUX * DWELL, "live_time": DWELL * ALIVE, "real_time": DWELL}),
    ],
)
def test_the_exposure_beside_a_cube_is_divided_out(tmp_path, exposure, beside):
    counts = np.random.default_rng(0).poisson(1e3 * exposure[..., None] * FLAT[0])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"counts": counts, "energy": 1 + np.arange(256) / 20, **beside})

    def level(recipe):
        results = spectra.run({"preprocess": [{"bin": {"factor": 64}}], **recipe}, tmp_path / "a.h5")
        said = "Divided each spectrum by" in spectra.summary(results)
        return abs(np.corrcoef(results["pca/scores"][:, 0], exposure.ravel())[0, 1]), said

    assert level({}) == (pytest.approx(0, abs=0.3), True)
    assert level({"input": {"exposure": False}}) == (pytest.approx(1, abs=0.01), False)


def test_pixels_without_live_time_are_left_out(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"counts": CUBE, "live_time": 1.0 * CUBE.any(axis=2)})
    results = spectra.run({"preprocess": []}, tmp_path / "a.h5")
    assert np.array_equal(spectra.images(results)[0].isnull(), ~CUBE.any(axis=2))
    assert "Left out 8 pixels with no live time" in spectra.summary(results)


@pytest.mark.parametrize("key", ["file", "point"])
def test_a_table_of_positions_among_point_spectra_is_used(tmp_path, key):
    rows = [f"{key},X (mm),Y (mm)"]
    for point in np.random.default_rng(0).permutation(12):
        (tmp_path / f"scan2_{point + 1:03}.mca").write_bytes(amptek(FLAT[0] + point))
        rows.append(f"{f'scan2_{point + 1:03}.mca' if key == 'file' else point + 1},{point % 4 / 10},{point // 4 / 5}")
    (tmp_path / "stage.csv").write_text("\n".join(rows) + "\n", encoding="ascii")
    data = spectra.read(tmp_path)
    image = maps_of(data)[0].fold(data.values[:, 0] - FLAT[0, 0])
    assert np.array_equal(image, np.arange(12).reshape(3, 4))
    assert (image.x.units, image.x[-1], image.y[-1]) == ("mm", pytest.approx(0.3), pytest.approx(0.4))
    assert "from stage.csv" in data.attrs["notes"]


@pytest.mark.parametrize(("first", "placed"), [(1, 11), (0, 0)])
def test_numbered_positions_may_have_a_gap_but_no_other_start(tmp_path, first, placed):
    for point in range(12):
        (tmp_path / f"p{point + 1}.mca").write_bytes(amptek())
    rows = [f"{point % 4 if point else ''},{point // 4},{point + first}.0\n" for point in range(12)]
    (tmp_path / "stage.csv").write_text("x,y,Point\n" + "".join(rows), encoding="ascii")
    data = spectra.read(tmp_path)
    assert sum(len(one.y) for one in maps_of(data)) == placed
    assert placed or "Did not use the places in stage.csv" in data.attrs["notes"]


def test_a_place_that_is_no_number_is_named(tmp_path):
    for point in range(12):
        (tmp_path / f"p{point}.mca").write_bytes(amptek())
    rows = [f"p{point},{point % 4 if point else '#REF!'},{point // 4}\n" for point in range(12)]
    (tmp_path / "stage.csv").write_text("sample,x,y\n" + "".join(rows), encoding="ascii")
    assert "Did not use the places in stage.csv: '#REF!' in column 'x'" in spectra.read(tmp_path).attrs["notes"]


@pytest.fixture(scope="session")
def pixl(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pixl")
    with tarfile.open(shared / "real/xrf/study-pixl-crosshair/spectra.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_the_metals_of_pixls_target(shared, pixl):
    study = json.loads((shared / "real/xrf/studies.json").read_text(encoding="utf-8"))["study-pixl-crosshair"]
    given = {"signal": "sum", "calibration": {"gain": 0.008, "offset": -0.04}}
    recipe = {"input": given, "preprocess": ["lines", "scale"], "analyses": ["phases"]}
    results = spectra.run(recipe, pixl, samples=shared / "real/xrf" / study["positions"])
    points = results["samples/PMC"].values.astype(int)
    fits = pd.read_csv(shared / "real/xrf" / study["answer"], skiprows=1, skipinitialspace=True)
    fits = fits.groupby("PMC").mean(numeric_only=True).loc[points]
    assert len(points) == study["points"]
    for element, oxide in {"Ti": "TiO2", "Cr": "Cr2O3", "Ni": "NiO"}.items():
        assert np.corrcoef(results["table/values"].sel(variable=element), fits[f"{oxide}_int"])[0, 1] > 0.98
    label = pd.Series(results["phases/label"].values, points)
    metal = label.map(results["phases/elements"].to_series().str[:2]).where(label != label.mode()[0], "base")
    for element, listed in zip(["Ti", "Ni", "Cr"], study["inferred_points"].values(), strict=True):
        own = list(map(int, listed.split()))
        assert (metal[own] == element).mean() > 0.85  # the edges are gradual
        metal = metal.drop(own)
    assert (metal == "base").mean() > 0.95
    assert 0.02 < spectra.images(results).sel(variable="Ni").notnull().mean() < 0.5
