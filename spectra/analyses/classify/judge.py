"""From a classifier's numbers to verdicts."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from spectra.analyses.analysis import from_dataset
from spectra.analyses.classify.calibration import Calibration, Residuals
from spectra.analyses.classify.classifier import BY_MEMBERSHIP, RESPONSE_SCALE, Verdict
from spectra.analyses.classify.fitted import Fitted
from spectra.analyses.classify.forest import Forest
from spectra.analyses.classify.reasons import Profiles
from spectra.analyses.distances import squared_distances
from spectra.analyses.regress.pls import Latent
from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.labelled import over
from spectra.decomposition.limits import CONFIDENCE

UNASSIGNED = "unassigned"
FEWEST_FOR_FIRM = 3
ENOUGH_FOR_VOTES = 30
NEIGHBOURS = 3


class Members(NamedTuple):
    """Some of the training samples, which may be a sample's neighbours."""

    points: Array
    names: Array
    classes: Array

    @classmethod
    def load(cls, model: xr.DataTree, classes: Array) -> Self:
        points, names, codes = (model.dataset[name].values for name in ("point", "member_name", "member_class"))
        return cls(points, names, classes[codes])

    def nearest(self, points: Array, barred: Array | None = None) -> dict[str, Any]:
        order = np.empty((len(points), min(NEIGHBOURS, len(self.points))), int)
        for rows in cached_rows(np.broadcast_to(0, (len(points), len(self.points)))):
            distances = squared_distances(points[rows], self.points)
            if barred is not None:
                distances[barred[rows]] = np.inf
            order[rows] = np.argpartition(distances, range(order.shape[1]), axis=1)[:, : order.shape[1]]
        return over("sample neighbour", nearest=self.names[order], nearest_class=self.classes[order])


class Known(NamedTuple):
    """What a run knows beforehand. Chunks find their own entries by their flag `row`."""

    places: Array  # of each row among the training samples, or -1
    codes: Array  # of the training samples
    held_out: Verdict  # of the training samples
    objects: Array  # of each row
    member_objects: Array


@dataclass(frozen=True)
class Judge:
    """A saved model."""

    fitted: Fitted
    classes: Array
    members: Members
    calibration: Calibration
    profiles: Profiles
    residuals: Residuals | None  # on scores only

    @classmethod
    def load(cls, model: xr.DataTree, classes: Array) -> Self:
        parts = model.children
        return cls(
            Fitted.load(model),
            classes,
            Members.load(model, classes),
            from_dataset(Calibration, parts["calibration"]),
            from_dataset(Profiles, parts["profiles"]),
            from_dataset(Residuals, parts["residuals"]) if "residuals" in parts else None,
        )

    def place(self, in_detail: bool, chunk: Chunk, known: Known | None = None) -> dict[str, Any]:
        """Training samples get the verdict of the model that had not seen them.

        Neighbours, and the lines in which a spectrum differs, take long to find, and are only given `in_detail`.
        """
        verdict, own, barred = measured(self.fitted, self.residuals, chunk), np.full(len(chunk), -1), None
        if known:
            places = known.places[chunk.flags["row"]]
            trained = places >= 0
            own[trained] = known.codes[places[trained]]
            for whole, held in zip(verdict, known.held_out, strict=True):
                whole[trained] = held[places[trained]]
            if in_detail:  # a sample is no neighbour of its own object
                barred = known.objects[chunk.flags["row"], None] == known.member_objects
        verdict.log_tail[~chunk.measured] = -np.inf
        variables = self._verdicts(verdict, own, chunk, in_detail)
        return variables | (self.members.nearest(self.fitted.points(chunk), barred) if in_detail else {})

    def _verdicts(self, verdict: Verdict, own: Array, chunk: Chunk, in_detail: bool) -> dict[str, Any]:
        rows, usable, classifier = np.arange(len(chunk)), chunk.measured, self.fitted.classifier
        fits, best = verdict.log_tail >= self.calibration.least, verdict.evidence.argmax(axis=1)
        assigned = fits.any(axis=1)
        said = np.where(assigned, np.where(fits, verdict.evidence, -np.inf).argmax(axis=1), best)
        probability = self.calibration.probability(verdict.evidence)
        confidence, small = probability[rows, said], classifier.counts[said] < FEWEST_FOR_FIRM
        others = said[:, None] != np.arange(len(self.classes))
        rival = np.where(others, probability, -1).argmax(axis=1)

        reason = np.full(len(chunk), "", object)  # of those that apply, the last is given
        reason[small] = "its class has too few members"
        close = confidence < self.calibration.firm
        if isinstance(classifier.own, Latent):  # it takes a filled gap for a measurement
            close |= np.isnan(chunk.values).any(axis=1) & (fits.sum(axis=1) > 1)
        if isinstance(classifier.own, Forest):  # trees hardly vote for a small class that lies within a large one
            outvoted = np.where(others & fits & (classifier.counts < ENOUGH_FOR_VOTES), verdict.log_tail, -np.inf)
            as_well = ~close & (outvoted.max(axis=1) > verdict.log_tail[rows, said] - np.log(2))
            close, rival = close | as_well, np.where(as_well, outvoted.argmax(axis=1), rival)
        reason[close] = "could be " + self.classes[rival[close]]
        reason[said != best] = "more like " + self.classes[best[said != best]] + ", but outside it"
        reason[~assigned] = self._unlike(chunk, best, usable & ~assigned, in_detail)[~assigned]
        reason[~usable] = "nothing to judge by"

        # A sample stands or falls by its own class or, without one to compare it with, by the one that it was given.
        membership = self.calibration.membership(verdict.log_tail)
        own = np.where((own >= 0) & np.isfinite(verdict.distance[rows, own]), own, said)
        standing = membership[rows, own]
        cause = np.where(~assigned & (own == best), reason, "")
        cause += self._unlike(chunk, own, usable & (cause == "") & (standing < 1 - CONFIDENCE[0]), in_detail)
        variables = over(
            "sample class",
            membership=np.exp(verdict.log_tail) if classifier.method in BY_MEMBERSHIP else membership,
            distance=verdict.distance,
            probability=np.exp(verdict.evidence) if self._is_textbook("lda") else probability,
        )
        if self._is_textbook("plsda"):
            variables |= over("sample class", response=verdict.evidence / RESPONSE_SCALE)
        return variables | over(
            "sample",
            predicted=np.where(assigned, self.classes[said], UNASSIGNED),
            best_class=np.where(usable, self.classes[best], ""),
            uncertain=assigned & (reason != ""),
            confidence=np.where(assigned, confidence, np.nan),
            reason=reason,
            standing=standing,
            standing_cause=cause,
        )

    def _is_textbook(self, method: str) -> bool:
        return self.fitted.classifier.method == method and not self.fitted.classifier.lumpy

    def _unlike(self, chunk: Chunk, codes: Array, marked: Array, in_detail: bool) -> Array:
        words = np.where(marked, ("unlike " + self.classes)[codes], "")
        if in_detail or not chunk.axis.is_spectral:
            for row in np.flatnonzero(marked):
                words[row] += ": " + self.profiles.differences(chunk.values[row], codes[row], chunk.axis)
        return words


def measured(fitted: Fitted, residuals: Residuals | None, chunk: Chunk) -> Verdict:
    """The verdict, with tails that also count what lies beyond the scores."""
    verdict = fitted.judge(chunk)
    if residuals is None:
        return verdict
    return verdict._replace(log_tail=residuals.joined(verdict.log_tail, fitted.residuals(chunk), noise_of(chunk)))


def noise_of(chunk: Chunk) -> Array:
    return chunk.flags.get("noise", np.ones(len(chunk))).astype(float)
