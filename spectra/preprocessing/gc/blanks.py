"""Blank runs: noticing them, and taking what they explain out of the model."""

import re
from collections.abc import Sequence
from copy import copy
from typing import cast

import numpy as np
import xarray as xr
from pydantic import PositiveFloat

from spectra.core.arrays import Array, as_text
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered
from spectra.core.errors import DataError, UsageError, counted, listing, suggestion
from spectra.core.labelled import over
from spectra.io.combine.selection import select
from spectra.io.options import Choice
from spectra.io.tables.roles import variable_key
from spectra.preprocessing.stage import Stage

CALLED_BLANK = re.compile(r"blank|blk|^\W*(blanco?|leer(wert|probe)?)[\W\d_]*$", re.I)
ABSENT = 0.1  # of the usual area
LACKING = 0.1  # of the usual peaks. A blank may lack so few, since it shares the contaminants.
TOWERING = 10  # times the blanks' next peak: such a one was put there


class Blank(Stage):
    """Take the variables that blank runs explain out of the model, except an internal standard.

    The standard is the one that `normalize` divides by. If none is named, it is a peak that towers over the
    blanks' other peaks. The blanks themselves are left out of every fit.

    Parameters
    ----------
    samples : list or dict, optional
        Names or globs, or column values, as in `input.exclude`. By default the runs that were noticed as blanks.
    ratio : float, default 3
        A variable stays if a tenth of the samples hold more than this many times the blanks' median.
    keep : list of str, optional
        Variables that stay in any case.
    """

    key, needs, makes_table, needs_real_data = "blank", "table", True, True
    phrase = "removal of the peaks of blank runs"
    samples: Choice | None = None
    ratio: PositiveFloat = 3.0
    keep: list[str] | None = None
    _divisors = cast(Sequence[str], ())  # without an annotation, since it is no parameter

    def label_columns(self) -> list[str]:
        return list(self.samples) if isinstance(self.samples, dict) else []

    def among(self, stages: Sequence[Stage]) -> Stage:
        ready = copy(self)
        ready._divisors = [name for stage in stages for name in stage.named_variables()]
        return ready

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        chunk = gathered(data)  # blanks are seldom in the reference
        noticed = chunk.flags.get("blank", np.zeros(len(chunk), bool))
        blank = select(chunk.coords, self.samples) if self.samples else noticed
        others = chunk.values[chunk.reference & ~blank]
        if not blank.any() or not len(others):
            raise DataError(f"blank: {'every' if blank.any() else 'no'} sample is a blank. Name the blanks in samples.")
        level = np.median(np.nan_to_num(chunk.values[blank]), axis=0)
        if "below_detection" in chunk.cells:
            level[chunk.cells["below_detection"][blank].mean(axis=0) > 0.5] = 0
        explained = (level > 0) & (np.quantile(np.nan_to_num(others), 0.9, axis=0) <= self.ratio * level)
        names, spared = chunk.axis.values, self._spared(chunk.axis.values, others, level * explained)
        if (explained & ~spared).all():
            raise DataError("blank: the blanks explain every variable. Check that they are blanks, or lower ratio.")
        gone = names[explained & ~spared]
        note = f"{counted(blank.sum(), 'blank')} took {counted(len(gone), 'variable')} out of the model"
        note += f": {listing(gone, 12)}." if len(gone) else "."
        if (explained & spared).any():
            note += f" Kept {listing(names[explained & spared])}, as the internal standard or by request."
        state = over("column", kept=~explained | spared, level=level)
        state |= over("blank_run", blank_name=as_text(chunk.names[blank]), blank_total=_totals(chunk)[blank])
        return xr.Dataset(state, attrs={"note": note})

    def apply(self, chunk: Chunk) -> Chunk:
        # A later batch may use a blank's name for a sample.
        named = as_text(chunk.names)[:, None] == self.blank_name_
        blank = (named & np.isclose(_totals(chunk)[:, None], self.blank_total_)).any(axis=1)
        return flag_blanks(chunk, blank).columns(self.kept_)

    def _spared(self, names: Array, samples: Array, level: Array) -> Array:
        keys = list(map(variable_key, names))
        for name in self.keep or []:
            if variable_key(name) not in keys:
                raise UsageError(f"blank: there is no variable '{name}'. {suggestion(name, names)}")
        spared = np.isin(keys, [variable_key(name) for name in [*(self.keep or []), *self._divisors]])
        spared |= np.isclose(samples, samples[0]).all(axis=0) & (len(samples) > 1)  # it has been divided by
        ranked = np.sort(level)
        if self.keep is None and not spared.any() and len(level) > 1 and 0 < TOWERING * ranked[-2] < ranked[-1]:
            spared[np.argmax(level)] = True
        return spared


def _totals(chunk: Chunk) -> Array:
    return np.asarray(np.nansum(chunk.values, axis=1))


def called_blank(names: Array) -> Array:
    return np.array([bool(CALLED_BLANK.search(str(name))) for name in names], bool)


def without_called_blanks(chunk: Chunk) -> tuple[Chunk, bool]:
    """Also whether names tell anything, which they do not if most runs are called blanks."""
    called = called_blank(chunk.names)
    names_tell = bool(called.mean() < 0.5)
    return chunk.rows(~called) if names_tell and called.any() else chunk, names_tell


def is_blank(compounds: Array, areas: Array, usual: Array) -> bool:
    """For a run that is called one. `compounds` says which its peaks are, and `usual` is 0 for the uncommon."""
    own = np.bincount(compounds[compounds >= 0], areas[compounds >= 0], len(usual))
    return bool(np.count_nonzero(own < ABSENT * usual) > LACKING * np.count_nonzero(usual))


def flag_blanks(chunk: Chunk, blank: Array) -> Chunk:
    earlier = chunk.flags.get("blank", np.zeros(len(chunk), bool))
    alerts = dict.fromkeys(np.flatnonzero(blank & ~earlier), "blank run")
    return chunk.with_flags(blank=blank | earlier).alerted(alerts, unfit=True)
