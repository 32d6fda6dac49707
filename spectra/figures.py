"""Every figure, as `function(results, ax=None, **options)`, which returns the axes.

`results` is the DataTree of a run or the path of its file.
"""

from spectra.report.figures.analyses import (
    clusters,
    confusion,
    control_chart,
    correspondence_map,
    dendrogram,
    factor_loadings,
    mds_map,
    memberships,
    predicted,
    rmsecv,
    shepard,
)
from spectra.report.figures.data import alignment, baseline, correlation, pair, peaks, spectra
from spectra.report.figures.pca import (
    contributions,
    influence,
    loadings,
    score_image,
    score_series,
    scores,
    scores_3d,
    scree,
)

__all__ = [
    "alignment", "baseline", "clusters", "confusion", "contributions", "control_chart", "correlation",
    "correspondence_map", "dendrogram", "factor_loadings", "influence", "loadings", "mds_map", "memberships", "pair",
    "peaks", "predicted", "rmsecv", "score_image", "score_series", "scores", "scores_3d", "scree", "shepard", "spectra",
]  # fmt: skip
