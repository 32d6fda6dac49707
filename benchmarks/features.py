"""Every stage and analysis that has a peer, beside it: small and large, through Python and the command line.

`phases` is in maps.py. Small commands mostly time imports, so only rows that are asked for by name have them.
"""

from collections.abc import Callable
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
COLUMN_KEYS = {"classify": "label", "regress": "response", "effects": "factors"}


class Feature(NamedTuple):
    peer: str  # the function in peers.py
    library: str
    key: str
    params: dict[str, Any]
    large: int
    data: str = "spectra"


FEATURES = [
    Feature("snip", "PyMca", "snip", {"half_window": 24, "smooth": False}, 21_000),
    Feature("asls", "pybaselines", "asls", {"lam": 1e6, "p": 0.01}, 2300),
    Feature("arpls", "pybaselines", "arpls", {"lam": 1e6}, 2300),
    Feature("airpls", "pybaselines", "airpls", {"lam": 1e6}, 2300),
    Feature("crop", "NumPy", "crop", {"low": 1, "high": 30.7}, 21_000),
    Feature("scale", "scikit-learn", "scale", {}, 21_000),
    Feature("normalize", "scikit-learn", "normalize", {}, 21_000),
    Feature("transform", "NumPy", "transform", {}, 21_000),
    Feature("savgol", "SciPy", "savgol", {"window": 11}, 21_000),
    Feature("binning", "NumPy", "bin", {"factor": 4}, 21_000),
    Feature("despike", "SciPy", "despike", {}, 4300),
    Feature("drift", "msalign", "drift", {}, 230),
    Feature("lines", "PyMca", "lines", {}, 21_000),
    Feature("align", "msalign", "align", {}, 70, "traces"),
    Feature("peaks", "SciPy", "peaks", {}, 230, "traces"),
    Feature("pca", "scikit-learn", "pca", {"components": 10}, 21_000),
    Feature("lda", "scikit-learn", "classify", {"method": "lda", "components": 10}, 1100),
    Feature("plsda", "scikit-learn", "classify", {"method": "plsda", "components": 5}, 1100),
    Feature("mahalanobis", "scikit-learn QDA", "classify", {"method": "mahalanobis", "components": 10}, 1100),
    Feature("shrinkage", "scikit-learn", "classify", {"method": "shrinkage", "cv": 10}, 21_000, "table"),
    Feature("mixture", "scikit-learn", "classify", {"method": "mixture", "cv": 10}, 2300, "table"),
    Feature("forest", "scikit-learn", "classify", {"method": "forest", "cv": 10}, 530, "table"),
    Feature("auto", "scikit-learn", "classify", {}, 230, "table"),
    Feature("pls", "scikit-learn", "regress", {"cv": 10}, 530),
    Feature("pcr", "scikit-learn", "regress", {"method": "pcr", "cv": 10}, 230),
    Feature("effects", "SciPy", "effects", {"permutations": 999}, 4300, "table"),
    Feature("factor", "scikit-learn", "factor", {"factors": 4, "method": "ml"}, 2300, "table"),
    Feature("ward", "fastcluster", "cluster", {"clusters": 5}, 4300, "table"),
    Feature("kmeans", "scikit-learn", "cluster", {"method": "kmeans", "clusters": 5}, 21_000, "table"),
    Feature("two_step", "scikit-learn", "cluster", {"method": "two_step", "clusters": 5}, 110_000, "table"),
    Feature("zones", "scikit-learn", "cluster", {"order": "y", "clusters": 5}, 21_000, "table"),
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


def column_for(feature: Feature, x: np.ndarray) -> np.ndarray | None:
    """The column `y` that the feature needs, as its peer makes it."""
    if feature.key == "regress":
        return peers.response(x)
    if "order" in feature.params:
        return np.arange(len(x))
    return peers.classes(len(x)) if feature.key in COLUMN_KEYS else None


def recipe_of(feature: Feature) -> dict[str, Any]:
    if feature.key in STAGES:
        return {"preprocess": [{feature.key: feature.params}]}
    if feature.key == "pca":
        return {"preprocess": [], "pca": feature.params}
    params = feature.params | ({COLUMN_KEYS[feature.key]: "y"} if feature.key in COLUMN_KEYS else {})
    stages = ["scale"] * (feature.key == "classify")
    return {"preprocess": stages, "pca": {"components": 2}, "analyses": [{feature.key: params}]}


def in_python(feature: Feature, data: xr.DataArray, y: np.ndarray | None) -> Callable[[], Any]:
    if feature.key in STAGES:
        return lambda: STAGES.create(feature.key, feature.params).fit_transform(data)
    if feature.key == "pca":
        return lambda: spectra.PCA(**feature.params).fit_transform(data)
    recipe, data = recipe_of(feature), data if y is None else data.assign_coords(y=("sample", y))
    if feature.key == "classify":  # scaling is refitted in each fold, as the peer's is, which takes a recipe
        return lambda: spectra.run(recipe, data)
    return lambda: ANALYSES.create(feature.key, recipe["analyses"][0][feature.key]).fit(data)


def as_command(feature: Feature, path: Path, y: np.ndarray | None) -> Callable[[], Any]:
    recipe = recipe_of(feature)
    if y is not None:
        pd.DataFrame({"sample": range(len(y)), "y": y}).to_csv(WORK / "sheet.csv", index=False)
        recipe["input"] = {"samples": str(WORK / "sheet.csv")}
    return command("convert" if feature.key in STAGES else "run", path, recipe)


def beside(ours: Callable[[], Any], peer: Callable[[], Any], rounds: int) -> str:
    mine, theirs = best(ours, peer, rounds=rounds)
    return f"{mine:.2g} ({theirs / mine:.1f}x)"


def cells(feature: Feature, size: int, *, is_named: bool) -> tuple[str, str]:
    """Through Python and the command line. To get through every row in minutes, each job then runs only once."""
    path, rounds = source(feature.data, size), 2 if is_named else 1
    data = spectra.read(path).compute()
    data = data.astype(np.float32) if size > 5000 else data
    y = column_for(feature, data.values)
    # The small job also pays for the imports and kernels of both sides.
    inside = beside(in_python(feature, data, y), partial(getattr(peers, feature.peer), data.values), rounds)
    if size == SMALL and not is_named:
        return inside, ""
    return inside, beside(as_command(feature, path, y), python(HERE / "peers.py", feature.peer, path), rounds)


def features(names: list[str]) -> None:
    columns = "Feature", "Peer", "Large", "Command, small", "Python, large", "Command, large"
    heading("Features: seconds, and times faster than the peer", *columns)
    for feature in FEATURES:
        if not names or feature.peer in names:
            small, large = (cells(feature, size, is_named=bool(names)) for size in (SMALL, feature.large))
            row(feature.peer, feature.library, f"{feature.large:,}", small[1], *large)
