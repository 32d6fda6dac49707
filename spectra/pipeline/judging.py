"""What the PCA's verdicts and the analyses tell each other, in a run and in `apply`."""

from collections.abc import Mapping
from functools import partial

import xarray as xr

from spectra.analyses.analysis import Analysis
from spectra.analyses.study import Study
from spectra.core.arrays import Array
from spectra.core.engine import Fetch, take
from spectra.core.labelled import flags_of, labels_of, reference_of, with_reference
from spectra.core.store import Store
from spectra.decomposition.monitor import Monitor
from spectra.decomposition.replicates import flagged
from spectra.decomposition.thresholds import TOO_FEW
from spectra.preprocessing.chain import split_weighting
from spectra.validation import REPLICATE_SET


def study_of(prepared: xr.DataArray, monitor: Monitor, judged: xr.Dataset, scores: xr.DataArray, store: Store) -> Study:
    prepared, weighting = with_reference(prepared, reference_of(scores)), split_weighting(monitor.stages_)[1]
    if REPLICATE_SET in flags_of(scores):
        prepared = flagged(prepared, flags_of(scores)[REPLICATE_SET])
    return Study(prepared, store, monitor.stages_, weighting, scores, monitor.pca_, judged, monitor.replicate_column)


def known_classes(analyses: Mapping[str, Analysis], prepared: xr.DataArray) -> Array | None:
    """Each sample's class, if an analysis learns any."""
    found = (analysis.classes_in(labels_of(prepared)) for analysis in analyses.values())
    return next((classes for classes in found if classes is not None), None)


def final_verdicts(
    monitor: Monitor, study: Study, results: Mapping[str, xr.DataTree], fetch: Fetch | None
) -> xr.Dataset:
    """The PCA's result. Where an analysis says how each sample stands within its class, that decides the status."""
    assert study.judged is not None and study.scores is not None
    for result in results.values():
        if "standing" in result and study.judged.attrs["limits"] != TOO_FEW:
            fetch = fetch or partial(take, study.prepared)
            return monitor.within_classes(study.judged, study.scores, result.to_dataset(), fetch)
    return study.judged
