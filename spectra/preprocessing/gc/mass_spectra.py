"""The spectra at the apexes of a GC-MS run's peaks."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.peak_table import IONS
from spectra.core.warping import Warp
from spectra.io.formats.gc.scans import SCANS_FILE, Scans
from spectra.io.scans import naming_file, read_scans


def scans_of(chunk: Chunk, row: int, warp: Warp) -> Scans | None:
    """On the times of the chunk's own trace. They are read when needed, since a batch's would fill the memory."""
    path = chunk.flags[SCANS_FILE][row] if SCANS_FILE in chunk.flags else ""
    scans = read_scans(path) if path else None
    return scans._replace(minutes=warp.aligned(scans.minutes)) if scans else None


def apex_ions(scans: Scans, starts: Array, apexes: Array, ends: Array) -> Array:
    """The strongest ions at whole m/z, in per cent of the first, less what is there at both feet of the peak."""
    ions = np.zeros((len(apexes), 2, IONS))
    places = np.interp([starts, apexes, ends], scans.minutes, np.arange(len(scans.minutes))).round().astype(int)
    for peak, (start, apex, end) in enumerate(places.T.tolist()):
        if not scans.minutes[0] <= apexes[peak] <= scans.minutes[-1]:
            continue
        with naming_file(scans.path):
            spectra = [scans.spectrum(scan) for scan in (apex, min(start, apex - 1), max(end, apex + 1))]
        masses = np.unique(spectra[0][0])
        top, before, after = (_at(masses, *spectrum) for spectrum in spectra)
        net = top - np.minimum(before, after)
        strongest = np.argsort(-net, kind="stable")[: min(IONS, np.count_nonzero(net > 0))]
        if len(strongest):
            ions[peak, :, : len(strongest)] = masses[strongest], 100 * net[strongest] / net.max()
    return ions


def _at(masses: Array, own: Array, abundances: Array) -> Array:
    shared = np.isin(own, masses)
    return np.bincount(masses.searchsorted(own[shared]), abundances[shared], len(masses))
