"""Analysis of variance on distances, with p-values by permutation (Anderson, 2001)."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg
from scipy.special import gammaln

from spectra.analyses.distances import inner_products
from spectra.core.arrays import Array

Term = tuple[int, ...]  # the factors that it crosses
BATCH_CELLS = 2_000_000


class Design(NamedTuple):
    """Orthonormal columns for the whole model and, for each term, for itself and for the terms that it must add to.

    Those are all that do not contain it, so the order of the factors does not matter, even where cells are unequal.
    """

    terms: list[Term]
    whole: Array
    own: list[Array]
    others: list[Array]

    @classmethod
    def of(cls, levels: Array, order: int, quantities: Collection[int] = ()) -> Self:
        """`levels` has a column for each factor. Terms cross up to `order` of them. `quantities` act linearly."""
        terms = [term for size in range(1, order + 1) for term in combinations(range(levels.shape[1]), size)]
        cells, cell, sizes = np.unique(levels, axis=0, return_inverse=True, return_counts=True)
        roots = np.sqrt(sizes)[:, None]  # the algebra is done on the cells, which are few

        def span(chosen: Sequence[Term]) -> Array:
            columns = (_columns(cells, term, quantities) for term in chosen)
            return linalg.orth(roots * np.hstack([np.ones_like(roots), *columns]))

        own, others = [], []
        for term in terms:
            before = span([other for other in terms if not set(term) <= set(other)])
            columns = span([term])
            left, lengths, _ = np.linalg.svd(columns - before @ (before.T @ columns), full_matrices=False)
            own.append((left[:, lengths > 1e-8] / roots)[cell.ravel()])
            others.append((before / roots)[cell.ravel()])
        return cls(terms, (span(terms) / roots)[cell.ravel()], own, others)

    @property
    def freedoms(self) -> Array:
        return np.array([columns.shape[1] for columns in self.own])

    @property
    def spare(self) -> int:
        return self.whole.shape[0] - self.whole.shape[1]

    def squares(self, y: Array) -> tuple[Array, Array]:
        """Of each column: the sums of squares of the terms, and of the residuals."""
        residuals = y - self.whole @ (self.whole.T @ y)
        return np.array([((own.T @ y) ** 2).sum(axis=0) for own in self.own]), (residuals**2).sum(axis=0)

    def f(self, explained: Array, residual: Array) -> Array:
        """NaN for a term that the others leave nothing of. Terms run along the last axis."""
        freedoms = np.where(self.freedoms > 0, self.freedoms, np.nan)
        return explained / freedoms / (np.maximum(residual, 1e-100) / self.spare)

    def p_values(self, y: Array, signs: Array, permutations: int) -> Array:
        """What the other terms leave is permuted (Freedman and Lane), so that their effects are no part of chance."""
        chances, rng = np.full(len(self.terms), np.nan), np.random.default_rng(0)
        for place in np.flatnonzero(self.freedoms):
            rest = y - self.others[place] @ (self.others[place].T @ y)
            batch, ratios = max(BATCH_CELLS // self.whole.size // 3, 1), []
            for start in range(0, permutations + 1, batch):
                orders = np.tile(np.arange(len(y)), (min(batch, permutations + 1 - start), 1))
                kept = int(start == 0)  # the first order is that of the data
                orders[kept:] = rng.permuted(orders[kept:], axis=1)
                ratios.append(self._ratios(self.own[place], rest, signs, orders))
            found = np.concatenate(ratios)
            chances[place] = np.mean(found >= found[0] - 1e-9 * abs(found[0]))
        return chances

    def _ratios(self, own: Array, y: Array, signs: Array, orders: Array) -> Array:
        """A term's squares over the residuals', for each order of the design's rows.

        A residual counts by its row's say in the term, as in Welch's t, or a small and scattered cell would pass for
        an effect. In a balanced design all count alike, and the ratio follows F.
        """

        def products(columns: Array) -> Array:
            return np.tensordot(columns[orders], y, (1, 0))

        say, freedom = np.vecdot(own, own), 1 - np.vecdot(self.whole, self.whole)
        # A cell of one sample has no residual, so it takes the pooled one.
        lone = freedom < 1e-9
        weights = np.where(lone, 0, say / np.maximum(freedom, 1e-9) + say[lone].sum() / self.spare)
        weighted = weights[:, None] * self.whole
        total, fit = weights[orders] @ (y**2 @ signs), products(self.whole)
        residual = total + (fit * (weighted.T @ self.whole @ fit - 2 * products(weighted))).sum(axis=1) @ signs
        explained = ((own.T @ self.whole @ fit) ** 2).sum(axis=1) @ signs
        return explained / np.maximum(residual, 1e-12 * np.abs(total) + 1e-100)


def coordinates(distances: Array) -> tuple[Array, Array]:
    """Points with these distances, and the sign of each axis: a distance that is not Euclidean needs imaginary ones."""
    values, vectors = np.linalg.eigh(inner_products(distances))
    return vectors * np.sqrt(np.abs(values)), np.sign(values)


def cells_of(levels: Array) -> Array:
    """A number for each row's combination of levels. With no columns, all share one."""
    return np.unique(np.c_[np.zeros(len(levels)), levels], axis=0, return_inverse=True)[1].ravel()


def least_p(cells: Array) -> float:
    """The share of all shuffles that keep the cells together, and so match even a perfect separation."""
    sizes = np.bincount(cells)
    alike = np.bincount(sizes)[1:]
    return float(np.exp(gammaln(sizes + 1).sum() + gammaln(alike + 1).sum() - gammaln(len(cells) + 1)))


def _columns(cells: Array, term: Term, quantities: Collection[int]) -> Array:
    codes = cells_of(cells[:, [factor for factor in term if factor not in quantities]])
    amounts = cells[:, [factor for factor in term if factor in quantities]]
    slope = ((amounts - amounts.mean(axis=0)) / amounts.std(axis=0)).prod(axis=1, keepdims=True)
    return np.eye(codes.max() + 1)[codes] * slope
