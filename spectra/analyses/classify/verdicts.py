"""From a classifier's numbers to verdicts, and to figures of merit fit to publish."""

from collections import Counter

import numpy as np

from spectra.core.arrays import Array, as_text, texts
from spectra.core.errors import counted, listing
from spectra.core.group import Group
from spectra.validation import objects_of

UNASSIGNED = "unassigned"
METHOD_NAMES = {"lda": "LDA", "plsda": "PLS-DA", "simca": "SIMCA", "mahalanobis": "Mahalanobis distance"}
Z95 = 1.959964


def add_verdicts(result: Group, best: Array, usable: Array, q_ratio: Array, small: Array, alpha: float) -> None:
    classes, fits = result["class"], result["membership"] >= alpha
    inside = fits[np.arange(len(best)), best]
    assigned = inside & (q_ratio <= 1)
    several = fits.sum(axis=1) > 1
    reasons = texts(
        [
            "nothing to judge by",
            "outside its nearest class",
            "has features that no class has",
            "fits several classes",
            "its class has too few members",
            "",
        ]
    )
    reason = np.select([~usable, ~inside, ~assigned, several, small[best]], range(5), 5)
    result.add_all(
        "sample",
        predicted=np.where(assigned, classes[best], UNASSIGNED),
        best_class=np.where(usable, classes[best], ""),
        uncertain=assigned & (several | small[best]),
        reason=reasons[reason],
        q_ratio=q_ratio,
    )


def add_objects(result: Group, replicates: Array) -> None:
    """One verdict for each object: that of more than half its replicates."""
    objects, keys = objects_of(replicates, len(replicates)), as_text(replicates)
    votes: dict[int, Counter[str]] = {}
    names: dict[int, object] = {}
    for row, (owner, verdict) in enumerate(zip(objects, result["predicted"], strict=True)):
        votes.setdefault(owner, Counter())[verdict] += 1
        names.setdefault(owner, keys[row] or result["sample"][row])
    winners = [(vote.most_common(1)[0], vote.total()) for vote in votes.values()]
    result.add("object", "object", texts(names.values()))
    result.add(
        "object_verdict", "object", texts(name if 2 * count > total else UNASSIGNED for (name, count), total in winners)
    )
    result.add("object_disagrees", "object", np.array([len(vote) > 1 for vote in votes.values()]))


def add_performance(result: Group, codes: Array, objects: int, right_by_chance: Array) -> None:
    """`right_by_chance` has a column for each shuffle of the labels."""
    classes, tested = result["class"], result["cross_validated"]
    best = result["best_class"][tested]
    confusion = np.array([np.bincount(codes[best == name], minlength=len(classes)) for name in classes]).T
    right, members, calls = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    accuracy = right.sum() / len(codes)
    # Wilson's interval, on objects: replicates are not independent trials.
    half = Z95 * np.sqrt(accuracy * (1 - accuracy) / objects + Z95**2 / (4 * objects**2))
    interval = (accuracy + Z95**2 / (2 * objects) + np.array([-half, half])) / (1 + Z95**2 / objects)
    result.add("predicted_class", "predicted_class", classes).add("confusion", "class predicted_class", confusion)
    result.add_all(
        "class", members=members, sensitivity=right / members, specificity=1 - (calls - right) / (len(codes) - members)
    )
    result.add_all(
        "", accuracy=accuracy, balanced_accuracy=np.mean(right / members), majority_rate=members.max() / len(codes)
    )
    result.add("accuracy_interval", "bound", interval.clip(0, 1))
    if right_by_chance.size:
        chance = right_by_chance.mean(axis=0)
        result.add("permuted_accuracy", "permutation", chance)
        result.add("permutation_p", "", (1 + np.count_nonzero(chance >= accuracy)) / (1 + len(chance)))


def performance_in_words(result: Group) -> str:
    attrs, tested = result.attrs, result["cross_validated"]
    scheme = "leave-one-out" if attrs["cv"] == "loo" else f"{attrs['cv']}-fold validation"
    low, high = result["accuracy_interval"]
    right, unassigned = np.trace(result["confusion"]), np.count_nonzero(result["predicted"][tested] == UNASSIGNED)
    chance = f" Against shuffled labels, p = {result['permutation_p']:.3g}." if "permutation_p" in result else ""
    return (
        f"{METHOD_NAMES[attrs['method']]} on {attrs['features']} "
        f"{attrs['space']} puts {right:,} of {tested.sum():,} samples in their own {attrs['label']} under {scheme}: "
        f"{result['accuracy']:.1%} (95 % interval {low:.0%} to {high:.0%}; balanced {result['balanced_accuracy']:.0%}; "
        f"the largest class alone gives {result['majority_rate']:.0%}). "
        f"It leaves {unassigned:,} of them unassigned.{chance}"
    )


def assignments_in_words(result: Group, unknown: Array) -> list[str]:
    """A line for each class that unknowns went to."""
    names, predicted = result["sample"], result["predicted"]
    lines = []
    for name in [*result["class"], UNASSIGNED]:
        rows = np.flatnonzero(unknown & (predicted == name))
        shown = (
            f"{names[row]} (uncertain: {result['reason'][row]})" if result["uncertain"][row] else names[row]
            for row in rows
        )
        if len(rows):
            verb = "Unassigned" if name == UNASSIGNED else f"Assigned to {name}"
            lines.append(f"{verb} ({counted(len(rows), 'sample')}): {listing(shown, 15)}.")
    if "object" in result and result["object_disagrees"].any():
        lines.append(f"Replicates disagree for: {listing(result['object'][result['object_disagrees']], 15)}.")
    return lines
