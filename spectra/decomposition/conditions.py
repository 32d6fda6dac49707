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
SET_TOGETHER = 0.8  # the share of the real time's variance that the live time explains
DRIFTED = 0.25  # of the spectra. With fewer, the test of chance would not hold
PARTS, IN_STEP = 8, 0.5  # of a sample, and the share of the scatter's change that each must show
INSTRUMENT = re.compile(r"(detector|instrument|serial).*")


def conditions_followed(samples: Chunk, scores: Chunk) -> str:
    """A sentence for each of the first components that a condition of measurement explains. `samples` are unscaled."""
    known = np.isfinite(scores.values[:, 0])
    samples, scores = samples.rows(known), scores.rows(known)
    conditions = [*_conditions(scores), *_exposure(samples, scores)]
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
            # Dead time moves one of the two times alone, and comes from the sample.
            real = scores.coords.get(name.replace("live", "real"), values)
            if real.dtype == object or not np.isfinite(real).all() or _explained(real, values) > SET_TOGETHER:
                yield "the live time", values
        elif INSTRUMENT.fullmatch(folded(name)):
            yield f"the {name}", as_text(values)
        elif folded(name) == "date":
            dates = pd.to_datetime(as_text(values), format="ISO8601", errors="coerce", utc=True)
            days = np.where(dates.isna(), as_text(values), as_text(dates.date))
            by_day = 1 < len(set(days)) <= len(days) / 3
            yield "the date", days if by_day else pd.Series(dates).rank().to_numpy()
    if np.count_nonzero(scores.flags.get("gain_drift", 0)) > DRIFTED * len(scores):
        yield "the gain", scores.flags["gain_drift"]


def _exposure(samples: Chunk, scores: Chunk) -> Iterator[tuple[str, Array]]:
    """More current, or less distance, raises the scatter and every line in step. Chemistry leaves some behind."""
    if "noise" not in scores.flags:
        return
    # The noise of a spectrum weighs every channel alike, and so is mostly the continuum's.
    scatter = scores.flags.get("scatter", scores.flags["noise"] * divisor_of(scores) ** 2).astype(float)
    counts = np.nan_to_num(samples.values) * divisor_of(scores)[:, None]
    usual, rise = counts.mean(axis=0), (scatter - scatter.mean()) @ counts / len(counts)
    weight = usual.clip(0, max(np.quantile(usual, 0.9), 0))  # so that the tallest line is not every part
    if not (np.ptp(scatter) and weight.any()):
        return
    part = (PARTS * (np.cumsum(weight) - weight / 2) / weight.sum()).astype(int).clip(max=PARTS - 1)
    if (np.bincount(part, rise) * scatter.mean() >= IN_STEP * np.bincount(part, usual) * scatter.var()).all():
        yield "the total counts", scatter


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
