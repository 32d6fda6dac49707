"""The main elements, variables or peaks of each phase."""

from contextlib import suppress

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError
from spectra.decomposition.contributions import position_name, strongest
from spectra.preprocessing.widths import floor

MOST_NAMED = 4
MINOR = 0.05  # of the strongest


def main_parts(phases: Chunk) -> list[str]:
    """`phases` holds their spectra, with the `divisor` that gives each its counting noise."""
    if phases.axis.name == "energy" and "signal" not in phases.axis.coords:
        from spectra.preprocessing.xrf.lines import Lines

        with suppress(DataError):  # no line stands above the noise
            phases = Lines().fit_to(phases, phases).apply(phases)
    if not phases.axis.is_table:
        return [_peaks(row, phases) for row in phases.values]
    present = np.where(phases.cells.get("below_detection", False), 0, phases.values)
    return [", ".join(phases.axis.values[_largest(row)]) for row in present]


def _largest(values: Array) -> Array:
    places = np.argsort(-values, kind="stable")[:MOST_NAMED]
    return places[values[places] > MINOR * values.max()]


def _peaks(spectrum: Array, phases: Chunk) -> str:
    net = spectrum - floor(spectrum, max(len(spectrum) // 24, 8)) if phases.axis.is_spectral else spectrum
    return ", ".join(position_name(phases.axis, place) for place in strongest(net, phases.axis, MOST_NAMED))
