"""What an export holds besides the tables of the analyses."""

import pandas as pd

import spectra
from tests import simulated


def test_the_peaks_of_every_run_are_exported(tmp_path):
    results = spectra.run(simulated.write_traces(tmp_path / "runs", simulated.traces(5)[0]))
    peaks = pd.read_csv(spectra.export(results, tmp_path / "export") / "peaks.csv")
    assert peaks.groupby("run").size().tolist() == [len(simulated.PEAKS)] * 5
