"""Plots as JSON for the page's script. Long arrays are packed as bytes, each once, and unpacked when first drawn."""

from base64 import b64encode
from dataclasses import fields, is_dataclass, replace
from math import isfinite
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.report.plots.plot import Areas, Bars, Choice, Curve, Grid, Labels, Layer, Plot, Points

SHORT, LONG = 16, 10_000
FEWEST_ROUNDED = 500
FEWEST_STEPS, MOST_STEPS = 2**10, 2**26  # over the range of a rounded array
ROUNDED = {Curve: ("y", "low"), Areas: ("y",), Grid: ("values",), Bars: ("lengths",)}


class Packer:
    """`arrays` is the list that packed values refer to."""

    def __init__(self) -> None:
        self.arrays: list[dict[str, Any]] = []
        self._seen: dict[tuple[Any, ...], tuple[int, Array]] = {}

    def pack(self, value: Any, rounded: bool = False) -> Any:
        if isinstance(value, str) or value is None:
            return value
        if isinstance(value, np.ndarray):
            return self._array(value, rounded)
        if isinstance(value, (list, tuple)):
            return [self.pack(item, rounded) for item in value]
        if isinstance(value, dict):
            return [[key, self.pack(item)] for key, item in value.items()]  # JavaScript would reorder numbered keys
        if is_dataclass(value):
            return self._record(value)
        number = value.item() if isinstance(value, np.generic) else value
        return number if isfinite(number) else None

    def _record(self, record: Any) -> dict[str, Any]:
        """Without what is unset, or what the script takes from the view's `Choice`."""
        rounded = ("values",) if isinstance(record, Choice) and record.tops else ROUNDED.get(type(record), ())
        if isinstance(record, Plot):
            record = replace(record, choice=None, layers=[_unplaced(layer, record.choice) for layer in record.layers])
        packed = {"kind": type(record).__name__} if isinstance(record, Layer) else {}
        for field in fields(record):
            value = getattr(record, field.name)
            is_unset = value is None or (isinstance(value, (str, bool)) and not value and field.default == value)
            if not is_unset:
                packed[field.name] = self.pack(value, field.name in rounded)
        return packed

    def _array(self, values: Array, rounded: bool) -> Any:
        if values.dtype.kind in "OU" or values.size <= SHORT:
            return self.pack(values.tolist())
        key = values.ctypes.data, values.shape, values.strides, values.dtype, rounded
        if key not in self._seen:
            self._seen[key] = len(self.arrays), values  # held, so that no other array takes its address
            self.arrays.append({"shape": values.shape, **_as_bytes(values.ravel(), rounded)})
        return {"array": self._seen[key][0]}


def _unplaced(layer: Layer, choice: Choice | None) -> Layer:
    if not isinstance(layer, (Points, Labels)) or layer.index is None:
        return layer
    return replace(layer, x=np.empty(0), y=np.empty(0)) if choice else replace(layer, index=None)


def _as_bytes(values: Array, rounded: bool) -> dict[str, Any]:
    if values.dtype.kind in "iub" and np.ptp(values.astype(float)) < MOST_STEPS:
        return _as_steps(values.astype(float), 1)
    if rounded and values.size >= FEWEST_ROUNDED and np.isfinite(values).any():
        return _as_steps(values.astype(float), _step(values[np.isfinite(values)]))
    kind = "f4" if values.dtype == np.float32 else "f8"
    return {"type": kind, "bytes": _base64(values, kind)}


def _step(values: Array) -> float:
    """A power of two well under the noise, so that rounding to it changes nothing that a zoom could show."""
    span = float(np.ptp(values)) or abs(float(values[0])) / FEWEST_STEPS or 1.0
    jumps = np.abs(np.diff(values))[:: len(values) // 2000 + 1]
    jumps = np.sort(jumps[jumps > 0])
    noise = jumps[len(jumps) // 10] if len(jumps) else 0
    if len(values) > LONG and len(jumps):  # a trace or an image, whose noise is much the same everywhere
        noise = max(noise, jumps[len(jumps) // 2] / 3)
    return float(2 ** np.floor(np.log2(np.clip(noise, span / MOST_STEPS, span / FEWEST_STEPS))))


def _as_steps(values: Array, step: float) -> dict[str, Any]:
    """Differences in one or two bytes each. The lowest such number stands for the next of the `large` ones."""
    known, steps = np.isfinite(values), np.round(values / step)
    base = steps[known].min() - 1
    jumps = np.diff(np.where(known, steps - base, 0), prepend=0)  # a sum of 0 is a gap
    kind, limit = ("i1", 2**7) if np.mean(np.abs(jumps) >= 2**7) < 0.25 else ("i2", 2**15)
    is_large = np.abs(jumps) >= limit
    small, large = _base64(np.where(is_large, -limit, jumps), kind), _base64(jumps[is_large], "i4")
    return {"type": kind, "bytes": small, "large": large, "base": float(base), "step": step}


def _base64(values: Array, kind: str) -> str:
    return b64encode(values.astype(f"<{kind}").tobytes()).decode()
