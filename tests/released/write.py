"""Write the fixtures of a release, with that release installed:  python tests/released/write.py 0.1.0.tar.xz

Each case is a model and the release's own `apply` of it, on simulated data. Run it in a folder with a neutral
name, since a results file records its input's path.
"""

import shutil
import sys
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

import spectra
from spectra import cli

DATA = Path(__file__).parents[2] / "data"
OBSIDIAN = {"paths": ["data/obsidian"], "samples": "data/obsidian.csv"}
PORCELAIN = {"paths": ["data/porcelain.csv"]}
NARROW = [{"crop": {"low": 13, "high": 17}}, {"bin": {"factor": 4}}]
POISSON = {"scale": {"method": "poisson"}}
COMPOUNDS = {"ethyl acetate": 2.85, "n-propanol": 3.4, "isobutanol": 4.05, "n-butanol": 5.25, "amyl alcohols": 6.1}
CLASSIFIERS = [
    {"classify": {"name": method, "label": "source", "method": method}}
    for method in ("lda", "plsda", "simca", "mahalanobis")
]

# Each recipe, and the input that its model is applied to.
CASES = {
    "edxrf": (
        {
            "input": OBSIDIAN,
            "preprocess": ["crop", {"normalize": {"method": "live_time"}}, "snip", {"bin": {"factor": 8}}, POISSON],
            "analyses": CLASSIFIERS[:1],
        },
        "data/obsidian/A*.mca",
    ),
    "asls": (
        {
            "input": OBSIDIAN,
            "preprocess": ["drift", "asls", *NARROW, {"normalize": {"method": "pqn"}}, {"scale": {"method": "pareto"}}],
            "analyses": CLASSIFIERS,
        },
        "data/obsidian/A*.mca",
    ),
    "arpls": (
        {
            "input": OBSIDIAN,
            "preprocess": ["arpls", "savgol", *NARROW, {"normalize": {"method": "snv"}}],
            "pca": {"robust": True},
            "analyses": ["cluster", "mds"],
        },
        "data/obsidian/A*.mca",
    ),
    "airpls": (
        {
            "input": OBSIDIAN,
            "preprocess": [
                {"airpls": {"keep": [17, 23]}},
                {"normalize": {"method": "region", "low": 17, "high": 23}},
                *NARROW,
                {"transform": {"method": "sqrt"}},
                {"scale": {"method": "range"}},
            ],
            "pca": {"components": 3, "limits": "textbook"},
        },
        "data/obsidian/A*.mca",
    ),
    "calibrate": (
        {
            "input": {"paths": ["data/obsidian"], "samples": "data/contents.csv"},
            "preprocess": ["crop", {"normalize": {"method": "compton"}}, "lines", "calibrate", "transform", "scale"],
        },
        "data/obsidian/A*.mca",
    ),
    "beams": (
        {
            "input": {"paths": ["data/beams.h5"], "signal": ["/low", "/high"]},
            "preprocess": [{"snip": {"half_window": 6}}, "normalize", POISSON],
        },
        "data/beams.h5",
    ),
    "large": (
        {
            "input": {"paths": ["data/many.h5"], "samples": "data/many.csv"},
            "preprocess": [{"bin": {"factor": 4}}, POISSON],
            "pca": {"components": 4},
            "analyses": [{"classify": {"label": "source"}}, {"regress": {"response": "total"}}, "cluster"],
        },
        "data/obsidian/A*.mca",
    ),
    "gc": ({"input": {"paths": ["data/beer/good.csv.xz"]}}, "data/beer/new.csv.xz"),
    "plants": (
        {
            "input": {"paths": ["data/beer/plants.csv.xz"], "samples": "data/beer/plants-samples.csv"},
            "preprocess": [
                "align",
                {"peaks": {"compounds": COMPOUNDS}},
                {"normalize": {"method": "variable", "name": "n-butanol"}},
                "scale",
            ],
            "analyses": [{"consistency": {"group": "plant", "standard": "A"}}],
        },
        "data/beer/new.csv.xz",
    ),
    "lists": ({"input": {"paths": ["data/lists.csv"]}}, "data/lists.csv"),
    "table": (
        {
            "input": PORCELAIN,
            "preprocess": [{"transform": {"method": "clr"}}, "scale"],
            "analyses": [
                {"classify": {"label": "region", "permutations": 9}},
                {"regress": {"response": "Rb (ppm)"}},
                {"regress": {"name": "pcr", "response": "Rb (ppm)", "method": "pcr", "space": "scores"}},
                {"factor": {"factors": 2}},
                {"cluster": {"method": "kmeans", "space": "factor", "compare": "region"}},
                {"cluster": {"name": "ward"}},
                {"mds": {"method": "nonmetric"}},
                {"correspondence": {"method": "multiple", "columns": ["region", "Zr", "CaO"], "bins": 3}},
                {"consistency": {"group": "region"}},
            ],
        },
        "data/porcelain.csv",
    ),
    "gaps": (
        {"input": {"paths": ["data/gaps.csv"]}, "analyses": [{"classify": {"label": "region"}}]},
        "data/gaps.csv",
    ),
}


def write_inputs(folder):
    """The bundled data, and the few inputs that are made from them."""
    shutil.copytree(DATA, folder, dirs_exist_ok=True)
    rng = np.random.default_rng(0)
    counts = spectra.read(folder / "obsidian", samples=folder / "obsidian.csv")
    bands = {"Rb (ppm)": 13.4, "Sr (ppm)": 14.15, "Zr (ppm)": 15.75}
    contents = {name: counts.sel(energy=slice(at - 0.2, at + 0.2)).sum("energy") / 100 for name, at in bands.items()}
    pd.DataFrame({"sample": counts["sample"], **contents})[6::3].to_csv(folder / "contents.csv", index=False)
    with h5py.File(folder / "beams.h5", "w") as file:
        file["low"], file["high"] = counts.values[:, 290:350], counts.values[:, 660:720]
    pd.read_csv(folder / "porcelain.csv").pipe(lambda table: table.mask(np.eye(*table.shape, 4, bool))).to_csv(
        folder / "gaps.csv", index=False
    )
    peaks = [(f"run{run}", at + run / 500, 10 * at + run % 5 * at**2 % 7) for run in range(12) for at in range(2, 7)]
    pd.DataFrame(peaks, columns=["Sample", "RT (min)", "Area"]).to_csv(folder / "lists.csv", index=False)
    many = counts[np.arange(6000) % 36 + 6]
    with h5py.File(folder / "many.h5", "w") as file:
        file["counts"], file["energy"] = rng.poisson(many.values), counts.energy.values
    sheet = {"source": many.source, "total": many.sum("energy")}
    pd.DataFrame(sheet).to_csv(folder / "many.csv", index_label="sample")


if __name__ == "__main__":
    write_inputs(Path("data"))
    for name, (recipe, new) in CASES.items():
        limit = "400MB" if name == "large" else None
        spectra.run(recipe, output=f"out/{name}.h5", report=False, memory_limit=limit)
        spectra.apply(f"out/{name}.h5", new, output=f"out/{name}-applied.h5", report=False)
    for name, source in [("spectra", "data/obsidian/A*.mca"), ("table", "data/gaps.csv")]:
        cli.app(["convert", source, "-o", f"out/{name}-converted.h5"], standalone_mode=False)
    with tarfile.open(sys.argv[1], "w:xz") as archive:
        for path in sorted(Path("out").iterdir()):
            archive.add(path, path.name)
