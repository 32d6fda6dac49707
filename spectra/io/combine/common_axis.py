"""One axis for spectra whose own axes differ. Counts are conserved for EDXRF, and areas for GC."""

from dataclasses import replace

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.errors import DataError
from spectra.core.rebin import edges, rebin
from spectra.io.combine.signals import Signal
from spectra.io.discovery.inventory import Inventory, mixture
from spectra.io.record import Steps, linear_axis

DRIFT = 0.02  # ranges that differ by less are one range, seen through slightly different gains
SHORT = 0.9


def common_axis(signals: list[Signal], found: Inventory) -> tuple[list[Signal], Axis]:
    axes = list({id(record.axis): record.axis for _, record in signals}.values())
    if all(axis.same_as(axes[0]) for axis in axes):
        axis = _listed(axes[0])
        for _, record in signals:
            record.axis = axis
        return signals, axis
    kinds = [_kind(record.axis) for _, record in signals]
    if len(set(kinds)) > 1:
        remedy = " Or give input.calibration for the uncalibrated ones." * any(axis.name == "channel" for axis in axes)
        signals = _without_strays(signals, [kind != max(set(kinds), key=kinds.count) for kind in kinds], found, remedy)
        return common_axis(signals, found)
    first, last, sizes = np.array([(r.axis.values[0], r.axis.values[-1], r.values.shape[1]) for _, r in signals]).T
    steps = (last - first) / (sizes - 1)
    span = np.median(last - first)
    short = np.minimum(last, np.median(last)) - np.maximum(first, np.median(first)) < SHORT * span
    if 0 < short.mean() < 0.34 and len(signals) > 2:
        return common_axis(_without_strays(signals, list(short), found, ""), found)
    if last.min() - first.max() < 0.25 * span:
        raise DataError(mixture([source for source, _ in signals], [record.axis.extent for _, record in signals]))
    name = axes[0].name
    model = np.argmax(steps) if name == "energy" else np.argsort(steps, kind="stable")[len(steps) // 2]
    start, step = first[model], steps[model]
    if name == "energy" and max(np.ptp(first), np.ptp(last)) < DRIFT * span:
        low, high = round((first.min() - start) / step), round((last.max() - start) / step)
    else:
        low, high = np.ceil((first.max() - start) / step - 0.5), np.floor((last.min() - start) / step + 0.5)
    axis = _listed(linear_axis(name, int(high - low) + 1, start + low * step, step))
    kept = "counts" if name == "energy" else "areas"
    found.notes.append(f"The files' axes differ, so they were resampled to one grid of {axis.extent}, keeping {kept}.")
    return signals, axis


def regrid(values: Array, own: Axis, target: Axis, out: Array) -> None:
    steps = own.values
    if isinstance(steps, Steps) and abs(steps.step - target.step) * out.shape[1] < 1e-6 * steps.step:
        return _shift(values, (target.values.item(0) - steps.start) / steps.step, out)
    old, new = edges(np.asarray(own.values)), edges(target.values)
    if own.name == "energy":
        for end in (0, -1):  # a sliver beyond the grid joins the end channel
            new[end] = old[end] if abs(old[end] - new[end]) < target.step else new[end]
        out[:] = [rebin(row, old, new) for row in values]
    else:
        old[0], old[-1] = min(old[0], new[0]), max(old[-1], new[-1])  # a trace holds its level beyond its ends
        out[:] = [rebin(row * np.diff(old), old, new) / np.diff(new) for row in values]


def _shift(values: Array, points: float, out: Array) -> None:
    """What `rebin` comes to for runs at one sampling rate, at a tenth of its cost."""
    whole, part = int(points // 1), points % 1
    low = min(max(-whole, 0), out.shape[1])
    high = max(min(values.shape[1] - 1 - whole, out.shape[1]), low)
    out[:, :low], out[:, high:] = values[:, :1], values[:, -1:]
    inside = np.multiply(values[:, low + whole : high + whole], 1 - part, out=out[:, low:high])
    inside += part * values[:, low + whole + 1 : high + whole + 1]


def _listed(axis: Axis) -> Axis:
    return replace(axis, values=np.asarray(axis.values))


def _kind(axis: Axis) -> str:
    return f"{len(axis):,} uncalibrated channels" if axis.name == "channel" else f"an axis of {axis.name}"


def _without_strays(signals: list[Signal], stray: list[bool], found: Inventory, remedy: str) -> list[Signal]:
    """A few files unlike the rest are bad files. Many are a second kind of data."""
    usual = next(record.axis for (_, record), odd in zip(signals, stray, strict=True) if not odd)
    if np.mean(stray) > 0.34 or (usual.name == "channel" and len({_kind(r.axis) for _, r in signals}) > 2):
        raise DataError(
            mixture([source for source, _ in signals], [_kind(record.axis) for _, record in signals]) + remedy
        )
    bad = []
    for (source, record), odd in zip(signals, stray, strict=True):
        if odd:
            source.problem = DataError(
                f"its {record.axis.name} axis runs from {record.axis.extent}, but the {usual.name} axis of the others "
                f"from {usual.extent}. Move it aside, or pass --skip-bad.{remedy}"
            )
            bad.append(source)
    found.reject(bad)
    return [(source, record) for source, record in signals if not source.problem]
