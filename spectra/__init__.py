"""Chemometrics for EDXRF and GC data: from an instrument folder to a verdict."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that a command pays only for the libraries it needs.
_MODULES = {
    "core.errors": ["DataError", "SpectraError", "UsageError"],
    "io.read": ["read"],
    "preprocessing.gc.align": ["Align"],
    "preprocessing.baseline.stages": ["SNIP", "AirPLS", "ArPLS", "AsLS"],
    "preprocessing.xrf.calibrate": ["Calibrate"],
    "preprocessing.crop": ["Crop"],
    "preprocessing.xrf.drift": ["Drift"],
    "preprocessing.xrf.lines": ["Lines"],
    "preprocessing.normalize": ["Normalize"],
    "preprocessing.gc.peaks": ["Peaks"],
    "preprocessing.scale": ["Scale"],
    "preprocessing.smooth": ["Bin", "SavitzkyGolay"],
    "preprocessing.transform": ["Transform"],
    "decomposition.pca": ["PCA"],
    "decomposition.monitor": ["Monitor"],
    "analyses.classify.classify": ["Classify"],
    "analyses.cluster": ["Cluster"],
    "analyses.consistency": ["Consistency"],
    "analyses.correspondence": ["Correspondence"],
    "analyses.factor.factor": ["Factor"],
    "analyses.mds": ["MDS"],
    "analyses.regress": ["Regress"],
    "report.html.page": ["write_report"],
    "report.tables": ["summary"],
    "report.export": ["export"],
    "pipeline.api": ["apply", "contributions", "open_results", "run"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("spectra.report.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'spectra' has no attribute {name!r}")
    return getattr(import_module(f"spectra.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "figures"])
