"""The base of stages, PCA and analyses: parameters, fitted arrays, and scikit-learn's conventions.

The conventions are met by protocol rather than by inheriting `BaseEstimator`, which would make
every command import scikit-learn.
"""

from importlib import import_module
from typing import Any, ClassVar, Self

from pydantic import PrivateAttr

from spectra.core.errors import UsageError, suggestion
from spectra.core.group import Group
from spectra.core.settings import Settings


class Estimator(Settings):
    """Everything learned lives in `state`, and reads as an attribute with a trailing underscore."""

    key: ClassVar[str]  # the name in recipes
    kind: ClassVar[str | None] = None  # "classifier" or "regressor", for scikit-learn
    _state: Group | None = PrivateAttr(None)

    @property
    def state(self) -> Group:
        if self._state is None:
            raise UsageError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self._state

    def restore(self, state: Group) -> Self:
        self._state = state
        return self

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_") and (state := self._state) is not None:
            if name[:-1] in state:
                return state[name[:-1]][()]
            if name[:-1] in state.attrs:
                return state.attrs[name[:-1]]
        return super().__getattr__(name)  # type: ignore[misc]

    def settings(self) -> dict[str, Any]:
        """The parameters for a recipe, with those that were worked out from the data filled in."""
        worked_out = self._state.attrs if self._state else {}
        given = self.model_dump(mode="json", by_alias=True)
        return {name: worked_out.get(name) if value is None else value for name, value in given.items()}

    def unfitted(self) -> Self:
        copy = self.model_copy()
        copy._state = None
        return copy

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self)

    def set_params(self, **params: Any) -> Self:
        vars(self).update(vars(type(self)(**self.get_params() | params)))
        return self

    def __sklearn_clone__(self) -> Self:
        return self.unfitted()

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=self.kind,
            target_tags=TargetTags(required=self.kind is not None),
            transformer_tags=TransformerTags() if hasattr(self, "transform") else None,
            classifier_tags=ClassifierTags() if self.kind == "classifier" else None,
            regressor_tags=RegressorTags() if self.kind == "regressor" else None,
        )

    def _repr_html_(self) -> str:
        from html import escape

        note = self._state.attrs.get("note", "") if self._state else "Not fitted."
        return f"<p><code>{escape(repr(self))}</code></p><p>{escape(note)}</p>"


class Registry(dict[str, str]):
    """Recipe names and the "module.Class" of each, imported only when a recipe asks for it."""

    def __init__(self, package: str, noun: str, **classes: str) -> None:
        super().__init__(classes)
        self.package, self.noun = package, noun

    def create(self, key: str, params: dict[str, Any]) -> Any:
        if key not in self:
            raise UsageError(f"unknown {self.noun} '{key}'. {suggestion(key, self)}")
        module, _, name = self[key].rpartition(".")
        try:
            return getattr(import_module(f"{self.package}.{module}"), name)(**params)
        except UsageError as error:
            raise UsageError(f"{key}: {error}") from None
