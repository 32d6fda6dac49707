"""The base of stages, PCA and analyses: parameters, a fitted state, and scikit-learn's conventions.

The conventions are met by protocol, as scikit-learn allows. Inheriting would add its import to every command.
"""

import sys
from copy import copy
from dataclasses import dataclass, field, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform, get_type_hints

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.errors import UsageError, suggestion
from spectra.core.inputs import as_floats, as_samples, like, matched
from spectra.core.labelled import Group, axis_of
from spectra.core.settings import validated


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class Estimator:
    """A subclass is a dataclass of its parameters. All that it learns lives in `state`, which is what gets saved,
    and each entry of that is also an attribute with a trailing underscore.
    """

    key: ClassVar[str]  # the name in recipes
    phrase: ClassVar[str] = ""  # what a methods paragraph calls it
    cites: ClassVar[dict[str, str]] = {}  # the source to cite, by its key or by a choice of method
    kind: ClassVar[str | None] = None  # "classifier", "regressor" or "clusterer", for scikit-learn
    takes_gaps: ClassVar[bool] = True
    needs_real_data: ClassVar[bool] = False  # has nothing to learn from an arbitrary matrix of numbers

    _state: Any = None
    _input_axis: Axis | None = None

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)
        cls.__init__.__annotations__ = get_type_hints(cls.__init__)  # plain types for help(), without their bounds

    @classmethod
    def from_recipe(cls, params: dict[str, Any]) -> Self:
        return cls(**validated(cls, params)).checked()

    def check(self) -> None:
        """Raise `UsageError` for parameters that make no sense together."""

    def checked(self) -> Self:
        given = self.get_params(deep=False)
        for name, value in validated(type(self), given).items():
            if type(value) is not type(given[name]):
                setattr(self, name, value)
        self.check()
        return self

    @property
    def is_fitted(self) -> bool:
        return self._state is not None

    @property
    def state(self) -> Any:
        """All that was learned, as the results file holds it: a Dataset, or a DataTree where it has parts."""
        if self._state is None:
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def restore(self, state: Group) -> Self:
        """Take up a fitted or saved state."""
        entries = state.attrs | {
            name: one.data if one.ndim else one.values[()] for name, one in state.variables.items()
        }
        vars(self).update({f"{name}_": value for name, value in entries.items()}, _state=state)
        return self

    def unfitted(self) -> Self:
        return copy(self)._forget()

    def settings(self) -> dict[str, Any]:
        """The parameters for a recipe, with those that were worked out from the data filled in."""
        worked_out = {} if self._state is None else self._state.attrs
        return {
            name: worked_out.get(name) if value is None else value for name, value in self.get_params(False).items()
        }

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, by name."""
        return {one.name: getattr(self, one.name) for one in fields(self) if one.init}  # type: ignore[arg-type]

    def set_params(self, **params: Any) -> Self:
        """Change parameters. They are checked when it is fitted."""
        for name in params.keys() - self.get_params().keys():
            raise UsageError(f"{type(self).__name__} has no parameter '{name}'. {suggestion(name, self.get_params())}")
        vars(self).update(params)
        return self

    def _forget(self) -> Self:
        for name in [name for name in vars(self) if name.endswith("_") or name in ("_state", "_input_axis")]:
            del vars(self)[name]
        return self

    def _first_input(self, X: Any) -> xr.DataArray:
        """What every `fit` starts with."""
        data = as_floats(as_samples(X))
        self._forget().checked()
        self._input_axis = axis = axis_of(data)
        self.n_features_in_ = len(axis)
        if axis.is_table:
            self.feature_names_in_ = axis.values
        return data

    def _later_input(self, X: Any) -> xr.DataArray:
        _ = self.state
        assert self._input_axis is not None
        return matched(as_floats(as_samples(X)), self._input_axis, type(self).__name__)

    def __repr__(self) -> str:
        changed = [one.name for one in fields(self) if one.init and getattr(self, one.name) is not one.default]  # type: ignore[arg-type]
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in changed)})"

    def __sklearn_clone__(self) -> Self:
        return self.unfitted()

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=self.kind,
            target_tags=TargetTags(required=self.kind in ("classifier", "regressor")),
            transformer_tags=TransformerTags() if isinstance(self, Transformer) else None,
            classifier_tags=ClassifierTags() if self.kind == "classifier" else None,
            regressor_tags=RegressorTags() if self.kind == "regressor" else None,
            input_tags=InputTags(two_d_array=not self.needs_real_data, allow_nan=self.takes_gaps),
        )

    if TYPE_CHECKING:

        def __getattr__(self, fitted: str) -> Any: ...


class Transformer(Estimator):
    """An estimator that gives each sample a new row. A subclass defines `fit`, `transformed` and `output_axis`."""

    _container = ""

    def transformed(self, data: xr.DataArray) -> xr.DataArray:
        raise NotImplementedError

    def output_axis(self) -> Axis:
        raise NotImplementedError

    def transform(self, X: Any) -> Any:
        """Transform samples, with nothing fitted again.

        Parameters
        ----------
        X : DataArray, Dask array, DataFrame or ndarray
            Samples in rows, on the axis that it was fitted on.

        Returns
        -------
        DataArray, Dask array or ndarray
            The kind that was given, and lazy if that was. See also `set_output`.
        """
        result = self.transformed(self._later_input(X))
        default = sys.modules["sklearn"].get_config()["transform_output"] if "sklearn" in sys.modules else ""
        if (self._container or default) != "pandas":
            return like(X, result)
        index = X.index if isinstance(X, pd.DataFrame) else result["sample"].values
        return pd.DataFrame(result.values, index, self.get_feature_names_out())

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X, y).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """With "pandas", `transform` returns a DataFrame. "default" undoes that."""
        if transform not in (None, "default", "pandas"):
            raise UsageError(f"transform is {transform!r}, but should be 'default' or 'pandas'.")
        self._container = transform or self._container
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A name for each column that `transform` returns."""
        _ = self.state
        axis = self.output_axis()
        if input_features is not None and len(input_features) != self.n_features_in_:
            raise UsageError(f"input_features should have length equal to {self.n_features_in_}.")
        if axis.name == "column" and np.isin(axis.values, np.arange(self.n_features_in_)).all():
            given = [f"x{place}" for place in range(self.n_features_in_)] if input_features is None else input_features
            return texts(given)[axis.values.astype(int)]
        prefix = {"component": "PC", "factor": "factor"}.get(axis.name, "")
        return axis.values if axis.is_table else texts(f"{prefix}{value:.10g}" for value in axis.values)


class Registry(dict[str, str]):
    """Recipe names and the "module.Class" of each, imported only when a recipe asks for it."""

    def __init__(self, package: str, noun: str, **classes: str) -> None:
        super().__init__(classes)
        self.package, self.noun = package, noun

    def find(self, key: str) -> Any:
        if key not in self:
            raise UsageError(f"unknown {self.noun} '{key}'. {suggestion(key, self)}")
        module, _, name = self[key].rpartition(".")
        return getattr(import_module(f"{self.package}.{module}"), name)

    def create(self, key: str, params: dict[str, Any]) -> Any:
        kind = self.find(key)
        try:
            return kind.from_recipe(params)
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from None
