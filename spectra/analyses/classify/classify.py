"""Classification, with "none of these" as an answer."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field, PositiveInt

from spectra.analyses.analysis import Analysis, classes_of
from spectra.analyses.classify.judge import Judge
from spectra.analyses.classify.judge_format_1 import JudgeFormat1
from spectra.analyses.classify.learning import MOST_IN_DETAIL, Learning, metered
from spectra.analyses.classify.performance import assignments_in_words, object_verdicts, performance_in_words
from spectra.analyses.classify.planning import plan_for, scheme_for
from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, column
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.inputs import as_samples
from spectra.core.labelled import axis_of, labels_of, over, tree
from spectra.validation import Scheme

OF_THE_MODEL = {"member", "pair", "plane_axis"}  # dimensions of the results that new samples are shown with


class Classify(Analysis):
    """Assign samples to classes, or leave them unassigned.

    Parameters
    ----------
    label : str, optional
        The coordinate that holds the classes, if `fit` is given no `y`.
    method : {"auto", "lda", "shrinkage", "plsda", "mixture", "forest", "simca", "mahalanobis"}, default "auto"
        `auto` takes the simplest of the first five that is about as good as the best, anew in each fold.
        `shrinkage` is LDA with a Ledoit-Wolf covariance, and `mixture` finds the sub-sources within each class.
    components : int, optional
        The method's own for `plsda` and `simca`, and PCA scores for the others. By default chosen in each fold.
    priors : {"proportional", "equal"}, optional
        By default proportional for `lda`, and equal for the others. `plsda` has none.
    cv : "loo" or int, optional
        By default 10 folds, but leave-one-out up to 300 objects for `lda`, `plsda` and `mahalanobis`,
        and for `simca` with `components`.
    alpha : float, default 0.01
        The share of true members that may be left unassigned.
    permutations : int, default 0
        How many shuffles of the labels the accuracy is tested against.
    name, space : str, optional
        In a recipe: its result group, and "variables" or "scores".

    Attributes
    ----------
    classes_ : ndarray
    method_ : str
        The method that was used.
    right_, wrong_, unassigned_ : int
        Cross-validated verdicts.
    accuracy_, confusion_ : float, ndarray
        Of the cross-validated best class, whether or not the sample fits it.
    """

    key, kind, target = "classify", "classifier", "label"
    phrase = "classification"
    cites = {
        "lda": "Fisher 1936",
        "shrinkage": "Ledoit 2004",
        "forest": "Breiman 2001",
        "plsda": "Dayal 1997",
        "simca": "adapted from Pomerantsev 2014",
    }
    tables = {
        "class": ["members", "sensitivity", "specificity", "parts", "accepted_if_left_out"],
        "sample": ["label", "predicted", "best_class", "confidence", "reason", "membership", "nearest"],
        "pair": ["pair_first", "pair_second", "separator", "separation"],
        "object": None,
    }
    label: str | None = None
    method: Literal["auto", "lda", "shrinkage", "plsda", "mixture", "forest", "simca", "mahalanobis"] = "auto"
    components: PositiveInt | None = None
    priors: Literal["proportional", "equal"] | None = None
    cv: Scheme | None = None
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.01
    permutations: Annotated[int, Field(ge=0, le=10_000)] = 0

    @property
    def is_linear(self) -> bool:
        return self.method == "lda"

    def default_reference(self, labels: Mapping[str, Array]) -> Array:
        return self.classes_in(labels) >= 0

    def classes_in(self, labels: Mapping[str, Array]) -> Array:
        return classes_of(np.asarray(column(labels, self._label)))[1]

    def analyse(self, study: Study) -> xr.DataTree:
        classes, codes = classes_of(study.column(self._label))
        training = study.reference & (codes >= 0)
        present = np.unique(codes[training])
        self._require_classes(classes[present], int(training.sum()))
        known = np.append(classes, "")[codes]
        classes, codes = classes[present], np.searchsorted(present, codes[training])
        priors = self.priors or ("proportional" if self.method == "lda" else "equal")
        plan = plan_for(self.method, self.components, priors, self.space, axis_of(study.variables), codes)
        scheme = self.cv or scheme_for(plan, study.objects()[training])
        result, model = Learning(study, plan, training, classes, codes).run(scheme, self.alpha, self.permutations)
        model.attrs["label"] = self._label
        result = self._completed(result.assign(over("sample", label=known)), classes, model, study)
        result.attrs |= {"cv": scheme, "priors": priors}
        result.attrs["note"] = "\n".join([*performance_in_words(result), *assignments_in_words(result, ~training)])
        return tree(result, model=model)

    def extend(self, study: Study) -> xr.Dataset:
        model, classes, count = self.state.children["model"], self.class_, len(study.prepared)
        judge = Judge.load(model, classes) if "calibration" in model.children else JudgeFormat1(model, classes)
        if "noise_weight" in model:
            study = metered(study, model.dataset["noise_weight"].values)
        result = study.per_sample(partial(judge.place, count <= MOST_IN_DETAIL))
        shown = {name: one for name, one in self.result_.data_vars.items() if OF_THE_MODEL & set(one.dims)}
        result = self._completed(result.assign(shown), classes, model, study)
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
        """The chance of each class, given that the sample belongs to one of them."""
        return self.judge(X)["probability"].values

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

    def _require_classes(self, classes: Array, members: int) -> None:
        found = f"'{self._label}' has {counted(len(classes), 'class', 'classes')} among {counted(members, 'sample')}"
        if len(classes) < 2:
            raise DataError(
                f"classify needs two classes, but {found} with a label. Label samples of another class. "
                "To judge samples against one class alone, name it in input.reference and leave classify out."
            )
        if members < len(classes) + 2:
            raise DataError(
                f"classify needs classes of several members, but {found} ({listing(classes, 3)}). "
                "Label more samples, or name the column that groups them."
            )

    def _target_values(self, y: Any, count: int) -> Array:
        values = super()._target_values(y, count)
        if values.dtype.kind == "f" and (values % 1 > 0).any() and len(np.unique(values)) > count / 2:
            raise DataError("Unknown label type: y is continuous. To predict a quantity, use Regress.")
        return values

    def _completed(self, result: xr.Dataset, classes: Array, model: xr.DataTree, study: Study) -> xr.Dataset:
        if study.replicates:
            result = result.assign(object_verdicts(result, study.objects(), as_text(study.column(study.replicates))))
        if study.is_on_scores:  # it sees too little of a sample to say that it is usual
            result = result.drop_vars(["standing", "standing_cause"], errors="ignore")
        about = {name: model.attrs[name] for name in ("method", "label")}
        return result.assign_coords({"class": classes}).assign_attrs(about)
