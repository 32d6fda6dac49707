import numpy as np
import pandas as pd
import pytest

import spectra
from tests import simulated
from tests.conftest import ROOT
from tests.io import writers


def write_spectra(folder, prefix, counts, gain=0.03):
    folder.mkdir(exist_ok=True)
    for number, row in enumerate(counts, 1):
        (folder / f"{prefix}{number}.mca").write_bytes(writers.amptek(row, gain))
    return folder


@pytest.fixture
def model(tmp_path):
    spectra.run(write_spectra(tmp_path / "a", "A", simulated.counts(30)), output=tmp_path / "model.h5", report=False)
    return tmp_path / "model.h5"


def test_new_samples_in_a_new_process(tmp_path, model, command):
    new = write_spectra(tmp_path / "b", "B", simulated.counts(5, seed=1), gain=0.03001)
    command("apply", model, new, "-o", "batch.h5")
    batch, alone = spectra.open_results(tmp_path / "batch.h5")["pca"], spectra.apply(model, new / "B3.mca")["pca"]
    assert list(batch.sample.values) == ["B1", "B2", "B3", "B4", "B5"]
    assert np.isfinite(batch.scores).all()
    np.testing.assert_allclose(alone.scores[0], batch.scores[2], rtol=1e-10)
    np.testing.assert_array_equal(batch.q_limit, spectra.open_results(model)["pca/q_limit_new"])
    np.testing.assert_allclose(spectra.contributions(model, new).q.sum("energy"), batch.q)


def test_training_samples_get_their_own_scores(tmp_path, model):
    np.testing.assert_allclose(
        spectra.apply(model, tmp_path / "a")["pca/scores"], spectra.open_results(model)["pca/scores"], atol=1e-9
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ch", writers.ch(), "GC traces"),
        ("a.mca", writers.amptek(), "does not cover"),
        ("a.mca", writers.amptek(gain=0), "axis of channel"),
    ],
)
def test_spectra_that_do_not_fit_are_refused(tmp_path, model, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(spectra.DataError, match=message):
        spectra.apply(model, tmp_path / name)


def test_tables_that_fit_and_do_not(tmp_path):
    table = pd.DataFrame(simulated.low_rank(5, 2, 0)(40) + 50, columns=["Fe", "Rb", "Sr", "Zr", "Nb"])
    table.assign(Ba=np.r_[1.0, [np.nan] * 39]).to_csv(tmp_path / "old.csv", index=False)
    model = spectra.run(tmp_path / "old.csv", output=tmp_path / "m.h5", report=False)
    assert "over half missing: Ba" in model.summary

    def apply(new):
        new.to_csv(tmp_path / "new.csv", index=False)
        return spectra.apply(tmp_path / "m.h5", tmp_path / "new.csv")["pca/scores"]

    np.testing.assert_allclose(apply(table.iloc[:, ::-1].assign(Cu=1)), model["pca/scores"], atol=1e-12)
    assert np.corrcoef(apply(table.assign(Nb=np.nan))[:, 0], model["pca/scores"][:, 0])[0, 1] > 0.9
    np.testing.assert_allclose(apply(table.drop(columns="Nb")), apply(table.assign(Nb=np.nan)))
    with pytest.raises(spectra.DataError, match=r"lacks variables.*Sr"):
        apply(table[["Fe", "Rb"]])
    with pytest.raises(spectra.DataError, match=r"Fe.*another unit"):
        apply(table.assign(Fe=table.Fe / 1e4))


@pytest.mark.parametrize("stages", [None, ["lines", "scale"]])
def test_two_beams_in_one_model(tmp_path, stages):
    low, high = simulated.counts(12), 30 * simulated.counts(12, seed=1)
    (tmp_path / "in").mkdir()
    for number in range(12):
        (tmp_path / "in" / f"{number:02d}.pdz").write_bytes(
            writers.pdz25([(15, low[number]), (40, high[number])], 0.03, 0)
        )
    results = spectra.run(
        {"input": {"signal": ["15 kV", "40 kV"]}, "preprocess": stages}, tmp_path / "in", output=tmp_path / "m.h5"
    )
    assert list(np.unique(results["pca/signal"])) == ["15 kV", "40 kV"]
    assert results["pca/eigenvalues"].sum() == pytest.approx(2)
    np.testing.assert_allclose(
        spectra.apply(tmp_path / "m.h5", tmp_path / "in")["pca/scores"], results["pca/scores"], atol=1e-9
    )


@pytest.mark.parametrize("name", ["both.h5", "both.csv"])
def test_two_beams_survive_convert(tmp_path, command, name):
    rng = np.random.default_rng(0)
    for number in range(8):
        beams = [(voltage, rng.poisson(writers.COUNTS * voltage)) for voltage in (15, 40)]
        (tmp_path / f"{number}.pdz").write_bytes(writers.pdz25(beams, 0.03, 0))
    exports, signals = str(tmp_path / "*.pdz"), ["15 kV", "40 kV"]
    command("convert", exports, "--signal", signals[0], "--signal", signals[1], "-o", name)
    before, after = spectra.read(exports, signals), spectra.read(tmp_path / name)
    for part in (lambda data: data, lambda data: data.energy, lambda data: data["signal"]):
        np.testing.assert_array_equal(part(before), part(after))
    fitted = spectra.run(tmp_path / name, output=tmp_path / "m.h5", report=False)
    for new in (exports, tmp_path / name):
        np.testing.assert_allclose(spectra.apply(tmp_path / "m.h5", new)["pca/scores"], fitted["pca/scores"], atol=1e-9)
    with pytest.raises(spectra.DataError, match="side by side"):
        spectra.read(tmp_path / name, signal=0)


def test_separate_files_pair_through_the_sheet(shared, tmp_path):
    folder = shared / "real/xrf/study-mudrock"
    stems = [path.stem for path in folder.rglob("*.CSV")]
    pd.DataFrame({"sample": stems, "rock": [stem[4:].partition("-IVSD")[0] for stem in stems]}).to_csv(
        tmp_path / "s.csv", index=False
    )
    results = spectra.run({"input": {"signal": ["15 kV", "40 kV"], "pair": "rock"}}, folder, samples=tmp_path / "s.csv")
    assert results["pca/scores"].shape[0] == 26
    assert results["samples/file [40 kV]"].sel(sample="W8") == "MS40W8-IVSD-TR.CSV"


def test_vendor_peak_lists_as_model_and_as_new_runs(tmp_path):
    rng = np.random.default_rng(0)

    def write(name, extra=()):
        rows = [
            f"{time + rng.normal(0, 0.005):.3f},{area * rng.lognormal(0, 0.03):.2f}"
            for time, area in [*simulated.PEAKS.items(), *extra]
        ]
        (tmp_path / name).write_text("\n".join(["RT (min),Area", *rows, ""]), encoding="utf-8")

    for number in range(12):
        write(f"old{number}.csv")
    write("new.csv", [(9.5, 30)])
    assert spectra.run({}, str(tmp_path / "old*"), output=tmp_path / "m.h5", report=False)["table/values"].shape == (
        12,
        6,
    )
    assert spectra.apply(tmp_path / "m.h5", tmp_path / "new.csv")["samples/alert"].item().startswith("new peak at 9.")


def test_a_file_of_format_1_still_opens_and_applies():
    path = ROOT / "tests/pipeline/format-1.h5"
    saved, applied = spectra.open_results(path), spectra.apply(path, ROOT / "data/porcelain.csv")
    assert saved.format_version == 1
    np.testing.assert_allclose(applied["pca/scores"], saved["pca/scores"], atol=1e-9)
    np.testing.assert_array_equal(applied["classify/predicted"][36:], saved["classify/predicted"][36:])
