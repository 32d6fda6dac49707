"""Whether new samples fit the axis of a saved model."""

import os

import numpy as np

from spectra.core.axis import Axis
from spectra.core.errors import DataError, listing
from spectra.io.combine.signals import Signal
from spectra.io.discovery.inventory import TECHNIQUE_NAMES


def require_fit(chosen: list[Signal], target: Axis) -> None:
    """Refuse what a saved model cannot judge. `target.coords["used"]` marks the channels that it looks at."""
    kind = "peak" if "retention_time" in target.coords else target.name
    used = target[target.coords["used"]] if "used" in target.coords else target
    for source, record in chosen:
        axis = record.axis
        if axis.name != kind and not (kind == "peak" and axis.is_table):
            raise DataError(
                f"{source.path}: it holds {TECHNIQUE_NAMES[record.technique]} on an axis of {axis.name}, "
                f"but the model was fitted on an axis of {kind}. Give data of the model's kind."
            )
        if axis.is_spectral:
            slack = 0 if kind == "channel" else 0.005 * np.ptp(used.values) + used.step
            other_channels = kind == "channel" and len(axis) != len(target)
            if axis.values[0] > used.values[0] + slack or axis.values[-1] < used.values[-1] - slack or other_channels:
                raise DataError(
                    f"{source.path}: its {kind} axis runs from {axis.extent}, which does not cover the model's "
                    f"{(target if other_channels else used).extent}. Measure it as the model's samples were, "
                    "or refit on a crop."
                )


def longer_runs(chosen: list[Signal], target: Axis) -> list[str]:
    end = target.values[-1] + 0.01 * np.ptp(target.values)
    longer = [os.path.basename(source.path) for source, record in chosen if record.axis.values[-1] > end]
    if target.name != "time" or not longer:
        return []
    return [f"Runs in {listing(longer, 3)} go on past the model's {target.extent}. The scores stop there."]
