"""From a classifier's numbers to verdicts, and to figures of merit fit to publish."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from spectra.analyses.analysis import list_marked
from spectra.analyses.classify.classifier import Fitted, Verdict
from spectra.analyses.distances import squared_distances
from spectra.core.arrays import Array, as_text, texts
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.errors import counted, listing
from spectra.core.labelled import over
from spectra.validation import objects_of

UNASSIGNED = "unassigned"
METHOD_NAMES = {"lda": "LDA", "plsda": "PLS-DA", "simca": "SIMCA", "mahalanobis": "Mahalanobis distance"}
STRENGTHS = {"lda": "probability", "plsda": "response"}
REASONS = texts(
    [
        "nothing to judge by",
        "outside its nearest class",
        "has features that no class has",
        "fits several classes",
        "its class has too few members",
        "",
    ]
)
NEIGHBOURS = 3
Z95 = 1.959964


@dataclass(frozen=True)
class Judge:
    """A saved model."""

    fitted: Fitted
    classes: Array
    q_limit: float
    alpha: float
    members: tuple[Array, Array, Array]  # the places, names and classes of some, which may be a sample's neighbours

    @classmethod
    def load(cls, model: xr.DataTree, classes: Array) -> Self:
        members = (
            model.dataset["point"].values,
            model.dataset["member_name"].values,
            classes[model.dataset["member_class"].values],
        )
        return cls(Fitted.load(model), classes, model.attrs["q_limit"], model.attrs["alpha"], members)

    def measure(self, chunk: Chunk) -> tuple[Array, ...]:
        """The parts of a `Verdict`, then each sample's Q over its limit, its place, and whether it was measured."""
        *verdict, residuals, points = self.fitted.judge(chunk)
        q = residuals[:, min(self.fitted.classifier.width, residuals.shape[1]) - 1]
        return *verdict, q / self.q_limit, points, chunk.measured

    def place(self, with_neighbours: bool, chunk: Chunk) -> dict[str, Any]:
        *verdict, q_ratio, points, usable = self.measure(chunk)
        return self.verdicts(Verdict(*verdict), q_ratio, usable) | (self.neighbours(points) if with_neighbours else {})

    def verdicts(self, verdict: Verdict, q_ratio: Array, usable: Array) -> dict[str, Any]:
        best, gaussians = verdict.best, self.fitted.classifier.gaussians
        membership = np.where(usable[:, None], verdict.membership, 0)
        fits, small = membership >= self.alpha, (gaussians.counts <= gaussians.whitening.shape[1])[best]
        inside = fits[np.arange(len(best)), best]
        assigned, several = inside & (q_ratio <= 1), fits.sum(axis=1) > 1
        variables = over("sample class", membership=membership, distance=verdict.distance)
        if name := STRENGTHS.get(self.fitted.classifier.method):
            variables |= over("sample class", **{name: verdict.strength})
        return variables | over(
            "sample",
            predicted=np.where(assigned, self.classes[best], UNASSIGNED),
            best_class=np.where(usable, self.classes[best], ""),
            uncertain=assigned & (several | small),
            reason=REASONS[np.select([~usable, ~inside, ~assigned, several, small], range(5), 5)],
            q_ratio=q_ratio,
        )

    def neighbours(self, points: Array, barred: Array | None = None) -> dict[str, Any]:
        places, names, classes = self.members
        order = np.empty((len(points), min(NEIGHBOURS, len(places))), int)
        for rows in cached_rows(np.broadcast_to(0, (len(points), len(places)))):
            distances = np.where(
                False if barred is None else barred[rows], np.inf, squared_distances(points[rows], places)
            )
            order[rows] = np.argpartition(distances, range(order.shape[1]), axis=1)[:, : order.shape[1]]
        return over("sample neighbour", nearest=names[order], nearest_class=classes[order])


def object_verdicts(result: xr.Dataset, replicates: Array) -> dict[str, Any]:
    """One verdict for each object: that of more than half its replicates."""
    objects, keys = objects_of(replicates, len(replicates)), as_text(replicates)
    votes: dict[int, Counter[str]] = {}
    names: dict[int, object] = {}
    for owner, verdict, key, name in zip(
        objects, result["predicted"].values, keys, result["sample"].values, strict=True
    ):
        votes.setdefault(owner, Counter())[verdict] += 1
        names.setdefault(owner, key or name)
    winners = [(vote.most_common(1)[0], vote.total()) for vote in votes.values()]
    verdicts = texts(name if 2 * count > total else UNASSIGNED for (name, count), total in winners)
    disagrees = np.array([len(vote) > 1 for vote in votes.values()])
    return over("object", object=texts(names.values()), object_verdict=verdicts, object_disagrees=disagrees)


def performance(result: xr.Dataset, codes: Array, objects: int, right_by_chance: Array) -> dict[str, Any]:
    """`right_by_chance` has a column for each shuffle of the labels."""
    classes, best = result["class"].values, result["best_class"].values[result["cross_validated"].values]
    confusion = np.array([np.bincount(codes[best == name], minlength=len(classes)) for name in classes]).T
    right, members, calls = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    accuracy = right.sum() / len(codes)
    # Wilson's interval, on objects: replicates are not independent trials.
    half = Z95 * np.sqrt(accuracy * (1 - accuracy) / objects + Z95**2 / (4 * objects**2))
    interval = (accuracy + Z95**2 / (2 * objects) + np.array([-half, half])) / (1 + Z95**2 / objects)
    specificity = 1 - (calls - right) / (len(codes) - members)
    variables = {
        "predicted_class": classes,
        **over("class predicted_class", confusion=confusion),
        **over("class", members=members, sensitivity=right / members, specificity=specificity),
        **over(
            "", accuracy=accuracy, balanced_accuracy=np.mean(right / members), majority_rate=members.max() / len(codes)
        ),
        **over("bound", accuracy_interval=interval.clip(0, 1)),
    }
    if right_by_chance.size:
        chance = right_by_chance.mean(axis=0)
        variables["permuted_accuracy"] = "permutation", chance
        variables["permutation_p"] = (1 + np.count_nonzero(chance >= accuracy)) / (1 + len(chance))
    return variables


def performance_in_words(result: xr.Dataset) -> str:
    attrs, tested = result.attrs, result["cross_validated"].values
    scheme = "leave-one-out" if attrs["cv"] == "loo" else f"{attrs['cv']}-fold validation"
    low, high = result["accuracy_interval"].values
    right, unassigned = np.trace(result["confusion"].values), np.sum(result["predicted"].values[tested] == UNASSIGNED)
    chance = f" Against shuffled labels, p = {result['permutation_p']:.3g}." if "permutation_p" in result else ""
    return (
        f"{METHOD_NAMES[attrs['method']]} on {attrs['features']} "
        f"{attrs['space']} puts {right:,} of {tested.sum():,} samples in their own {attrs['label']} under {scheme}: "
        f"{result['accuracy']:.1%} (95 % interval {low:.0%} to {high:.0%}; balanced {result['balanced_accuracy']:.0%}; "
        f"the largest class alone gives {result['majority_rate']:.0%}). "
        f"It leaves {unassigned:,} of them unassigned.{chance}"
    )


def assignments_in_words(result: xr.Dataset, unknown: Array | bool) -> list[str]:
    """A line for each class that unknowns went to."""
    doubt = np.where(result["uncertain"].data, " (uncertain: " + result["reason"].data + ")", "")
    result, lines = result.assign(doubt=("sample", doubt)), []
    for name in [*result["class"].values, UNASSIGNED]:
        shown, count = list_marked(result, (result["predicted"].data == name) & unknown, 15, "{sample}{doubt}")
        if count:
            verb = "Unassigned" if name == UNASSIGNED else f"Assigned to {name}"
            lines.append(f"{verb} ({counted(count, 'sample')}): {shown}.")
    if "object" in result and (disagrees := result["object_disagrees"].values).any():
        lines.append(f"Replicates disagree for: {listing(result['object'].values[disagrees], 15)}.")
    return lines
