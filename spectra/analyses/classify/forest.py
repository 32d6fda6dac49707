"""A random forest (Breiman, 2001) of scikit-learn's trees, kept as plain arrays."""

from typing import Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import cached_rows

MOST_TREES, FEWEST_TREES = 200, 40
DRAWS = 120_000  # of rows, for all the trees together: many rows need fewer trees, as do very few
MOST_ROWS = 20_000


class Forest(NamedTuple):
    """The nodes of all the trees, one after another."""

    roots: Array
    feature: Array  # negative in a leaf
    threshold: Array
    children: Array  # (node, 3): for a low value, a high value and a gap
    vote: Array

    @classmethod
    def grow(cls, x: Array, codes: Array, objects: Array, weights: Array) -> tuple[Self, Array]:
        """With `weights` for the classes. Also gives each row's class by the trees that did not see its object.

        The bagging is ours, since scikit-learn's draws rows, and replicates would then vouch for each other.
        """
        from sklearn import config_context
        from sklearn.tree import DecisionTreeRegressor

        rng, x = np.random.RandomState(0), np.ascontiguousarray(x, np.float32)
        owner = np.unique(objects, return_inverse=True)[1]
        count, votes = owner.max() + 1, np.zeros((len(x), len(weights)))
        # The variance of indicators is Gini's impurity, and a small tree spends most of its time on checking labels.
        indicators = np.eye(len(weights))[codes]
        trees: list[tuple[Array, ...]] = []
        start = 0
        with config_context(skip_parameter_validation=True, assume_finite=True):
            for _ in range(min(max(DRAWS // len(x), FEWEST_TREES), FEWEST_TREES + len(x), MOST_TREES)):
                drawn = np.bincount(rng.randint(count, size=min(int(count), MOST_ROWS)), minlength=count)[owner]
                seen, unseen = np.flatnonzero(drawn), np.flatnonzero(drawn == 0)[:MOST_ROWS]
                tree = DecisionTreeRegressor(max_features="sqrt", random_state=rng)
                tree.fit(x[seen], indicators[seen], (drawn * weights[codes])[seen], check_input=False)
                trees.append(_nodes(tree.tree_, start, rng))
                start += tree.tree_.node_count
                votes[unseen, trees[-1][-1][tree.apply(x[unseen], check_input=False)]] += 1
        out_of_bag = np.where(votes.any(axis=1), votes.argmax(axis=1), -1)
        return cls(*map(np.concatenate, zip(*trees, strict=True))), out_of_bag

    def shares(self, x: Array, classes: int) -> Array:
        """Of the trees' votes, shaped (sample, class)."""
        x, trees = x.astype(np.float32), len(self.roots)
        shares = np.empty((len(x), classes))
        for rows in cached_rows(np.broadcast_to(0, (len(x), trees))):
            part = x[rows]
            nodes, row = np.tile(self.roots, len(part)), np.repeat(np.arange(len(part)), trees)
            moving = np.arange(len(nodes))
            while len(moving := moving[self.feature[nodes[moving]] >= 0]):
                at = nodes[moving]
                values = part[row[moving], self.feature[at]]
                nodes[moving] = self.children[at, np.where(np.isnan(values), 2, values > self.threshold[at])]
            counts = np.bincount(row * classes + self.vote[nodes], minlength=len(part) * classes)
            shares[rows] = counts.reshape(-1, classes) / trees
        return shares


def _nodes(tree: Any, start: int, rng: np.random.RandomState) -> tuple[Array, ...]:
    """A gap goes either way as the training rows did, so that over the forest it favours no class."""
    left, right, weight = tree.children_left, tree.children_right, tree.weighted_n_node_samples
    either = np.where(rng.random_sample(len(left)) * weight < weight[left], left, right)
    children = (start + np.column_stack([left, right, either])).astype(np.int32)
    vote = tree.value[:, :, 0].argmax(axis=1).astype(np.int32)
    return np.array([start]), tree.feature.astype(np.int32), tree.threshold, children, vote
