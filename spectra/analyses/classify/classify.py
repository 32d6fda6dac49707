"""Classification, with "none of these" as an answer."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveInt

from spectra.analyses.analysis import Analysis, Study, classes_of
from spectra.analyses.classify.class_models import FEWEST_FOR_SIMCA
from spectra.analyses.classify.classifier import Classifier, Plan, Verdict, label_free
from spectra.analyses.classify.verdicts import (
    add_objects,
    add_performance,
    add_verdicts,
    assignments_in_words,
    performance_in_words,
)
from spectra.analyses.distances import squared_distances
from spectra.core.arrays import Array, as_text, column
from spectra.core.block import Block
from spectra.core.errors import DataError, UsageError, listing
from spectra.core.group import Group
from spectra.decomposition.limits import predictive_chi2
from spectra.validation import Fold, Scheme, cross_validate, default_scheme, folds, in_row_order

MOST_SCORES = 15
NEIGHBOURS = 3
MOST_MEMBERS = 2000
MOST_WITH_NEIGHBOURS = 20_000


class Classify(Analysis):
    """Assign samples to the classes of `label`, or leave them `unassigned`.

    A sample is unassigned when fewer than `alpha` of its best class's members would lie as far out.
    `components` counts PCA scores for `lda` and `mahalanobis`, and the method's own for `plsda` and
    `simca`; by default it is chosen within each fold. `permutations` tests the accuracy against shuffled labels.
    """

    key, kind, target = "classify", "classifier", "label"
    label: str | None = None
    method: Literal["lda", "plsda", "simca", "mahalanobis"] = "lda"
    components: PositiveInt | None = None
    priors: Literal["proportional", "equal"] = "proportional"
    cv: Scheme | None = None
    alpha: float = Field(0.01, gt=0, lt=1)
    permutations: int = Field(0, ge=0, le=10_000)

    def default_reference(self, coords: Mapping[str, Array]) -> Array:
        return classes_of(column(coords, self._label))[1] >= 0

    def analyse(self, study: Study) -> Group:
        classes, codes = classes_of(study.column(self._label))
        training = study.prepared.reference & (codes >= 0)
        present = np.unique(codes[training])
        if len(present) < 2 or training.sum() < len(present) + 2:
            raise DataError(
                f"classify needs two classes in '{self._label}', and more samples than classes. The reference has "
                f"{training.sum()} labelled samples in {listing(classes[present]) or 'no class'}."
            )
        known = np.append(classes, "")[codes]
        classes, codes = classes[present], np.searchsorted(present, codes[training])
        objects = study.objects()[training]
        plan = self._plan(study, codes)
        scheme = self.cv or default_scheme(objects)
        held_out = folds(objects, scheme, codes)
        if len(held_out) < 2:
            raise DataError(
                f"All the labelled samples are replicates of one {study.replicates}, so none can be held out."
            )
        shuffles = _shuffled(codes, objects, self.permutations)
        results = cross_validate(
            partial(_test, plan, codes, objects, shuffles), study.prepared.rows(training), study.stages, held_out
        )
        *parts, widths, residuals, by_chance = (in_row_order(part, held_out) for part in zip(*results, strict=True))

        q_limits = np.array([predictive_chi2(q)[1] if plan.scores else np.inf for q in residuals.T])
        members = np.linspace(0, len(codes) - 1, min(len(codes), MOST_MEMBERS)).astype(int)
        classifier, model = _final_model(plan, study.variables.rows(training), codes, objects, members)
        q_limit = q_limits[min(classifier.width, len(q_limits)) - 1]
        model.attrs |= {"q_limit": q_limit, "label": self._label, "alpha": self.alpha}

        # Labelled samples get the verdict of the model that had not seen them.
        verdict, q_ratio, points = _judge(model, study)
        for whole, part in zip(verdict, parts, strict=True):
            whole[training] = part
        widths = np.minimum(widths, len(q_limits)) - 1
        q_ratio[training] = residuals[np.arange(len(widths)), widths] / q_limits[widths]
        result = self._result(study, classes, model, verdict, q_ratio, points, objects[members])
        result.add_all("sample", label=known, cross_validated=training)
        on_scores = plan.pls_on_scores if self.method == "plsda" else plan.scores > 0
        result.attrs |= {
            "cv": scheme,
            "space": "PCA scores" if on_scores or study.is_on_scores else "variables",
            "features": classifier.width if on_scores else len(study.variables.axis),
        }
        if plan.scores or self.method in ("plsda", "simca"):
            result.attrs["components"] = classifier.components
        result.children["model"] = model
        add_performance(result, codes, len(np.unique(objects)), by_chance == shuffles.T)
        lines = [
            performance_in_words(result),
            *self._small_classes(classes, classifier),
            *assignments_in_words(result, ~training),
        ]
        result.attrs["note"] = "\n".join(lines)
        return result

    def extend(self, study: Study) -> Group:
        model = self.state.children["model"]
        result = self._result(study, self.state["class"], model, *_judge(model, study), None)
        result.attrs["note"] = "\n".join(assignments_in_words(result, np.ones(len(study.prepared), bool)))
        return result

    def predict(self, X: Any) -> Array:
        """Class names, or "unassigned"."""
        return self._new(X)["predicted"]

    def predict_proba(self, X: Any) -> Array:
        """Posterior probabilities for `lda`; for the other methods, the memberships scaled to sum to 1."""
        result = self._new(X)
        weights = result["probability" if "probability" in result else "membership"] + 1e-300
        return weights / weights.sum(axis=1, keepdims=True)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of `best_class`."""
        return float(np.mean(self._new(X)["best_class"] == as_text(np.asarray(y))))

    @property
    def classes_(self) -> Array:
        return self.state["class"]

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"components": self.components}  # chosen anew in each fold

    @property
    def _label(self) -> str:
        if not self.label:
            raise UsageError("classify needs a label: the column, or `folder`, that holds the classes.")
        return self.label

    def _plan(self, study: Study, codes: Array) -> Plan:
        counts, axis = np.bincount(codes), study.variables.axis
        priors = counts / counts.sum() if self.priors == "proportional" else np.full(len(counts), 1 / len(counts))
        spare = len(codes) - len(counts)  # the degrees of freedom of a pooled covariance
        own = self.method in ("plsda", "simca")
        fixed = None if own else self.components
        too_wide = axis.is_spectral or len(axis) > 0.7 * spare
        on_scores = self.space == "scores" or (self.space != "variables" and (too_wide or fixed is not None))
        if not on_scores and len(axis) >= spare:
            if not own:
                raise DataError(
                    f"{self.method} on {len(axis)} variables needs more than {len(codes)} samples. Use space: scores."
                )
            on_scores = True  # for the test of membership
        most = min(len(axis), max(spare - 2, 1) if fixed else max(spare // 2, 1))
        if own and self.components and self.components > min(len(axis), len(codes) - 2):
            raise UsageError(f"classify: {self.components} components are more than these data allow. Ask for fewer.")
        scores = min(fixed or max(MOST_SCORES, len(counts)), most) if on_scores else 0
        pls_on_scores = self.method == "plsda" and self.space == "scores"
        choose = on_scores and not fixed and not pls_on_scores
        return Plan(self.method, priors, self.components if own else None, scores, choose, pls_on_scores)

    def _small_classes(self, classes: Array, classifier: Classifier) -> list[str]:
        counts = classifier.gaussians.counts
        fewest = FEWEST_FOR_SIMCA if self.method == "simca" else classifier.width + 1
        notes = []
        if (counts < fewest).any():
            notes.append(
                "Too small for a spread of their own, and so judged with the pooled one: "
                f"{listing(classes[counts < fewest], 12)}."
            )
        if (counts == 1).any():
            notes.append(
                f"With one member, these can never be right when it is held out: {listing(classes[counts == 1], 12)}."
            )
        return notes

    def _result(
        self,
        study: Study,
        classes: Array,
        model: Group,
        verdict: Verdict,
        q_ratio: Array,
        points: Array,
        own_objects: Array | None,
    ) -> Group:
        """A labelled sample is no neighbour of its own object: `own_objects` are those of the saved members."""
        result = (
            Group(method=self.method, label=model.attrs["label"])
            .add("sample", "sample", study.prepared.names)
            .add("class", "class", classes)
        )
        usable = study.variables.measured
        verdict.membership[~usable] = 0
        result.add_all("sample class", membership=verdict.membership, distance=verdict.distance)
        if self.method in ("lda", "plsda"):
            result.add("probability" if self.method == "lda" else "response", "sample class", verdict.strength)
        gaussians = model.children["gaussians"]
        small = gaussians["counts"] <= gaussians["whitening"].shape[1]
        add_verdicts(result, verdict.best, usable, q_ratio, small, model.attrs["alpha"])
        if study.replicates:
            add_objects(result, study.column(study.replicates))
        if len(points) <= MOST_WITH_NEIGHBOURS:
            distances = squared_distances(points, model["point"])
            if own_objects is not None:
                distances[study.objects()[:, None] == own_objects] = np.inf
            count = min(NEIGHBOURS, distances.shape[1])
            order = np.argpartition(distances, range(count), axis=1)[:, :count]
            result.add_all(
                "sample neighbour",
                nearest=model["member_name"][order],
                nearest_class=classes[model["member_class"]][order],
            )
        return result


def _final_model(plan: Plan, block: Block, codes: Array, objects: Array, members: Array) -> tuple[Classifier, Group]:
    """Fitted on all the labelled samples, and saved with some `members` that new samples may have as neighbours."""
    filler, features, x = label_free(block, plan)
    z = features.of(x)
    classifier = Classifier.fit(plan, x, z, codes, objects)
    model = classifier.save(filler, features)
    model.add("point", "member coordinate", z[members, : classifier.width] @ classifier.gaussians.whitening)
    return classifier, model.add_all("member", member_name=as_text(block.names[members]), member_class=codes[members])


def _judge(model: Group, study: Study) -> tuple[Verdict, Array, Array]:
    """The saved model's verdict, each Q over its limit, and the samples in the pooled metric."""
    classifier, filler, features = Classifier.load(model)
    x = filler.fill(study.variables.values)
    z, residuals = features.of(x), features.residuals(x)
    q_ratio = residuals[:, min(classifier.width, residuals.shape[1]) - 1] / model.attrs["q_limit"]
    return classifier.judge(x, z), q_ratio, z[:, : classifier.width] @ classifier.gaussians.whitening


def _test(plan: Plan, codes: Array, objects: Array, shuffles: Array, fold: Fold) -> tuple[Array, ...]:
    filler, features, x = label_free(fold.train, plan)
    new = filler.fill(fold.test.values)
    z, new_z = features.of(x), features.of(new)
    real, *others = (
        Classifier.fit(plan, x, z, labels[fold.train_rows], objects[fold.train_rows]) for labels in [codes, *shuffles]
    )
    by_chance = np.array([other.judge(new, new_z).best for other in others], int).reshape(-1, len(new)).T
    residuals = features.residuals(new)
    residuals = np.pad(residuals, [(0, 0), (0, max(plan.scores, 1) - residuals.shape[1])], "edge")
    return *real.judge(new, new_z), np.full(len(new), real.width), residuals, by_chance


def _shuffled(codes: Array, objects: Array, count: int) -> Array:
    """Labels dealt out at random among the objects, so that replicates keep a common one."""
    _, first, owner = np.unique(objects, return_index=True, return_inverse=True)
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(codes[first])[owner] for _ in range(count)], int).reshape(count, len(codes))
