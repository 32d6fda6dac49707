"""The analyst's word over the integrator's."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat

from spectra.core.arrays import Array
from spectra.core.errors import UsageError
from spectra.core.settings import Settings


class Event(Settings):
    """It acts on the peaks whose apex lies from `start` to `end`, or for a split on the one that holds `time`."""

    action: Literal["off", "skim", "drop", "split", "least_area"]
    start: float | None = None
    end: float | None = None
    time: float | None = None
    area: NonNegativeFloat | None = None

    def check(self) -> None:
        if (self.action == "split") != (self.time is not None):
            raise UsageError("split, and no other action, takes a time. The others take a start and an end.")
        if self.action == "split" and (self.start, self.end) != (None, None):
            raise UsageError("split takes a time, but no start or end.")
        if (self.action == "least_area") != (self.area is not None):
            raise UsageError("least_area, and no other action, takes an area.")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise UsageError(f"start ({self.start:g}) must be less than end ({self.end:g}).")

    def covers(self, times: Array) -> Array:
        start, end = -np.inf if self.start is None else self.start, np.inf if self.end is None else self.end
        return np.asarray((times >= start) & (times <= end))


def parse_events(entries: Sequence[Mapping[str, Any]] | None) -> list[Event]:
    events = []
    for number, entry in enumerate(entries or [], 1):
        try:
            # Most YAML readers take a bare off for false.
            events.append(Event(**{**entry, "action": "off"} if entry.get("action") is False else entry))
        except UsageError as error:
            raise UsageError(f"event {number}: {error}") from None
    return events
