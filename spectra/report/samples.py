"""What is known of each sample, as the columns of one table. It takes abridged results."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from spectra.analyses import ANALYSES
from spectra.analyses.regions import MOST_REGIONS
from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.errors import UsageError, suggestion
from spectra.core.labelled import REFERENCE, flags_of, labels_of, reference_of
from spectra.core.places import is_cube, place_columns
from spectra.decomposition.noise import as_judged
from spectra.report.summary import analyses_of, flagged_rows, is_judged_by_regions, reasons, verdicts
from spectra.report.tables import variable_titles

MOST_CELLS = 1_000_000  # of a table's values that a page holds
MOST_VALUE_COLUMNS = 120
LONG_TEXT = 30
ORIGINS = ("file", "given_name")
STATISTICS = {"t2": "T²", "q": "Q"}


class Column(NamedTuple):
    name: str
    values: Array
    # A label is the user's own, and is never rounded. A verdict is printed, and heads the sample's panel.
    kind: Literal["verdict", "label", "figure"]


def names_of(results: xr.DataTree) -> Array:
    """A pixel is known by its place."""
    labels = labels_of(results["samples"].dataset)
    if not is_cube(labels):
        return as_text(labels["sample"])
    files = labels["file"] if len(set(labels.get("file", ""))) > 1 else [""] * len(labels["y"])
    return texts(f"{file} y={y}, x={x}".strip() for file, y, x in zip(files, labels["y"], labels["x"], strict=True))


def rows_named(results: xr.DataTree, names: Array) -> Array:
    """-1 for a name that no sample has."""
    rows = {name: row for row, name in enumerate(as_text(results["samples"].dataset["sample"].values))}
    return np.array([rows.get(name, -1) for name in as_text(np.asarray(names))], int)


def row_named(results: xr.DataTree, name: object) -> int:
    rows = np.flatnonzero(names_of(results) == str(name))
    row = rows[0] if len(rows) else rows_named(results, texts([name]))[0]
    if row < 0:
        raise UsageError(f"There is no sample '{name}' to draw. {suggestion(str(name), names_of(results))}")
    return int(row)


def row_of_most_interest(results: xr.DataTree) -> int:
    """The worst sample, or else the first that the model has not seen."""
    flagged = flagged_rows(results) if "pca" in results.children else np.empty(0)
    return int(flagged[0] if len(flagged) else np.argmin(reference_of(results["samples"].dataset)))


def class_result(results: xr.DataTree) -> xr.Dataset | None:
    return next((group for group in analyses_of(results).values() if "best_class" in group), None)


def group_columns(results: xr.DataTree) -> list[str]:
    """The columns that analyses took classes or groups from, as folded names."""
    groups = analyses_of(results).values()
    return [folded(group.attrs[key]) for group in groups for key in ("label", "group") if group.attrs.get(key)]


def is_judged_within_classes(results: xr.DataTree) -> bool:
    return "pca" in results.children and "membership" in verdicts(results)


def usual_class(results: xr.DataTree) -> Array:
    """The class to compare each sample with: its own, else its best, or "" if it was judged among all."""
    if (classified := class_result(results)) is None or not is_judged_within_classes(results):
        return np.full(results["samples"].sizes["sample"], "", object)
    best = classified["best_class"].values
    known = classified["label"].values if "label" in classified else best
    return np.where(np.isin(known, classified["class"].values), known, best)


def fitted_on(results: xr.DataTree) -> Array:
    """The samples that set the limits which count."""
    samples = results["samples"].dataset
    if results.attrs["kind"] == "apply":
        return np.zeros(samples.sizes["sample"], bool)
    judged = verdicts(results) if "pca" in results.children else {}
    return judged[REFERENCE].values if REFERENCE in judged else reference_of(samples)


def typical(results: xr.DataTree) -> Array:
    """The reference samples that did not fail. What is kept of a large set holds more than its share of failures."""
    own = fitted_on(results)
    return own & (verdicts(results)["status"].values != "fail") if "pca" in results.children else own


def statistic_and_limits(results: xr.DataTree, judged: xr.Dataset, name: str) -> tuple[Array, Array]:
    """`t2` or `q` as it was compared with the limits, and each sample's own two limits."""
    values = as_judged(judged, name).values
    own = judged[REFERENCE].values if REFERENCE in judged else reference_of(results["samples"].dataset)
    return values, np.where(own[:, None], judged[f"{name}_limit"].values, judged[f"{name}_limit_new"].values)


def sample_columns(results: xr.DataTree) -> list[Column]:
    """The verdicts, the user's labels, then the figures. Ours give way where a name is taken."""
    samples = results["samples"].dataset
    labels = [Column(name, values, "label") for name, values in labels_of(samples).items() if name != "sample"]
    labels = [column for column in labels if _is_shown(column)]
    flags = [
        Column(name.replace("_", " "), values, "figure")
        for name, values in flags_of(samples).items()
        if values.ndim == 1 and name != "alert" and len(pd.unique(values)) > 1
    ]
    own = [*_of_pca(results), *_of_analyses(results)]
    last = {one.name for one in labels if _says_little(one)}
    columns = [one for one in own if one.kind == "verdict"] + [one for one in labels if one.name not in last]
    columns += _of_table(results) + [one for one in own if one.kind != "verdict"]
    columns += flags + [one for one in labels if one.name in last]
    taken = {"sample", *(column.name for column in labels)}
    for place, column in enumerate(columns):
        if column.kind != "label":
            name = f"{column.name} (result)" if column.name in taken else column.name
            columns[place] = column._replace(name=name)
            taken.add(name)
    return columns


def _is_shown(label: Column) -> bool:
    """One folder for all tells only where the user keeps their files."""
    origin = label.name.partition(" [")[0]
    return origin != "checksum" and not (origin == "folder" and len(set(label.values)) == 1)


def _says_little(label: Column) -> bool:
    is_long = label.values.dtype == object and np.mean([len(text) for text in label.values[:100]]) > LONG_TEXT
    return bool(label.name in ORIGINS or is_long or len(pd.unique(label.values)) == 1)


def shown_variables(table: xr.Dataset, most: int) -> Array:
    """The places of as many variables as a page holds: of too many, those that vary most for their size."""
    values = table["values"].values
    count = min(most, max(MOST_CELLS // len(values), 3))
    if values.shape[1] <= count:
        return np.arange(values.shape[1])
    frame = pd.DataFrame(values)
    return np.sort(np.argsort(-np.nan_to_num(frame.std() / frame.abs().mean()), kind="stable")[:count])


def _of_pca(results: xr.DataTree) -> list[Column]:
    if "pca" not in results.children:
        return []
    judged = verdicts(results)
    statistics = [
        Column(title, statistic_and_limits(results, judged, name)[0], "figure") for name, title in STATISTICS.items()
    ]
    return [
        Column("status", _statuses(results), "verdict"),
        Column("cause", reasons(results), "verdict"),
        *statistics,
    ]


def _statuses(results: xr.DataTree) -> Array:
    """As the summary has them: on a map, what lies past a limit but in no unusual region is put down to chance."""
    status = verdicts(results)["status"].values
    if not is_judged_by_regions(results) or results["regions"].sizes["region"] >= MOST_REGIONS:
        return status
    labels, regions = labels_of(results["samples"].dataset), results["regions"].dataset
    titles = ("y", "x") if is_cube(labels) else place_columns([n for n in labels if labels[n].dtype.kind in "iuf"])
    assert titles
    inside = True
    for side, title in zip("yx", titles[:2], strict=True):
        places = labels[title][:, None]
        inside = inside & (regions[f"{side}_min"].values <= places) & (places <= regions[f"{side}_max"].values)
    return np.where(np.isin(status, ["warning", "fail"]) & ~np.any(inside, axis=1), "chance", status)


def _of_table(results: xr.DataTree) -> list[Column]:
    if "table" not in results.children:
        return []
    table = results["table"].dataset
    names, values = variable_titles(table), table["values"].values
    return [
        Column(str(names[place]), values[:, place], "figure") for place in shown_variables(table, MOST_VALUE_COLUMNS)
    ]


def _of_analyses(results: xr.DataTree) -> list[Column]:
    columns, groups = [], analyses_of(results)
    listing = {name: ANALYSES.find(group.attrs["analysis"]).tables.get("sample", []) for name, group in groups.items()}
    several = sum(wanted != [] for wanted in listing.values()) > 1
    for name, group in groups.items():
        wanted = listing[name]
        for key in [str(key) for key in group.data_vars] if wanted is None else wanted:
            if key not in group or group[key].dims[:1] != ("sample",) or _repeats_a_label(group, key):
                continue
            title = name if key == "label" else f"{name} " * several + key.replace("_", " ")
            columns += _columns(title, group[key])
    return columns


def _repeats_a_label(group: xr.Dataset, key: str) -> bool:
    return key == "label" and "best_class" in group


def _columns(title: str, variable: xr.DataArray) -> list[Column]:
    values = variable.values
    if values.ndim == 1:
        is_figure = values.dtype.kind == "f" and variable.name != "predicted"
        return [Column(title, values, "figure" if is_figure else "verdict")]
    if values.dtype == object:
        return [Column(title, texts(map(", ".join, values)), "figure")]
    entries = variable[variable.dims[1]].values
    return [Column(f"{title} {entry}", part, "figure") for entry, part in zip(entries, values.T, strict=True)]
