"""What an axis is, in files that do not have to say."""

import re
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.io.options import Input
from spectra.io.record import TECHNIQUES, Record, listed_axis

AXIS_TITLE = re.compile(
    r"\W*(time|zeit|temps|tiempo|r\.? ?t(ime)?|ret(en\w*)?\.?[ _]?(time|zeit)|ret|min(utes?)?|sec(onds?)?|t"
    r"|energ(y|ie|ia)|e|k?ev|chan(nels?)?|kanal|wave(length|number)s?|x ?[(\[](min\w*|s|sec\w*|k?ev))(?![a-z]).*",
    re.I,
)
# The axis, and how many of the unit make a keV or a minute.
UNITS: dict[str, tuple[str, float]] = {
    "kev": ("energy", 1),
    "ev": ("energy", 1000),
    "hours": ("time", 1 / 60),
    "min": ("time", 1),
    "s": ("time", 60),
    "ms": ("time", 60_000),
}
SPELLINGS = {
    **dict.fromkeys(["hour", "hr", "hrs"], "hours"),
    **dict.fromkeys(["minute", "minutes", "mins"], "min"),
    **dict.fromkeys(["second", "seconds", "sec", "secs"], "s"),
    **dict.fromkeys(["milliseconds", "msec"], "ms"),
}
HIGHEST_KEV = 200
LONGEST_MINUTES = 300
ANALYSER_SIZES = (256, 512, 1024, 2048, 4096, 8192, 16384)


def is_axis_title(title: str) -> bool:
    return bool(AXIS_TITLE.fullmatch(title))


def stated_unit(title: str) -> str:
    found = re.search(r"[(\[]([^)\]]*)[)\]]\s*$", title)
    return found[1].strip() if found else ""


def time_units(text: str) -> float:
    """How many of the unit that `text` names make a minute, or 0 if it names no unit of time."""
    name, per_unit = UNITS.get(_unit(_words(text)), ("", 0))
    return per_unit if name == "time" else 0


def _words(title: str) -> list[str]:
    title = re.sub(r"(?:^|[(\[])h(?:$|[)\]])", " hours ", title)  # elsewhere an h is more likely hydrogen
    return [SPELLINGS.get(word, word) for word in re.findall(r"[a-z]+", title.lower())]


def _unit(words: list[str]) -> str:
    return next((word for word in reversed(words) if word in UNITS), "")


def guess_axis(positions: Array, title: str, values: Any, options: Input, *, otherwise: str) -> Axis:
    """Go by the recipe's `axis_unit`, then by the title, then by the look of the numbers."""
    words = _words(options.axis_unit or title)
    if unit := _unit(words):
        name, per_unit = UNITS[unit]
    elif any(word.startswith(("chan", "kanal", "index", "wave", "nm", "theta", "angle", "shift")) for word in words):
        name, per_unit = "channel", 1
    elif any(word.startswith("energ") for word in words):
        name, per_unit = "energy", 1000 if positions[-1] > 2 * HIGHEST_KEV else 1
    elif any(word.startswith(("time", "zeit", "temps", "tiempo", "ret", "rt")) for word in words):
        name, per_unit = "time", 1
    elif (positions == np.round(positions)).all() or positions[-1] > HIGHEST_KEV:
        name, per_unit = "channel", 1
    elif options.technique:
        name, per_unit = "energy" if options.technique == "edxrf" else "time", 1
    else:
        name, per_unit = "energy" if _is_counts(_first_rows(values)) and len(positions) <= 2**14 else otherwise, 1
    return listed_axis(name, positions if name == "channel" else positions / per_unit)


def axis_doubt(axis: Axis, title: str, values: Array, options: Input) -> str:
    """Why the numbers do not bear out an axis that `guess_axis` had to assume, or "" if they do."""
    unit = _unit(_words(options.axis_unit or title))
    if unit == "hours" and not options.axis_unit and axis.values[-1] > LONGEST_MINUTES:
        return f"its axis '{title}' runs for longer than a chromatogram does"
    if axis.name == "channel" or unit:
        return ""
    if stated_unit(title) or (axis.name == "time" and axis.values[-1] > LONGEST_MINUTES):
        return f"its axis '{title}' runs to {axis.values[-1]:g} in no unit that spectra knows"
    if is_axis_title(title) or options.technique:
        return ""
    first = np.nan_to_num(values[0])
    above_half = first > (first.max() + np.median(first)) / 2
    peak = np.argmax(first)
    width = axis.step * (np.argmin(np.r_[above_half[peak:], 0]) + np.argmin(np.r_[above_half[peak::-1], 0]) - 1)
    like_xrf = axis.values[0] < 3 and first.min() >= 0 and axis.step > 0.002 and 0.07 < width < 1
    if axis.name == "energy":
        fits = like_xrf or (axis.values[0] < 3 and _is_counts(values))
    else:  # a detector is read at least once a second
        fits = axis.step < 0.017 and not (like_xrf and len(axis) in ANALYSER_SIZES)
    return "" if fits else "nothing says what its axis is"


def guess_technique(record: Record) -> str:
    """Uncalibrated counts are EDXRF, and narrow peaks on an otherwise quiet line are GC."""
    if record.axis.name != "channel":
        return TECHNIQUES[record.axis.name]
    values = _first_rows(record.values)
    if _is_counts(values):
        return "edxrf"
    with np.errstate(invalid="ignore"):
        height = values - np.median(values, axis=1, keepdims=True)
        tall = np.mean(height > 0.1 * height.max(axis=1, keepdims=True))
        noise = np.median(np.abs(np.diff(values)))
    return "gc" if values.shape[1] > 4096 and 0 < tall < 0.1 and height.max() > 100 * noise else ""


def _first_rows(values: Any) -> Array:
    """Of an array that may still be in its file."""
    return np.asarray(values[np.arange(min(values.shape[0], 8))])


def _is_counts(values: Array) -> bool:
    """Whole numbers in an analyser's number of channels, or whose noise is that of counting."""
    if values.min() < 0 or not (values.dtype.kind in "iu" or (np.isfinite(values) & (values == values.round())).all()):
        return False
    if values.shape[1] in ANALYSER_SIZES:
        return True
    values = values[:8].astype(float)
    variance = values[:, 2:] + 4 * values[:, 1:-1] + values[:, :-2]  # of a second difference
    ratios = np.diff(values, 2)[variance > 12] ** 2 / variance[variance > 12]
    return bool(len(ratios) and 0.2 < np.median(ratios) < 1)  # 0.45 for Poisson counts
