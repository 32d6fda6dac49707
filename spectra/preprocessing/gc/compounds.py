"""The compounds that a model knows, and how a run is held against them."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.labelled import Group, over
from spectra.core.retention import PeakList, assign, joined
from spectra.preprocessing.gc.detection import RIDER
from spectra.preprocessing.gc.integration import Integration
from spectra.preprocessing.gc.run import Run

CLOSE = 1.6  # widths between two apexes, within which the valley between them may vanish
# Of its least height beside its neighbour. It is split off if it adds the one to the flank, or the flank has the other.
ADDED, NEARLY = 1 / 3, 0.6


@dataclass
class Compounds:
    """Every peak that the reference runs know, whether the table lists it or not."""

    peaks: PeakList
    reach: Array
    common: Array  # most runs have it clearly
    column: Array  # in the table, or -1
    tallest: Array  # above this height, it counts as new
    tallest_for_area: Array  # if it is also above this much of the run's whole area
    host: Array  # the neighbour that it may merge with, or -1
    offset: Array  # of its apex from the host's, in points
    drop: Array  # and of the drop between them
    ratio: Array  # its least height over the host's

    @classmethod
    def of(cls, peaks: PeakList, reach: Array) -> Self:
        """With nothing yet known of them but where they are."""
        column, host = np.full((2, len(reach)), -1)
        tallest, tallest_for_area, offset, drop, ratio = np.zeros((5, len(reach)))
        common = np.zeros(len(reach), bool)
        return cls(peaks, reach, common, column, tallest, tallest_for_area, host, offset, drop, ratio)

    @classmethod
    def restored(cls, state: Group) -> Self:
        rest = [state.variables[f"known_{field.name}"].values for field in fields(cls)[1:]]
        return cls(PeakList.restored("known", state), *rest)

    def saved(self) -> dict[str, Any]:
        rest = {f"known_{name}": values for name, values in vars(self).items() if name != "peaks"}
        return self.peaks.saved("known") | over("known", **rest)

    def take(self, kept: Array) -> Self:
        some = type(self)(self.peaks.take(kept), *(getattr(self, field.name)[kept] for field in fields(self)[1:]))
        some.host = np.where((some.host >= 0) & kept[some.host], np.cumsum(kept)[some.host] - 1, -1)
        return some

    def followed_by(self, others: Self) -> Self:
        """The others have no hosts."""
        rest = [np.append(getattr(self, field.name), getattr(others, field.name)) for field in fields(self)[1:]]
        return type(self)(joined([self.peaks, others.peaks]), *rest)

    def identify(self, run: Run) -> Array:
        """Which compound each peak is, or -1. A pair that other runs part by a drop is first parted so in this one."""
        found = assign(run.aligned, self.peaks, self.reach)
        place, split = np.full(len(self.host) + 1, -1), False
        place[found] = np.arange(len(found))
        own, hosts, outlines = place[:-1], place[self.host], run.integration.outlines
        unparted = np.append(outlines["kind"] == RIDER, True)[own]
        for compound in np.flatnonzero((self.host >= 0) & (hosts >= 0) & unparted):
            split |= self._split_off(int(compound), run.integration, int(hosts[compound]), int(own[compound]))
        if not split:
            return found
        run.settle()
        return assign(run.aligned, self.peaks, self.reach)

    def are_new(self, found: Array, run: Run) -> Array:
        """The peaks that are unknown, or far taller than the compound that they lie on ever was."""
        heights, for_area = run.heights
        grown = (heights > np.append(self.tallest, 0)[found]) & (for_area > np.append(self.tallest_for_area, 0)[found])
        return np.asarray(grown & run.analytes)

    def _split_off(self, compound: int, run: Integration, peak: int, rider: int) -> bool:
        """From the host's `peak`. It replaces the `rider`, unless that is -1."""
        host, offset = run.outlines[peak], round(self.offset[compound])
        top, drop = round(host.apex) + offset, round(host.apex + self.drop[compound])
        level, least = run.net(peak, top), self.ratio[compound] * host.height
        # The other flank shows what the host would hold there alone.
        bulges = abs(offset) < CLOSE * host.width and level - run.net(peak, top - 2 * offset) > ADDED * least
        between = min(host.top, top) < drop < max(host.top, top)
        if not (between and host.start < top < host.end and least > 0 and (bulges or level > NEARLY * least)):
            return False
        if rider >= 0:
            run.outlines["end"][rider] = run.outlines["start"][rider]  # `settle` drops what has no area
        run.split(peak, drop, top)
        return True
