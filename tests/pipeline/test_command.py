import hashlib
import os

import h5py
import numpy as np
import pytest
import xarray as xr
import yaml

import spectra
from spectra.report.html import page
from tests import simulated
from tests.conftest import ROOT
from tests.io import writers

OBSIDIAN = ROOT / "data/obsidian"


def test_run_with_no_options(tmp_path, command):
    done = command("run", OBSIDIAN)
    assert all(
        words in done.stdout
        for words in ("Read 42 samples", "crop, despike, drift, normalize, snip, scale", "PC1", "results.h5")
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results.h5", "results.html"]
    with xr.open_datatree(tmp_path / "results.h5", engine="h5netcdf") as tree:
        assert tree["pca/loadings"].dims == ("component", "energy")
        assert tree["pca/energy"].units == "keV"
        assert tree["samples/in_reference"].dtype == bool
        assert tree["samples/checksum"][0] == "sha256:" + hashlib.sha256((OBSIDIAN / "A1.mca").read_bytes()).hexdigest()
        xr.testing.assert_equal(tree["pca"].dataset, spectra.open_results(tmp_path / "results.h5")["pca"].dataset)
    with h5py.File(tmp_path / "results.h5") as file:
        recipe = file.attrs["recipe"]
        assert yaml.safe_load(recipe)["preprocess"][4]["snip"]["half_window"] > 5
        scores = file["pca/scores"][:]
    (tmp_path / "again.yaml").write_text(recipe, encoding="utf-8")
    np.testing.assert_allclose(spectra.run(tmp_path / "again.yaml")["pca/scores"], scores, atol=1e-9)
    assert "results of `spectra run`" in command("info", "results.h5").stdout


def test_outputs_are_replaced_only_by_force_and_inputs_never(tmp_path, command):
    cube = simulated.write_cube(tmp_path / "cube.h5", simulated.counts(8))
    before = cube.read_bytes()
    for name in ("out.h5", "out.html"):
        (tmp_path / name).write_text("mine", encoding="utf-8")
    assert "--force" in command("run", cube, "-o", "out.h5", status=2).stderr
    assert "is an input" in command("run", ".", "-o", cube, "--force", "--skip-bad", status=2).stderr
    assert cube.read_bytes() == before
    (tmp_path / "out.h5").unlink()
    assert "out.html exists" in command("run", cube, "-o", "out.h5").stderr
    assert (tmp_path / "out.html").read_text(encoding="utf-8") == "mine"


def test_a_bad_file_stops_the_run_or_is_listed(tmp_path, command):
    (tmp_path / "in").mkdir()
    for number, counts in enumerate(simulated.counts(6)):
        (tmp_path / "in" / f"{number}.mca").write_bytes(writers.amptek(counts)[: 900 if number == 2 else None])
    assert "2.mca" in command("run", "in", status=1).stderr
    assert not (tmp_path / "results.h5").exists()
    assert "Cannot be read" in command("info", "in").stdout
    command("run", "in", "--skip-bad", "--no-report")
    assert "cut short" in spectra.open_results(tmp_path / "results.h5")["samples/skipped_reason"].item()


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("analyses: [{cluster: {name: traces}}]", "two results would be called 'traces'"),
        ("preproces: []", "Did you mean 'preprocess'"),
        ("preprocess: [{snpi: {}}]", "Did you mean 'snip'"),
        ("preprocess: [{snip: {halfwindow: 3}}]", "Did you mean 'half_window'"),
        ("preprocess: [{scale: {method: unit}}]", "'auto', 'pareto'"),
        ("preprocess: [{crop: {low: 5, high: 1}}]", "less than high"),
        ("pca: {components: 0}", "greater than 0"),
        ("pca: {components: 2, variance: 0.9}", "only one"),
        ("pca: {}\npca: {}", "given twice"),
        ("pca: [", "line 1"),
        ("analyses: [{cluster: {method: ward, metric: cosine}}]", "Euclidean"),
        ("analyses: [cluster, cluster]", "another name"),
        ("analyses: [{classify: {label: foldr}}]", "Did you mean 'folder'"),
    ],
)
def test_recipe_faults_are_explained(tmp_path, recipe, message):
    (tmp_path / "r.yaml").write_text(recipe, encoding="utf-8")
    with pytest.raises(spectra.UsageError, match=message):
        spectra.run(tmp_path / "r.yaml", OBSIDIAN)


@pytest.mark.parametrize(
    ("technique", "data"), [("edxrf", "obsidian"), ("gc", "beer/new.csv.xz"), ("table", "porcelain.csv")]
)
def test_init_prints_the_default_recipe(tmp_path, command, technique, data):
    (tmp_path / "r.yaml").write_text(command("init", technique).stdout, encoding="utf-8")
    given, default = spectra.run(tmp_path / "r.yaml", ROOT / "data" / data), spectra.run(ROOT / "data" / data)
    np.testing.assert_array_equal(given["pca/scores"], default["pca/scores"])


def test_a_failure_while_drawing_leaves_the_results(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "catalogue", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        spectra.run(OBSIDIAN, output=tmp_path / "r.h5")
    assert [path.name for path in tmp_path.iterdir()] == ["r.h5"]
    assert spectra.open_results(tmp_path / "r.h5")["pca/scores"].shape[0] == 42


def test_works_in_an_ascii_locale(tmp_path, command):
    (tmp_path / "t.csv").write_text("name,Fe,景德镇,Rb/Sr\né,1,2,3\n样,2,1,5\nc,4,4,4\nd,5,9,1\n", encoding="utf-8")
    command("run", "t.csv", env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert "景德镇" in (tmp_path / "results.html").read_text(encoding="utf-8")
