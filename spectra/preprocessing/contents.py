"""The columns of a sample sheet that hold known contents, such as "Rb (ppm)", "Fe2O3 %" or "ethanol (uM)"."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array, folded
from spectra.core.xray import SYMBOLS
from spectra.io.tables.roles import element_of, quantity_of

FEWEST_LEVELS = 3


class Content(NamedTuple):
    column: str
    name: str  # "Fe2O3"
    measured_by: str  # "Fe"
    unit: str


def content_of(column: str) -> Content:
    subject, _, unit = quantity_of(column)
    if found := element_of(column, any_case=bool(unit)):
        return Content(column, found.name, re.split(r"\d|O\d?$", found.name)[0] or found.name, found.unit)
    stated = re.fullmatch(r"(.+?) *[(\[]([^()\[\]]+)[)\]]", column)
    name, unit = (stated[1], stated[2]) if stated and not unit else (subject or column, unit)
    return Content(column, name, name, unit)


def contents_in(labels: Mapping[str, Array]) -> list[Content]:
    """Every column that could hold contents. Those that state a unit come first."""
    is_position = {"x", "y"} <= set(map(folded, labels))
    columns = [name for name in labels if not (is_position and folded(name) == "y")]
    return sorted(map(content_of, columns), key=lambda content: not content.unit)


def levels_of(values: Array) -> int:
    return 0 if values.dtype == object else len(np.unique(values[np.isfinite(values)]))


def elements_with_contents(labels: Mapping[str, Array]) -> list[str]:
    found = [one for one in contents_in(labels) if one.measured_by in SYMBOLS[10:]]
    return list(dict.fromkeys(one.measured_by for one in found if levels_of(labels[one.column]) >= FEWEST_LEVELS))
