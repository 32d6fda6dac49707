import numpy as np
import pytest

import spectra
from data.simulate import fluorescence
from tests.simulated import ENERGY, USUAL, labelled


def test_line_areas_follow_the_total_counts_only_where_the_exposure_varies():
    rng = np.random.default_rng(0)
    lines, scatter = fluorescence(ENERGY, USUAL, scatter=0), fluorescence(ENERGY, {})
    amounts = rng.lognormal(0, 0.3, (30, 1))

    def summary(rates):
        return spectra.summary(spectra.run({"preprocess": ["lines", "scale"]}, labelled(rng.poisson(rates))))

    assert "follows" not in summary(amounts * lines + scatter)
    assert "follows" not in summary(amounts * lines + scatter / amounts)  # a heavier matrix scatters less
    assert "PC1 follows the total counts" in summary(amounts * (lines + scatter))


@pytest.mark.parametrize("study", ["study-reference-soils", "study-mudrock/Major"])
def test_real_matrices_and_their_dead_times_are_not_put_down_to_the_measurement(shared, study):
    assert "follows" not in spectra.summary(spectra.run(shared / "real/xrf" / study))


def test_a_continuum_that_varies_with_some_lines_is_chemistry():
    rng = np.random.default_rng(0)
    iron, rest = fluorescence(ENERGY, {"Fe": 2e5}), fluorescence(ENERGY, USUAL | {"Fe": 0}, scatter=0)
    counts = rng.poisson(rng.lognormal(0, 0.3, (30, 1)) * iron + rest)
    assert "follows" not in spectra.summary(spectra.run(labelled(counts)))
