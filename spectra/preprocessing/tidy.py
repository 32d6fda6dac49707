"""What every table goes through first."""

import re

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered
from spectra.core.errors import counted, listing
from spectra.core.labelled import over
from spectra.io.tables.roles import REMAINDERS, element_of
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.transform import contents_of, half_of, smallest_positive

LEAST_PEAK = 0.01  # of a run's area, below which a peak raises no alert


class Tidy(Stage):
    """Leave out variables that are over half missing, and give cells below detection a low value.

    Unless the variables were `chosen`, an instrument's remainder (LE, Bal) goes too, and so does an
    oxide whose element is listed for the same samples, since both would count one signal twice.
    A variable that the reference mostly lacks is still watched: a value far above any seen raises an alert.
    """

    key, needs = "tidy", "table"
    chosen: bool = False

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        chunk = gathered(data).reference_rows()
        names, measured = chunk.axis.values, ~np.isnan(chunk.values)
        sparse = measured.mean(axis=0) < 0.5
        present = set(names[~sparse])
        twice = np.array([not self.chosen and _is_redundant(name, present) for name in names], bool) & ~sparse
        kept = ~sparse & ~twice
        below = chunk.cells.get("below_detection", np.zeros(chunk.values.shape, bool))
        notes = [
            f"Left out variables that {reason}: {listing(names[which], 12)}."
            for which, reason in [(sparse, "are over half missing"), (twice, "repeat others")]
            if which.any()
        ]
        if count := np.count_nonzero(below[:, kept]):
            notes.append(
                f"{counted(count, 'cell')} below detection got half the stated limit, "
                "or else half the variable's smallest detected value."
            )
        low = half_of(smallest_positive(np.where(below, 0, chunk.values)))
        found = measured & ~below & ~(contents_of(chunk.axis) & (chunk.values <= 0))
        watched = (found.mean(axis=0) < 0.5) & measured.any(axis=0) & ~twice & ~(chunk.values < 0).any(axis=0)
        ceilings = [_ceiling(chunk.values[:, place], found[:, place], low[place]) for place in np.flatnonzero(watched)]
        state = over("column", kept=names[kept], low=low[kept])
        if watched.any():
            state |= over("watch", watched=names[watched], ceiling=ceilings)
        return xr.Dataset(state, attrs={"note": " ".join(notes)})

    @property
    def watching(self) -> Array:
        """The variables that the reference mostly lacks, which are read in new samples even if they are not kept."""
        return self.watched_ if "watched" in self.state else texts([])

    def apply(self, chunk: Chunk) -> Chunk:
        if len(self.watching):
            chunk = chunk.alerted(self._far_above(chunk))
        chunk = chunk.columns(np.isin(chunk.axis.values, self.kept_))
        if "below_detection" in chunk.cells:
            chunk = chunk.having(
                values=np.where(chunk.cells["below_detection"] & (chunk.values == 0), self.low_, chunk.values)
            )
        summaries = chunk.flags.get("summary_of_rows", ())
        faults = {row: f"no measurement, but the {summary}" for row, summary in enumerate(summaries) if summary}
        faults |= dict.fromkeys(np.flatnonzero(~chunk.measured).tolist(), "nothing was measured")
        return chunk.alerted(faults, unfit=True)

    def _far_above(self, chunk: Chunk) -> dict[int, str]:
        ceilings = dict(zip(self.watched_, self.ceiling_, strict=True))
        high = chunk.values > np.array([ceilings.get(name, np.inf) for name in chunk.axis.values])
        if "below_detection" in chunk.cells:
            high &= ~chunk.cells["below_detection"]
        if "retention_time" in chunk.axis.coords:
            high &= chunk.values > LEAST_PEAK * np.nansum(chunk.values, axis=1, keepdims=True)
        return {
            row: f"{listing(f'{name} high' for name in chunk.axis.values[high[row]])}, which the reference mostly lacks"
            for row in np.flatnonzero(high.any(axis=1)).tolist()
        }


def _ceiling(values: Array, found: Array, low: float) -> float:
    """Far above the values that were found, and further the fewer they are. Without any, far above the limit."""
    logs = np.log(values[found & (values > 0)])
    if not len(logs):
        return 10 * max(np.nanmax(values), low)
    return float(np.exp(max(logs.max() + np.log(10) / np.sqrt(min(len(logs), 10)), logs.mean() + 4 * logs.std())))


def _is_redundant(name: str, present: set[str]) -> bool:
    oxide = re.fullmatch(r"([A-Z][a-z]?)\d?O\d?", name)
    return name in REMAINDERS.values() or bool(oxide and element_of(name) and oxide[1] in present)
