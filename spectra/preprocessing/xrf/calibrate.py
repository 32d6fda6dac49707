"""Line areas to concentrations."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, column, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, gathered
from spectra.core.errors import DataError, UsageError, listing, suggestion
from spectra.core.labelled import along, axis_of, over
from spectra.io.tables.roles import element_of
from spectra.preprocessing.stage import Stage

FEWEST_LEVELS = 3


class Calibrate(Stage):
    """Turn line areas into concentrations, by a straight line through the samples whose content is known.

    Parameters
    ----------
    standards : dict, optional
        For each element, the label that holds its contents. One such as "Fe" or "Fe (ppm)" is found by its name.
        Other elements are dropped.

    Attributes
    ----------
    slope_, intercept_, rmsecv_ : ndarray
        For each element. `rmsecv_` leaves out one standard at a time, with all its replicates.
    """

    key, needs, makes_table, needs_real_data = "calibrate", "table", True, True
    phrase = "linear calibration against standards"
    standards: dict[str, str] | None = None

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        chunk = gathered(data)  # standards need not be in the reference
        variables = list(chunk.axis.values)
        by_name = {found.name: name for name in chunk.coords if (found := element_of(name))}
        columns = self.standards or {element: by_name[element] for element in variables if element in by_name}
        if not columns:
            raise DataError(
                f"calibrate: the sample sheet has no column of contents, such as '{variables[0]} (ppm)'. Add one."
            )
        for element in columns.keys() - set(variables):
            raise UsageError(f"calibrate: there is no variable '{element}'. {suggestion(element, variables)}")
        places = np.array([variables.index(element) for element in columns])
        fits = [
            _fit(chunk.values[:, place], column(chunk.coords, name), name)
            for place, name in zip(places, columns.values(), strict=True)
        ]
        slope, intercept, rmsecv = np.array(fits).T
        units = texts(found.unit if (found := element_of(name)) else "" for name in columns.values())
        errors = (
            f"{element} ±{error:.3g} {unit}".strip()
            for element, error, unit in zip(columns, rmsecv, units, strict=True)
        )
        note = f"Calibrated, with cross-validated errors: {listing(errors, 40)}."
        if dropped := [element for element in variables if element not in columns]:
            note += f" Left out for want of standards: {listing(dropped, 40)}."
        axis = chunk.axis[places]
        fitted = over("variable", place=places, slope=slope, intercept=intercept, rmsecv=rmsecv)
        return along(Axis.of_variables(axis.values, **{**axis.coords, "unit": units}), fitted, note=note)

    def apply(self, chunk: Chunk) -> Chunk:
        chunk = chunk.columns(self.place_)
        cells = {name: cell if cell.dtype == bool else cell * np.abs(self.slope_) for name, cell in chunk.cells.items()}
        return chunk.having(
            values=chunk.values * self.slope_ + self.intercept_, axis=axis_of(self.state), cells=cells, units=""
        )


def _fit(areas: Array, contents: Array, name: str) -> tuple[float, float, float]:
    if contents.dtype == object:
        raise DataError(f"calibrate: the column '{name}' holds text. Leave a cell empty where the content is unknown.")
    known = np.isfinite(contents + areas)
    areas, contents = areas[known], contents[known]
    levels = np.unique(contents)
    if len(levels) < FEWEST_LEVELS:
        raise DataError(
            f"calibrate: '{name}' has {len(levels)} different contents, but needs {FEWEST_LEVELS}. Add standards."
        )
    misses = [
        np.polyval(np.polyfit(areas[contents != c], contents[contents != c], 1), areas[contents == c]) - c
        for c in levels
    ]
    slope, intercept = np.polyfit(areas, contents, 1)
    return slope, intercept, float(np.sqrt(np.mean(np.concatenate(misses) ** 2)))
