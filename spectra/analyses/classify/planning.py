"""What suits the data: which methods to try, and on variables or on how many scores."""

import numpy as np

from spectra.analyses.classify.classifier import TEXTBOOK, Plan
from spectra.analyses.classify.training import MOST_PLS_COMPONENTS
from spectra.analyses.gaps import WIDEST
from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.errors import DataError, UsageError
from spectra.validation import Scheme, default_scheme

FEWEST_SCORES, MOST_SCORES = 15, 40  # to choose among; between them, one for each class
WIDEST_SHRUNK = 60  # variables, up to which a shrunk covariance serves however few the samples are
MANY_OBJECTS = 2000


def plan_for(method: str, components: int | None, priors: str, space: str | None, axis: Axis, codes: Array) -> Plan:
    counts = np.bincount(codes)
    shares = counts / counts.sum() if priors == "proportional" else np.full(len(counts), 1 / len(counts))
    spare = len(codes) - len(counts)  # the degrees of freedom of a pooled covariance
    has_own = method in ("plsda", "simca")
    if has_own and components and components > min(len(axis), len(codes) - 2):
        raise UsageError(f"classify: {components} components are more than these data allow. Ask for fewer.")
    fixed, lumpy = None if has_own else components, method not in TEXTBOOK
    crowded = len(axis) > 0.7 * spare
    too_wide = axis.is_spectral or (crowded and not (lumpy and len(axis) <= WIDEST_SHRUNK))
    on_scores = space == "scores" or (space != "variables" and (too_wide or fixed is not None))
    if not on_scores and len(axis) >= spare and (not lumpy or len(axis) > WIDEST):
        if method in ("lda", "mahalanobis"):
            raise DataError(
                f"{method} on {len(axis)} variables needs more than {len(codes)} samples. Use space: scores."
            )
        on_scores = True  # for the test of membership
    most = min(len(axis), max(spare - 2, 1) if fixed else max(spare // 2, 1))
    scores = min(fixed or int(np.clip(len(counts), FEWEST_SCORES, MOST_SCORES)), most) if on_scores else 0

    direct: set[str] = set()
    if space != "scores" and not fixed:
        direct = {"plsda"} if axis.is_spectral else {"plsda", "forest"}
        direct |= set() if axis.is_spectral or len(axis) > WIDEST else {"shrinkage"}
    suits = {
        "shrinkage": "shrinkage" in direct,
        "lda": on_scores or not crowded,
        "plsda": on_scores and "plsda" in direct and len(counts) <= MOST_PLS_COMPONENTS,
        "mixture": True,
        "forest": True,
    }
    methods = tuple(name for name, suited in suits.items() if suited) if method == "auto" else (method,)
    choose = on_scores and not fixed and not (method == "plsda" and space == "scores")
    return Plan(methods, counts, shares, components if has_own else None, scores, choose, frozenset(direct), lumpy)


def scheme_for(plan: Plan, objects: Array) -> Scheme:
    """Folds that search for sub-sources, methods or every class's own components cost too much for leave-one-out."""
    if not plan.lumpy and not (plan.methods == ("simca",) and plan.components is None):
        return default_scheme(objects)
    return 5 if len(np.unique(objects)) > MANY_OBJECTS else 10
