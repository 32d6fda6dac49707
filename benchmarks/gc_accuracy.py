"""Vendors' areas, and false and missed alarms on real runs:  python benchmarks/gc_accuracy.py"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import norm

import spectra

GC = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).resolve().parents[2] / "shared") / "real/gc"
SPLITS, CONTAMINANT = 8, 0.02


def vendors() -> None:
    shares = {}
    for entry in json.loads((GC / "integration.json").read_text(encoding="utf-8")):
        peaks = spectra.run(spectra.read(GC / entry["path"], entry["signal"]))["peaks"]
        times, areas = np.array(entry["vendor_peaks"]).T
        nearest = np.abs(peaks["time"].values - times[:, None]).argmin(axis=1)
        shares[entry["path"]] = np.mean(np.abs(peaks["area"].values[nearest] / areas - 1) < 0.05)
    overloaded = [f"{share:.2f}" for path, share in shares.items() if "LOHC" in path]
    print(f"Vendors' peaks within 5 %: {np.mean(list(shares.values())):.3f}; after an overloaded solvent {overloaded}")


def alarms(study: str, model: Path) -> None:
    """Half of the runs are the reference. The others are judged as they are, and with a simulated peak anywhere."""
    traces = spectra.read(GC / study / "traces.csv.xz", exclude=["Blank*"]).astype(float).compute()
    false, caught = [], []
    for seed in range(SPLITS):
        rng = np.random.default_rng(seed)
        half, rest = (traces[np.sort(rows)] for rows in np.split(rng.permutation(len(traces)), 2))
        spectra.run(half, output=model, force=True, report=False)
        clean = spectra.apply(model, rest)
        peaks = clean["peaks"].to_dataset().to_dataframe()
        sigma = peaks.nlargest(10 * len(rest), "area")["width"].median() / 2.355
        shapes = norm.pdf(traces.time, rng.uniform(1.5, 0.9 * traces.time.values[-1], (len(rest), 1)), sigma)
        added = CONTAMINANT / 60 * peaks.groupby("row")["area"].sum().to_numpy()[:, None] * shapes
        false += list(clean["pca/status"].values == "fail")
        caught += list(spectra.apply(model, rest + added)["pca/status"].values == "fail")
    print(f"{study}: {np.mean(false):.1%} of {len(false)} runs fail, and {np.mean(caught):.1%} with the contaminant")


if __name__ == "__main__":
    vendors()
    with TemporaryDirectory() as folder:
        for name in ("study-beetle-hydrocarbons", "study-beetle-glands-72h"):
            alarms(name, Path(folder) / "model.h5")
