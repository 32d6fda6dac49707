"""Factor loadings by maximum likelihood."""

import numpy as np

from spectra.core.arrays import Array

LEAST_UNIQUENESS = 0.005
MOST_STEPS = 2000


def maximum_likelihood(correlation: Array, count: int) -> tuple[Array, Array]:
    """Fisher scoring on the log uniquenesses (Jöreskog, 1967). LᵀΨ⁻¹L comes out diagonal."""

    def evaluate(logs: Array) -> tuple[float, Array, Array, Array]:
        """The discrepancy, its gradient and expected Hessian, and the best loadings."""
        roots = np.exp(logs / 2)
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(correlation / np.outer(roots, roots)))
        used = min(count, np.count_nonzero(values > 1))
        rest, others = values[used:], vectors[:, used:]
        loadings = roots[:, None] * vectors[:, :count] * np.sqrt(np.maximum(values[:count] - 1, 0))
        return (rest - np.log(rest) - 1).sum(), others**2 @ (1 - rest), (others @ others.T) ** 2, loadings

    least = np.log(LEAST_UNIQUENESS)
    logs = np.log((1 - count / (2 * len(correlation))) / np.diag(np.linalg.inv(correlation))).clip(least, 0)
    misfit, gradient, hessian, loadings = evaluate(logs)
    damping = 1e-3
    for _ in range(MOST_STEPS):
        free = np.flatnonzero((logs > least) | (gradient < 0))
        if np.abs(gradient[free]).max(initial=0) < 1e-7 or damping > 1e6:
            break
        trial = logs.copy()
        trial[free] -= np.linalg.solve(hessian[np.ix_(free, free)] + damping * np.eye(len(free)), gradient[free])
        if (found := evaluate(trial := trial.clip(least, 1)))[0] < misfit:
            logs, (misfit, gradient, hessian, loadings), damping = trial, found, damping / 3
        else:
            damping *= 10
    return loadings, np.exp(logs)
