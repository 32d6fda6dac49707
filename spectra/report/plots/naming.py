"""The words on a plot."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile

import numpy as np
import xarray as xr

from spectra.core.axis import Axis
from spectra.report.plots.plot import Scale
from spectra.report.tables import with_unit

AXIS_TITLES = {"energy": "Energy", "time": "Retention time", "channel": "Channel"}


def shortened(names: Iterable[object], most: int = 24) -> list[str]:
    """Long names lose their middles, but names that differ stay different."""
    whole = [str(name) for name in names]
    half = most // 2
    short = {name: name if len(name) <= most else f"{name[: half - 1]}…{name[-half:]}" for name in whole}
    for clash in (cut for cut, count in Counter(short.values()).items() if count > 1):
        alike = [name for name, cut in short.items() if cut == clash]
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False))
        start = max(len(list(shared)) - 4, 0)
        parts = [f"{'…' * (start > 0)}{name[start : start + most]}{'…' * (len(name) > start + most)}" for name in alike]
        short.update(zip(alike, parts, strict=True))
    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in whole]


def named_scale(title: str, names: Iterable[object], most: int = 40) -> Scale:
    """For things that stand at 0, 1, 2 and so on. Of very many, only some are named."""
    texts = shortened(names)
    step = (len(texts) - 1) // most + 1
    return Scale(title, ticks=(np.arange(len(texts))[::step], texts[::step]))


def axis_scale(axis: Axis) -> Scale:
    return Scale(with_unit(AXIS_TITLES.get(axis.name, axis.name.capitalize()), axis.units))


def component_titles(pca: xr.Dataset) -> list[str]:
    shares = pca["explained_variance_ratio"].values
    return [f"PC{number} ({share:.1%} of variance)" for number, share in enumerate(shares, 1)]


def signal_scale(step: xr.Dataset, signal: str = "") -> Scale:
    return Scale(with_unit(signal or "Signal", step.attrs["units"]))


def signals_of(axis: Axis) -> list[tuple[str, slice]]:
    """Each beam or detector with its stretch of the axis. A single one has no name."""
    if "signal" not in axis.coords:
        return [("", slice(None))]
    names = axis.coords["signal"]
    starts = np.flatnonzero(np.append(True, names[1:] != names[:-1])).tolist()
    return [(str(names[start]), slice(start, stop)) for start, stop in pairwise([*starts, len(names)])]
