"""The page in a real browser."""

import base64
import json
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import spectra
from spectra.report.figures.drawing import outline
from tests.report.browser import chromium
from tests.report.conftest import HOSTILE, SOURCES

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def reader():
    with chromium() as reader:
        yield reader


@pytest.fixture
def page(reader, provenance):
    """Opened once for the tests that follow one another."""
    address = provenance / "r.html"
    yield reader if reader.driver.current_url == address.as_uri() else reader.open(address)
    assert reader.driver.get_log("browser") == []


def named_markers(page, provenance):
    """Each sample's place on the screen in the plot of scores, found by its values."""
    pca, markers = spectra.open_results(provenance / "r.h5")["pca"], page.markers("scores")
    misses = np.abs(pca["scores"].values[:, None, :2] - markers[:, :2]).sum(axis=2)
    assert misses.min(axis=1).max() < 1e-4
    return pd.DataFrame(markers[misses.argmin(axis=1), 2:], pca["sample"].values)


def test_pointing_at_a_sample_in_a_crowd_names_it_and_clicking_chooses_it(page, provenance):
    places = named_markers(page, provenance)
    gaps = np.sort(np.linalg.norm(places.values[:, None] - places.values, axis=2), axis=1)[:, 1]
    crowded = places[(gaps > 0.1) & (gaps < 3)]  # their markers overlap
    assert len(crowded) > 30
    for name, at in crowded[:30].iterrows():
        assert page.point(at.values) == name
    name, at = crowded.index[-1], crowded.values[-1]
    page.click(at)
    assert page.texts("#chosen-name") == page.texts("tr.chosen td:first-child") == [name]
    np.testing.assert_allclose(page.centre("#scores .ring"), at, atol=1)


def test_a_sample_chosen_in_the_summary_or_the_table_is_marked_everywhere(page, provenance):
    page.press("#answer a[data-row='1']")
    assert page.texts("#chosen-name") == page.texts("tr.chosen td:first-child") == [HOSTILE[1]]
    assert "Rb high" in page.find("#chosen-verdicts").text
    bars = page.run("return document.querySelector('#contributions .plot').data[0].x")
    assert np.argmax(np.abs(bars)) == 0
    page.find("#find").send_keys("8325700")
    assert page.texts("#sample-table td:first-child") == ["s78"]
    assert "8325700" in page.texts("#sample-table td")
    page.press("#sample-table tbody td")
    at = named_markers(page, provenance).loc["s78"]
    np.testing.assert_allclose(page.centre("#scores .ring"), at, atol=1)
    assert all(len(page.boxes(f"#{figure} .ring")) == 1 for figure in ("pair", "class-fit", "loadings"))


def test_the_table_sorts_and_compares_numbers(page, provenance):
    table = pd.read_csv(provenance / "t.csv", index_col="name")
    page.find("#find").clear()
    page.select("all-samples", "Column", "Sr")
    page.find("#find").send_keys("> 200")
    heading = f"#sample-table th:nth-child({page.texts('#sample-table th').index('Sr') + 1}) button"
    for _ in range(2):
        page.press(heading)
    high = table["Sr"][table["Sr"] > 200].sort_values(ascending=False)
    assert page.texts("#sample-table td:first-child") == list(high.index[:12])
    assert page.find("#rows-shown").text.endswith(f" of {len(high)}")


def test_zooming_keeps_the_names_right_and_a_double_click_goes_back(page, provenance):
    whole, at = page.layout("scores")["xaxis"]["range"], named_markers(page, provenance).loc["s100"].values
    chosen = page.texts("#chosen-name")
    page.drag(at - 25, at + 25)
    low, high = page.layout("scores")["xaxis"]["range"]
    assert high - low < 0.1 * np.ptp(whole)
    assert page.texts("#chosen-name") == chosen
    scores, markers = spectra.open_results(provenance / "r.h5")["pca/scores"], page.markers("scores")
    at = markers[np.abs(markers[:, :2] - scores.sel(sample="s100").values[:2]).sum(axis=1).argmin(), 2:]
    assert page.point(at) == "s100"
    for _ in range(20):  # on a busy machine, two clicks can come too far apart to be a double one
        page.click(page.boxes("#scores .nsewdrag")[0, :2] + 3, times=2)
        if page.layout("scores")["xaxis"]["range"] != [low, high]:
            break
    assert page.layout("scores")["xaxis"]["range"] == pytest.approx(whole)


def test_any_ratio_is_plotted_with_the_ellipses_of_the_paper_figure(page, provenance):
    for label, option in [("Across", "Rb"), ("Across, over", "<b>Zr</b>"), ("Up", "Y"), ("Up, over", "–")]:
        page.select("pair", label, option)
    assert page.texts("#pair .xtitle") == ["Rb / <b>Zr</b>"]
    assert set(SOURCES) <= {text[1:] for text in page.texts("#pair .legend button")}
    traces = page.run("return document.querySelector('#pair .plot').data.slice(0, 2)")
    own = pd.read_csv(provenance / "t.csv").query("source == '<i>'")
    points = np.column_stack([own["Rb"] / own["<b>Zr</b>"], own["Y"]])
    np.testing.assert_allclose(np.column_stack([traces[0]["x"], traces[0]["y"]]), points, rtol=1e-5)
    edge = outline(points, np.full(2, page.layout("pair")["xaxis"]["type"] == "log"))
    np.testing.assert_allclose([np.ptp(traces[1][side]) for side in "xy"], np.ptp(edge, axis=0), rtol=0.01)
    page.select("pair", "Colour by", "sample site")
    assert {"lower", "upper"} <= {text[1:] for text in page.texts("#pair .legend button")}


def test_users_text_stays_text_and_nothing_is_fetched(page, provenance):
    assert set(HOSTILE) <= set(page.texts("#answer a")) & set(page.texts("#scores .label, #class-fit .label"))
    assert "<b>Zr</b>" in page.texts("#correlation .ytick")
    assert not page.texts("img, svg a, a[href^=http]")
    events = [json.loads(entry["message"])["message"] for entry in page.driver.get_log("performance")]
    requests = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    fetched = {request["request"]["url"] for request in requests if request["documentURL"].startswith("file:")}
    assert {url for url in fetched if not url.startswith(("data:", "blob:"))} == {(provenance / "r.html").as_uri()}


def test_print_has_every_verdict_with_its_cause_and_the_plots(page, provenance):
    printed = page.send("Page.printToPDF", {"paperWidth": 8.27, "paperHeight": 11.69})
    text = " ".join(
        " ".join(one.extract_text() for one in PdfReader(BytesIO(base64.b64decode(printed["data"]))).pages).split()
    )
    plots, _, verdicts = text.partition("Every verdict")
    assert all(title in plots for title in ("PC1 (", "Best class", "Sample, in order"))
    assert {f"s{row}" for row in range(3, 300)} <= set(verdicts.split())
    status = spectra.open_results(provenance / "r.h5")["pca/status"].values
    assert verdicts.split().count("warning") == (status == "warning").sum()
    assert verdicts.count("Rb high") >= 3
    assert verdicts.count("highlands") >= 270  # no word is broken up


def test_on_a_phone_verdicts_come_first_and_a_tap_shows_a_run_and_its_smallest_peak(reader, brewery):
    page = reader.open(brewery / "r.html", phone=True)
    assert page.texts("#answer h2")[0] == "Unusual samples"
    assert page.run("return document.documentElement.scrollWidth") <= 390
    page.show("#consistency-q .plot")
    assert np.ptp(page.boxes("#consistency-q .ytitle")[0, ::2]) >= 12
    results = spectra.open_results(brewery / "r.h5")
    markers, q = page.markers("consistency-q"), results["pca/q"].sel(sample="week44").item()
    page.tap(markers[np.abs(markers[:, 1] - q).argmin(), 2:])
    assert page.find("#chosen-name").text == "week44"
    own = page.run("return Array.from(document.querySelector('#spectrum .plot').data.at(-1).y)")
    trace = results["traces/read/values"].values[list(results["traces/name"].values).index("week44")]
    np.testing.assert_allclose(own, trace, atol=0.3 * np.median(np.abs(np.diff(trace))))
    page.tap(page.centre("#close"))

    peaks = results["peaks"].to_dataset().to_dataframe().query("run == 'week44'").reset_index()
    smallest = peaks.loc[peaks["area"].idxmin()]
    row = f"#peaks table > tr:nth-of-type({smallest.name + 1}) td"
    page.show(row)
    page.tap(page.centre(row))
    low, high = page.layout("peaks")["xaxis"]["range"]
    assert low < smallest["start"] < smallest["end"] < high < low + 1
    left, _, right, _ = page.boxes("#peaks .nsewdrag")[0]
    label = page.boxes("#peaks .label")[page.texts("#peaks .label").index(smallest["compound"])]
    assert label[::2].mean() == pytest.approx(np.interp(smallest["time"], [low, high], [left, right]), abs=1.5)
    assert page.driver.get_log("browser") == []
