"""What an export holds besides the tables of the analyses."""

import numpy as np
import pandas as pd

import spectra
from spectra.io import results as results_file
from tests import simulated


def test_the_peaks_of_every_run_are_exported(tmp_path):
    results = spectra.run(simulated.write_traces(tmp_path / "runs", simulated.traces(5)[0]))
    peaks = pd.read_csv(spectra.export(results, tmp_path / "export") / "peaks.csv")
    assert peaks.groupby("run").size().tolist() == [len(simulated.PEAKS)] * 5


def test_results_that_stay_in_their_file_export_the_same(tmp_path, monkeypatch):
    data = simulated.labelled(simulated.counts(40), site=np.repeat(["north", "=south"], 20))
    spectra.run({"preprocess": [], "pca": {"components": 2}}, data, output=tmp_path / "r.h5", report=False)
    whole = spectra.export(tmp_path / "r.h5", tmp_path / "whole")
    monkeypatch.setattr(results_file, "LONG", 10)
    monkeypatch.setattr(results_file, "RESULT_ROWS", 16)
    streamed = spectra.export(tmp_path / "r.h5", tmp_path / "streamed")
    for name in ("pca.csv", "samples.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(streamed / name), pd.read_csv(whole / name), check_like=True)
    assert not pd.read_csv(whole / "pca_energy.csv").columns.str.contains("contribution").any()
