"""Finding groups of samples, and zones along a core."""

from spectra.analyses.cluster.cluster import Cluster

__all__ = ["Cluster"]
