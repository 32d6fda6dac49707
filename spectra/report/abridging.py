"""Results cut down to what a summary or a page can show, so that a report needs no more memory for more samples."""

import os
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.engine import picked, slabs
from spectra.core.labelled import REFERENCE, flags_of, tree
from spectra.core.places import Map, maps_of
from spectra.core.scheduling import compute
from spectra.io.results import LONG, loaded, read_results
from spectra.report.summary import analyses_of, verdicts

MOST_SHOWN, SPREAD = 20_000, 10_000  # beyond the first, the second
MOST_LISTED = 200  # of the failures, the warnings, the outliers and the unassigned
IMAGE_SIDE, MOST_IMAGE_CELLS = 500, 4_000_000
MOST_MAPS, MOST_IMAGES, MOST_SCORE_IMAGES = 6, 60, 10


def opened(results: Any) -> xr.DataTree:
    """Accept a path or a DataTree."""
    return read_results(results) if isinstance(results, (str, os.PathLike)) else results


def abridged(results: Any, *, to_draw: bool = True) -> xr.DataTree:
    """In memory. Of very many samples it keeps the flagged and, `to_draw`, an even spread and a map's `/images`.

    The attribute `totals` counts them all.
    """
    source, results = results, opened(results)
    if "totals" in results.attrs:
        return results
    samples = results["samples"].dataset
    count, flags = samples.sizes["sample"], flags_of(samples)
    marks = {name: flags[name] for name in (REFERENCE, "outlier") if name in flags}
    if "pca" in results.children:
        status = verdicts(results)["status"].data
        marks |= {word: status == word for word in ("fail", "warning")}
    for group in analyses_of(results).values():
        if to_draw and "best_class" in group:
            marks["unassigned"] = group["predicted"].data == "unassigned"
    first, totals = _tallied(marks)
    totals |= {"samples": count, "replaced": int(compute(np.sum(flags.get("replaced", 0)))[0])}
    images = _images(results) if to_draw and "pca" in results.children else {}
    if count > (MOST_SHOWN if to_draw else LONG):
        spread = np.arange(0, count, -(-count // SPREAD)) if to_draw else [0]
        named = [group["worst_row"].values for group in results.children.values() if "worst_row" in group]
        named += [results["traces"].dataset["row"].values] if "traces" in results.children else []
        rows = np.unique(np.concatenate([spread, *named, first]))
        if source is not results and count > LONG:  # far sooner than picking them from all the file's text
            results = read_results(source, rows)
        groups = {node.path: _only(node.to_dataset(inherit=False), count, rows) for node in results.subtree}
        results = xr.DataTree.from_dict(groups)
    results = loaded(results).copy()
    if images:
        results["images"] = tree(xr.Dataset(), **images)
    results.attrs = {**results.attrs, "totals": totals}
    return results


def _tallied(marks: dict[str, Any]) -> tuple[Array, dict[str, int]]:
    """The first rows of each mark, and how many have it. One pass does all, since text is slow to read."""
    rows, totals = [], dict.fromkeys(marks, 0)
    for start, parts in slabs(*marks.values()):
        for name, part in zip(marks, parts, strict=True):
            rows.append(start + np.flatnonzero(part)[: max(MOST_LISTED - totals[name], 0)])
            totals[name] += int(part.sum())
    return np.concatenate(rows), totals


def _images(results: xr.DataTree) -> dict[str, xr.Dataset]:
    """From every pixel, averaged over blocks, so that a small grain still shows."""
    sources = {"scores": results["pca"].dataset["scores"].data[:, :MOST_SCORE_IMAGES]}
    if "table" in results.children:
        sources["values"] = results["table"].dataset["values"].data[:, :MOST_IMAGES]
    for group in analyses_of(results).values():
        if "abundance" in group:
            sources |= {"abundance": group["abundance"].data, "label": group["label"].data[:, None]}
    maps = maps_of(results["samples"].dataset)[:MOST_MAPS]
    layers = max(len(maps), 1) * sum(values.shape[1] for values in sources.values())
    side = min(IMAGE_SIDE, int(np.sqrt(MOST_IMAGE_CELLS / layers)))
    return {f"map_{place}": _folded(one, sources, side) for place, one in enumerate(maps)}


def _folded(one: Map, sources: dict[str, Any], side: int) -> xr.Dataset:
    images = {name: one.fold(values, side).rename(layer=f"{name}_layer") for name, values in sources.items()}
    return xr.Dataset(images, attrs={"name": one.name, "pixel_um": one.pixel_um})


def _only(group: xr.Dataset, count: int, rows: Array) -> xr.Dataset:
    if group.sizes.get("sample") not in (count, len(rows)):
        return group
    group = picked(group, rows) if group.sizes["sample"] == count else group
    return group.assign(worst_row=("worst", rows.searchsorted(group["worst_row"]))) if "worst_row" in group else group
