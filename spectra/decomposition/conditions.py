"""Noticing components that follow how the samples were measured, and not what they are."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from spectra.core.arrays import Array, as_text, folded
from spectra.core.chunk import Chunk
from spectra.core.counting import divisor_of

COMPONENTS = 5
FOLLOWS = 0.5  # the share of a component's variance
CHANCE = 1e-3
INSTRUMENT = re.compile(r"(detector|instrument|serial).*")


def conditions_followed(scores: Chunk) -> str:
    """A sentence for each of the first components that a condition of measurement explains."""
    scores = scores.rows(np.isfinite(scores.values[:, 0]))
    conditions = list(_conditions(scores))
    lines = []
    for number, component in enumerate(scores.values.T[:COMPONENTS].astype(float), 1):
        shares = {name: _explained(component, values) for name, values in conditions}
        if found := [f"{name} (R² {share:.2f})" for name, share in shares.items() if share > FOLLOWS]:
            lines.append(f"PC{number} follows {' and '.join(found)}, so it may show the measurement, not the samples.")
    return "\n".join(lines)


def _conditions(scores: Chunk) -> Iterator[tuple[str, Array]]:
    """Each is numbers, or text for groups."""
    for name, values in scores.coords.items():
        if name.startswith("live_time") and values.dtype != object:
            yield "the live time", values
        elif INSTRUMENT.fullmatch(folded(name)):
            yield f"the {name}", as_text(values)
        elif folded(name) == "date":
            dates = pd.to_datetime(as_text(values), format="ISO8601", errors="coerce", utc=True)
            days = np.where(dates.isna(), as_text(values), as_text(dates.date))
            by_day = 1 < len(set(days)) <= len(days) / 3
            yield "the date", days if by_day else pd.Series(dates).rank().to_numpy()
    if "scatter" in scores.flags:  # the noise of line areas follows the elements themselves
        yield "the total counts", scores.flags["scatter"]
    elif "noise" in scores.flags:
        yield "the total counts", scores.flags["noise"] * divisor_of(scores) ** 2
    if "gain_drift" in scores.flags:
        yield "the gain", scores.flags["gain_drift"]


def _explained(component: Array, condition: Array) -> float:
    """The share of its variance, or 0 where chance could give as much."""
    known = condition != "" if condition.dtype == object else np.isfinite(condition)
    y, x = component[known], condition[known]
    levels = len(pd.unique(x))
    terms = levels - 1 if x.dtype == object else 1
    if levels < 2 or len(y) < terms + 3 or not y.var() > 0:
        return 0.0
    if x.dtype == object:
        share = pd.Series(y).groupby(x).transform("mean").var(ddof=0) / y.var()
    else:
        share = np.corrcoef(x, y)[0, 1] ** 2
    chance = special.betainc((len(y) - terms - 1) / 2, terms / 2, max(1 - share, 0))
    return float(share) if chance < CHANCE else 0.0
