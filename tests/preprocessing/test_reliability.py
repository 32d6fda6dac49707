"""Along a core, elements that are only noise do not lead."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter

import spectra
from spectra.preprocessing.reliability import step_correlation
from tests.simulated import write_table


def core(correlations, rows):
    noise = np.random.default_rng(0).normal(size=(len(correlations), rows))
    return np.transpose([lfilter([1], [1, -one], own) for one, own in zip(correlations, noise, strict=True)])


def test_the_correlation_is_found_in_any_order_of_rows():
    values, depth = core([0, 0.5, 0.9], 4000), np.arange(4000.0)
    values[::50, 1] = np.nan
    shuffled = np.random.default_rng(0).permutation(4000)
    for rows, positions in [(values, -depth), (values, depth % 500), (values[shuffled], depth[shuffled])]:
        assert step_correlation(rows, positions) == pytest.approx([0, 0.5, 0.9], abs=0.05)


@pytest.mark.parametrize(("title", "leader"), [("Depth (cm)", 3), ("day", 0)])
def test_shared_noise_does_not_lead_a_core(tmp_path, title, leader):
    noise, signal = core([0, 0.95], 300).T
    values = np.c_[noise, noise, noise, signal, signal] + np.random.default_rng(1).normal(0, 0.1, (300, 5))
    path = write_table(tmp_path / "core.csv", 50 + values, **{title: np.arange(300) / 2})
    results = spectra.run({"input": {"labels": [title]}}, path, output=tmp_path / "out.h5", report=False)
    assert abs(results["pca/loadings"][0, leader]) > 0.5
    assert np.allclose(spectra.apply(tmp_path / "out.h5", path)["pca/scores"], results["pca/scores"])


def test_real_elements_lead_the_itrax_core(shared):
    study = json.loads((shared / "real/xrf/studies.json").read_text(encoding="utf-8"))["study-itrax-core"]
    loadings = spectra.run(shared / "real/xrf" / study["table"])["pca/loadings"].to_pandas().abs()
    for component in (1, 2):
        assert min(map(study["correlation_between_scans"].get, loadings.loc[component].nlargest(3).index)) > 0.5
