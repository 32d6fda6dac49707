"""From labelled samples to a saved model, and to what is known of how well it does."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from spectra.analyses.classify.calibration import Calibration
from spectra.analyses.classify.choice import chosen
from spectra.analyses.classify.classifier import Classifier, Plan
from spectra.analyses.classify.fitted import Trainer
from spectra.analyses.classify.judge import Judge, Known
from spectra.analyses.classify.performance import performance
from spectra.analyses.classify.reasons import Profiles
from spectra.analyses.classify.separation import separation
from spectra.analyses.classify.simca import FEWEST_FOR_SIMCA, Simca
from spectra.analyses.classify.trials import Trial, accepted_as_strangers, against_chance, shuffled
from spectra.analyses.groups import group_means, some_rows
from spectra.analyses.predictors import training_set
from spectra.analyses.regress.pls import Latent
from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import drawn, gathered, mapped, subset
from spectra.core.errors import DataError
from spectra.core.labelled import along, over, packed, unpacked
from spectra.decomposition.noise import noise_weights, simulated_noise, with_noise
from spectra.preprocessing.chain import applied, in_natural_units
from spectra.validation import Scheme, folds

MOST_MEMBERS = 2000
MOST_STRANGERS = 600
MOST_IN_DETAIL = 20_000


class Learning:
    """`training` marks the labelled reference rows, and `codes` gives their places among the `classes`."""

    def __init__(self, study: Study, plan: Plan, training: Array, classes: Array, codes: Array) -> None:
        self.training, self.classes, self.codes, self.objects = training, classes, codes, study.objects()[training]
        self.data = training_set(study, training, "classify")
        some = gathered(drawn(self.data))
        self.study, self.plan, self.noise_weights = study, plan, noise_weights(some)
        if self.noise_weights is not None:
            self.study = metered(study, self.noise_weights)
            self.data = mapped(self.data, partial(with_noise, self.noise_weights))
            self.plan = plan._replace(noise=simulated_noise(some, study.stages))

    def run(self, scheme: Scheme, alpha: float, permutations: int) -> tuple[xr.Dataset, xr.DataTree]:
        """The result and the model."""
        study, plan, codes, objects = self.study, self.plan, self.codes, self.objects
        held_out = folds(objects, scheme, codes)
        if len(held_out) < 2:
            raise DataError(f"All the labelled samples are replicates of one {study.replicates}: none can be held out.")
        labellings = np.vstack([codes, shuffled(codes, objects, permutations)])
        trial = Trial.of(plan, self.data, study.stages, labellings, objects, held_out)

        variables = applied(study.stages, self.data)
        trainer = Trainer.of(plan, variables, gathered(drawn(variables)), codes, objects)
        method, tried = chosen(trainer.training)
        fitted, (parts, owners) = trainer.fitted(method), trainer.training.parts
        verdict, residuals = trial.completed(plan, fitted)
        kept = _some_of_each(parts, MOST_MEMBERS)
        before = gathered(subset(self.data, kept))
        members, weight = applied(study.stages, before), study.weighting.weight_ if study.weighting else None
        about = over("member", member_name=as_text(members.names), member_class=codes[kept])
        about |= over("member coordinate", point=fitted.points(members))
        if self.noise_weights is not None:
            about |= over("noise_column", noise_weight=self.noise_weights)
        model = fitted.save(
            xr.Dataset(about),
            calibration=Calibration.fit(verdict, codes, alpha),
            profiles=Profiles.fit(fitted.filler.fill(members.values), parts[kept], owners, weight),
            residuals=residuals,
        )

        judge, places = Judge.load(model, self.classes), np.where(self.training, np.cumsum(self.training) - 1, -1)
        result = self._verdicts(judge, Known(places, codes, verdict, study.objects(), objects[kept]), held_out)
        result = result.assign(performance(result, codes, len(np.unique(objects))) | against_chance(trial, labellings))
        result = result.assign(self._strangers(judge, verdict.log_tail) | self._described(before, kept, parts))
        result = result.assign(over("class", parts=np.bincount(owners)))
        if tried:
            result = result.assign(over("candidate", candidate=texts(tried), candidate_accuracy=list(tried.values())))
        if isinstance(fitted.classifier.own, Latent) and fitted.classifier.direct:
            figures = _pls_figures(fitted.classifier.own, members.axis, weight)
            result = result.merge(figures, join="left", compat="override")
            result.attrs["axis"] = members.axis.name
        return result.assign_attrs(self._settings(fitted.classifier, members.axis, permutations)), model

    def _verdicts(self, judge: Judge, known: Known, held_out: list[Array]) -> xr.Dataset:
        rows = np.arange(len(self.training))
        numbered = replace(self.study, prepared=packed(unpacked(self.study.prepared).with_flags(row=rows)))
        result = numbered.per_sample(partial(judge.place, len(rows) <= MOST_IN_DETAIL, known=known)).compute()
        fold = np.zeros(len(rows), int)
        for number, held in enumerate(held_out, 1):
            fold[rows[self.training][held]] = number
        result = result.assign(over("sample", cross_validated=self.training, fold=fold))
        return result.assign_coords({"class": self.classes})

    def _strangers(self, judge: Judge, log_tail: Array) -> dict[str, Any]:
        rows = _some_of_each(self.codes, MOST_STRANGERS)
        some, codes = gathered(subset(self.data, rows)), self.codes[rows]
        accepted = accepted_as_strangers(
            self.plan, judge, some, self.study.stages, codes, self.objects[rows], log_tail[rows]
        )
        shares = group_means(np.nan_to_num(accepted)[:, None], codes, len(self.classes))[1][:, 0]
        shares[codes[np.isnan(accepted)]] = np.nan
        tried = np.isfinite(shares)
        overall = np.average(shares[tried], weights=np.bincount(self.codes)[tried]) if tried.any() else np.nan
        return over("class", accepted_if_left_out=shares) | {"strangers_accepted": overall}

    def _described(self, before: Chunk, kept: Array, parts: Array) -> dict[str, Any]:
        """What separates the classes and, of a table, the members to draw."""
        members, codes = gathered(in_natural_units(self.study.stages, packed(before))), self.codes[kept]
        variables = separation(members, codes, self.classes)
        if members.axis.is_table:
            variables |= over("variable", variable=members.axis.values)
            variables |= over("member variable", member_values=members.values)
            variables |= over("member", member_name=as_text(members.names), member_class=self.classes[codes])
            variables |= over("member", member_part=parts[kept])
        return variables

    def _settings(self, classifier: Classifier, axis: Axis, permutations: int) -> dict[str, Any]:
        on_scores = self.plan.scores > 0 and not classifier.direct
        scores = self.plan.scores if classifier.method == "forest" else classifier.width
        settings = {
            "space": "PCA scores" if on_scores or self.study.is_on_scores else "variables",
            "features": scores if on_scores else len(axis),
            "fewest_for_own_spread": FEWEST_FOR_SIMCA if classifier.method == "simca" else classifier.width + 1,
        }
        if self.plan.scores or isinstance(classifier.own, (Latent, Simca)):
            settings["components"] = classifier.components
        return settings | ({"permuted_method": self.plan.methods[0]} if permutations else {})


def metered(study: Study, weights: Array) -> Study:
    """With each sample's counting noise as a flag."""
    return replace(study, prepared=mapped(study.prepared, partial(with_noise, weights)))


def _some_of_each(groups: Array, most: int) -> Array:
    """About `most` rows, with at least one of every group."""
    return np.union1d(some_rows(len(groups), most), np.unique(groups, return_index=True)[1])


def _pls_figures(latent: Latent, axis: Axis, weight: Array | None) -> xr.Dataset:
    """The coefficients are for the variables before a final `scale` stage."""
    count = len(latent.rotations)
    slopes = latent.coefficients(count) * (1 if weight is None else weight[:, None])
    return along(axis, over(f"{axis.name} class", coefficients=slopes) | over(axis.name, vip=latent.vip(count)))
