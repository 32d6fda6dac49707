"""Validated parameters, shared by recipes and Python classes, with errors in plain words."""

from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from spectra.core.errors import UsageError, suggestion


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, arbitrary_types_allowed=True
    )

    def __init__(self, /, **params: Any) -> None:
        try:
            super().__init__(**params)
        except ValidationError as error:
            raise UsageError(_explain(error, list(type(self).model_fields))) from None
        self.check()

    def check(self) -> None:
        """Raise `UsageError` for parameters that make no sense together."""


def validated(kind: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Values for the fields of a dataclass, each in the type that its field declares."""
    return dict(_model_of(kind)(**params))


@cache
def _model_of(kind: Any) -> type[Settings]:
    declared: dict[str, Any] = {one.name: (one.type, one.default) for one in fields(kind) if one.init}
    return create_model(kind.__name__, __base__=Settings, **declared)


def _explain(error: ValidationError, keys: list[str]) -> str:
    problems = error.errors()
    first = problems[0]
    key = first["loc"][0]
    if first["type"] == "extra_forbidden":
        return f"unknown key '{key}'. {suggestion(key, keys)}"
    if first["type"] == "missing":
        return f"'{key}' is required."
    # A parameter that takes several types reports one problem for each.
    demands = dict.fromkeys(p["msg"].removeprefix("Input should be ") for p in problems if p["loc"][0] == key)
    return f"'{key}' is {first['input']!r}, but should be {', or '.join(demands)}."
