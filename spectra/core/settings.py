"""Validated parameters, shared by recipes and Python classes, with errors in plain words."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from spectra.core.errors import UsageError, suggestion


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", defer_build=True, populate_by_name=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    def __init__(self, /, **params: Any) -> None:
        fields = type(self).model_fields
        try:
            super().__init__(**params)
        except ValidationError as error:
            keys = [field.alias or name for name, field in fields.items()]
            raise UsageError(_explain(error, keys)) from None
        self.check()

    def check(self) -> None:
        """Raise `UsageError` for parameters that make no sense together."""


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
