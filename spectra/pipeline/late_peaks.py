"""Judging what a GC run holds after the end of a model's axis, which no stage sees."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.io.combine.measurements import Layer, Measurements
from spectra.preprocessing.per_signal import of_each_signal
from spectra.preprocessing.stage import Stage

if TYPE_CHECKING:
    from spectra.preprocessing.gc.peaks import Peaks

LEAST_POINTS = 10  # past the end, for a peak to show


def with_late_peaks(measurements: Measurements, stages: Sequence[Stage]) -> Measurements:
    """A late peak is a new one, unless the recipe cuts the end of the run off."""
    keys, labels = [stage.key for stage in stages], measurements.labels
    if "peaks" not in keys or any(stage.key == "crop" and stage.settings().get("high") for stage in stages):
        return measurements
    for layer, stage in zip(measurements.layers, of_each_signal(stages[keys.index("peaks")]), strict=True):
        axis, alerts = layer.axis, {}
        ends = np.array([record.axis.values[-1] for record in layer.records])[layer.owners(layer.rows)]
        for row in np.flatnonzero(ends > axis.values[-1] + LEAST_POINTS * axis.step).tolist():
            alerts[row] = cast("Peaks", stage).late_alert(_whole_run(layer, row, ends[row]), axis.values[-1])
        if alerts := {row: alert for row, alert in alerts.items() if alert}:
            labels = labels.alerted(alerts)
    return replace(measurements, labels=labels)


def _whole_run(layer: Layer, row: int, end: float) -> Chunk:
    """On the model's own grid, since its settings are in points."""
    axis = layer.axis
    longer = Axis(axis.name, np.arange(axis.values[0], end, axis.step), axis.units)
    values = np.empty((1, len(longer)))
    replace(layer.subset(np.array([row])), axis=longer).load(values, {})
    return Chunk.of(values, longer)
