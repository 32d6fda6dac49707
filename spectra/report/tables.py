"""Results as flat tables, for the page and for export."""

from typing import Any

import numpy as np
import xarray as xr

from spectra.analyses.analysis import classes_of
from spectra.core.arrays import Array, column
from spectra.core.labelled import STORED_SLASH, flags_of, labels_of
from spectra.report.abridging import abridged
from spectra.report.summary import analyses_of, summary_text

Table = dict[str, Array]
MOST_GROUPS = 12
MOST_COLUMNS = 2000
TECHNICAL = {"sample", "file", "checksum", "date"}


class Summary(str):
    """Text that shows as written at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summary(results: Any) -> Summary:
    """The findings of a run in words, as the command prints them.

    Parameters
    ----------
    results : DataTree or path
    """
    return Summary(summary_text(abridged(results)))


def table_over(group: xr.Dataset, dim: str) -> Table:
    """The variables along `dim` as columns. One with a second, shorter dimension gives a column for each entry."""
    variables = {str(name).replace(STORED_SLASH, "/"): one for name, one in group.variables.items()}
    table = {dim: variables[dim].values} if dim in variables else {}
    table |= {name: one.values for name, one in variables.items() if one.dims == (dim,)}
    for name, one in variables.items():
        if one.ndim == 2 and home_of(group, one.dims) == dim:
            [other] = set(one.dims) - {dim}
            entries = variables[str(other)].values if other in variables else range(1, one.sizes[other] + 1)
            if len(entries) <= MOST_COLUMNS:
                prefix = {"values": "", "scores": "PC" if other == "component" else "factor "}.get(name, f"{name} ")
                for entry, part in zip(entries, one.transpose(other, dim).values, strict=True):
                    table[f"{prefix}{entry}" + "_" * (f"{prefix}{entry}" in table)] = part
    return table


def home_of(group: xr.Dataset, dims: tuple[Any, ...]) -> str:
    """The dimension that runs down the rows."""
    return next((dim for dim in ("sample", group.attrs.get("axis", "")) if dim in dims), dims[0])


def all_tables(results: xr.DataTree) -> dict[str, Table]:
    tables = {}
    groups = {
        name: results[name].dataset for name in ("samples", "table", "pca", "history") if name in results.children
    }
    for name, group in (groups | analyses_of(results)).items():
        dims = dict.fromkeys(
            home_of(group, entry.dims) for key, entry in group.variables.items() if entry.dims not in ((), (key,))
        )
        for dim in dims:
            tables[name if dim == "sample" else f"{name} {dim}"] = table_over(group, dim)
        if figures := {str(key): entry.values for key, entry in group.variables.items() if not entry.dims}:
            tables[f"{name} figures"] = {
                "figure": np.array(list(figures), object),
                "value": np.array(list(figures.values()), float),
            }
    return tables


def grouping(
    results: xr.DataTree, by: str | None = None, samples: xr.Dataset | None = None
) -> tuple[str, Array, Array] | None:
    """The column to colour by, with its levels and each sample's. By default, the one that the run is about."""
    samples = results["samples"].dataset if samples is None else samples
    coords = flags_of(samples) | labels_of(samples) if by else labels_of(samples)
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
