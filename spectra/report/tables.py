"""Results as flat tables, for the page and for export."""

from typing import Any

import numpy as np
import xarray as xr

from spectra.core.labelled import STORED_SLASH
from spectra.report.abridging import abridged
from spectra.report.summary import analyses_of, summary_text

Table = dict[str, Any]  # columns, which are Dask arrays where the results are
MOST_COLUMNS = 2000
LISTS = {"regions": "region", "peaks": "peak"}  # groups that are one table, and the dimension of its rows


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
    return Summary(summary_text(abridged(results, to_draw=False)))


def table_over(group: xr.Dataset, dim: str) -> Table:
    """The variables along `dim` as columns. One with a second, shorter dimension gives a column for each entry."""
    variables = {str(name).replace(STORED_SLASH, "/"): one for name, one in group.variables.items()}
    table = {dim: variables[dim].data} if dim in variables else {}
    table |= {name: one.data for name, one in variables.items() if one.dims == (dim,)}
    for name, one in variables.items():
        if one.ndim == 2 and home_of(group, one.dims) == dim:
            [other] = set(one.dims) - {dim}
            entries = variables[str(other)].values if other in variables else range(1, one.sizes[other] + 1)
            if len(entries) <= MOST_COLUMNS:
                prefix = {"values": "", "scores": "PC" if other == "component" else "factor "}.get(name, f"{name} ")
                for entry, part in zip(entries, one.transpose(other, dim).data, strict=True):
                    table[f"{prefix}{entry}" + "_" * (f"{prefix}{entry}" in table)] = part
    return table


def home_of(group: xr.Dataset, dims: tuple[Any, ...]) -> str:
    """The dimension that runs down the rows."""
    return next((dim for dim in ("sample", group.attrs.get("axis", "")) if dim in dims), dims[0])


def all_tables(results: xr.DataTree) -> dict[str, Table]:
    tables = {}
    names = [name for name in ("samples", "table", "pca", "history") if name in results.children]
    groups = {name: results[name].to_dataset() for name in [*names, *analyses_of(results)]}
    for name, group in groups.items():
        if "worst" in group.dims and group.attrs.get("axis", "variable") != "variable":
            # Whole spectra of contributions would be most of the file.
            group = group.drop_vars([key for key, one in group.items() if "worst" in one.dims and one.ndim > 1])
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
    for name, dim in LISTS.items():
        if name in results.children and results[name].sizes.get(dim):
            group = results[name].to_dataset()
            tables[name] = table_over(group.drop_dims(set(group.dims) - {dim}).drop_vars("row", errors="ignore"), dim)
    return tables


def with_unit(name: object, unit: object) -> str:
    return f"{name} ({unit})" if unit else str(name)


def variable_titles(table: xr.Dataset) -> list[str]:
    names = table["variable"].values
    units = table["unit"].values if "unit" in table else [""] * len(names)
    return [with_unit(name, unit or table.attrs["units"]) for name, unit in zip(names, units, strict=True)]
