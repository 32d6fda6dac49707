"""What the PCA's verdicts and the analyses tell each other, in a run and in `apply`."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import xarray as xr

from spectra.analyses.analysis import Analysis
from spectra.analyses.regions import regions_group
from spectra.analyses.study import Study
from spectra.core.arrays import Array
from spectra.core.engine import Fetch
from spectra.core.labelled import Group, flags_of, labels_of, reference_of, with_reference
from spectra.core.store import Store
from spectra.decomposition.monitor import Monitor
from spectra.decomposition.replicates import flagged
from spectra.decomposition.thresholds import TOO_FEW
from spectra.preprocessing.chain import split_weighting
from spectra.validation import REPLICATE_SET

Analyse = Callable[[Study], xr.DataTree | None]


def study_of(prepared: xr.DataArray, monitor: Monitor, judged: xr.Dataset, scores: xr.DataArray, store: Store) -> Study:
    prepared, weighting = with_reference(prepared, reference_of(scores)), split_weighting(monitor.stages_)[1]
    if REPLICATE_SET in flags_of(scores):
        prepared = flagged(prepared, flags_of(scores)[REPLICATE_SET])
    return Study(prepared, store, monitor.stages_, weighting, scores, monitor.pca_, judged, monitor.replicate_column)


def known_classes(analyses: Mapping[str, Analysis], prepared: xr.DataArray) -> Array | None:
    """Each sample's class, if an analysis learns any."""
    found = (analysis.classes_in(labels_of(prepared)) for analysis in analyses.values())
    return next((classes for classes in found if classes is not None), None)


def analysed(study: Study, analyses: Mapping[str, Analyse]) -> dict[str, xr.DataTree]:
    results: dict[str, xr.DataTree] = {}
    for name, analyse in analyses.items():
        if (result := analyse(replace(study, earlier=results))) is not None:
            results[name] = result
    return results


def findings(monitor: Monitor, study: Study, analyses: Mapping[str, Analyse], fetch: Fetch) -> dict[str, Group]:
    """The groups of the PCA and the analyses. How a sample stands within its class, where known, decides its status."""
    assert study.judged is not None and study.scores is not None
    judged, results = study.judged, analysed(study, analyses)
    within = next((result for result in results.values() if "standing" in result), None)
    if within is not None and judged.attrs["limits"] != TOO_FEW:
        judged = monitor.within_classes(judged, study.scores, within.to_dataset(), fetch)
    return {"pca": judged, **regions_group(study, fetch), **results}
