"""Calibration by principal components or partial least squares."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import PositiveInt

from spectra.analyses.analysis import Analysis, Study, pack, unpack
from spectra.analyses.gaps import Filler
from spectra.analyses.pls import Latent
from spectra.core.arrays import Array, column
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.group import Group
from spectra.decomposition.pca import leading
from spectra.validation import Fold, Scheme, cross_validate, default_scheme, folds, in_row_order

MOST_COMPONENTS = 15
PARSIMONY = 1.01  # the fewest components within this factor of the least RMSECV are kept


class Regress(Analysis):
    """Predict `response`. Counts from 1 to `components` are cross-validated, and the best is kept.

    `coefficients` and `intercept` apply to the variables before a final `scale` stage. `selected` marks
    those whose VIP exceeds 1.
    """

    key, kind, target = "regress", "regressor", "response"
    response: str | None = None
    method: Literal["pls", "pcr"] = "pls"
    components: PositiveInt | None = None
    cv: Scheme | None = None

    def default_reference(self, coords: Mapping[str, Array]) -> Array:
        return np.isfinite(self._response(coords))

    def analyse(self, study: Study) -> Group:
        study = self._in_space(study)
        measured = self._response(study.prepared.coords)
        training = study.prepared.reference & np.isfinite(measured)
        y, objects = measured[training], study.objects()[training]
        if len(np.unique(objects)) < 4 or not np.ptp(y):
            raise DataError(f"regress needs four reference samples whose '{self.response}' is known and not all equal.")
        scheme = self.cv or default_scheme(objects)
        held_out = folds(objects, scheme, y)
        allowed = min(len(y) - max(map(len, held_out)) - 1, len(study.variables.axis))
        if self.components and self.components > allowed and not study.is_on_scores:
            raise UsageError(f"regress: these data allow at most {allowed} components, not {self.components}.")
        most = min(self.components or MOST_COMPONENTS, allowed)
        parts = cross_validate(
            partial(_test, self.method, most, y), study.prepared.rows(training), study.stages, held_out
        )
        predictions = in_row_order(parts, held_out)
        errors = (predictions - y[:, None]) ** 2
        count = _best(errors.sum(axis=0))
        # Each fold again, at the count that the other folds would choose.
        nested = sum(errors[rows, _best(errors.sum(axis=0) - errors[rows].sum(axis=0)) - 1].sum() for rows in held_out)

        rows = study.variables.rows(training)
        filler = Filler.fit(rows)
        latent = _fit(self.method, count, filler.fill(rows.values), y)
        model = Group(low=y.min(), high=y.max(), response=self.response)
        model.children = {"filler": pack(filler), "latent": pack(latent)}
        result = self._predict(model, study)
        result["predicted"][training] = predictions[:, count - 1]
        result["outside_range"][training] = False
        result.add_all("sample", measured=measured, cross_validated=training)
        result.add_numbering("components", most).add("rmsecv", "components", np.sqrt(errors.mean(axis=0)))
        result.add_all("", r2=1 - errors[:, count - 1].mean() / y.var(), bias=np.mean(predictions[:, count - 1] - y))
        result.add_all("", rmse_nested=np.sqrt(nested / len(y)), kept=count)
        _add_coefficients(result, latent, study)
        space = "PCA scores" if study.is_on_scores else "variables"
        result.attrs |= {"cv": scheme, "components": most, "space": space}
        result.attrs["note"] = "\n".join(
            [
                f"{self.method.upper()} on the {space} with {counted(count, 'component')} predicts "
                f"{self.response} with an "
                f"RMSECV of {result['rmsecv'][count - 1]:.3g} (R² {result['r2']:.3f}, bias {result['bias']:.2g}).",
                *_in_words(result, ~training),
            ]
        )
        result.children["model"] = model
        return result

    def extend(self, study: Study) -> Group:
        result = self._predict(self.state.children["model"], self._in_space(study))
        result.attrs["note"] = "\n".join(_in_words(result, np.ones(len(study.prepared), bool)))
        return result

    def predict(self, X: Any) -> Array:
        return self._new(X)["predicted"]

    def score(self, X: Any, y: Any) -> float:
        """R²."""
        return float(1 - np.mean((self.predict(X) - np.asarray(y)) ** 2) / np.var(np.asarray(y)))

    def _in_space(self, study: Study) -> Study:
        return study.on_scores() if self.space == "scores" else study

    def _response(self, coords: Mapping[str, Array]) -> Array:
        if not self.response:
            raise UsageError("regress needs a response: the column to predict.")
        values = column(coords, self.response)
        if values.dtype != object:
            return values.astype(float)
        odd = [cell for cell in dict.fromkeys(values) if cell and not cell.replace(".", "", 1).lstrip("-").isdigit()]
        raise DataError(
            f"regress: '{self.response}' must hold numbers, but holds {listing(odd or values, 3)}. Clear those cells."
        )

    def _predict(self, model: Group, study: Study) -> Group:
        latent, values = unpack(Latent, model.children["latent"]), study.variables.values
        x = unpack(Filler, model.children["filler"]).fill(values)
        predicted = (x - latent.x_mean) @ latent.coefficients(len(latent.rotations))[:, 0] + latent.y_mean
        predicted[~study.variables.measured] = np.nan
        outside = ~((predicted >= model.attrs["low"]) & (predicted <= model.attrs["high"]))
        if study.judged:
            outside |= study.judged["status"] == "fail"
        result = Group(method=self.method, response=model.attrs["response"])
        return result.add_all("sample", sample=study.prepared.names, predicted=predicted, outside_range=outside)


def _fit(method: str, count: int, x: Array, y: Array) -> Latent:
    if method == "pls":
        return Latent.pls(x, y[:, None], count)
    mean = x.mean(axis=0)
    centred = x - mean
    loadings = leading(centred, count, 1e-6).loadings
    scores = centred @ loadings.T
    squares = (scores**2).sum(axis=0)
    slopes = (y - y.mean()) @ scores / np.where(squares > 1e-24 * squares[0], squares, np.inf)
    return Latent(mean, y.mean(keepdims=True), loadings, slopes[:, None], loadings, squares)


def _test(method: str, most: int, y: Array, fold: Fold) -> Array:
    train, test = fold.train.values, fold.test.values
    if not fold.train.axis.is_spectral and np.isnan(train.sum() + test.sum()):
        filler = Filler.fit(fold.train)
        train, test = filler.fill(train), filler.fill(test)
    return _fit(method, most, train, y[fold.train_rows]).predict(test)[:, :, 0]


def _best(squared_errors: Array) -> int:
    return int(np.argmax(squared_errors <= PARSIMONY**2 * max(squared_errors.min(), 0))) + 1


def _add_coefficients(result: Group, latent: Latent, study: Study) -> None:
    """Traced back through any PCA and scaling to the variables as they were."""
    count, axis = len(latent.rotations), study.variables.axis
    slopes = latent.coefficients(count)[:, 0]
    intercept = latent.y_mean[0] - latent.x_mean @ slopes
    if axis.name == "component" and study.pca:
        latent = latent._replace(weights=latent.weights @ study.pca.components_)
        slopes, axis = slopes @ study.pca.components_, study.pca.state.axis
        intercept -= study.pca.mean_ @ slopes
    if study.scale and axis.name != "factor":
        slopes = slopes * study.scale.weight_
        intercept -= study.scale.mean_ @ slopes
    vip = latent.vip(count)
    result.add_axis(axis).add_all(axis.name, coefficients=slopes, vip=vip, selected=vip > 1)
    result.add("intercept", "", intercept)


def _in_words(result: Group, new: Array) -> list[str]:
    names, rows = result["sample"], np.flatnonzero(new)
    outside = new & result["outside_range"]
    predictions = (f"{names[row]} {result['predicted'][row]:.4g}" for row in rows)
    lines = [f"Predicted {result.attrs['response']}: {listing(predictions, 15)}."] if len(rows) else []
    return lines + [f"Outside the calibration's range, so not to be trusted: {listing(names[outside], 15)}."] * bool(
        outside.any()
    )
