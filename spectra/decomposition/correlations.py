"""What the report and the causes need to know of a table, before it is transformed or scaled."""

from functools import partial
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import gathered, total
from spectra.core.labelled import over
from spectra.decomposition.corrections import fault_directions
from spectra.decomposition.solvers.exact import observed_mean
from spectra.decomposition.training import Training

MOST_CORRELATED = 500


def table_statistics(training: Training, constant: Array) -> dict[str, Any]:
    sample = gathered(training.sample).reference_rows()
    if len(sample.axis) > MOST_CORRELATED:
        return {}
    centre = observed_mean(sample.values)
    pairs, sums, squares, products = total(training.prepared, partial(_pair_sums, centre, constant))
    with np.errstate(invalid="ignore", divide="ignore"):
        covariance = (products - sums * sums.T / pairs) / (pairs - 1)
        variances = (squares - sums**2 / pairs) / (pairs - 1)
        correlation = covariance / np.sqrt(variances * variances.T)
    directions = fault_directions(sample, training.stages)
    matrices = over(
        "variable other_variable", covariance=covariance, correlation=correlation, fault_direction=directions
    )
    return {"other_variable": sample.axis.values, **matrices}


def _pair_sums(centre: Array, constant: Array, chunk: Chunk) -> Array:
    """For each pair of variables, over the rows that have both."""
    table = np.where(constant, 0, chunk.reference_rows().values - centre)
    observed, values = (~np.isnan(table)).astype(float), np.nan_to_num(table)
    return np.array([observed.T @ observed, values.T @ observed, (values**2).T @ observed, values.T @ values])
