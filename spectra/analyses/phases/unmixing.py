"""Finding the phases among compressed samples: the purest ones, refined by alternating non-negative least squares."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from spectra.analyses.phases.compression import Compression
from spectra.core.arrays import Array

PURE_WITHIN = 1.5  # standard deviations of the noise
# The share of a phase's spectrum that must be its own. Absorption at a boundary of two can make a twentieth.
DISTINCT, DISTINCT_IF_RARE = 0.07, 0.15
RARE = 0.02  # of the samples
NEARLY_PURE, MOST = 0.75, 0.6  # where most samples are nearly one phase, as in a rock, the purest are the phases
GAINS = np.linspace(0.985, 1.015, 21)
SWEEPS, MOST_SHIFTS, MOST_ALTERNATIONS = 3, 30, 100
SOLVED_TOGETHER = 4096


class Cloud(NamedTuple):
    """Some samples' scores with their noise, and how many samples each stands for."""

    scores: Array
    variances: Array
    weights: Array


def nonnegative(phases: Array, scores: Array) -> Array:
    """For each row of scores, the amounts of the phases that fit it best and are not negative."""
    sizes = np.linalg.norm(phases, axis=1)
    units = phases / sizes[:, None]
    gram, pulls = units @ units.T + 1e-12 * np.eye(len(units)), scores @ units.T
    parts = (_pivoted(gram, pulls[at : at + SOLVED_TOGETHER]) for at in range(0, len(pulls), SOLVED_TOGETHER))
    return np.concatenate([pulls[:0], *parts]) / sizes


def _pivoted(gram: Array, pulls: Array) -> Array:
    """Block principal pivoting (Kim and Park, 2011), on all rows at once."""
    count, amounts = len(gram), pulls @ np.linalg.inv(gram)
    rows, free = np.arange(len(pulls)), np.ones(pulls.shape, bool)
    for step in range(50 * count):
        own, slack = amounts[rows], 1e-10 * np.abs(pulls[rows]).max(axis=1, keepdims=True)
        wrong = np.where(free, own < 0, pulls[rows] - own @ gram > slack)
        left = wrong.any(axis=1)
        rows, free, wrong = rows[left], free[left], wrong[left]
        if not len(rows):
            break
        if step > count:  # exchanging all at once can cycle, and exchanging only the first cannot
            wrong &= wrong.cumsum(axis=1) == 1
        free ^= wrong
        systems = np.where(free[:, :, None] & free[:, None, :], gram, np.eye(count))
        amounts[rows] = np.linalg.solve(systems, (pulls[rows] * free)[..., None])[..., 0]
    return np.maximum(amounts, 0)


def find_phases(cloud: Cloud, compression: Compression, count: int | None, is_spectral: bool) -> Array:
    """The scores of each phase, scaled so that a sample's amounts add up to about 1."""
    phases = _seeds(cloud)
    while len(phases) > (count or 1):
        amounts = nonnegative(phases, cloud.scores)
        is_rare = np.bincount(amounts.argmax(axis=1), cloud.weights, len(phases)) < RARE * cloud.weights.sum()
        apart = _distinctness(phases, compression, is_spectral) / np.where(is_rare, DISTINCT_IF_RARE, DISTINCT)
        if apart.min() >= 1:
            break
        phases = _swept(cloud, np.delete(phases, apart.argmin(), axis=0))
    while count and len(phases) > count:
        phases = _closest_joined(cloud, phases)
    amounts = nonnegative(phases, cloud.scores)
    if np.average(amounts.max(axis=1) > NEARLY_PURE * amounts.sum(axis=1), weights=cloud.weights) < MOST:
        phases = _alternated(cloud, compression, phases)
    amounts, roots = nonnegative(phases, cloud.scores), np.sqrt(cloud.weights)
    closing = np.linalg.lstsq(amounts * roots[:, None], roots)[0]
    return phases / closing[:, None] if ((closing > 0.3) & (closing < 3)).all() else phases


def _seeds(cloud: Cloud) -> Array:
    """One for each score. Each lies where the samples reach furthest from all that the earlier ones can make."""
    phases = np.empty((0, cloud.scores.shape[1]))
    for _ in range(cloud.scores.shape[1]):
        basis = np.linalg.qr(phases.T)[0]
        rest = cloud.scores - cloud.scores @ basis @ basis.T
        phases = np.vstack([phases, _purest(cloud, rest[np.vecdot(rest, rest).argmax()])])
    return _swept(cloud, phases)


def _swept(cloud: Cloud, phases: Array) -> Array:
    """Each is sought again, in the direction in which the others have no part."""
    for place in [*range(len(phases))] * SWEEPS:
        phases[place] = _purest(cloud, np.linalg.pinv(phases)[:, place])
    return phases


def _purest(cloud: Cloud, direction: Array) -> Array:
    """The mean of the samples that noise cannot tell from the furthest. That one alone would be mostly its noise."""
    reach, noise = cloud.scores @ direction, cloud.variances @ direction**2
    chosen = reach == reach.max()
    for _ in range(MOST_SHIFTS):
        level, variance = (np.average(one[chosen], weights=cloud.weights[chosen]) for one in (reach, noise))
        wider = chosen | (reach >= max(level - PURE_WITHIN * np.sqrt(variance), level / 2))
        if (wider == chosen).all():
            break
        chosen = wider
    return np.average(cloud.scores[chosen], axis=0, weights=cloud.weights[chosen])


def _distinctness(phases: Array, compression: Compression, is_spectral: bool) -> Array:
    """The share of each weighted spectrum that the others cannot make, even where the axis has drifted."""
    spectra, weight = phases @ compression.directions, compression.weight
    shapes = versions = spectra[:, None]
    if is_spectral and len(weight) > 10 * len(phases):
        bins = np.arange(len(weight))
        curves = CubicSpline(bins, spectra / np.where(weight > 0, weight, np.inf), axis=1)
        versions = curves(np.outer(GAINS, bins).clip(0, bins[-1])) * weight
        shapes = np.stack([spectra, curves(bins, 1) * weight, curves(bins, 1) * weight * bins / len(bins)], axis=1)
    shares = []
    for place, own in enumerate(versions):
        others = np.delete(shapes, place, axis=0).reshape(-1, len(weight)).T
        rest = own.T - others @ np.linalg.lstsq(others, own.T)[0]
        shares.append(np.linalg.norm(rest, axis=0).min() / np.linalg.norm(spectra[place]))
    return np.array(shares)


def _closest_joined(cloud: Cloud, phases: Array) -> Array:
    units = phases / np.linalg.norm(phases, axis=1, keepdims=True)
    pair = list(divmod(int((units @ units.T - 2 * np.eye(len(units))).argmax()), len(units)))
    present = cloud.weights @ nonnegative(phases, cloud.scores)
    return np.vstack([np.delete(phases, pair, axis=0), np.average(phases[pair], axis=0, weights=present[pair])])


def _alternated(cloud: Cloud, compression: Compression, phases: Array) -> Array:
    """MCR-ALS, which widens the phases where no sample is pure.

    It stops once noise explains the samples that they cannot make. To go on would widen them around the noise.
    """
    noise = np.average(cloud.variances.mean(axis=1), weights=cloud.weights)
    allowed, before = noise * (cloud.scores.shape[1] - len(phases) + (len(phases) - 1) / 2), np.inf
    for _ in range(MOST_ALTERNATIONS):
        amounts = nonnegative(phases, cloud.scores)
        misfit = np.average(((cloud.scores - amounts @ phases) ** 2).sum(axis=1), weights=cloud.weights)
        if misfit <= allowed or misfit > 0.999 * before or not amounts.any(axis=0).all():
            break
        roots, before = np.sqrt(cloud.weights)[:, None], misfit
        spectra = np.linalg.lstsq(amounts * roots, cloud.scores * roots)[0] @ compression.directions
        phases = np.maximum(spectra, 0) @ compression.directions.T
    return phases
