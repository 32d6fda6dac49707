"""Finding the tube's Compton peak, which tells its anode."""

from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.rebin import binned
from spectra.core.xray import ELECTRON_KEV, TUBES, line_energy

BIN_KEV = 0.08
BROAD, BESIDE = 5, 12  # bins to each side: what no fluorescence line fills, and where the peak has ended
BACKWARDS = 0.9, 2.1  # 1 - cos of the scattering angle, with some slack. No two tubes' ranges overlap
CLEAR, LEAST_SHARE = 4, 0.1  # standard errors, and of the counts there


class Compton(NamedTuple):
    tube: str
    energy: float


def compton_peak(energy: Array, spectrum: Array) -> Compton | None:
    """The tallest broad peak that lies where a tube's Kα is scattered to."""
    factor = max(round(BIN_KEV / np.mean(np.diff(energy))), 1)
    energy, spectrum = binned(energy, factor, 1 / factor), binned(spectrum, factor)
    if len(spectrum) < 2 * BESIDE:
        return None
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(spectrum, BROAD + BESIDE, "edge"), 2 * BROAD + 1)
    broad = np.convolve(np.median(windows, axis=1), np.ones(5) / 5, "same")  # a running median loses narrow lines
    below, level, above = broad[: -2 * BESIDE], broad[BESIDE:-BESIDE], broad[2 * BESIDE :]
    height = level - (below + above) / 2
    shifts = ELECTRON_KEV / energy.clip(1)[:, None] - [ELECTRON_KEV / line_energy(tube, "Ka1") for tube in TUBES]
    fits = (shifts > BACKWARDS[0]) & (shifts < BACKWARDS[1])
    is_peak = fits.any(axis=1) & (level > np.maximum(below, above)) & (height > LEAST_SHARE * level)
    if not is_peak.any():
        return None
    top = np.flatnonzero(is_peak)[height[is_peak].argmax()]
    noise = np.median(np.abs(np.diff(spectrum[max(top - 3 * BESIDE, 0) : top + 3 * BESIDE], 2))) / 1.65
    narrow = (spectrum - level)[max(top - BROAD, 0) : top + BROAD].max()  # much of it, and the peak is a line's foot
    is_clear = height[top] > max(CLEAR * noise / np.sqrt(BROAD), narrow - 2 * noise)
    return Compton(TUBES[fits[top].argmax()], float(energy[top])) if is_clear else None
