"""Areas to concentrations."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text, column, folded, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.counting import DETECTED
from spectra.core.engine import Data, gathered, subset
from spectra.core.errors import DataError, UsageError, listing, suggestion
from spectra.core.labelled import along, axis_of, labels_of, over
from spectra.preprocessing.contents import FEWEST_LEVELS, Content, content_of, contents_in, levels_of
from spectra.preprocessing.curve import Curve
from spectra.preprocessing.curve_errors import ErrorLaw, Validated, validated_curve
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.xrf.matrix import MatrixTerms

DETECTION, QUANTIFICATION = 3.3, 10  # standard errors of a blank


class Calibrate(Stage):
    """Turn line or peak areas into concentrations, through the samples whose content is known.

    Each result has an `error`, of which 1.96 make its 95 % interval, and the flags `below_detection` and
    `outside_range`. Samples with the same contents throughout are replicates of one standard.

    Parameters
    ----------
    standards : dict, optional
        For each variable, the label that holds its contents. One such as "Fe", "Rb (ppm)", "Fe2O3 (%)" or
        "ethanol (uM)" is found by its name. Other variables are dropped.
    method : {"matrix", "line"}, optional
        Both are weighted. `matrix`, the default for X-ray lines, lets the slope depend on the main elements and the
        scatter, as far as the standards bear that out.

    Attributes
    ----------
    slope_, intercept_ : ndarray
        For each variable: content = intercept + slope × area, at the standards' mean matrix.
    rmsecv_, r2_ : ndarray
        `rmsecv_` is of standards left out of every choice, each with its replicates.
    detection_limit_, quantification_limit_ : ndarray
    """

    key, needs, makes_table, needs_real_data = "calibrate", "table", True, True
    phrase, cites = "weighted calibration against standards", {"matrix": "Lucas-Tooth 1961"}
    standards: dict[str, str] | None = None
    method: Literal["matrix", "line"] | None = None

    def label_columns(self) -> list[str]:
        return list((self.standards or {}).values())

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        axis, labels = gathered(sample).axis, data.coords if isinstance(data, Chunk) else labels_of(data)
        places, contents, scant = self._contents(axis, labels)
        known = np.column_stack([np.asarray(column(labels, one.column), float) for one in contents])
        rows = np.flatnonzero(np.isfinite(known).any(axis=1))  # standards need not be in the reference
        chunk, known = gathered(subset(data, rows)), known[rows]
        method = self.method or ("matrix" if "line" in axis.coords else "line")
        terms = MatrixTerms.of(chunk, places) if method == "matrix" else MatrixTerms.none(places)
        owners = np.unique(np.nan_to_num(known, nan=-np.inf), axis=0, return_inverse=True)[1].ravel()
        fits = [
            validated_curve(terms.signals(chunk, number), known[:, number], owners, content.column)
            for number, content in enumerate(contents)
        ]
        dropped = np.delete(axis.values, places)
        notes = [_in_words(contents, fits, method)]
        notes += _spoilers(contents, fits, chunk.names)
        if len(dropped):
            notes.append(f"Left out for want of standards: {listing(dropped, 40)}.")
        if scant:
            notes.append(f"With under {FEWEST_LEVELS} different contents, and so not used: {listing(scant, 40)}.")
        fitted = terms.saved() | _stacked([fit.curve for fit in fits]) | _stacked([fit.law for fit in fits])
        fitted |= over("variable", slope=[fit.curve.slopes.sum() for fit in fits], r2=[fit.r2 for fit in fits])
        fitted |= over("variable", rmsecv=[fit.rmsecv for fit in fits])
        fitted |= over("standard variable", content=known, area=chunk.values[:, places])
        fitted |= over("standard variable", cross_validated=np.column_stack([fit.held_out for fit in fits]))
        fitted |= over("standard", standard=as_text(chunk.names))
        return along(_axis(axis[places], contents, fits), fitted, method=method, note="\n".join(notes))

    def apply(self, chunk: Chunk) -> Chunk:
        own, axis = chunk.columns(self.place_), axis_of(self.state)
        if "slopes" not in self.state:  # a model of format 1 is a straight line, with the counting error alone
            cells = {name: cell if cell.dtype == bool else cell * abs(self.slope_) for name, cell in own.cells.items()}
            return own.having(values=own.values * self.slope_ + self.intercept_, axis=axis, cells=cells, units="")
        terms, (values, sensitivity) = MatrixTerms.load(self.state), np.empty((2, *own.values.shape))
        for number in range(len(axis)):
            curve = Curve(*(getattr(self, f"{name}_")[number] for name in Curve._fields))
            signals = terms.signals(chunk, number)
            values[:, number], sensitivity[:, number] = curve.predict(signals), curve.sensitivity(signals).sum(axis=0)
        counting = np.nan_to_num(own.cells.get("error", 0)) * np.abs(sensitivity)
        law = ErrorLaw(*(getattr(self, f"{name}_") for name in ErrorLaw._fields))
        least = DETECTED * counting if "line" in axis.coords else self.detection_limit_
        cells = {"error": law.error(values, counting), "counting_error": counting}
        cells["outside_range"] = law.is_outside(values)
        cells["below_detection"] = own.cells.get("below_detection", False) | (values < least)
        return own.having(values=values, axis=axis, cells=cells, units="")

    def _contents(self, axis: Axis, labels: Mapping[str, Array]) -> tuple[Array, list[Content], list[str]]:
        """The variables that have standards, their columns, and the columns that hold too few."""
        variables = [folded(name).partition(" [")[0] for name in axis.values]
        chosen: dict[int, Content] = {}
        for name, title in (self.standards or {}).items():
            if folded(name) not in map(folded, axis.values):
                raise UsageError(f"calibrate: there is no variable '{name}'. {suggestion(name, axis.values)}")
            place = list(map(folded, axis.values)).index(folded(name))
            chosen[place] = content_of(title)._replace(name=axis.values[place])
        for content in [] if self.standards else contents_in(labels):
            for place in (place for place, name in enumerate(variables) if name == folded(content.measured_by)):
                is_oxide = content.name != content.measured_by
                name = axis.values[place].replace(content.measured_by, content.name, int(is_oxide))
                chosen.setdefault(place, content._replace(name=name))
        for content in chosen.values():
            _require_numbers(content.column, np.asarray(column(labels, content.column)))
        enough = sorted(
            at for at, one in chosen.items() if levels_of(np.asarray(column(labels, one.column))) >= FEWEST_LEVELS
        )
        scant = [one.column for place, one in chosen.items() if place not in enough]
        if scant and (self.standards or not enough):
            raise DataError(f"calibrate: '{scant[0]}' needs {FEWEST_LEVELS} different contents. Add standards.")
        if not enough:
            raise DataError(
                f"calibrate: the sample sheet has no column of contents, such as '{axis.values[0]} (ppm)'. Add one."
            )
        return np.array(enough), [chosen[place] for place in enough], scant


def _require_numbers(title: str, values: Array) -> None:
    if values.dtype == object and any(values):
        words = [cell for cell in dict.fromkeys(values) if not cell.replace(".", "", 1).isdigit() and cell]
        raise DataError(
            f"calibrate: the column '{title}' holds text, such as '{(words or values)[0]}'. "
            "Leave a cell empty where the content is unknown."
        )


def _stacked(parts: list[Any]) -> dict[str, Any]:
    """Named tuples of arrays, one for each variable, as variables to save."""
    arrays = zip(parts[0]._fields, map(np.array, zip(*parts, strict=True)), strict=True)
    return {name: (["variable", *(f"{name}_{dim}" for dim in range(1, one.ndim))], one) for name, one in arrays}


def _axis(measured: Axis, contents: list[Content], fits: list[Validated]) -> Axis:
    """An X-ray line is detected by its counts. A peak's limit comes from the scatter of the calibration."""
    if "detection_limit" in measured.coords:
        limits = measured.coords["detection_limit"] * [abs(fit.curve.slopes.sum()) for fit in fits]
    else:
        limits = np.array([DETECTION * fit.law.floor for fit in fits])
    coords = {**measured.coords, "unit": texts(content.unit for content in contents), "detection_limit": limits}
    coords["quantification_limit"] = limits * QUANTIFICATION / DETECTION
    return Axis.of_variables([content.name for content in contents], **coords)


def _in_words(contents: list[Content], fits: list[Validated], method: str) -> str:
    errors = (
        f"{content.name} ±{fit.rmsecv:.3g} {content.unit}".strip() + f" (r² {fit.r2:.4g})"
        for content, fit in zip(contents, fits, strict=True)
    )
    how = "with matrix correction" if method == "matrix" else "by weighted lines"
    return f"Calibrated {how}. Cross-validated errors: {listing(errors, 40)}."


def _spoilers(contents: list[Content], fits: list[Validated], names: Array) -> list[str]:
    found = [
        f"{names[row]} ({content.name} {fit.held_out[row]:.3g} by the others, but given as {given:.3g})"
        for content, fit in zip(contents, fits, strict=True)
        for row, given in fit.spoilers.items()
    ]
    return [f"Standards that do not fit; check them, or clear those cells: {listing(found, 12)}."] if found else []
