"""Write a simulated XRF map of a thin section:  python -m data.simulate_map OUT.h5 [SIDE [CHANNELS]]

Nothing here was measured. Three minerals make the rock, and two more are single grains. Each pixel holds a few hundred
counts, and has a live time of its own.
"""

import sys
from pathlib import Path

import h5py
import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from data.simulate import fluorescence

MINERALS = {  # counts of each element's lines in a second
    "feldspar": {"Si": 60, "K": 80, "Fe": 15},
    "plagioclase": {"Si": 50, "Ca": 150, "Sr": 15},
    "biotite": {"Si": 30, "Ti": 30, "Mn": 20, "Fe": 300},
    "chalcopyrite": {"Fe": 200, "Cu": 400, "Zn": 40},
    "zircon": {"Si": 30, "Zr": 500},
}
GRAINS = {3: (0.22, 0.5, 0.003), 4: (0.65, 0.15, 0.001)}  # y, x and area, as shares of the map's
PIXEL_UM = 20


def abundances(side: int, seed: int = 0) -> np.ndarray:
    """Of each mineral, over (y, x, mineral). They mix at the grain boundaries, over the width of the beam."""
    fields = gaussian_filter(np.random.default_rng(seed).normal(size=(3, 50, 50)), (0, 2, 2))
    mineral = zoom(fields, (1, side / 50, side / 50), order=1).argmax(axis=0)
    y, x = np.indices(mineral.shape) / side
    for grain, (at_y, at_x, area) in GRAINS.items():
        mineral[np.hypot(y - at_y, x - at_x) < np.sqrt(area / np.pi)] = grain
    return gaussian_filter(np.eye(len(MINERALS), dtype=np.float32)[mineral], (0.6, 0.6, 0))


def pure_spectra(energy: np.ndarray) -> np.ndarray:
    return np.array([fluorescence(energy, areas, scatter=120) for areas in MINERALS.values()])


def write_map(path: str | Path, side: int = 120, channels: int = 1024, seed: int = 0) -> Path:
    rng, energy = np.random.default_rng(seed), np.arange(channels) * 25.6 / channels
    pure, live_time = pure_spectra(energy), rng.uniform(0.7, 1, (side, side))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        counts = file.create_dataset("counts", (side, side, channels), np.uint16)
        for row, amounts in enumerate(abundances(side, seed)):
            counts[row] = rng.poisson(live_time[row, :, None] * amounts @ pure)
        file["live_time"] = live_time
        places = PIXEL_UM * np.arange(side)
        scales = {"y": (places, "um"), "x": (places, "um"), "energy": (energy, "keV")}
        for dimension, (name, (values, unit)) in zip(counts.dims, scales.items(), strict=True):
            file[name] = values
            file[name].attrs["units"] = unit
            file[name].make_scale(name)
            dimension.attach_scale(file[name])
    return Path(path)


if __name__ == "__main__":
    write_map(sys.argv[1], *map(int, sys.argv[2:]))
