"""Every stage and analysis beside its peer: through Python, and small and large through the command line."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import peers
import xarray as xr
from timing import HERE, WORK, best, command, heading, python, row, workload

import spectra
from spectra.analyses import ANALYSES
from spectra.preprocessing import STAGES

SMALL = 57


class Feature(NamedTuple):
    peer: str  # the function in peers.py
    library: str
    key: str
    params: dict[str, Any]
    large: int
    data: str = "spectra"


FEATURES = [
    Feature("snip", "PyMca", "snip", {"half_window": 24, "smooth": False}, 21_000),
    Feature("asls", "pybaselines", "asls", {"lam": 1e6, "p": 0.01}, 4300),
    Feature("arpls", "pybaselines", "arpls", {"lam": 1e6}, 4300),
    Feature("airpls", "pybaselines", "airpls", {"lam": 1e6}, 4300),
    Feature("crop", "NumPy", "crop", {"low": 1, "high": 30.7}, 21_000),
    Feature("scale", "scikit-learn", "scale", {}, 21_000),
    Feature("normalize", "scikit-learn", "normalize", {}, 21_000),
    Feature("transform", "NumPy", "transform", {}, 21_000),
    Feature("savgol", "SciPy", "savgol", {"window": 11}, 21_000),
    Feature("binning", "NumPy", "bin", {"factor": 4}, 21_000),
    Feature("drift", "msalign", "drift", {}, 530),
    Feature("lines", "PyMca", "lines", {}, 21_000),
    Feature("align", "msalign", "align", {}, 130, "traces"),
    Feature("peaks", "SciPy", "peaks", {}, 330, "traces"),
    Feature("pca", "scikit-learn", "pca", {"components": 10}, 21_000),
    Feature("lda", "scikit-learn", "classify", {"label": "y", "method": "lda", "components": 10}, 2300),
    Feature("forest", "scikit-learn", "classify", {"label": "y", "method": "forest"}, 2300, "table"),
    Feature("plsda", "scikit-learn", "classify", {"label": "y", "method": "plsda", "components": 5}, 2300),
    Feature(
        "mahalanobis", "scikit-learn QDA", "classify", {"label": "y", "method": "mahalanobis", "components": 10}, 2300
    ),
    Feature("pls", "scikit-learn", "regress", {"response": "y", "cv": 10}, 1100),
    Feature("pcr", "scikit-learn", "regress", {"response": "y", "method": "pcr", "cv": 10}, 530),
    Feature("factor", "scikit-learn", "factor", {"factors": 4, "method": "ml"}, 2300, "table"),
    Feature("ward", "fastcluster", "cluster", {"clusters": 5}, 4300, "table"),
    Feature("kmeans", "scikit-learn", "cluster", {"method": "kmeans", "clusters": 5}, 21_000, "table"),
    Feature("two_step", "scikit-learn", "cluster", {"method": "two_step", "clusters": 5}, 210_000, "table"),
    Feature("classical", "scikit-learn", "mds", {}, 2300, "table"),
    Feature("nonmetric", "scikit-learn", "mds", {"method": "nonmetric"}, 430, "table"),
    Feature("correspondence", "prince", "correspondence", {}, 21_000, "table"),
]


def source(kind: str, samples: int) -> Path:
    if kind == "spectra":
        return workload("xrf-h5", samples, 1900, 23)
    path = WORK / f"{kind}-{samples}.h5"
    if not path.exists():
        if kind == "traces":
            data = spectra.read(workload("gc-csv", samples, 17_000, 23))
        else:
            data = spectra.read(workload("xrf-h5", samples, 240, 23))[:, 5:125].coarsen(energy=5).sum()
        with h5py.File(path, "w") as file:
            file["counts"], file[data.dims[1]] = data.values, data[data.dims[1]].values
    return path


def in_python(feature: Feature, data: xr.DataArray, y: np.ndarray | None) -> Any:
    if feature.key in STAGES:
        return lambda: STAGES.create(feature.key, feature.params).fit_transform(data)
    if feature.key == "pca":
        return lambda: spectra.PCA(**feature.params).fit_transform(data)
    if feature.key == "classify":  # scaling is refitted in each fold, as the peer's is, which takes a recipe
        return None
    return lambda: ANALYSES.create(feature.key, feature.params).fit(data, y)


def recipe_of(feature: Feature, y: np.ndarray | None) -> dict[str, Any]:
    if feature.key in STAGES:
        return {"preprocess": [{feature.key: feature.params}]}
    if feature.key == "pca":
        return {"preprocess": [], "pca": feature.params}
    recipe = {
        "preprocess": ["scale"] * (feature.key == "classify"),
        "pca": {"components": 2},
        "analyses": [{feature.key: feature.params}],
    }
    if y is not None:
        pd.DataFrame({"sample": range(len(y)), "y": y}).to_csv(WORK / "sheet.csv", index=False)
        recipe["input"] = {"samples": str(WORK / "sheet.csv")}
    return recipe


def features(only: list[str]) -> None:
    heading(
        "Features: seconds, and times faster than the peer",
        "Feature",
        "Peer",
        "Large",
        "Python, large",
        "Command, small",
        "Command, large",
    )
    for feature in FEATURES:
        if only and feature.peer not in only:
            continue
        cells = {}
        for size in (SMALL, feature.large):
            path = source(feature.data, size)
            data = spectra.read(path).compute()
            data = data.astype(np.float32) if size > 5000 else data
            y = {"classify": peers.classes(size), "regress": peers.response(data.values)}.get(feature.key)
            recipe = recipe_of(feature, y)
            ours = in_python(feature, data, y) or (lambda recipe=recipe, path=path: spectra.run(recipe, path))
            if size != SMALL:
                cells["python", size] = best(ours, partial(getattr(peers, feature.peer), data.values), rounds=2)
            verb = "convert" if feature.key in STAGES else "run"
            cells["command", size] = best(
                command(verb, path, recipe), python(HERE / "peers.py", feature.peer, path), rounds=2
            )
        shown = {key: f"{mine:.2g} ({theirs / mine:.1f}x)" for key, (mine, theirs) in cells.items()}
        order = [("python", feature.large), ("command", SMALL), ("command", feature.large)]
        row(feature.peer, feature.library, f"{feature.large:,}", *(shown.get(key, "") for key in order))
