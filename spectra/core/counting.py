"""The counting noise of X-ray spectra, and of the line areas that come from them."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk

DETECTED = 3  # counting errors
ROWS_FOR_DISPERSION = 64


def gross_of(chunk: Chunk) -> Array:
    """The spectra before any baseline was removed."""
    return chunk.cells.get("gross", chunk.values)


def divisor_of(chunk: Chunk, signal: str = "") -> Array:
    """What normalisation has divided each sample by."""
    return chunk.flags.get(f"divisor [{signal}]" if signal else "divisor", np.ones(len(chunk)))


def is_counted(chunk: Chunk) -> bool:
    if chunk.technique != "edxrf":
        return False
    if chunk.axis.is_table:
        return "error" in chunk.cells
    gross = gross_of(chunk)
    return bool(gross.sum() > 0.95 * np.abs(gross).sum())


def counting_variance(chunk: Chunk) -> Array:
    """Of each cell. That of a spectrum is its gross counts, carried through any normalisation."""
    if chunk.axis.is_table:
        return np.nan_to_num(chunk.cells.get("counting_error", chunk.cells["error"])) ** 2
    variance = np.abs(gross_of(chunk))
    for signal, columns in _signals(chunk):
        variance[:, columns] /= divisor_of(chunk, signal)[:, None].astype(variance.dtype)
    return variance


def weighted_variance(chunk: Chunk, weights: Array) -> Array:
    """`counting_variance(chunk) @ weights`, without making a copy of the spectra."""
    if chunk.axis.is_table:
        return counting_variance(chunk) @ weights
    gross = gross_of(chunk)
    parts = [
        gross[:, own] @ weights[own].astype(gross.dtype) / divisor_of(chunk, name) for name, own in _signals(chunk)
    ]
    return np.sum(parts, axis=0)


def dispersion(chunk: Chunk) -> float:
    """The spectra's real variance over that of counts: 1 for counts, and 1/60 for the rates of a minute.

    It is read from their roughness, two channels apart, since resampling ties neighbours together.
    """
    rows = chunk.spread(ROWS_FOR_DISPERSION)
    gross, variance = gross_of(rows), counting_variance(rows)
    bends = ((gross[:, :-4] - 2 * gross[:, 2:-2] + gross[:, 4:]) ** 2).sum(axis=0, dtype=float)
    expected = (variance[:, :-4] + 4 * variance[:, 2:-2] + variance[:, 4:]).sum(axis=0, dtype=float)
    if not expected.any():
        return 1.0
    median_of_chi2 = (1 - 2 / (9 * len(rows))) ** 3
    ratio = np.median(bends[expected > 0] / expected[expected > 0]) / median_of_chi2
    # Whole numbers are counts, however rough crowded lines make them look, or smooth a simulation.
    counts = gross * divisor_of(rows)[:, None]
    whole = np.allclose(counts, counts.round(), rtol=1e-6, atol=1e-6)
    return 1.0 if 0.4 < ratio < 2.5 or (whole and ratio < 25) else float(max(ratio, 1e-12 * gross.max()))


def _signals(chunk: Chunk) -> list[tuple[str, slice]]:
    if "signal" not in chunk.axis.coords:
        return [("", slice(None))]
    names, starts, sizes = np.unique(chunk.axis.coords["signal"], return_index=True, return_counts=True)
    return [(name, slice(start, start + size)) for name, start, size in zip(names, starts, sizes, strict=True)]
