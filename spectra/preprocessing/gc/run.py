"""One integrated run among the others of its batch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.retention import PeakList, new_peaks_text
from spectra.core.warping import NO_WARP, Warp, find_warp, knots_between, usual_max_shift
from spectra.preprocessing.gc.events import Event
from spectra.preprocessing.gc.integration import Integration, integrations, warps_of
from spectra.preprocessing.gc.solvent import NO_FRONT, Front


class Run:
    """`align` has warped its trace, or else its peaks' times are warped here."""

    def __init__(self, integration: Integration, trace_warp: Warp, front: Front) -> None:
        self.integration, self.trace_warp, self.own_warp = integration, trace_warp, NO_WARP
        self.mark_solvent(front)

    def mark_solvent(self, front: Front) -> None:
        """Which peaks are `solvent`, the clear `analytes` among the rest, and each peak's share of the rest's area."""
        self.front, self.solvent = front, front.holds(self.peaks)
        self.analytes = self.integration.clear & ~self.solvent
        self.shares = self.peaks.area / (self.peaks.area[~self.solvent].sum() or np.inf)

    def settle(self) -> None:
        """After a peak was split."""
        self.integration.settle()
        self.mark_solvent(self.front)

    @property
    def peaks(self) -> PeakList:
        """At their times on its trace."""
        return self.integration.peaks

    @property
    def aligned(self) -> PeakList:
        return self.peaks.at(self.own_warp.aligned(self.peaks.time))

    @property
    def observed(self) -> PeakList:
        return self.peaks.at(self.trace_warp.observed(self.peaks.time))

    @property
    def solvent_and_rest(self) -> tuple[float, float]:
        return self.peaks.area[self.solvent].sum(), self.peaks.area[~self.solvent].sum()

    @property
    def heights(self) -> tuple[Array, Array]:
        """As they are, and over the run's area."""
        heights = np.abs(self.integration.outlines["height"])
        return heights, heights * self.shares / self.peaks.area

    def warp_to(self, reference: PeakList) -> None:
        if self.trace_warp is NO_WARP:
            run = self.integration
            knots = knots_between(run.positions[0], run.positions[-1])
            max_shift = usual_max_shift(knots, run.trace.width * run.axis.step)
            self.own_warp = find_warp(run.peaks.take(run.clear), reference, knots, max_shift)[0]

    def describe(self, new: Array) -> str:
        """These peaks in words, as new ones."""
        if not new.any():
            return ""
        return new_peaks_text(self.observed.time[new], self.shares[new], self.integration.axis.units)

    def columns(self) -> dict[str, Array]:
        """Its own peak table, as the instrument saw it."""
        run, (times, widths, areas, _) = self.integration, self.peaks
        places = [times, run.positions[run.outlines["start"]], run.positions[run.outlines["end"]], times + widths]
        time, start, end, later = self.trace_warp.observed(np.array(places))
        height = run.outlines["height"] * widths / (later - time)
        return {
            "time": time,
            "start": start,
            "end": end,
            "height": height,
            "area": areas,
            "share": np.where(self.solvent, np.nan, self.shares),
            "width": later - time,
            "signal_to_noise": np.abs(height) / run.trace.raw_noise,
            "baseline_sag": run.outlines["sag"],
            **{name: run.outlines[name] for name in ("kind", "baseline_start", "baseline_end")},
        }


def runs_of(
    chunk: Chunk, settings: Mapping[str, Any], events: Sequence[Event], front: Front = NO_FRONT
) -> Iterator[Run]:
    for integration, warp in zip(integrations(chunk, settings, events), warps_of(chunk), strict=True):
        yield Run(integration, warp, front)
