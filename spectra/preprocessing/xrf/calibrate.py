"""Line areas to concentrations."""

import numpy as np

from spectra.core.arrays import Array, column, texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.errors import DataError, UsageError, listing, suggestion
from spectra.core.group import Group
from spectra.io.tables.roles import element_of
from spectra.preprocessing.stage import Stage

FEWEST_LEVELS = 3


class Calibrate(Stage):
    """A straight line for each element, through the samples whose content is in the sample sheet.

    A column such as "Fe" or "Fe (ppm)" is found by its name; `standards` ({element: column}) names others.
    `rmsecv` leaves out one standard at a time, with all its replicates. Other elements are dropped.
    """

    key, needs, uses_every_row = "calibrate", "table", True
    standards: dict[str, str] | None = None

    def learn(self, block: Block) -> Group:
        variables = list(block.axis.values)
        by_name = {found.name: name for name in block.coords if (found := element_of(name))}
        columns = self.standards or {element: by_name[element] for element in variables if element in by_name}
        if not columns:
            raise DataError(
                f"calibrate: the sample sheet has no column of contents, such as '{variables[0]} (ppm)'. Add one."
            )
        for element in columns.keys() - set(variables):
            raise UsageError(f"calibrate: there is no variable '{element}'. {suggestion(element, variables)}")
        places = np.array([variables.index(element) for element in columns])
        fits = [
            _fit(block.values[:, place], column(block.coords, name), name)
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
        axis = block.axis[places]
        state = Group(note=note).add_axis(Axis.of_variables(axis.values, **{**axis.coords, "unit": units}))
        return state.add_all("variable", place=places, slope=slope, intercept=intercept, rmsecv=rmsecv)

    def apply(self, block: Block) -> Block:
        block = block.columns(self.place_)
        cells = {name: cell if cell.dtype == bool else cell * np.abs(self.slope_) for name, cell in block.cells.items()}
        return block.having(
            values=block.values * self.slope_ + self.intercept_, axis=self.state.axis, cells=cells, units=""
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
