"""Results as flat tables, for the page and for export."""

import os
from typing import Any

import numpy as np

from spectra.analyses.analysis import classes_of
from spectra.core.arrays import Array, column
from spectra.core.group import Group
from spectra.io.results import read_results
from spectra.report.summary import analyses_of, summary_text

Table = dict[str, Array]
MOST_GROUPS = 12
MOST_COLUMNS = 2000
TECHNICAL = {"sample", "file", "checksum", "date", "alert", "in_reference", "blank", "outlier", "divisor", "replaced"}


def as_group(results: Any) -> Group:
    """Accept a path, a DataTree, or the tree itself."""
    if isinstance(results, (str, os.PathLike)):
        return read_results(results)
    return results if isinstance(results, Group) else Group.from_tree(results)


class Summary(str):
    """Text that shows as written at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summary(results: Any) -> Summary:
    """The findings of a run in words, as the command prints them."""
    return Summary(summary_text(as_group(results)))


def table_over(group: Group, dim: str) -> Table:
    """The variables along `dim` as columns. One with a second, shorter dimension gives a column for each entry."""
    table = {dim: group[dim]} if dim in group else {}
    table |= group.over(dim)
    for name, (dims, values, _) in group.variables.items():
        if len(dims) == 2 and home_of(group, dims) == dim:
            other = dims[1 - dims.index(dim)]
            entries = group[other] if other in group else range(1, values.shape[dims.index(other)] + 1)
            columns = values.T if dims[0] == dim else values
            if len(columns) <= MOST_COLUMNS:
                prefix = {"values": "", "scores": "PC" if other == "component" else "factor "}.get(name, f"{name} ")
                table |= {
                    f"{prefix}{entry}" + "_" * (f"{prefix}{entry}" in table): part
                    for entry, part in zip(entries, columns, strict=True)
                }
    return table


def home_of(group: Group, dims: tuple[str, ...]) -> str:
    """The dimension that runs down the rows."""
    return next((dim for dim in ("sample", group.attrs.get("axis")) if dim in dims), dims[0])


def all_tables(results: Group) -> dict[str, Table]:
    tables = {}
    groups = {
        name: results.children[name] for name in ("samples", "table", "pca", "history") if name in results.children
    }
    for name, group in (groups | analyses_of(results)).items():
        dims = dict.fromkeys(
            home_of(group, entry.dims) for key, entry in group.variables.items() if entry.dims not in ((), (key,))
        )
        for dim in dims:
            tables[name if dim == "sample" else f"{name} {dim}"] = table_over(group, dim)
        if figures := {key: entry.values for key, entry in group.variables.items() if not entry.dims}:
            tables[f"{name} figures"] = {
                "figure": np.array(list(figures), object),
                "value": np.array(list(figures.values()), float),
            }
    return tables


def grouping(results: Group, by: str | None = None, samples: Group | None = None) -> tuple[str, Array, Array] | None:
    """The column to colour by, with its levels and each sample's. By default, the one that the run is about."""
    coords = (samples or results.children["samples"]).over("sample")
    named = [
        group.attrs[key]
        for group in analyses_of(results).values()
        for key in ("label", "group")
        if group.attrs.get(key)
    ]
    others = [name for name, values in coords.items() if values.dtype == object and name not in TECHNICAL]
    others.sort(key=lambda name: name == "folder")
    for name in [by] if by else [*(name for name in named if name in coords), *others]:
        values = column(coords, name)
        if by or name in named or 1 < len(set(values[:: len(values) // 5000 + 1])) <= min(MOST_GROUPS, len(values) / 2):
            levels, codes = classes_of(values)
            sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
            largest = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUPS])
            if len(levels):
                return name, levels[largest], np.where(np.isin(codes, largest), np.searchsorted(largest, codes), -1)
    return None
