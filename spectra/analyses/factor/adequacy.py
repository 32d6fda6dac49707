"""Whether the data suit factoring, and whether the factors fit them. Each test adds its figures to the result."""

import numpy as np
import xarray as xr
from scipy import special

from spectra.core.arrays import Array
from spectra.core.errors import p_value
from spectra.core.labelled import over

KMO_WORDS = [(0.8, "well suited"), (0.6, "suited"), (0.5, "barely suited"), (-1, "not suited")]


def add_adequacy(result: xr.Dataset, correlation: Array, n: int, dim: str, *, singular: bool) -> str:
    p = len(correlation)
    freedom = p * (p - 1) // 2
    if singular:
        result.update(over("", kmo=np.nan, bartlett_chi2=np.nan, bartlett_df=freedom, bartlett_p=np.nan))
        return (
            "The correlation matrix is singular (closed data, or more variables than samples), "
            "so KMO and Bartlett's test are undefined."
        )
    precision = np.linalg.inv(correlation)
    plain = (correlation**2).sum(axis=0) - 1
    partials = (precision**2 / np.outer(np.diag(precision), np.diag(precision))).sum(axis=0) - 1
    kmo = plain.sum() / (plain.sum() + partials.sum())
    chi2 = -(n - 1 - (2 * p + 5) / 6) * np.linalg.slogdet(correlation)[1]
    chance = special.chdtrc(freedom, chi2)
    result.update(over("", kmo=kmo, bartlett_chi2=chi2, bartlett_df=freedom, bartlett_p=chance))
    result["kmo_per_variable"] = dim, plain / (plain + partials)
    verdict = next(word for level, word in KMO_WORDS if kmo >= level) if chance < 0.05 else "not suited"
    return (
        f"The data are {verdict} to factoring: KMO {kmo:.2f}, Bartlett's χ² {chi2:.4g} on {freedom} df, "
        f"{p_value(chance)}."
    )


def add_fit(result: xr.Dataset, correlation: Array, loadings: Array, uniqueness: Array, n: int) -> list[str]:
    p, k = loadings.shape
    ratio = np.linalg.solve(loadings @ loadings.T + np.diag(uniqueness), correlation)
    chi2 = (n - 1 - (2 * p + 5) / 6 - 2 * k / 3) * (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - p)
    freedom = ((p - k) ** 2 - p - k) // 2
    chance = special.chdtrc(freedom, chi2) if freedom else np.nan
    result.update(over("", chi2=chi2, df=freedom, p=chance))
    return [f"The test of fit says that more factors are needed ({p_value(chance)})."] if chance < 0.05 else []
