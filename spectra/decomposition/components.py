"""From a solver to the saved arrays of a PCA, finding more components until there are enough."""

from collections.abc import Callable

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.errors import DataError, counted
from spectra.core.labelled import along, axis_of, numbered, over
from spectra.decomposition.solvers import exact
from spectra.decomposition.solvers.choice import Solve
from spectra.decomposition.solvers.krylov import Scatter

FIRST_TRIED = 10


def require_spread(scatter: Scatter) -> None:
    rows = scatter.moments.rows
    if rows < 2 or not (scatter.moments.variance * scatter.weight**2).any():
        held = f"only {counted(rows, 'sample')}" if rows < 2 else "none that do"
        raise DataError(f"A PCA needs two samples that differ, but has {held}. To see one, use `spectra convert`.")


def components_of(
    scatter: Scatter, solve: Solve, count: int | None, by_rule: Callable[[Array, int], int]
) -> xr.Dataset:
    """With no `count`, `by_rule` gives one from the known shares of the variance and the number of variables."""
    moments, weight, axis = scatter.moments, scatter.weight, axis_of(scatter.data)
    variances = moments.variance * weight**2
    varying = int(np.count_nonzero(variances))
    most, whole = min(moments.rows - 1, varying), (moments.squares * weight**2).sum()
    tried = min(count or FIRST_TRIED, most)
    while True:
        solution, drops = solve(tried)
        wanted = count or by_rule(drops / whole, varying)
        if wanted <= tried or tried == most:
            break
        tried = min(wanted if wanted <= len(drops) else 3 * tried, most)
    kept = min(wanted, tried)
    loadings = np.where(moments.constant, 0, solution.loadings[:kept])
    loadings *= exact.positive_largest(loadings.T)[:, None]
    eigenvalues, shares = solution.squares / (moments.rows - 1), drops[:kept] / whole
    correlations = loadings * np.sqrt(eigenvalues[:kept, None] / np.where(variances > 0, variances, np.inf))
    variables = {
        **numbered("component", kept),
        **over(f"component {axis.name}", loadings=loadings, correlation_loadings=correlations),
        **over("component", explained_variance=eigenvalues[:kept], explained_variance_ratio=shares),
        **over("component", residual=solution.residual[:kept]),
        **over("rank", eigenvalues=eigenvalues[:most]),
        **over(axis.name, mean=moments.mean.copy(), constant=moments.constant),
        **over(axis.name, communality=(correlations**2).sum(axis=0)),
    }
    about = {"solver": solution.solver, "samples": moments.rows}
    note = f"{counted(kept, 'component')} hold {shares.sum():.1%} of the variance."
    return along(axis, variables, **about, gaps=int((moments.rows - moments.count).sum()), note=note)
