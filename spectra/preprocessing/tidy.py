"""What every table goes through first."""

import re

import numpy as np
import xarray as xr

from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered
from spectra.core.errors import counted, listing
from spectra.core.labelled import over
from spectra.io.tables.roles import REMAINDERS, element_of
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.transform import half_of, smallest_positive


class Tidy(Stage):
    """Leave out variables that are over half missing, and give cells below detection a low value.

    Unless the variables were `chosen`, an instrument's remainder (LE, Bal) goes too, and so does an
    oxide whose element is listed for the same samples, since both would count one signal twice.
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
        return xr.Dataset(over("column", kept=names[kept], low=low[kept]), attrs={"note": " ".join(notes)})

    def apply(self, chunk: Chunk) -> Chunk:
        chunk = chunk.columns(np.isin(chunk.axis.values, self.kept_))
        if "below_detection" in chunk.cells:
            chunk = chunk.having(
                values=np.where(chunk.cells["below_detection"] & (chunk.values == 0), self.low_, chunk.values)
            )
        summaries = chunk.flags.get("summary_of_rows", ())
        faults = {row: f"no measurement, but the {summary}" for row, summary in enumerate(summaries) if summary}
        faults |= dict.fromkeys(np.flatnonzero(~chunk.measured).tolist(), "nothing was measured")
        return chunk.alerted(faults, unfit=True)


def _is_redundant(name: str, present: set[str]) -> bool:
    oxide = re.fullmatch(r"([A-Z][a-z]?)\d?O\d?", name)
    return name in REMAINDERS.values() or bool(oxide and element_of(name) and oxide[1] in present)
