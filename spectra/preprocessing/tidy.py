"""What every table goes through first."""

import re

import numpy as np

from spectra.core.block import Block
from spectra.core.errors import counted, listing
from spectra.core.group import Group
from spectra.io.tables.roles import REMAINDERS, element_of
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.transform import half_smallest


class Tidy(Stage):
    """Leave out variables that are over half missing, and give cells below detection a low value.

    Unless the variables were `chosen`, an instrument's remainder (LE, Bal) goes too, and so does an
    oxide whose element is listed for the same samples, since both would count one signal twice.
    """

    key, needs = "tidy", "table"
    chosen: bool = False

    def learn(self, block: Block) -> Group:
        names, measured = block.axis.values, ~np.isnan(block.values)
        sparse = measured.mean(axis=0) < 0.5
        present = set(names[~sparse])
        twice = np.array([not self.chosen and _is_redundant(name, present) for name in names], bool) & ~sparse
        kept = ~sparse & ~twice
        below = block.cells.get("below_detection", np.zeros(block.values.shape, bool))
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
        low = half_smallest(np.where(below, 0, block.values))
        return Group(note=" ".join(notes)).add("kept", "column", names[kept]).add("low", "column", low[kept])

    def apply(self, block: Block) -> Block:
        block = block.columns(np.isin(block.axis.values, self.kept_))
        if "below_detection" in block.cells:
            block = block.having(
                values=np.where(block.cells["below_detection"] & (block.values == 0), self.low_, block.values)
            )
        summaries = block.coords.get("summary_of_rows", ())
        faults = {row: f"no measurement, but the {summary}" for row, summary in enumerate(summaries) if summary}
        faults |= dict.fromkeys(np.flatnonzero(~block.measured).tolist(), "nothing was measured")
        return block.alerted(faults, unfit=True) if faults else block


def _is_redundant(name: str, present: set[str]) -> bool:
    oxide = re.fullmatch(r"([A-Z][a-z]?)\d?O\d?", name)
    return name in REMAINDERS.values() or bool(oxide and element_of(name) and oxide[1] in present)
