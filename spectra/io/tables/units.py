"""Units of content and intensity: their spellings, and the factors between them."""

import re
from collections.abc import Iterable
from functools import lru_cache

BY_MASS = {"%": 1e4, "g/kg": 1e3, "ppm": 1.0, "ppb": 1e-3}
BY_VOLUME = {"g/L": 1e3, "mg/L": 1.0, "µg/L": 1e-3, "ng/L": 1e-6}
SPELLINGS = {
    "%": r"(?:wt|weight|mass|m)?[ ._-]*(?:%|percent|pct|perc)",
    "g/kg": r"g/kg|mg/g",
    "ppm": r"ppm|mg[/_]kg|[uµμ]g[/_]g",
    "ppb": r"ppb|[uµμ]g[/_]kg|ng[/_]g",
    "g/L": r"g/l|mg/ml",
    "mg/L": r"mg[/_]l|[uµμ]g[/_]ml",
    "µg/L": r"[uµμ]g[/_]l|ng[/_]ml",
    "ng/L": r"ng[/_]l",
    "counts": r"counts?|cts|net",
    "cps": r"cps|counts/s",
}
ANY_UNIT = "|".join(SPELLINGS.values())
UNIT_AT_END = re.compile(rf"(.+?)(?:[ _.,/]*[(\[]({ANY_UNIT})[)\]]|[ _.,]+({ANY_UNIT})|(%|ppm))", re.I)


@lru_cache(4096)
def unit_named(text: str) -> str:
    """The standard spelling of a unit of content or intensity, or ""."""
    text = text.strip(" ()[]")
    return next((unit for unit, pattern in SPELLINGS.items() if re.fullmatch(pattern, text, re.I)), "")


def without_unit(title: str) -> tuple[str, str]:
    """A title, and the unit of content or intensity that ended it."""
    found = UNIT_AT_END.fullmatch(title)
    return (found[1], unit_named(next(filter(None, found.groups()[1:])))) if found else (title, "")


def conversion(old: str, new: str) -> float | None:
    """The factor between two units, or None if they measure different things. Unstated units match any."""
    if old == new or not old or not new:
        return 1.0
    return next((sizes[old] / sizes[new] for sizes in (BY_MASS, BY_VOLUME) if old in sizes and new in sizes), None)


def smallest_unit(units: Iterable[str]) -> str:
    return min(sorted(units), key=lambda unit: (BY_MASS | BY_VOLUME).get(unit, 1.0), default="")
