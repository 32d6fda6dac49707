"""Simple and multiple correspondence analysis."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field, PositiveInt
from scipy import special

from spectra.analyses.analysis import Analysis, classes_of, one_feature
from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, column, folded, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, counted, listing, p_value
from spectra.core.inputs import plain
from spectra.core.labelled import numbered, over, packed, tree
from spectra.core.store import Store
from spectra.decomposition.contributions import position_name
from spectra.decomposition.solvers.exact import positive_largest

MOST_CATEGORIES = 50  # in one column; with more, it holds names or measurements
MOST_CELLS = 50_000_000
NOT_CATEGORIES = {"sample", "given_name", "file", "folder", "checksum", "date"}


class Correspondence(Analysis):
    """Show which categories go together.

    Parameters
    ----------
    method : {"simple", "multiple"}, default "simple"
        `simple` takes the table as counts, or crosses two `columns`.
    columns : list of str, optional
        For `multiple`, by default every column of text.
    bins : int, optional
        Continuous columns need it, and are cut at their quantiles.
    dimensions : int, default 3
    name, space : str, optional
        In a recipe: its result group.

    Attributes
    ----------
    inertia_, row_coordinates_, column_coordinates_ : ndarray
    """

    key, needs_numbers, takes_gaps, needs_positive = "correspondence", False, False, True
    phrase, cites = "correspondence analysis", {"correspondence": "Greenacre 1984"}
    tables = {"axis": None, "column": ["column_mass", "column_coordinates"]}
    method: Literal["simple", "multiple"] = "simple"
    columns: list[str] | None = None
    bins: Annotated[int, Field(ge=2, le=MOST_CATEGORIES)] | None = None
    dimensions: PositiveInt = 3

    def check(self) -> None:
        if self.columns is not None and (len(self.columns) < 2 or (self.method == "simple" and len(self.columns) > 2)):
            raise UsageError("simple crosses exactly two columns, and multiple takes two or more.")

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`X` may also be a DataFrame of categories."""
        if not (hasattr(X, "columns") and (self.method == "multiple" or self.columns)):
            return super().fit(X)
        labels = {str(name): plain(X[name]) for name in X} | {"sample": plain(X.index)}
        table = Chunk.of(np.empty((len(X), 0)), Axis.of_variables([])).having(coords=labels)
        self._forget().checked().run(Study(packed(table), Store()))
        return self

    def analyse(self, study: Study) -> xr.DataTree:
        counts, rows, columns = self._counts(study.in_memory(study.table, self.key))
        questions = int(counts.sum(axis=1).max()) if self.method == "multiple" else 1
        used_rows, used_columns = counts.any(axis=1), counts.any(axis=0)
        empty = [*rows[~used_rows], *columns[~used_columns]]
        rows, columns, counts = rows[used_rows], columns[used_columns], counts[np.ix_(used_rows, used_columns)]
        if min(counts.shape) < 2:
            raise DataError(
                f"correspondence compares rows and columns, but has counts for {counted(len(rows), 'sample')} "
                f"in {counted(len(columns), 'column')}. Give it two of each{one_feature(len(used_columns))}."
            )
        shares = counts / counts.sum()
        row_mass, column_mass = shares.sum(axis=1), shares.sum(axis=0)
        expected = np.outer(row_mass, column_mass)
        left, singular, right = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False)
        inertia = singular[: max(min(len(rows) - 1, len(columns) - questions), 1)] ** 2
        kept, total = min(self.dimensions, len(inertia)), inertia.sum() or 1
        signs = positive_largest(right[:kept].T / np.sqrt(column_mass)[:, None])
        result = xr.Dataset(numbered("axis", len(inertia)) | numbered("dimension", kept), attrs={"method": self.method})
        result.update(over("axis", inertia=inertia, inertia_ratio=inertia / total))
        for side, names, vectors, mass in [("row", rows, left, row_mass), ("column", columns, right.T, column_mass)]:
            coordinates = vectors * singular / np.sqrt(mass)[:, None]
            quality = coordinates**2 / np.maximum((coordinates**2).sum(axis=1, keepdims=True), 1e-300)
            result.update({side: names, f"{side}_mass": (side, mass)})
            parts = {
                "coordinates": coordinates[:, :kept] * signs,
                "contribution": vectors[:, :kept] ** 2,
                "cos2": quality[:, :kept],
            }
            result.update(over(f"{side} dimension", **{f"{side}_{name}": values for name, values in parts.items()}))
        notes = [f"The first two axes hold {inertia[:2].sum() / total:.0%} of the inertia of {inertia.sum():.4g}."]
        if self.method == "simple":
            chi2, freedom = inertia.sum() * counts.sum(), (len(rows) - 1) * (len(columns) - 1)
            result.update(over("", chi2=chi2, df=freedom, p=special.chdtrc(freedom, chi2)))
            verdict = "are associated" if result["p"] < 0.05 else "show no association"
            if (counts == counts.round()).all():  # the test means nothing for measurements
                notes.append(
                    f"Rows and columns {verdict}: χ² {chi2:.4g} on {freedom} df, {p_value(float(result['p']))}."
                )
        if empty:
            notes.append(f"Left out as empty: {listing(empty)}.")
        result.attrs["note"] = "\n".join(notes)
        return tree(result)

    def _counts(self, table: Chunk) -> tuple[Array, Array, Array]:
        if self.method == "simple" and not self.columns:
            _require_counts(table)
            return table.values.astype(float), as_text(table.names), as_text(table.axis.values)
        names = self.columns or self._every_category(table)
        coded = [self._categories(table, name) for name in names]
        if len(coded) < 2 or len(table) * sum(len(levels) for levels, _ in coded) > MOST_CELLS:
            raise DataError(
                f"correspondence needs two columns of categories, and at most {MOST_CELLS:,} cells. Name the columns."
            )
        indicators = [(codes[:, None] == np.arange(len(levels))).astype(float) for levels, codes in coded]
        if self.method == "simple":
            return indicators[0].T @ indicators[1], coded[0][0], coded[1][0]
        titles = texts(f"{name}: {level}" for name, (levels, _) in zip(names, coded, strict=True) for level in levels)
        return np.hstack(indicators), as_text(table.names), titles

    def _every_category(self, table: Chunk) -> list[str]:
        names = [name for name, values in table.coords.items() if name not in NOT_CATEGORIES and values.dtype == object]
        names = [name for name in names if 1 < len(set(table.coords[name])) <= min(MOST_CATEGORIES, len(table) - 1)]
        return [*names, *(table.axis.values if table.axis.is_table and (self.bins or not names) else [])]

    def _categories(self, table: Chunk, name: str) -> tuple[Array, Array]:
        variables = list(map(folded, table.axis.values))
        values = (
            table.values[:, variables.index(folded(name))] if folded(name) in variables else column(table.coords, name)
        )
        if values.dtype != object:
            known = values[np.isfinite(values)]
            if self.bins and len(np.unique(known)) > self.bins:
                edges = np.unique(np.quantile(known, np.linspace(0, 1, self.bins + 1)))
                codes = np.where(np.isfinite(values), np.searchsorted(edges[1:-1], values), -1)
                return texts(f"{low:.4g} to {high:.4g}" for low, high in pairwise(edges)), codes
            if (known != known.round()).any():
                raise UsageError(f"correspondence: '{name}' is continuous. Set bins to cut it into categories.")
        levels, codes = classes_of(values)
        if len(levels) > MOST_CATEGORIES:
            raise UsageError(
                f"correspondence: '{name}' has over {MOST_CATEGORIES} categories. Set bins, or leave it out."
            )
        return levels, codes


def _require_counts(table: Chunk) -> None:
    def places(cells: Array) -> str:
        return listing((position_name(table.axis, place) for place in np.flatnonzero(cells.any(axis=0)).tolist()), 3)

    if not np.isfinite(table.values).all():
        raise DataError(
            "correspondence needs a count in every cell, but has gaps or infinite values in "
            f"{places(~np.isfinite(table.values))}. Fill them in, or leave those variables or their samples out."
        )
    if (table.values < 0).any():
        remedy = "Correct them, or leave those variables out"
        if table.axis.is_spectral:
            remedy = "Removing a baseline leaves such values, so use the counts as they are, with preprocess: []"
        raise DataError(
            f"Negative values in data, at {places(table.values < 0)}: correspondence needs counts. {remedy}."
        )
