"""Leaving samples out: by a mask, by the recipe's choice, or for their gaps."""

from dataclasses import replace

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import each
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.memory import Budget
from spectra.io.combine.measurements import Measurements, with_all_labels
from spectra.io.combine.selection import select
from spectra.io.options import Input


def as_chosen(measurements: Measurements, options: Input) -> Measurements:
    if not (options.mask or options.exclude or options.reference):
        return measurements
    coords = dict(measurements.labels.coords)
    keep = np.ones(len(measurements), bool)
    if options.mask and "valid" in coords:
        keep = coords.pop("valid")
        measurements.notes.append(f"The mask leaves out {counted(np.count_nonzero(~keep), 'spectrum', 'spectra')}.")
    if options.exclude:
        excluded = select(coords, options.exclude)
        names = listing(measurements.labels.names[excluded]) or "input.exclude matches none"
        measurements.notes.append(f"Excluded {counted(np.count_nonzero(excluded), 'sample')}: {names}.")
        keep = keep & ~excluded
    reference = select(coords, options.reference) if options.reference else measurements.labels.reference
    if not (keep & reference).any():
        raise UsageError(
            "input.reference matches no sample." if keep.any() else "input.exclude or input.mask leaves no sample."
        )
    measurements = replace(measurements, labels=measurements.labels.having(coords=coords, reference=reference))
    return measurements if keep.all() else measurements.subset(keep)


def without_gaps(measurements: Measurements, budget: Budget) -> Measurements:
    if measurements.dtype.kind != "f" or not measurements.labels.axis.is_spectral:
        return measurements
    finite = np.concatenate(each(measurements.array(budget), _finite_rows))
    if not finite.any():
        raise DataError("Every spectrum holds missing or infinite values. Export them again.")
    if finite.all():
        return measurements
    faulty = with_all_labels(measurements.labels.rows(~finite))
    for row in range(len(faulty)):
        measurements.skipped[faulty.describe_rows(np.array([row]))] = "it holds missing or infinite values"
    return measurements.subset(finite)


def _finite_rows(chunk: Chunk) -> Array:
    return np.asarray(np.isfinite(chunk.values).all(axis=1))
