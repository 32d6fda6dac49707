"""How many clusters there are. Any method will cut one cloud in two, but only clusters have a valley between."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import linkage

from spectra.analyses.cluster.partitions import silhouette_of
from spectra.analyses.groups import some_rows
from spectra.core.arrays import Array
from spectra.core.labelled import over

FEW_CLUSTERS, MOST_CLUSTERS = 10, 50  # past the first, counts are tried only while the silhouette rises
MOST_ROWS = 400
MOST_COLUMNS = 100
CLOUDS = 99
CUTS = 9
BANDWIDTH = 0.12  # of the distance between two centres


def count_of_clusters(x: Array, between: Array, labels_for: Callable[[int], Array]) -> tuple[int, dict[str, Any]]:
    """With the evidence. `between` are the distances among the rows."""
    widths: dict[int, float] = {}
    eligible = []
    for count in range(2, min(MOST_CLUSTERS, len(x) - 1) + 1):
        labels = labels_for(count)
        widths[count] = silhouette_of(between, labels)
        if np.sum(np.bincount(labels) > 1) > 1:  # a stray against all the rest has a fine silhouette
            eligible.append(count)
        if count >= FEW_CLUSTERS and widths[count] < widths[count - 1]:
            break
    chance = chance_of_one_group(x)
    evidence = over("tried", tried=[*widths], silhouette_by_count=[*widths.values()]) | {"one_group_p": chance}
    return max(eligible or widths, key=widths.__getitem__) if chance <= 0.05 else 1, evidence


def chance_of_one_group(x: Array) -> float:
    """How often one cloud of the same shape has valleys as deep. Skew and long tails make none deeper."""
    rng = np.random.default_rng(0)
    x = x[some_rows(len(x), MOST_ROWS)]
    left, spreads, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    scores = (left * spreads)[:, :MOST_COLUMNS]
    clouds = (_cloud(scores.shape, rng) * spreads[:MOST_COLUMNS] for _ in range(CLOUDS))
    depths = np.array([_valleys(points) for points in (scores, *clouds)])
    return float(np.mean(depths >= depths[0]))


def _cloud(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Of unit variances. It is flat along its length, as a series of mixtures is, where chance leaves more valleys."""
    cloud = rng.normal(size=shape)
    cloud[:, 0] = rng.uniform(-np.sqrt(3), np.sqrt(3), len(cloud))
    return cloud


def _valleys(points: Array) -> float:
    """The sum of their squared depths, between the two groups that each of Ward's last merges joins."""
    merges = linkage(points, "ward")
    members = [[row] for row in range(len(points))]
    for first, second in merges[:, :2].astype(int).tolist():
        members.append(members[first] + members[second])
    last = merges[-CUTS:]
    pairs = ((members[first], members[second]) for first, second in last[last[:, 2] > 0, :2].astype(int))
    return sum(_depth(points[a], points[b]) ** 2 for a, b in pairs if min(len(a), len(b)) > 1)


def _depth(first: Array, second: Array) -> float:
    """The fall in density from the lesser centre to halfway, in roots of counts, whose noise is alike at any count."""
    places = np.append(_towards(first, second), 1 - _towards(second, first))
    start, middle, end = np.exp(-(((places - [[0], [0.5], [1]]) / BANDWIDTH) ** 2) / 2).sum(axis=1)
    return max(np.sqrt(min(start, end)) - np.sqrt(middle), 0)


def _towards(own: Array, other: Array) -> Array:
    """How far each row lies from its group's centre, at 0, to the other's, at 1. It has no say in where they are."""
    centres = (own.sum(axis=0) - own) / (len(own) - 1)
    steps = other.mean(axis=0) - centres
    return np.vecdot(own - centres, steps) / np.maximum(np.vecdot(steps, steps), 1e-300)
