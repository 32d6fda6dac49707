"""Simulated data with a known truth."""

import h5py
import numpy as np
import pandas as pd
import xarray as xr

from data.simulate import chromatogram, fluorescence

ENERGY = np.arange(1024) * 0.03
USUAL = {"Ca": 8e3, "Fe": 6e4, "Zn": 4e3, "Rb": 1.4e4, "Sr": 9e3, "Zr": 1.7e4}
TIME = np.arange(3000) / 300
PEAKS = {1.5: 80.0, 2.7: 300.0, 4.0: 25.0, 5.2: 150.0, 6.9: 60.0, 8.4: 200.0}


def labelled(values, name="energy", positions=None, **coords):
    positions = {"energy": ENERGY, "time": TIME}[name] if positions is None else positions
    coords = {key: ("sample", np.asarray(column)) for key, column in coords.items()}
    names = [f"s{row:03d}" for row in range(len(values))]
    axis = (name, positions, {"units": {"energy": "keV", "time": "min"}.get(name, "")})
    return xr.DataArray(np.asarray(values), {"sample": names, name: axis, **coords}, ("sample", name))


def expected_counts(count, seed=0, spread=0.15):
    """Noise-free spectra in which the six elements vary independently."""
    amounts = np.random.default_rng(seed).lognormal(0, spread, (count, len(USUAL)))
    shapes = np.array([fluorescence(ENERGY, {element: area}, scatter=0) for element, area in USUAL.items()])
    return amounts @ shapes + fluorescence(ENERGY, {})


def counts(count, seed=0):
    return np.random.default_rng(seed + 1000).poisson(expected_counts(count, seed))


def traces(count, seed=0, changed=None):
    rng = np.random.default_rng(seed)
    runs = [{at: area * rng.lognormal(0, 0.03) for at, area in (PEAKS | (changed or {})).items()} for _ in range(count)]
    return np.array([chromatogram(TIME, run, rng) for run in runs]), np.array([list(run.values()) for run in runs])


def low_rank(width, rank, seed):
    """A function that draws rows: `rank` real components and unit noise."""
    rng = np.random.default_rng(seed)
    shapes = np.linalg.qr(rng.normal(size=(width, rank)))[0].T * np.linspace(2, 0.75, rank)[:, None] * np.sqrt(width)
    return lambda count: rng.normal(size=(count, rank)) @ shapes + rng.normal(size=(count, width))


def with_singular_values(count, width, values, seed=0):
    rng = np.random.default_rng(seed)
    left = rng.normal(size=(count, len(values)))
    return np.linalg.qr(left - left.mean(axis=0))[0] * values @ np.linalg.qr(rng.normal(size=(width, len(values))))[0].T


def write_cube(path, values, energy=ENERGY, **options):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("counts", data=values, **options)
        if energy is not None:
            file["energy"] = energy
            file["energy"].attrs["units"] = "keV"
            file["energy"].make_scale("energy")
            dataset.dims[values.ndim - 1].attach_scale(file["energy"])
    return path


def write_table(path, values, **labels):
    table = pd.DataFrame(values, pd.Index([f"s{row:03d}" for row in range(len(values))], name="sample"))
    table.columns = [f"var_{chr(97 + column % 26)}{'x' * (column // 26)}" for column in table.columns]
    table.assign(**labels).to_csv(path)
    return path


def write_traces(folder, values, prefix="run"):
    folder.mkdir(exist_ok=True)
    for row, trace in enumerate(values):
        np.savetxt(
            folder / f"{prefix}{row:02d}.csv",
            np.c_[TIME, trace],
            "%.6f",
            ",",
            header="Time (min),Signal (pA)",
            comments="",
        )
    return folder
