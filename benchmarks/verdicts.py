"""How the time and memory of the analyses grow.

Each job is one `spectra.run` of simulated data, without a report. As a script, `verdicts.py NAME` measures one.
"""

import resource
import subprocess
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from timing import heading, row

import spectra


def spectra_in(count: int, classes: int, apart: float = 0.15) -> xr.DataArray:
    """Counts in 2,048 channels, with twelve lines whose heights depend on the class."""
    rng, energy, codes = np.random.default_rng(0), np.arange(2048) * 0.02, np.arange(count) % classes
    lines = np.exp(-0.5 * ((energy - np.linspace(3, 25, 12)[:, None]) / 0.08) ** 2)
    heights = 500 * rng.lognormal(0, apart, (classes, 12))[codes] * rng.lognormal(0, 0.05, (count, 12))
    coords = {"energy": ("energy", energy, {"units": "keV"}), "y": ("sample", codes)}
    return xr.DataArray(rng.poisson(50 + heights @ lines), coords, ("sample", "energy"))


def table_in(count: int, classes: int, apart: float = 1) -> pd.DataFrame:
    rng, codes = np.random.default_rng(0), np.arange(count) % classes
    values = 100 + apart * rng.normal(size=(classes, 20))[codes] + rng.normal(size=(count, 20))
    return pd.DataFrame(values, columns=[f"VOC{number}" for number in range(20)]).assign(y=codes)


def classify(**settings: Any) -> dict[str, Any]:
    return {"classify": {"label": "y", **settings}}


# Classes that overlap are the slowest for `auto`, since it must then try every method.
JOBS = {
    "auto-spectra": ("auto, 300 spectra in 6 classes that overlap", lambda: spectra_in(300, 6, 0.03), classify()),
    "auto-table": ("auto, 5,000 rows in 10 classes that overlap", lambda: table_in(5000, 10, 0.5), classify()),
    "lda-30": ("LDA, 1,500 spectra in 30 classes", lambda: spectra_in(1500, 30), classify(method="lda")),
    "lda-300": ("LDA, 1,500 spectra in 300 classes", lambda: spectra_in(1500, 300), classify(method="lda")),
    "simca": ("SIMCA, 300 rows in 30 classes", lambda: table_in(300, 30), classify(method="simca")),
    "lots": (
        "consistency, 50,000 rows in 10,000 lots",
        lambda: table_in(50_000, 10_000),
        {"consistency": {"group": "y"}},
    ),
}


def measure(name: str) -> None:
    title, make, analysis = JOBS[name]
    data, wall, cpu = make(), time.perf_counter(), time.process_time()
    stages = [{"scale": {"method": "poisson"}}] if isinstance(data, xr.DataArray) else None
    spectra.run({"preprocess": stages, "analyses": [analysis]}, data)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    row(title, f"{wall:.1f}", f"{cpu:.1f}", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f}")


def growth(names: list[str]) -> None:
    heading("Growth of the analyses", "Job", "Seconds", "CPU seconds", "Peak GB")
    for name in names or JOBS:  # each in a process of its own, for its peak memory
        subprocess.run([sys.executable, __file__, name], check=True)


if __name__ == "__main__":
    measure(sys.argv[1])
