"""Simple and multiple correspondence analysis."""

from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt
from scipy import special

from spectra.analyses.analysis import Analysis, Study, classes_of
from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.errors import DataError, UsageError, listing, p_value
from spectra.core.group import Group
from spectra.decomposition.solvers.exact import positive_largest

MOST_CATEGORIES = 50  # in one column; with more, it holds names or measurements
MOST_CELLS = 50_000_000
NOT_CATEGORIES = {"sample", "given_name", "file", "folder", "checksum", "alert", "date"}


class Correspondence(Analysis):
    """`simple` takes the table as counts, or crosses two `columns`. `multiple` takes `columns`, by default
    every column of text; continuous ones need `bins`, and are cut at their quantiles.
    """

    key = "correspondence"
    method: Literal["simple", "multiple"] = "simple"
    categories: list[str] | None = Field(None, alias="columns")
    bins: int | None = Field(None, ge=2, le=MOST_CATEGORIES)
    dimensions: PositiveInt = 3

    def check(self) -> None:
        if self.categories is not None and (
            len(self.categories) < 2 or (self.method == "simple" and len(self.categories) > 2)
        ):
            raise UsageError("simple crosses exactly two columns, and multiple takes two or more.")

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """`X` may also be a DataFrame of categories."""
        if not (hasattr(X, "columns") and (self.method == "multiple" or self.categories)):
            return super().fit(X)
        coords = {
            str(name): X[name].to_numpy(float)
            if X[name].dtype.kind in "fiu"
            else texts(X[name].astype(object).fillna(""))
            for name in X
        }
        block = Block.of(np.empty((len(X), 0)), Axis.of_variables([])).with_coords(
            **coords | {"sample": np.asarray(X.index)}
        )
        self.run(Study.of(block))
        return self

    def analyse(self, study: Study) -> Group:
        counts, rows, columns = self._counts(study)
        questions = int(counts.sum(axis=1).max()) if self.method == "multiple" else 1
        used_rows, used_columns = counts.any(axis=1), counts.any(axis=0)
        empty = [*rows[~used_rows], *columns[~used_columns]]
        rows, columns, counts = rows[used_rows], columns[used_columns], counts[np.ix_(used_rows, used_columns)]
        if min(counts.shape) < 2:
            raise DataError("correspondence needs at least two rows and two columns that are not empty.")
        shares = counts / counts.sum()
        row_mass, column_mass = shares.sum(axis=1), shares.sum(axis=0)
        expected = np.outer(row_mass, column_mass)
        left, singular, right = np.linalg.svd((shares - expected) / np.sqrt(expected), full_matrices=False)
        inertia = singular[: max(min(len(rows) - 1, len(columns) - questions), 1)] ** 2
        kept, total = min(self.dimensions, len(inertia)), inertia.sum() or 1
        signs = positive_largest(right[:kept].T / np.sqrt(column_mass)[:, None])
        result = Group(method=self.method).add_numbering("axis", len(inertia)).add_numbering("dimension", kept)
        result.add_all("axis", inertia=inertia, inertia_ratio=inertia / total)
        for side, names, vectors, mass in [("row", rows, left, row_mass), ("column", columns, right.T, column_mass)]:
            coordinates = vectors * singular / np.sqrt(mass)[:, None]
            quality = coordinates**2 / np.maximum((coordinates**2).sum(axis=1, keepdims=True), 1e-300)
            result.add(side, side, names).add(f"{side}_mass", side, mass)
            parts = {
                "coordinates": coordinates[:, :kept] * signs,
                "contribution": vectors[:, :kept] ** 2,
                "cos2": quality[:, :kept],
            }
            result.add_all(f"{side} dimension", **{f"{side}_{name}": values for name, values in parts.items()})
        notes = [f"The first two axes hold {inertia[:2].sum() / total:.0%} of the inertia of {inertia.sum():.4g}."]
        if self.method == "simple":
            chi2, freedom = inertia.sum() * counts.sum(), (len(rows) - 1) * (len(columns) - 1)
            result.add_all("", chi2=chi2, df=freedom, p=special.chdtrc(freedom, chi2))
            verdict = "are associated" if result["p"] < 0.05 else "show no association"
            if (counts == counts.round()).all():  # the test means nothing for measurements
                notes.append(
                    f"Rows and columns {verdict}: χ² {chi2:.4g} on {freedom} df, {p_value(float(result['p']))}."
                )
        result.attrs["note"] = "\n".join(notes + [f"Left out as empty: {listing(empty)}."] * bool(empty))
        return result

    def _counts(self, study: Study) -> tuple[Array, Array, Array]:
        table = study.table
        if self.method == "simple" and not self.categories:
            if not (table.values >= 0).all():
                name = table.axis.values[np.argmin((table.values >= 0).all(axis=0))]
                raise DataError(f"correspondence needs counts, but '{name}' has a negative or missing one. Correct it.")
            return table.values.astype(float), as_text(table.names), as_text(table.axis.values)
        names = self.categories or self._every_category(table)
        coded = [self._categories(study, name) for name in names]
        if len(coded) < 2 or len(table) * sum(len(levels) for levels, _ in coded) > MOST_CELLS:
            raise DataError(
                f"correspondence needs two columns of categories, and at most {MOST_CELLS:,} cells. Name the columns."
            )
        indicators = [(codes[:, None] == np.arange(len(levels))).astype(float) for levels, codes in coded]
        if self.method == "simple":
            return indicators[0].T @ indicators[1], coded[0][0], coded[1][0]
        titles = texts(f"{name}: {level}" for name, (levels, _) in zip(names, coded, strict=True) for level in levels)
        return np.hstack(indicators), as_text(table.names), titles

    def _every_category(self, table: Block) -> list[str]:
        names = [name for name, values in table.coords.items() if name not in NOT_CATEGORIES and values.dtype == object]
        names = [name for name in names if 1 < len(set(table.coords[name])) <= min(MOST_CATEGORIES, len(table) - 1)]
        return [*names, *(table.axis.values if table.axis.is_table and (self.bins or not names) else [])]

    def _categories(self, study: Study, name: str) -> tuple[Array, Array]:
        variables = list(map(folded, study.table.axis.values))
        values = (
            study.table.values[:, variables.index(folded(name))] if folded(name) in variables else study.column(name)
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
