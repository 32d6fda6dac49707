import numpy as np
import pandas as pd
import pytest

import spectra

HOSTILE = ["</script><img src=x onerror=alert(1)>", "<a href='http://localhost:1'>a</a> &amp;", "$a_{$ 景德镇 %{x}"]
ELEMENTS = ["Rb", "Sr", "<b>Zr</b>", "Nb", "Y"]
SOURCES = [f"The obsidian source called number {number:02} in the northern highlands" for number in range(14)] + ["<i>"]


@pytest.fixture(scope="session")
def provenance(tmp_path_factory):
    """Simulated: 15 crowded sources with long names, and some finds. The first three fit no source."""
    folder, rng = tmp_path_factory.mktemp("provenance"), np.random.default_rng(0)
    codes = np.arange(300) % 15
    table = pd.DataFrame(np.exp(rng.normal(5, 0.2, (15, 5))[codes] + rng.normal(0, 0.05, (300, 5))), columns=ELEMENTS)
    table.iloc[:3, 0] *= [9, 8, 7]
    table.insert(0, "name", HOSTILE + [f"s{row}" for row in range(3, 300)])
    table["source"] = np.where(np.arange(300) < 8, "", np.array(SOURCES)[codes])
    table["northing"], table["sample site"] = 8325622 + np.arange(300), ["upper", "lower"] * 150
    table.to_csv(folder / "t.csv", index=False)
    recipe = {
        "input": {"variables": ELEMENTS},
        "analyses": [{"classify": {"label": "source", "method": "lda", "cv": 3}}],
    }
    spectra.run(recipe | {"pca": {"components": 3}}, folder / "t.csv", output=folder / "r.h5")
    return folder


@pytest.fixture(scope="session")
def brewery(tmp_path_factory, request):
    """The simulated weekly batches of beer, and the autumn's judged by them."""
    folder, root = tmp_path_factory.mktemp("brewery"), request.config.rootpath
    spectra.run(root / "configs/beer-batches.yaml", output=folder / "good model.h5", report=False)
    beer = root / "data/beer"
    spectra.apply(
        folder / "good model.h5", beer / "new.csv.xz", samples=beer / "new-samples.csv", output=folder / "r.h5"
    )
    return folder
