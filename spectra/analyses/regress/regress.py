"""Calibration by principal components or partial least squares."""

from collections.abc import Mapping
from functools import partial
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import PositiveInt

from spectra.analyses.analysis import Analysis, as_dataset, from_dataset, list_marked
from spectra.analyses.gaps import Filler
from spectra.analyses.predictors import Predictors, predictors_of, training_set
from spectra.analyses.regress.pls import Latent
from spectra.analyses.study import Study
from spectra.core.arrays import Array, column
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, drawn, each, gathered
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.labelled import along, axis_of, labels_of, numbered, over, tree
from spectra.preprocessing.chain import applied
from spectra.validation import Fold, Scheme, cross_validate, default_scheme, folds, in_row_order

MOST_COMPONENTS = 15, 60
FEWEST_OBJECTS = 4
NESTED_BLOCKS = 5
MOST_REFITTED = 1000  # objects. Among more, one hardly shapes the errors of the others
PARSIMONY = 1.01  # the fewest components within this factor of the least RMSECV are kept


class Regress(Analysis):
    """Predict a response by partial least squares or principal component regression.

    Parameters
    ----------
    response : str, optional
        The coordinate to predict, if `fit` is given no `y`.
    method : {"pls", "pcr"}, default "pls"
    components : int, optional
        The most to try: by default 15, and then 60 if the error still falls. The best count is kept.
    cv : "loo" or int, optional
        By default leave-one-out up to 300 objects, and 10 folds above.
    name, space : str, optional
        In a recipe: its result group, and "scores" to work on the run's PCA.

    Attributes
    ----------
    coefficients_, intercept_ : ndarray, float
        For the variables before a final `scale` stage. `selected_` marks those whose `vip_` exceeds 1.
    rmsecv_ : ndarray
        For each count of components.
    rmse_nested_ : float
        The error to quote: no sample has a say in the count that it is tested with.
    """

    key, kind, target = "regress", "regressor", "response"
    phrase, cites = "regression", {"pls": "Dayal 1997"}
    tables = {"sample": ["measured", "predicted", "outside_range"], "components": None}
    response: str | None = None
    method: Literal["pls", "pcr"] = "pls"
    components: PositiveInt | None = None
    cv: Scheme | None = None

    @property
    def is_linear(self) -> bool:
        return True

    def default_reference(self, labels: Mapping[str, Array]) -> Array:
        return np.isfinite(self._response(labels))

    def analyse(self, study: Study) -> xr.DataTree:
        study = self._in_space(study)
        measured = self._response(labels_of(study.prepared))
        training = study.reference & np.isfinite(measured)
        y, objects = measured[training], study.objects()[training]
        self._require_variation(y, objects)
        scheme = self.cv or default_scheme(objects)
        held_out = folds(objects, scheme, y)
        allowed = min(len(y) - max(map(len, held_out)) - 1, study.variables.shape[1])
        if self.components and self.components > allowed and not study.is_on_scores:
            raise UsageError(f"regress: these data allow at most {allowed} components, not {self.components}.")
        data = training_set(study, training, self.key)
        for wanted in [self.components] if self.components else MOST_COMPONENTS:
            most = min(wanted, allowed)
            predictions = in_row_order(self._held_out(most, y, data, study, held_out), held_out)
            errors = (predictions - y[:, None]) ** 2
            count = int(_best(errors.sum(axis=0)))
            if count < most - 2 or most == allowed:  # nearer the end, the error may still be falling
                break
        is_few = len(np.unique(objects)) <= MOST_REFITTED
        blind = self._blind_counts(most, y, data, study, objects) if is_few else _best(errors.sum(axis=0) - errors)
        nested = errors[np.arange(len(y)), blind - 1].mean()

        variables = applied(study.stages, data)
        filler, x = predictors_of(variables, gathered(drawn(variables)))
        latent = _fit(self.method, count, x, y)
        about = xr.Dataset(attrs={"low": y.min(), "high": y.max(), "response": self.response})
        model = tree(about, filler=as_dataset(filler), latent=as_dataset(latent))
        result = self._predict(model, study).compute()
        result["predicted"].values[training] = predictions[:, count - 1]
        result["outside_range"].values[training] = False
        rmsecv, bias = np.sqrt(errors.mean(axis=0)), np.mean(predictions[:, count - 1] - y)
        r2, space = 1 - rmsecv[count - 1] ** 2 / y.var(), "PCA scores" if study.is_on_scores else "variables"
        result = result.assign(over("sample", measured=measured, cross_validated=training))
        result = result.assign(numbered("components", most) | over("components", rmsecv=rmsecv))
        result = result.assign(
            r2=r2, bias=bias, kept=count, rmse_nested=np.sqrt(nested), r2_nested=1 - nested / y.var()
        )
        headline = (
            f"{self.method.upper()} on the {space} with {counted(count, 'component')} predicts {self.response} "
            f"with an error of {np.sqrt(nested):.3g} (R² {result['r2_nested']:.3f}), when each sample is tested at a "
            f"count chosen without it. The RMSECV at the kept count, which flatters it, is "
            f"{rmsecv[count - 1]:.3g} (bias {bias:.2g})."
        )
        result.attrs |= {"cv": scheme, "components": most, "space": space}
        result.attrs["note"] = "\n".join([headline, *_in_words(result, ~training)])
        return tree(result.merge(_coefficients(latent, study), combine_attrs="no_conflicts"), model=model)

    def extend(self, study: Study) -> xr.Dataset:
        result = self._predict(self.state.children["model"], self._in_space(study))
        return result.assign_attrs(note="\n".join(_in_words(result, np.broadcast_to(True, len(study.prepared)))))

    def predict(self, X: Any) -> Array:
        """The response of new samples."""
        return self.judge(X)["predicted"].values

    def score(self, X: Any, y: Any) -> float:
        """R² of the predictions."""
        from sklearn.metrics import r2_score

        return float(r2_score(y, self.predict(X)))

    def _held_out(self, most: int, y: Array, data: Data, study: Study, held_out: list[Array]) -> list[Array]:
        """The predictions of each fold, shaped (sample, count of components)."""
        return cross_validate(partial(_test, self.method, most, y), data, study.stages, held_out)

    def _blind_counts(self, most: int, y: Array, data: Data, study: Study, objects: Array) -> Array:
        """For each row, the count that validation chooses without the block that the row lies in.

        A model that has seen neither of two blocks serves both: each chooses by its errors on the other.
        """
        blocks = folds(objects, NESTED_BLOCKS, y)
        pairs = list(combinations(blocks, 2))
        held_out = [np.union1d(*pair) for pair in pairs]
        most = min(most, len(y) - max(map(len, held_out)) - 1)
        squares = np.zeros((len(y), most))
        for pair, rows, said in zip(pairs, held_out, self._held_out(most, y, data, study, held_out), strict=True):
            for choosing, other in (pair, pair[::-1]):
                squares[choosing] += ((said[rows.searchsorted(other)] - y[other, None]) ** 2).sum(axis=0)
        return _best(squares)

    def _require_variation(self, y: Array, objects: Array) -> None:
        if (count := len(np.unique(objects))) < FEWEST_OBJECTS:
            raise DataError(
                f"regress needs {FEWEST_OBJECTS} reference samples with a known '{self.response}', but has "
                f"{counted(count, 'sample')}{', not counting replicates' if count < len(y) else ''}. Give it for more."
            )
        if not np.ptp(y):
            raise DataError(
                f"regress: '{self.response}' is {y[0]:g} in every reference sample, so there is nothing to learn from. "
                "Add samples with other values, or name another response."
            )

    def _in_space(self, study: Study) -> Study:
        return study.on_scores() if self.space == "scores" else study

    def _target_values(self, y: Any, count: int) -> Array:
        return pd.Series(super()._target_values(y, count)).infer_objects().to_numpy()

    def _response(self, labels: Mapping[str, Array]) -> Array:
        if not self.response:
            raise UsageError("regress needs a response: the column to predict.")
        values = np.asarray(column(labels, self.response))
        if values.dtype != object:
            return values.astype(float)
        odd = [cell for cell in dict.fromkeys(values) if cell and not cell.replace(".", "", 1).lstrip("-").isdigit()]
        raise DataError(
            f"regress: '{self.response}' must hold numbers, but holds {listing(odd or values, 3)}. Clear those cells."
        )

    def _predict(self, model: xr.DataTree, study: Study) -> xr.Dataset:
        filler, latent = from_dataset(Filler, model.children["filler"]), from_dataset(Latent, model.children["latent"])
        result = study.per_sample(partial(_predicted, filler, latent))
        predicted = result["predicted"].data
        outside = ~((predicted >= model.attrs["low"]) & (predicted <= model.attrs["high"]))
        if study.judged is not None:
            outside = outside | (study.judged["status"].data == "fail")
        result.attrs = {"method": self.method, "response": model.attrs["response"]}
        return result.assign(outside_range=("sample", outside))


def _fit(method: str, count: int, x: Predictors, y: Array) -> Latent:
    return Latent.pls(x, y[:, None], count) if method == "pls" else Latent.pcr(x, y[:, None], count)


def _test(method: str, most: int, y: Array, fold: Fold) -> Array:
    filler, x = predictors_of(fold.train, fold.sample)
    return np.concatenate(each(fold.test, partial(_for_each_count, filler, _fit(method, most, x, y[fold.train_rows]))))


def _for_each_count(filler: Filler, latent: Latent, chunk: Chunk) -> Array:
    return latent.predict(filler.fill(chunk.values))[:, :, 0]


def _predicted(filler: Filler, latent: Latent, chunk: Chunk) -> dict[str, Any]:
    return over("sample", predicted=np.where(chunk.measured, _for_each_count(filler, latent, chunk)[:, -1], np.nan))


def _best(squared_errors: Array) -> Array:
    """Counts run along the last axis."""
    return np.argmax(squared_errors <= PARSIMONY**2 * squared_errors.min(axis=-1, keepdims=True), axis=-1) + 1


def _coefficients(latent: Latent, study: Study) -> xr.Dataset:
    """Traced back through any PCA and scaling to the variables as they were."""
    count, axis = len(latent.rotations), axis_of(study.variables)
    slopes = latent.coefficients(count)[:, 0]
    intercept = latent.y_mean[0] - latent.x_mean @ slopes
    if axis.name == "component" and study.pca:
        latent = latent._replace(weights=latent.weights @ study.pca.components_)
        slopes, axis = slopes @ study.pca.components_, axis_of(study.pca.state)
        intercept -= study.pca.mean_ @ slopes
    if study.weighting and axis.name != "factor":
        slopes = slopes * study.weighting.weight_
        intercept -= study.weighting.mean_ @ slopes
    vip = latent.vip(count)
    return along(axis, over(axis.name, coefficients=slopes, vip=vip, selected=vip > 1) | {"intercept": intercept})


def _in_words(result: xr.Dataset, new: Array) -> list[str]:
    predictions, count = list_marked(result, new, 15, lambda sample, predicted: f"{sample} {predicted:.4g}")
    outside, doubtful = list_marked(result, result["outside_range"].data & new, 15)
    lines = [f"Predicted {result.attrs['response']}: {predictions}."] if count else []
    return [*lines, f"Outside the calibration's range, so not to be trusted: {outside}."] if doubtful else lines
