"""GC traces to a table of peak areas."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import xarray as xr
from pydantic import Field, PositiveFloat, PositiveInt

from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered, subset
from spectra.core.errors import UsageError, counted, suggestion
from spectra.core.graphs import Cost
from spectra.core.labelled import axis_of, flags_of, labels_of, unpacked
from spectra.core.peak_table import PEAK_TABLE, encode, without_private
from spectra.core.scheduling import compute
from spectra.preprocessing.gc import learning
from spectra.preprocessing.gc.blanks import called_blank, flag_blanks, is_blank
from spectra.preprocessing.gc.compounds import Compounds
from spectra.preprocessing.gc.events import parse_events
from spectra.preprocessing.gc.retention_index import Ladder
from spectra.preprocessing.gc.run import Run, runs_of
from spectra.preprocessing.gc.settings import RUNS
from spectra.preprocessing.gc.solvent import Front, has_changed
from spectra.preprocessing.stage import Stage

LISTED = (
    "The input is a vendor's peak lists, which are matched as they are read and take no compounds, ladder or events. "
    "Remove align and peaks from the recipe and name the compounds in the vendor's method, or give the traces."
)


class Row(NamedTuple):
    """What the table says of one run."""

    cells: tuple[Array, Array, Array]  # the areas, their errors, and which were not detected
    blank: bool
    solvent_area: float
    new_peaks: str
    alert: str
    peak_table: str


class Peaks(Stage):
    """Turn GC traces into a table of peak areas, in signal × seconds.

    Each run is integrated by itself, and its peaks are then matched to the batch's compounds. Where a compound's peak
    is not detected, its usual window is integrated and the cell is marked `below_detection`. A peak that the
    reference runs lack is reported in `new_peaks`, and above the threshold raises an alert.

    Parameters
    ----------
    compounds : dict, optional
        By name, retention times in minutes as any one run has them or, with a ladder, retention indices.
        By default, every peak that recurs or is large.
    tolerance : float, optional
        How many minutes from its usual time a peak is sought.
    threshold : float, optional
        The reporting threshold, in per cent of a run's area without the solvent. By default from 0.3 to 1, by
        how much the reference runs differ, and how large their stray peaks are.
    solvent : bool or float, default True
        Whether to look for a solvent and leave it out of the table, or its time.
    events : list of dict, optional
        Each has an `action`: "off", "skim", "drop" or "least_area" (with `area`), from `start` to `end`;
        or "split", at a `time`.
    ladder : str, optional
        The run of n-alkanes that gives retention indices.
    first_alkane : int or list of int, optional
        The carbon number of the ladder's first peak, or those of all where they do not rise by one.
    """

    key, needs, cost, makes_table, takes_gaps = "peaks", "spectra", Cost.HIGH, True, False
    phrase, needs_real_data, most_rows = "peak integration above local baselines", True, RUNS
    compounds: dict[str, float] | None = None
    tolerance: PositiveFloat | None = None
    threshold: Annotated[float, Field(ge=0, le=100)] | None = None
    solvent: PositiveFloat | bool = True
    events: list[dict[str, Any]] | None = None
    ladder: str | None = None
    first_alkane: PositiveInt | list[PositiveInt] | None = None

    def check(self) -> None:
        if self.compounds is not None and not 0 < len(set(self.compounds.values())) == len(self.compounds):
            raise UsageError("compounds needs one different retention time for each name.")
        if (self.ladder is None) != (self.first_alkane is None):
            raise UsageError("ladder and first_alkane go together: the run of alkanes, and its first carbon number.")
        if isinstance(self.first_alkane, list) and not (
            len(self.first_alkane) > 1 and min(np.diff(self.first_alkane)) > 0
        ):
            raise UsageError("first_alkane takes one carbon number, or several that rise.")
        parse_events(self.events)

    @property
    def solvent_time(self) -> float | None:
        return None if isinstance(self.solvent, bool) else self.solvent

    def fit_to(self, data: Data, sample: Data) -> Self:
        if gathered(sample).technique == "peaks":
            raise UsageError(LISTED)
        return super().fit_to(data, sample)

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        reference, whole = gathered(sample).reference_rows(), data if isinstance(data, Chunk) else unpacked(data)
        others = alkanes = reference.rows(slice(0))
        if self.ladder:
            [names] = compute(whole.names)
            if not (rows := self._is_ladder(names)).any():
                raise UsageError(f"peaks: the ladder '{self.ladder}' is not a sample. {suggestion(self.ladder, names)}")
            alkanes, own = gathered(subset(data, np.flatnonzero(rows)[:1])), self._is_ladder(reference.names)
            reference = reference if own.all() else reference.rows(~own)
        if self.compounds and len(rows := np.flatnonzero(~compute(whole.reference)[0])):
            others = gathered(subset(data, rows[:: len(rows) // RUNS + 1]))
            others = others.rows(~self._is_ladder(others.names))
        return learning.learn(self, reference.spread(RUNS), others, alkanes)

    def adapted(self, data: xr.DataArray, earlier: Callable[[xr.DataArray], xr.DataArray]) -> tuple[Stage, str]:
        """A batch that has a ladder of its own is indexed by that."""
        if not self.ladder or not (rows := self._is_ladder(compute(labels_of(data)["sample"])[0])).any():
            return self, ""
        ladder, note = self.ladder_in(gathered(earlier(subset(data, np.flatnonzero(rows)[:1]))), self.state.attrs)
        state = self.state.to_dataset() if isinstance(self.state, xr.DataTree) else self.state
        return self.unfitted().restore(state.drop_dims("alkane").assign(ladder.saved())), note

    def ladder_in(self, alkanes: Chunk, settings: Mapping[str, Any]) -> tuple[Ladder, str]:
        """From its one run, with a note."""
        assert self.first_alkane
        [run], name = runs_of(alkanes, settings, parse_events(self.events)), str(alkanes.names[0])
        ladder = Ladder.of(run, self.first_alkane, name)
        return ladder, ladder.note(name, alkanes.axis.units)

    def apply(self, chunk: Chunk) -> Chunk:
        state = self.state
        if "usual_heights" in state:
            from spectra.preprocessing.gc.release_0_1.stages import peaks

            return peaks(state, chunk)
        known, variables = Compounds.restored(state), axis_of(state)
        called, is_ladder = called_blank(chunk.names) & bool(self.names_tell_), self._is_ladder(chunk.names)
        units = f"{chunk.units or 'signal'}*{'s' if chunk.axis.name == 'time' else 'points'}"
        row_of = partial(self._row, known, variables.values, units)
        rows = list(map(row_of, self._runs_of(chunk), called, is_ladder, strict=True))
        areas, errors, absent = np.reshape([row.cells for row in rows], (len(chunk), 3, len(variables))).swapaxes(0, 1)
        cells = {"error": errors.copy(), "below_detection": absent > 0}
        table = chunk.having(values=areas.copy(), axis=variables, cells=cells, units=units)
        table = table.with_flags(new_peaks=texts(row.new_peaks for row in rows))
        table = table.with_flags(**{PEAK_TABLE: texts(row.peak_table for row in rows)})
        if np.isfinite(self.solvent_area_):
            table = table.with_flags(solvent_area=np.array([row.solvent_area for row in rows]))
        table = table.alerted(dict.fromkeys(np.flatnonzero(is_ladder), "alkane ladder"), unfit=True)
        table = flag_blanks(table, np.array([row.blank for row in rows], bool))
        return table.alerted({place: row.alert for place, row in enumerate(rows) if row.alert})

    def _row(self, known: Compounds, names: Array, units: str, run: Run, called: bool, is_ladder: bool) -> Row:
        run.warp_to(known.peaks.take(known.common))
        found = known.identify(run)
        places = np.append(known.column, -1)[found]
        areas, errors, absent = self._cells(run, places)
        solvent = run.solvent & (places < 0)
        # A weak standard has no clear peak either, but it has most of the usual ones.
        blank = bool(not (run.integration.clear & ~solvent).any() and absent.mean() >= 0.5)
        blank |= called and is_blank(found, run.peaks.area, known.peaks.area * known.common)
        is_sample = not (blank or is_ladder)
        new = known.are_new(found, run) & is_sample
        alert = "; ".join(filter(None, [self._new_alert(run, new), self._solvent_alert(run)])) if is_sample else ""
        columns = run.columns() | {"new": new}
        if self.ladder:
            columns["retention_index"] = Ladder(self.alkane_time_, self.carbons_).indices(columns["time"])
        labels = np.where(solvent, "solvent", np.append(names, "")[places]).tolist()
        peak_table = encode(columns, labels, run.peaks.ions, [run.integration.axis.units, units])
        return Row((areas, errors, absent), blank, run.peaks.area[solvent].sum(), run.describe(new), alert, peak_table)

    def late_alert(self, longer: Chunk, end: float) -> str:
        """For one run as it was read, which goes on past the model's `end`: the reference runs lack all there."""
        if "usual_heights" in self.state:
            return ""
        [run] = self._runs_of(longer)
        return self._new_alert(run, run.integration.clear & (run.peaks.time > end))

    def _runs_of(self, chunk: Chunk) -> Iterator[Run]:
        front = Front(self.solvent_start_, self.solvent_end_, self.solvent_area_)
        return runs_of(chunk, self.state.attrs, parse_events(self.events), front)

    def _new_alert(self, run: Run, new: Array) -> str:
        return run.describe(new & (100 * run.shares > self.threshold_))

    def _solvent_alert(self, run: Run) -> str:
        area, rest = run.solvent_and_rest
        if not has_changed(area, rest, self.solvent_limits_):
            return ""
        return f"the solvent or main peak has {100 * area / self.solvent_area_:.0f} % of its usual area"

    def _cells(self, run: Run, columns: Array) -> tuple[Array, Array, Array]:
        """`columns` says where each of the run's peaks goes, or is -1."""
        integration, peaks = run.integration, np.flatnonzero(columns >= 0)
        areas, spans, absent = np.zeros(len(self.width_)), 2.6 * self.width_, np.ones(len(self.width_), bool)
        outlines, listed = integration.outlines, columns[peaks]
        areas[listed], absent[listed] = integration.peaks.area[peaks], False
        spans[listed] = (outlines["end"] - outlines["start"])[peaks] * integration.axis.step
        if absent.any():
            times = run.own_warp.observed(self.retention_time_[absent])
            areas[absent] = integration.window_areas(times, self.width_[absent])
        return areas, integration.trace.noise * spans * integration.area_factor / np.sqrt(2), absent

    def _is_ladder(self, names: Array) -> Array:
        if not self.ladder:
            return np.zeros(len(names), bool)
        return np.array([folded(name) == folded(self.ladder) for name in as_text(names)], bool)

    def transformed(self, data: xr.DataArray) -> xr.DataArray:
        return without_private(super().transformed(data))

    def remark(self, samples: Any) -> str:
        """The new peaks that fail no run, and so have no line of their own."""
        flags, lines = flags_of(samples), []
        for flag in [flag for flag in flags if flag.startswith("new_peaks")]:
            names, found, alerts = compute(labels_of(samples)["sample"], flags[flag], flags["alert"])
            lines += [
                f"{name}: {text}"
                for name, text, alert in zip(names, found, alerts, strict=True)
                if text and "new peak" not in alert
            ]
        if not lines:
            return ""
        shown = "; ".join(line.partition(", ")[0] for line in lines[:3])
        return (
            f"New peaks under the reporting threshold fail no run. "
            f"{counted(len(lines), 'run has', 'runs have')} some ({shown}), and the peak table marks them all."
        )

    def illustrate(self, before: Chunk) -> dict[str, Any]:
        if "usual_heights" not in self.state:
            return {}
        from spectra.preprocessing.gc.release_0_1.stages import outline

        return outline(self.state, before)
