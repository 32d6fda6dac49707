"""Carrying a model to another instrument, through check standards that both have measured."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import Array, as_text, column, folded, texts
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered, mapped, subset
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.labelled import along, labels_of, over
from spectra.io.combine.selection import select
from spectra.io.options import Choice
from spectra.preprocessing.stage import Stage

FEWEST_FOR_A_LINE = 3
SPAN_FOR_A_LINE = 2  # the largest standard over the smallest
ALIKE = 0.15  # the usual relative spread, up to which rows may be readings of one standard


class Transfer(Stage):
    """Correct each variable of a later batch, so that its check standards read as they did when the model was fitted.

    One standard gives a factor, and three or more that span a range give a line. Standards are paired by name or,
    failing that, by the glob or column value that chose them. The fitted samples themselves are left as they are.

    Parameters
    ----------
    standards : str, list or dict
        Names or globs, or column values such as ``{"kind": "RGM"}``.
    """

    key, needs, needs_real_data, phrase = "transfer", "table", True, "transfer by check standards"
    standards: Choice | None = None

    def check(self) -> None:
        if not self.standards:
            raise UsageError("it needs the check standards, such as {standards: [RGM*]} or {standards: {kind: RGM}}.")

    def label_columns(self) -> list[str]:
        return list(self.standards) if isinstance(self.standards, dict) else []

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        rows, kinds = self._find(data.coords if isinstance(data, Chunk) else labels_of(data))
        if not len(rows):
            raise DataError(
                f"transfer: no sample matches {self.standards}. Name the check standards as the input does."
            )
        chunk = gathered(subset(data, rows))
        variables = over("standard", standard=as_text(chunk.names), name=_names(chunk), kind=kinds)
        variables |= over("standard variable", readings=_detected(chunk))
        # They are another material than the samples, unless the samples are mostly standards.
        aside = len(rows) < len(data) / 2
        note = f"Saved {counted(len(rows), 'reading')} of check standards{', outside the model' * aside}."
        return along(chunk.axis, variables, aside=aside, corrects_instrument=True, note=note)

    def adapted(self, data: xr.DataArray, earlier: Callable[[xr.DataArray], xr.DataArray]) -> tuple[Stage, str]:
        rows, kinds = self._find(labels_of(data))
        if not len(rows):
            raise DataError(
                f"The model corrects for the instrument by its check standards ({listing(dict.fromkeys(self.name_))}), "
                f"but no sample matches {self.standards}. Measure them with the new samples, and name them so."
            )
        chunk = gathered(earlier(subset(data, rows)))
        then, now = self._paired(chunk, kinds)
        offset, factor = np.array([_correction(*pair) for pair in zip(now.T, then.T, strict=True)]).T
        names, usable = chunk.axis.values, np.isfinite(factor)
        with np.errstate(invalid="ignore", divide="ignore"):
            change = factor + offset / pd.DataFrame(now).median().to_numpy() - 1
        changes = (f"{name} {share:+.1%}" for name, share in zip(names[usable], change[usable], strict=True))
        note = f"Corrected by {counted(len(then), 'check standard')}: {listing(changes, 40) or 'nothing'}."
        note += f" Not detected in them, and so not corrected: {listing(names[~usable], 40)}." * (not usable.all())
        found = over("variable", factor=np.where(usable, factor, 1), offset=offset)
        state = self.state.to_dataset() if isinstance(self.state, xr.DataTree) else self.state
        return self.unfitted().restore(state.assign(found)), note

    def apply(self, chunk: Chunk) -> Chunk:
        if "factor" not in self.state:
            is_standard = np.isin(as_text(chunk.names), self.standard_) & bool(self.aside_)
            return chunk.having(reference=chunk.reference & ~is_standard)
        # Below the standards a line could pass zero, so there its offset fades out.
        lowest = pd.DataFrame(self.readings_).min().to_numpy() - self.offset_
        scaled = chunk.values * self.factor_
        fading = np.nan_to_num(np.clip(scaled / np.where(lowest > 0, lowest, 1e-300), 0, 1))
        cells = {name: cell if cell.dtype == bool else cell * self.factor_ for name, cell in chunk.cells.items()}
        return chunk.having(values=scaled + self.offset_ * fading, cells=cells)

    def transformed(self, data: xr.DataArray) -> xr.DataArray:
        return mapped(data, self.adapted(data, lambda rows: rows)[0].apply)

    def _find(self, labels: Mapping[str, Array]) -> tuple[Array, Array]:
        """The rows of standards, and what chose each. One that is absent from this batch is no fault."""
        labels = {name: np.asarray(values) for name, values in labels.items()}
        kinds = np.full(len(labels["sample"]), "", object)
        for kind, choice in self._choices():
            with suppress(UsageError):
                kinds[select(labels, choice) & (kinds == "")] = kind
        return np.flatnonzero(kinds != ""), kinds[kinds != ""]

    def _choices(self) -> Iterator[tuple[str, Choice]]:
        if isinstance(self.standards, dict):
            name, wanted = max(self.standards.items(), key=lambda item: np.size(item[1]))
            yield from ((one, self.standards | {name: one}) for one in np.atleast_1d(wanted).tolist())
        else:
            yield from ((one, one) for one in np.atleast_1d(self.standards or []).tolist())

    def _paired(self, chunk: Chunk, kinds: Array) -> tuple[Array, Array]:
        """Each shared standard's mean, then and now."""
        then, now, names = pd.DataFrame(self.readings_), pd.DataFrame(_detected(chunk)), _names(chunk)
        old_keys, new_keys = texts(map(folded, self.name_)), texts(map(folded, names))
        for kind in set(kinds) & set(self.kind_):
            if _alike(then[self.kind_ == kind]) and _alike(now[kinds == kind]):
                old_keys[self.kind_ == kind] = new_keys[kinds == kind] = f" {kind}"
        if not (shared := sorted(set(old_keys) & set(new_keys))):
            raise DataError(
                f"The check standards {listing(names)} are several materials, and none has a name that the model "
                f"knows: {listing(dict.fromkeys(self.name_))}. Name them alike."
            )
        then, now = then.groupby(old_keys).mean(), now.groupby(new_keys).mean()
        return then.loc[shared].to_numpy(), now.loc[shared].to_numpy()


def _names(chunk: Chunk) -> Array:
    return as_text(column(chunk.coords, "sample"))


def _detected(chunk: Chunk) -> Array:
    return np.where(chunk.cells.get("below_detection", False) | ~(chunk.values > 0), np.nan, chunk.values)


def _alike(readings: pd.DataFrame) -> bool:
    return not (readings.std() / readings.mean()).median() > ALIKE


def _correction(now: Array, then: Array) -> tuple[float, float]:
    """The offset and factor that take `now` to `then`. The factor is NaN where no standard tells it."""
    known = np.isfinite(now + then)
    now, then = now[known], then[known]
    if not len(now):
        return 0.0, np.nan
    if len(now) >= FEWEST_FOR_A_LINE and now.max() > SPAN_FOR_A_LINE * now.min():
        factor, offset = np.polyfit(now, then, 1, w=now**-0.5)
        if factor > 0:
            return offset, factor
    return 0.0, then.sum() / now.sum()
