"""The verdicts of models saved in format 1, which go on giving the answers that they gave."""

from typing import Any

import numpy as np
import xarray as xr

from spectra.analyses.classify.classifier import RESPONSE_SCALE
from spectra.analyses.classify.fitted import Fitted
from spectra.analyses.classify.judge import UNASSIGNED, Members
from spectra.analyses.classify.simca import Simca
from spectra.core.arrays import Array, texts
from spectra.core.chunk import Chunk
from spectra.core.labelled import over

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


class JudgeFormat1:
    def __init__(self, model: xr.DataTree, classes: Array) -> None:
        self.fitted, self.members, self.classes = Fitted.load(model), Members.load(model, classes), classes
        self.q_limit, self.alpha = model.attrs["q_limit"], model.attrs["alpha"]

    def place(self, with_neighbours: bool, chunk: Chunk) -> dict[str, Any]:
        classifier, usable = self.fitted.classifier, chunk.measured
        chunk = chunk.having(values=self.fitted.filler.fill(chunk.values))
        evidence, log_tail, distance = self.fitted.judge(chunk)
        membership, q_ratio = np.exp(log_tail), self.fitted.residuals(chunk) / self.q_limit
        strengths = {"lda": {"probability": np.exp(evidence)}, "plsda": {"response": evidence / RESPONSE_SCALE}}
        if classifier.method not in strengths:  # far from every class, distance decides
            remoteness = distance
            if isinstance(classifier.own, Simca):
                ratio = classifier.own.membership(self.fitted.features.of(chunk.values)[:, : classifier.width])[1]
                remoteness = np.where(np.isnan(ratio), distance / classifier.width, ratio)
            evidence = np.where((membership > 1e-299).any(axis=1, keepdims=True), membership, -remoteness)
        best, membership = evidence.argmax(axis=1), np.where(usable[:, None], membership, 0)
        fits, small = membership >= self.alpha, classifier.counts[best] <= classifier.gaussians.whitening.shape[1]
        inside = fits[np.arange(len(best)), best]
        assigned, several = inside & (q_ratio <= 1), fits.sum(axis=1) > 1
        variables = over(
            "sample class", membership=membership, distance=distance, **strengths.get(classifier.method, {})
        )
        variables |= over(
            "sample",
            predicted=np.where(assigned, self.classes[best], UNASSIGNED),
            best_class=np.where(usable, self.classes[best], ""),
            uncertain=assigned & (several | small),
            reason=REASONS[np.select([~usable, ~inside, ~assigned, several, small], range(5), 5)],
            q_ratio=q_ratio,
        )
        return variables | (self.members.nearest(self.fitted.points(chunk)) if with_neighbours else {})
