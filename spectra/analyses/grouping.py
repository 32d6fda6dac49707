"""k-means and Ward's linkage. Points lie in columns, so that SIMD lanes run across them."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import kernel

TILE = 256  # points that stay in cache while every centre is tried
SETTLED = 5000  # k-means stops once no more than one point in this many moves


def lloyd(columns: Array, centres: Array, most_steps: int) -> tuple[float, Array]:
    """Move `centres` to their means until they settle. Returns the sum of squares and the labels."""
    labels, sums = np.full(columns.shape[1], -1), np.zeros((len(centres), len(columns) + 1))
    return _lloyd(columns, centres, most_steps, labels, sums, np.empty((3, TILE))), labels


def seeds(columns: Array, draws: Array) -> Array:
    """k-means++ (Arthur and Vassilvitskii, 2007): each draw picks a point, favouring those far from all before."""
    centres = np.empty((len(draws), len(columns)))
    _seed(columns, draws, centres, np.ones(columns.shape[1]), np.empty(columns.shape[1]))
    return centres


def ward(points: Array, sizes: Array) -> Array:
    """SciPy's linkage matrix, for points that may each stand for many. It needs no table of distances."""
    count = len(points)
    clusters = np.vstack([points.T, sizes, np.arange(count), np.zeros(count), np.ones(count)], dtype=float)
    merges = np.empty((count - 1, 4))
    _follow_chains(np.ascontiguousarray(clusters), np.empty(2 * count + 2, int), np.empty(count), merges)
    order = np.argsort(merges[:, 2], kind="stable")
    names = np.concatenate([np.arange(count), count + np.argsort(order)])
    merges[:, :2] = np.sort(names[merges[:, :2].astype(int)], axis=1)
    return merges[order]


@kernel
def _measure(columns: Array, start: int, point: Array, squares: Array) -> None:
    """Squared distances from `point` to the columns from `start` on."""
    for i in range(len(squares)):
        squares[i] = 0
    for k in range(0, len(point) - 2, 3):  # three features for each store
        a, b, c = columns[k, start:], columns[k + 1, start:], columns[k + 2, start:]
        x, y, z = point[k], point[k + 1], point[k + 2]
        for i in range(len(squares)):
            squares[i] += (a[i] - x) ** 2 + (b[i] - y) ** 2 + (c[i] - z) ** 2
    for k in range(len(point) // 3 * 3, len(point)):
        a, x = columns[k, start:], point[k]
        for i in range(len(squares)):
            squares[i] += (a[i] - x) ** 2


@kernel
def _seed(columns: Array, draws: Array, centres: Array, weights: Array, squares: Array) -> None:
    total = float(len(weights))
    for centre in range(len(centres)):
        chosen, left = 0, draws[centre] * total - weights[0]
        while left >= 0 and chosen < len(weights) - 1:
            chosen += 1
            left -= weights[chosen]
        for feature in range(len(columns)):
            centres[centre, feature] = columns[feature, chosen]
        _measure(columns, 0, centres[centre], squares)
        total = 0.0
        for i in range(len(weights)):
            weights[i] = min(weights[i], squares[i]) if centre else squares[i]
            total += weights[i]


@kernel
def _lloyd(columns: Array, centres: Array, most_steps: int, labels: Array, sums: Array, scratch: Array) -> float:
    """The last entry of each row of `sums` counts the members."""
    for _ in range(most_steps):
        total, moved = 0.0, 0
        for start in range(0, len(labels), TILE):
            squares, least, nearest = scratch[0, : len(labels) - start], scratch[1], scratch[2]
            for centre in range(len(centres)):
                _measure(columns, start, centres[centre], squares)
                for i in range(len(squares)):
                    closer = (centre == 0) | (squares[i] < least[i])
                    least[i], nearest[i] = squares[i] if closer else least[i], centre if closer else nearest[i]
            for i in range(len(squares)):
                total += least[i]
                old, new = labels[start + i], int(nearest[i])
                if old != new:
                    labels[start + i], moved = new, moved + 1
                    _add(columns[:, start + i], 1, sums[new])
                    _add(columns[:, start + i], -1 if old >= 0 else 0, sums[old])
        for centre in range(len(centres)):
            for feature in range(len(columns) if sums[centre, -1] else 0):
                centres[centre, feature] = sums[centre, feature] / sums[centre, -1]
        if moved <= len(labels) // SETTLED:
            break
    return total


@kernel
def _add(point: Array, weight: int, sums: Array) -> None:
    for feature in range(len(point)):
        sums[feature] += weight * point[feature]
    sums[-1] += weight


@kernel
def _follow_chains(clusters: Array, chain: Array, costs: Array, merges: Array) -> None:
    """Go from neighbour to nearest neighbour, and merge two that are each other's (Murtagh, 1983)."""
    centres, sizes, names, heights, leaves = clusters[:-4], clusters[-4], clusters[-3], clusters[-2], clusters[-1]
    depth = 0
    for step in range(len(merges)):
        left = len(merges) + 1 - step
        if depth == 0:
            chain[0], depth = 0, 1
        while True:
            one = chain[depth - 1]
            other = before = chain[depth - 2] if depth > 1 else (one + 1) % left
            _measure(centres, 0, centres[:, one], costs[:left])
            size = sizes[one]
            for i in range(left):
                costs[i] *= size * sizes[i] / (size + sizes[i])
            costs[one], least = np.inf, costs[other]
            for i in range(left):
                if costs[i] < least:
                    other, least = i, costs[i]
            if other == before and depth > 1:
                break
            chain[depth], depth = other, depth + 1
        one, other = min(one, other), max(one, other)
        heights[one] = max(np.sqrt(2 * least), heights[one], heights[other])  # whatever the rounding
        leaves[one] += leaves[other]
        merge = merges[step]
        merge[0], merge[1], merge[2], merge[3] = names[one], names[other], heights[one], leaves[one]
        sizes[one], names[one] = sizes[one] + sizes[other], len(merges) + 1 + step
        for row in range(len(centres)):
            centres[row, one] += (centres[row, other] - centres[row, one]) * sizes[other] / sizes[one]
        for row in range(len(clusters)):  # the last cluster fills the gap
            clusters[row, other] = clusters[row, left - 1]
        depth = 0
        while chain[depth] != one and chain[depth] != other:
            chain[depth] = other if chain[depth] == left - 1 else chain[depth]
            depth += 1
