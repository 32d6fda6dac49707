"""Trying a classifier on what it has not seen: held-out samples, whole classes, and shuffled labels."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spectra.analyses.classify.calibration import Residuals
from spectra.analyses.classify.choice import chosen
from spectra.analyses.classify.classifier import TEXTBOOK, Plan, Verdict
from spectra.analyses.classify.fitted import Fitted, Trainer
from spectra.analyses.classify.judge import Judge, measured, noise_of
from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, each
from spectra.preprocessing.stage import Stage
from spectra.validation import Fold, cross_validate, in_row_order

MOST_CLASSES_REFITTED = 10  # among more, one class hardly shapes the model of the others
FEWEST_OTHERS = 4


class Trial(NamedTuple):
    """What the folds said. Each array has a row for each training sample."""

    evidence: Array
    log_tail: Array
    distance: Array
    q: Array  # for each count of scores
    width: Array  # the count that its fold chose
    noise: Array
    by_chance: Array  # the best class by the simplest method: under the real labels, then under each shuffle

    @classmethod
    def of(
        cls, plan: Plan, data: Data, stages: Sequence[Stage], labellings: Array, objects: Array, folds: list[Array]
    ) -> Trial:
        """`labellings` has a row for the real labels, and one for each shuffle."""
        results = cross_validate(partial(_test, plan, labellings, objects), data, stages, folds)
        return cls(*(in_row_order(part, folds) for part in zip(*results, strict=True)))

    def completed(self, plan: Plan, fitted: Fitted) -> tuple[Verdict, Residuals | None]:
        """The verdicts with Q counted in, and the spread of Q that the final model should expect."""
        verdict = Verdict(self.evidence, self.log_tail.copy(), self.distance)
        if not plan.scores:
            return verdict, None
        laws = {}
        alone = None if plan.noise is None else fitted.features.residuals(plan.noise + fitted.features.centre)
        for width in {*self.width.tolist(), fitted.classifier.width}:
            rows, q = self.width == width, self.q[:, width - 1]
            laws[width] = Residuals.fit(q, self.noise, None if alone is None else alone[:, :width][:, -1])
            verdict.log_tail[rows] = laws[width].joined(self.log_tail[rows], q[rows], self.noise[rows])
        return verdict, laws[fitted.classifier.width]


def shuffled(codes: Array, objects: Array, count: int) -> Array:
    """Labels dealt out at random among the objects, so that replicates keep a common one."""
    _, first, owner = np.unique(objects, return_index=True, return_inverse=True)
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(codes[first])[owner] for _ in range(count)], int).reshape(count, len(codes))


def against_chance(trial: Trial, labellings: Array) -> dict[str, Any]:
    if len(labellings) < 2:
        return {}
    real, *chance = (trial.by_chance == labellings.T).mean(axis=0)
    p = (1 + np.count_nonzero(np.array(chance) >= real)) / (1 + len(chance))
    return {"permuted_accuracy": ("permutation", chance), "permutation_p": p}


def accepted_as_strangers(
    plan: Plan, judge: Judge, members: Chunk, stages: Sequence[Stage], codes: Array, objects: Array, log_tail: Array
) -> Array:
    """For each member, 1 if a model without its class gives it another, and NaN if there can be no such model.

    `log_tail` are the members' held-out tails, which serve where classes are many.
    """
    classes, classifier = len(plan.priors), judge.fitted.classifier
    if classes > MOST_CLASSES_REFITTED:
        others = np.where(codes[:, None] == np.arange(classes), -np.inf, log_tail)
        return (others.max(axis=1) >= judge.calibration.least).astype(float)
    # Only membership matters here, and the mixture is the cheapest method that has the usual one.
    method = classifier.method if classifier.method in TEXTBOOK - {"plsda"} else "mixture"
    plan = plan._replace(methods=(method,), scores=classifier.width if plan.scores else 0, choose_scores=False)
    folds = [
        rows for code in range(classes) if len(rows := np.flatnonzero(codes == code)) <= len(codes) - FEWEST_OTHERS
    ]
    accepted = np.full(len(codes), np.nan)
    tails = cross_validate(partial(_as_strangers, plan, judge.residuals, codes, objects), members, stages, folds)
    for rows, tail in zip(folds, tails, strict=True):
        accepted[rows] = tail >= judge.calibration.least
    return accepted


def _trainer(plan: Plan, codes: Array, objects: Array, fold: Fold) -> Trainer:
    return Trainer.of(plan, fold.train, fold.sample, codes[fold.train_rows], objects[fold.train_rows])


def _as_strangers(plan: Plan, residuals: Residuals | None, codes: Array, objects: Array, fold: Fold) -> Array:
    fitted = _trainer(plan, codes, objects, fold).fitted(plan.methods[0])
    return measured(fitted, residuals, fold.test).log_tail.max(axis=1)


def _test(plan: Plan, labellings: Array, objects: Array, fold: Fold) -> list[Array]:
    trainer = _trainer(plan, labellings[0], objects, fold)
    fitted = trainer.fitted(chosen(trainer.training)[0])
    # Choosing among methods for every shuffle would take hours, so the test against chance keeps to the first.
    tried = labellings[:, fold.train_rows] if len(labellings) > 1 else labellings[:0]
    others = [trainer.relabelled(codes).fitted(plan.methods[0]) for codes in tried]
    parts = each(fold.test, partial(_held_out, plan.scores, fitted, others))
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _held_out(scores: int, fitted: Fitted, others: list[Fitted], chunk: Chunk) -> Trial:
    x = fitted.filler.fill(chunk.values)
    q = fitted.features.residuals(x)
    by_chance = np.array([other.judge(chunk).evidence.argmax(axis=1) for other in others], int).reshape(-1, len(x)).T
    q = np.pad(q, [(0, 0), (0, max(scores - q.shape[1], 0))], "edge")
    return Trial(*fitted.judge(chunk), q, np.full(len(x), fitted.classifier.width), noise_of(chunk), by_chance)
