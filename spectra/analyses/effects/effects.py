"""The effects of the factors of a designed experiment."""

from typing import Annotated, Any, Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field
from scipy import special

from spectra.analyses.analysis import Analysis, require_at_most
from spectra.analyses.distances import OF_AMOUNTS, distances
from spectra.analyses.effects.factors import DesignFactor
from spectra.analyses.effects.permanova import Design, cells_of, coordinates, least_p
from spectra.analyses.gaps import without_gaps
from spectra.analyses.groups import holm, object_means
from spectra.analyses.study import Study
from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, UsageError, counted, listing, p_value
from spectra.core.labelled import along, over, tree
from spectra.decomposition.contributions import position_name, strongest

MOST_FACTORS = 5
MOST_CELLS = 300
MOST_WITH_DISTANCES = 2000
MOST_DRIVERS = 6
LEVEL = 0.05


class Effects(Analysis):
    """Test the factors of a designed experiment, and their interactions, by PERMANOVA.

    Replicates of one object are averaged first. Each term is tested after all those that do not contain it, and
    `p_value_` allows for cells of unequal size and spread.

    Parameters
    ----------
    factors : list of str, optional
        The coordinates that hold the factors, if `fit` is given no `y`. Each distinct value is a level, but numbers
        that mostly occur once are a quantity, which is tested as a straight line.
    metric : {"euclidean", "manhattan", "cosine", "bray_curtis", "kulczynski"}, default "euclidean"
        The last two compare amounts, so in a recipe that ends with `scale` they take the values in their own units.
    interactions : bool, default True
    permutations : int, default 9999 for up to 200 objects, and 999 above
    name, space : str, optional
        In a recipe: its result group, and "variables" or "scores".

    Attributes
    ----------
    f_, p_value_, share_ : ndarray
        For each of `term_`. The share is of the total sum of squares.
    drivers_ : ndarray
        The variables behind each effect, in words.
    """

    key, target, needs_real_data = "effects", "factors", True
    phrase, cites = "permutational analysis of variance", {"effects": "Anderson 2001"}
    tables = {"term": ["df", "share", "f", "p_value", "drivers"]}
    factors: list[str] | str | None = None
    metric: Literal["euclidean", "manhattan", "cosine", "bray_curtis", "kulczynski"] = "euclidean"
    interactions: bool = True
    permutations: Annotated[int, Field(ge=19, le=100_000)] | None = None

    @classmethod
    def from_recipe(cls, params: dict[str, Any]) -> Self:
        if folded(params.get("metric")) in ("bray", "braycurtis", "bray-curtis"):  # as vegan and SciPy spell it
            params = params | {"metric": "bray_curtis"}
        return super().from_recipe(params)

    def check(self) -> None:
        names = list(map(folded, self.label_columns()))
        if len(set(names)) < len(names) or len(names) > MOST_FACTORS:
            raise UsageError(f"factors takes up to {MOST_FACTORS} different columns.")

    def label_columns(self) -> list[str]:
        return [self.factors] if isinstance(self.factors, str) else list(self.factors or [])

    def analyse(self, study: Study) -> xr.DataTree:
        if not (names := self.label_columns()):
            raise UsageError("effects needs factors: the columns that describe the design, as in [sex, diet].")
        study = study.on_scores() if self.space == "scores" else study
        natural = self.metric in OF_AMOUNTS and study.weighting is not None
        samples = study.in_memory(study.table if natural else study.variables, self.key)
        factors = [DesignFactor.of(name, study.column(name)) for name in names]
        levels = np.column_stack([factor.codes for factor in factors])
        used = samples.reference & samples.measured & (levels >= 0).all(axis=1)
        units = study.objects()[used] if study.replicates else np.flatnonzero(used)
        factors = [factor.among(used, units) for factor in factors]
        cells = self._cells(factors)
        objects = study.objects_among(used, cells)
        x, first = object_means(without_gaps(samples.rows(used)).astype(float), objects, cells_of(levels[used]))
        factors = [factor._replace(codes=factor.codes[first]) for factor in factors]
        design, notes = self._design(factors)

        y, signs = self._points(x)
        permutations = self.permutations or (9999 if len(x) <= 200 else 999)
        explained, residual = (squares @ signs for squares in design.squares(y))
        chance, total = design.p_values(y, signs, permutations), (y**2).sum(axis=0) @ signs
        terms = texts(":".join(names[place] for place in term) for term in design.terms)
        shares, chances = _for_each_variable(design, x)
        drivers = np.full(len(terms), "", object)
        for place in np.flatnonzero(chance < LEVEL):
            factor, *crossed = design.terms[place]
            others = design.others[place]
            highest = None if crossed else factors[factor].highest(x - others @ (others.T @ x))
            drivers[place] = _drivers(shares[place], chances[place], samples.axis, highest)
        variables = over("term", term=terms, df=design.freedoms, sum_of_squares=explained, share=explained / total)
        variables |= over("term", f=design.f(explained, residual), p_value=chance, drivers=drivers)
        variables |= over(f"term {samples.axis.name}", variable_share=shares, variable_p=chances)
        variables |= over("", residual_df=design.spare, residual_share=residual / total)
        result = along(samples.axis, variables, permutations=permutations, metric=self.metric)
        tested = counted(len(x), "sample" if len(x) == used.sum() else "object")
        opening = f"PERMANOVA of {tested} on {self.metric} distances, with {permutations:,} permutations."
        return tree(result.assign_attrs(note="\n".join([opening, *notes, *_in_words(result)])))

    def _cells(self, factors: list[DesignFactor]) -> Array:
        """The combinations of the factors that are categories."""
        categories = np.array([not factor.is_quantity for factor in factors])
        cells = cells_of(np.column_stack([factor.codes for factor in factors])[:, categories])
        if cells.max() >= MOST_CELLS:
            raise DataError(
                f"effects: {listing(self.label_columns())} make {cells.max() + 1:,} combinations, and the limit is "
                f"{MOST_CELLS}. Join levels, or name fewer factors."
            )
        return cells

    def _design(self, factors: list[DesignFactor]) -> tuple[Design, list[str]]:
        """With as high an order of interactions as leaves something to test them against."""
        levels = np.column_stack([factor.values for factor in factors])
        quantities = [place for place, factor in enumerate(factors) if factor.is_quantity]
        notes = [f"{factors[place].name} seldom repeats, so it is tested as a straight line." for place in quantities]
        if len(factors) == 1 and not quantities and (least := least_p(cells_of(levels))) >= LEVEL:
            notes.append(f"With so few samples, even a plain effect cannot give a p much below {least:.2g}.")
        wanted = len(factors) if self.interactions else 1
        for order in range(wanted, 0, -1):
            if (design := Design.of(levels, order, quantities)).spare:
                if order < wanted:
                    notes.append(f"With one sample in each cell, interactions of {order + 1} factors cannot be tested.")
                return design, notes
        raise DataError(
            "effects: every sample has a level of its own, so nothing is left to test against. "
            "Name factors whose levels repeat."
        )

    def _points(self, x: Array) -> tuple[Array, Array]:
        if not np.ptp(x, axis=0).any():
            raise DataError("effects: the samples do not differ in any variable.")
        if self.metric != "euclidean":
            require_at_most(len(x), MOST_WITH_DISTANCES, f"effects with {self.metric}", "Use metric: euclidean.")
            return coordinates(distances(x, self.metric, 2))
        centred = x - x.mean(axis=0)
        y = np.asarray(np.linalg.qr(centred.T, mode="r")).T if len(x) < x.shape[1] else centred
        return y, np.ones(y.shape[1])


def _for_each_variable(design: Design, x: Array) -> tuple[Array, Array]:
    """Each term's share of each variable's variance, and the p-value of its F test, adjusted for the variables."""
    centred = (x - x.mean(axis=0)) * (np.ptp(x, axis=0) > 0)
    explained, residual = design.squares(centred)
    f = design.f(explained.T, residual[:, None]).T
    chances = special.fdtrc(np.maximum(design.freedoms, 1)[:, None], design.spare, np.nan_to_num(f))
    return explained / ((centred**2).sum(axis=0) + 1e-100), np.array([holm(row) for row in chances])


def _drivers(shares: Array, chances: Array, axis: Axis, highest: Array | None) -> str:
    """The variables that show the effect on their own, each with the level in which it is highest."""
    places = strongest(shares * (chances < LEVEL), axis, MOST_DRIVERS)
    named = [position_name(axis, place) + ("" if highest is None else f" ({highest[place]})") for place in places]
    return ", ".join(named) or "no variable shows it alone"


def _in_words(result: xr.Dataset) -> list[str]:
    lines = []
    columns = (result[name].values for name in ("term", "f", "share", "p_value", "drivers"))
    for term, f, share, chance, drivers in zip(*columns, strict=True):
        figures = f"F = {f:.3g}, {p_value(chance)}, {share:.0%} of the variation"
        if np.isnan(chance):
            lines.append(f"{term}: cannot be told from the other factors in this design.")
        else:
            lines.append(
                f"{term} has an effect ({figures}): {drivers}." if drivers else f"{term}: no evidence ({figures})."
            )
    return lines
