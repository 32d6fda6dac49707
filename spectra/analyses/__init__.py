"""Analyses: each takes the preprocessed samples, and gives one group of results."""

from spectra.core.estimator import Registry

ANALYSES = Registry(
    __name__,
    "analysis",
    classify="classify.classify.Classify",
    regress="regress.regress.Regress",
    factor="factor.factor.Factor",
    cluster="cluster.cluster.Cluster",
    phases="phases.phases.Phases",
    mds="mds.MDS",
    correspondence="correspondence.Correspondence",
    consistency="consistency.consistency.Consistency",
    effects="effects.effects.Effects",
)
