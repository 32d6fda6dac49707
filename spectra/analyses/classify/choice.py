"""Choosing a method: the simplest that is about as good as the best."""

import numpy as np

from spectra.analyses.classify.training import TrainingSet
from spectra.core.arrays import Array

# How far short of the best a simpler method may fall: over all the samples, and over classes weighted equally,
# where the loss of a small class shows.
TOLERANCES = np.array([0.01, 0.05])


def chosen(training: TrainingSet) -> tuple[str, dict[str, float]]:
    """The method, and the held-out accuracy of each that was tried. Once none can do much better, no more are."""
    methods, truth = training.plan.methods, training.codes[training.inner]
    if len(methods) == 1:
        return methods[0], {}
    merits: dict[str, Array] = {}
    for method in methods:
        merits[method] = _merit(training.held_out(method), truth)
        if (merits[method] >= 1 - TOLERANCES).all():
            break
    best = max(merits.values(), key=lambda merit: merit[0])
    simplest = next(method for method, merit in merits.items() if (merit >= best - TOLERANCES).all())
    return simplest, {method: merit[0] for method, merit in merits.items()}


def _merit(predicted: Array, truth: Array) -> Array:
    """Plain and balanced accuracy, over the rows that could be right: those tried, whose class has others."""
    fair = (predicted >= 0) & (np.bincount(truth)[truth] > 1)
    if not fair.any():
        return np.zeros(2)
    right, truth = (predicted == truth)[fair], truth[fair]
    return np.array([right.mean(), np.average(right, weights=1 / np.bincount(truth)[truth])])
