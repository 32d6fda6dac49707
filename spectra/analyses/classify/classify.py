"""Classification, with "none of these" as an answer."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field, PositiveInt

from spectra.analyses.analysis import Analysis, classes_of
from spectra.analyses.classify.class_models import FEWEST_FOR_SIMCA
from spectra.analyses.classify.classifier import Classifier, Fitted, Plan, Verdict, fit_each
from spectra.analyses.classify.verdicts import (
    Judge,
    assignments_in_words,
    object_verdicts,
    performance,
    performance_in_words,
)
from spectra.analyses.predictors import training_set
from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, column
from spectra.core.chunk import Chunk
from spectra.core.engine import drawn, each, gathered, subset
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.inputs import as_samples
from spectra.core.labelled import axis_of, labels_of, over, sample_names, tree
from spectra.decomposition.limits import predictive_chi2
from spectra.preprocessing.chain import applied
from spectra.validation import Fold, Scheme, cross_validate, default_scheme, folds, in_row_order

MOST_SCORES = 15
MOST_MEMBERS = 2000
MOST_WITH_NEIGHBOURS = 20_000


class Classify(Analysis):
    """Assign samples to classes, or leave them unassigned.

    Parameters
    ----------
    label : str, optional
        The coordinate that holds the classes, if `fit` is given no `y`.
    method : {"lda", "plsda", "simca", "mahalanobis"}, default "lda"
    components : int, optional
        PCA scores for `lda` and `mahalanobis`, and the method's own for the others. By default chosen in each fold.
    priors : {"proportional", "equal"}, default "proportional"
    cv : "loo" or int, optional
        By default leave-one-out up to 300 objects, and 10 folds above.
    alpha : float, default 0.01
        A sample is unassigned when a smaller share of its best class's members would lie as far out.
    permutations : int, default 0
        How many shuffles of the labels the accuracy is tested against.
    name, space : str, optional
        In a recipe: its result group, and "variables" or "scores".

    Attributes
    ----------
    classes_ : ndarray
    accuracy_, confusion_ : float, ndarray
        Cross-validated.
    """

    key, kind, target = "classify", "classifier", "label"
    phrase = "classification"
    cites = {"lda": "Fisher 1936", "plsda": "Dayal 1997", "simca": "Pomerantsev 2014"}
    tables = {
        "class": ["members", "sensitivity", "specificity"],
        "sample": ["label", "predicted", "best_class", "reason", "membership", "nearest"],
        "object": None,
    }
    label: str | None = None
    method: Literal["lda", "plsda", "simca", "mahalanobis"] = "lda"
    components: PositiveInt | None = None
    priors: Literal["proportional", "equal"] = "proportional"
    cv: Scheme | None = None
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.01
    permutations: Annotated[int, Field(ge=0, le=10_000)] = 0

    def default_reference(self, labels: Mapping[str, Array]) -> Array:
        return classes_of(np.asarray(column(labels, self._label)))[1] >= 0

    def analyse(self, study: Study) -> xr.DataTree:
        classes, codes = classes_of(study.column(self._label))
        training = study.reference & (codes >= 0)
        present = np.unique(codes[training])
        if len(present) < 2 or training.sum() < len(present) + 2:
            raise DataError(
                f"classify needs two classes in '{self._label}', and more samples than classes. The reference has "
                f"{counted(training.sum(), 'sample')} with a label, in {listing(classes[present]) or 'no class'}."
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
        data = training_set(study, training, self.key)
        results = cross_validate(partial(_test, plan, [codes, *shuffles], objects), data, study.stages, held_out)
        *parts, residuals, widths, by_chance = (in_row_order(part, held_out) for part in zip(*results, strict=True))
        q_limits = np.array([predictive_chi2(q)[1] if plan.scores else np.inf for q in residuals.T])

        variables = applied(study.stages, data)
        [fitted] = fit_each(plan, variables, gathered(drawn(variables)), [codes], objects)
        classifier, members = (
            fitted.classifier,
            np.linspace(0, len(codes) - 1, min(len(codes), MOST_MEMBERS)).astype(int),
        )
        rows, q_limit = gathered(subset(variables, members)), q_limits[min(classifier.width, len(q_limits)) - 1]
        about = over("member", member_name=as_text(rows.names), member_class=codes[members])
        about |= over("member coordinate", point=fitted.judge(rows)[-1])
        model = fitted.save(xr.Dataset(about, attrs={"q_limit": q_limit, "label": self._label, "alpha": self.alpha}))

        # Labelled samples get the verdict of the model that had not seen them.
        judge = Judge.load(model, classes)
        *verdict, q_ratio, points, usable = _concatenated(each(study.variables, judge.measure))
        for whole, part in zip(verdict, parts, strict=True):
            whole[training] = part
        widths = np.minimum(widths, len(q_limits)) - 1
        q_ratio[training] = residuals[np.arange(len(widths)), widths] / q_limits[widths]
        found = judge.verdicts(Verdict(*verdict), q_ratio, usable) | over(
            "sample", label=known, cross_validated=training
        )
        if len(points) <= MOST_WITH_NEIGHBOURS:  # a labelled sample is no neighbour of its own object
            found |= judge.neighbours(points, study.objects()[:, None] == objects[members])
        result = self._completed(xr.Dataset(found, sample_names(study.prepared)), classes, self._label, study).compute()
        result = result.assign(performance(result, codes, len(np.unique(objects)), by_chance == shuffles.T))
        on_scores = plan.pls_on_scores if self.method == "plsda" else plan.scores > 0
        result.attrs |= {
            "cv": scheme,
            "space": "PCA scores" if on_scores or study.is_on_scores else "variables",
            "features": classifier.width if on_scores else study.variables.shape[1],
        }
        if plan.scores or self.method in ("plsda", "simca"):
            result.attrs["components"] = classifier.components
        lines = [performance_in_words(result), *self._small_classes(classes, classifier)]
        result.attrs["note"] = "\n".join([*lines, *assignments_in_words(result, ~training)])
        return tree(result, model=model)

    def extend(self, study: Study) -> xr.Dataset:
        model, classes, count = self.state.children["model"], self.class_, len(study.prepared)
        result = study.per_sample(partial(Judge.load(model, classes).place, count <= MOST_WITH_NEIGHBOURS))
        result = self._completed(result, classes, model.attrs["label"], study)
        return result.assign_attrs(note="\n".join(assignments_in_words(result, True)))

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        super().fit(X, y, groups)
        given = np.asarray(column(labels_of(as_samples(X)), self._label) if y is None else y).ravel()
        first_members = (np.argmax(self.label_ == name) for name in self.class_)
        self.classes_ = given[list(first_members)] if given.dtype.kind in "fiub" else self.class_
        return self

    def predict(self, X: Any) -> Array:
        """Classes, in the type that they were given in.

        A sample that fits none is "unassigned" or, where classes are numbers, -1 (or one below the lowest).
        """
        predicted = self.judge(X)["predicted"].values
        if self.classes_.dtype == object:
            return predicted
        codes = pd.Index(self.class_).get_indexer(predicted)
        if (codes >= 0).all():
            return self.classes_[codes]
        none = -1 if -1 not in self.classes_ else self.classes_.min() - 1
        return np.append(self.classes_, none)[codes]

    def predict_proba(self, X: Any) -> Array:
        """Posterior probabilities for `lda`; for the other methods, the memberships scaled to sum to 1."""
        result = self.judge(X)
        weights = result["probability" if "probability" in result else "membership"].values + 1e-300
        return weights / weights.sum(axis=1, keepdims=True)

    def score(self, X: Any, y: Any) -> float:
        """The accuracy of `best_class`."""
        return float(np.mean(self.judge(X)["best_class"].values == as_text(np.asarray(y).ravel())))

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"components": self.components}  # chosen anew in each fold

    @property
    def _label(self) -> str:
        if not self.label:
            raise UsageError("classify needs a label: the column, or `folder`, that holds the classes.")
        return self.label

    def _plan(self, study: Study, codes: Array) -> Plan:
        counts, axis = np.bincount(codes), axis_of(study.variables)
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

    def _target_values(self, y: Any, count: int) -> Array:
        values = super()._target_values(y, count)
        if values.dtype.kind == "f" and (values % 1 > 0).any() and len(np.unique(values)) > count / 2:
            raise DataError("Unknown label type: y is continuous. To predict a quantity, use Regress.")
        return values

    def _completed(self, result: xr.Dataset, classes: Array, label: str, study: Study) -> xr.Dataset:
        if study.replicates:
            result = result.assign(object_verdicts(result, study.column(study.replicates)))
        return result.assign_coords({"class": classes}).assign_attrs(method=self.method, label=label)


def _concatenated(parts: Sequence[tuple[Array, ...]]) -> list[Array]:
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _test(plan: Plan, labellings: list[Array], objects: Array, fold: Fold) -> list[Array]:
    own = (codes[fold.train_rows] for codes in labellings)
    fits = fit_each(plan, fold.train, fold.sample, own, objects[fold.train_rows])
    return _concatenated(each(fold.test, partial(_held_out, max(plan.scores, 1), fits)))


def _held_out(scores: int, fits: list[Fitted], chunk: Chunk) -> tuple[Array, ...]:
    """The verdict, Q for each count of `scores`, how many were used, and the best classes under shuffled labels."""
    real, *shuffled = fits
    *verdict, residuals, _ = real.judge(chunk)
    by_chance = np.array([other.judge(chunk)[0] for other in shuffled], int).reshape(-1, len(chunk)).T
    residuals = np.pad(residuals, [(0, 0), (0, scores - residuals.shape[1])], "edge")
    return *verdict, residuals, np.full(len(chunk), real.classifier.width), by_chance


def _shuffled(codes: Array, objects: Array, count: int) -> Array:
    """Labels dealt out at random among the objects, so that replicates keep a common one."""
    _, first, owner = np.unique(objects, return_index=True, return_inverse=True)
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(codes[first])[owner] for _ in range(count)], int).reshape(count, len(codes))
