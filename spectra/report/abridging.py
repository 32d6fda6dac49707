"""Results cut down to what a summary or a page can show, so that a report needs no more memory for more samples."""

import os
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.engine import first_marked, picked
from spectra.core.labelled import REFERENCE, flags_of, labels_of
from spectra.core.scheduling import compute
from spectra.io.results import LONG, loaded, read_results
from spectra.report.summary import verdicts

MOST_SHOWN = 200_000
MOST_LISTED = 200  # of the failures, the warnings and the outliers
IMAGE_SIDE = 400


def opened(results: Any) -> xr.DataTree:
    """Accept a path or a DataTree."""
    return read_results(results) if isinstance(results, (str, os.PathLike)) else results


def abridged(results: Any, *, to_draw: bool = True) -> xr.DataTree:
    """In memory. Of very many samples it keeps the flagged and, `to_draw`, an even spread.

    The attribute `totals` counts them all.
    """
    results = opened(results)
    if "totals" in results.attrs:
        return results
    samples = results["samples"].dataset
    count, flags = samples.sizes["sample"], flags_of(samples)
    marks = {name: flags[name] for name in (REFERENCE, "outlier") if name in flags}
    if "pca" in results.children:
        marks |= {status: verdicts(results)["status"].data == status for status in ("fail", "warning")}
    found = {name: first_marked(marked, MOST_LISTED) for name, marked in marks.items()}
    totals = {name: total for name, (_, total) in found.items()}
    totals |= {"samples": count, "replaced": int(compute(np.sum(flags.get("replaced", 0)))[0])}
    if count > (MOST_SHOWN if to_draw else LONG):
        worst = [group["worst_row"].values for group in results.children.values() if "worst_row" in group]
        rows = np.unique(
            np.concatenate([_spread(samples) if to_draw else [0], *worst, *(rows for rows, _ in found.values())])
        )
        groups = {node.path: _only(node.to_dataset(inherit=False), count, rows) for node in results.subtree}
        results = xr.DataTree.from_dict(groups)
    results = loaded(results).copy()
    results.attrs = {**results.attrs, "totals": totals}
    return results


def pixels(samples: xr.Dataset) -> tuple[Any, Any, int] | None:
    """If the samples are one map: their y and x, and how many pixels each way make a point of its image."""
    labels = labels_of(samples)
    if not all(name in labels and labels[name].dtype == np.int32 for name in "yx"):
        return None
    if "file" in labels and len(set(compute(labels["file"][0], labels["file"][-1]))) > 1:
        return None
    y, x = labels["y"], labels["x"]
    return y, x, int(max(compute(y.max(), x.max()))) // IMAGE_SIDE + 1


def _spread(samples: xr.Dataset) -> Array:
    count = samples.sizes["sample"]
    if place := pixels(samples):
        y, x, step = place
        return np.append(first_marked((y % step == 0) & (x % step == 0), MOST_SHOWN)[0], count - 1)
    return np.arange(0, count, count // MOST_SHOWN + 1)


def _only(group: xr.Dataset, count: int, rows: Array) -> xr.Dataset:
    if group.sizes.get("sample") != count:
        return group
    group = picked(group, rows)
    return group.assign(worst_row=("worst", rows.searchsorted(group["worst_row"]))) if "worst_row" in group else group
