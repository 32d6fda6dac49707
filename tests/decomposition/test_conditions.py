import numpy as np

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
    assert "PC1 follows the total counts" in summary(amounts * (lines + scatter))
