import csv
import html
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import spectra
from spectra.cli import app
from spectra.report.figures.files import write_figures
from tests import simulated

NAMES = ["</script><img src=x onerror=alert(1)>", "=HYPERLINK(1)", "$a_{$ 景德镇", "é & ü"]
ANALYSES = [
    {"classify": {"label": "kind"}},
    {"regress": {"response": "depth"}},
    "factor",
    "cluster",
    "mds",
    {"effects": {"factors": ["kind"]}},
    {"correspondence": {"method": "multiple", "bins": 2}},
    {"consistency": {"group": "kind", "order": "depth"}},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    table = pd.DataFrame(simulated.low_rank(6, 3, 0)(40), columns=["$x^$", "<b>", "=1+1", "Rb/Sr", "u", "v"])
    table.iloc[:4, 1] += [40, -40, 30, -30]
    names = NAMES + [f"s{row}" for row in range(36)]
    table.assign(name=names, kind=["$<i>$", "_景"] * 20, depth=np.arange(40.0)).to_csv(folder / "t.csv", index=False)
    recipe = {"input": {"reference": "s*"}, "pca": {"components": 3}, "analyses": ANALYSES}
    spectra.run(recipe, folder / "t.csv", output=folder / "r.h5")
    return folder


def test_figures_as_files(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = ["-o", "again.html", "--figures", "figures", "-e", "u/v", "-e", "Rb/Sr"]
    assert CliRunner().invoke(app, ["report", str(folder / "r.h5"), *options], catch_exceptions=False).exit_code == 0
    files = list((tmp_path / "figures").iterdir())
    assert len(files) >= 20
    shown = {file.stem: set(ElementTree.parse(file).getroot().itertext()) for file in files}
    assert {"$<i>$", "_景"} <= shown["scores"]
    assert {"u / v", "Rb/Sr"} <= shown["pair"]
    assert "<b>" in shown["contributions"]


@pytest.mark.parametrize(("kind", "signature"), [("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_other_formats(tmp_path, kind, signature):
    results = spectra.run({"pca": {"components": 1}}, simulated.low_rank(6, 1, 0)(20))
    assert {file.read_bytes()[:4] for file in write_figures(results, tmp_path, kind)} == {signature}


def test_figures_take_an_axes(folder):
    ax = Figure().add_subplot()
    assert spectra.figures.scores(spectra.open_results(folder / "r.h5"), ax=ax, x=2, y=3) is ax
    assert ax.get_xlabel().startswith("PC2 (")


def test_exports_keep_names_as_text(folder, tmp_path):
    spectra.export(folder / "r.h5", tmp_path / "r.xlsx")
    with ZipFile(tmp_path / "r.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())
    sheet = pd.read_excel(tmp_path / "r.xlsx", "pca", engine="calamine")
    assert list(sheet["sample"][:4]) == NAMES
    np.testing.assert_allclose(sheet["PC2"], spectra.open_results(folder / "r.h5")["pca/scores"][:, 1])
    with (spectra.export(folder / "r.h5", tmp_path / "tables") / "table.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.reader(file))
    assert rows[2][0] == "'=HYPERLINK(1)"
    assert "'=1+1" in rows[0]


def test_the_report_of_new_samples(folder, tmp_path):
    spectra.apply(folder / "r.h5", folder / "t.csv", output=tmp_path / "new.h5")
    page = (tmp_path / "new.html").read_text(encoding="utf-8")
    assert all(f'id="{name}"' in page for name in ("scores", "pair", "classify-memberships"))


def test_a_large_run_keeps_the_worst_and_says_what_share_of_the_rest(tmp_path):
    values = simulated.low_rank(40, 3, 0)(70_000)
    values[54_321, 7] += 60
    path = simulated.write_cube(tmp_path / "a.h5", values, energy=None)
    results = spectra.run({"preprocess": [], "pca": {"components": 3}}, path, output=tmp_path / "r.h5")
    rows = results["traces/row"].values
    assert 54_321 in rows and len(rows) <= 240 and np.diff(rows).max() < 1500
    np.testing.assert_allclose(results["traces/read/values"], values[rows], rtol=1e-6)
    assert (tmp_path / "r.html").stat().st_size < 8e6
    assert f"Spectra are kept for {len(rows)} of 70,000 samples" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_the_recipe_in_a_report_runs_from_its_folder_and_names_no_other(tmp_path):
    (tmp_path / "t.csv").write_text("name,Fe,Cu,Zn\na,1,2,3\nb,4,1,5\nc,6,7,2\nd,8,9,10\n", encoding="utf-8")
    first = spectra.run({}, tmp_path / "t.csv", output=tmp_path / "out" / "r.h5")
    page = (tmp_path / "out" / "r.html").read_text(encoding="utf-8")
    assert tmp_path.name not in page
    recipe = html.unescape(page.rpartition("<pre>")[2].partition("</pre>")[0])
    (tmp_path / "out" / "recipe.yaml").write_text(recipe, encoding="utf-8")
    np.testing.assert_allclose(spectra.run(tmp_path / "out" / "recipe.yaml")["pca/scores"], first["pca/scores"])
