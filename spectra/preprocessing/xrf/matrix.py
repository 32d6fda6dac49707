"""What a matrix correction looks at: the main elements, the scatter, and lines that overlap the analyte's."""

from typing import Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import divisor_of
from spectra.core.xray import lines
from spectra.preprocessing.curve import Signals
from spectra.preprocessing.xrf.line_terms import SILICON_ESCAPE

MAIN_ELEMENTS = 7
OVERLAP_KEV = 0.2
MOST_OVERLAPS = 3


class MatrixTerms(NamedTuple):
    """Each is a column of the table of areas. A row is padded with -1, which stands for no column."""

    place: Array  # (analyte)
    absorbers: Array  # (analyte, term)
    neighbours: Array  # (analyte, line)
    usual_scatter: float  # 0 where it is not known

    @classmethod
    def none(cls, places: Array) -> Self:
        empty = np.full((len(places), 1), -1)
        return cls(places, empty, empty, 0.0)

    @classmethod
    def of(cls, standards: Chunk, places: Array) -> Self:
        sizes = np.nan_to_num(standards.values).mean(axis=0)
        main = np.argsort(-sizes)[:MAIN_ELEMENTS]
        absorbers = np.array([[*main, -1 if place in main else place] for place in places])
        energies = [_energies(name) for name in standards.axis.coords.get("line", [""] * len(sizes))]
        neighbours = np.full((len(places), MOST_OVERLAPS), -1)
        for row, place in enumerate(places):
            gaps = [np.abs(np.subtract.outer(one, energies[place][:1])).min(initial=np.inf) for one in energies]
            near = [other for other in np.argsort(-sizes) if other != place and gaps[other] < OVERLAP_KEV]
            neighbours[row, : len(near)] = near[:MOST_OVERLAPS]
        scatter = _scatter(standards)
        return cls(places, absorbers, neighbours, float(np.median(scatter)) if (scatter > 0).all() else 0.0)

    @classmethod
    def load(cls, state: Any) -> Self:
        return cls(*(state.variables[name].values[()] for name in cls._fields))

    def saved(self) -> dict[str, Any]:
        dims = "variable", ("variable", "absorber"), ("variable", "neighbour"), ()
        return {name: (dim, values) for name, dim, values in zip(self._fields, dims, self, strict=True)}

    def signals(self, chunk: Chunk, analyte: int) -> Signals:
        def areas(places: Array) -> Array:
            return np.where(places >= 0, np.nan_to_num(chunk.values[:, places]), 0)

        area = chunk.values[:, self.place[analyte]]
        matrix, overlaps = areas(self.absorbers[analyte]), areas(self.neighbours[analyte])
        if not self.usual_scatter:
            return Signals(area[None], matrix[None], overlaps[None])
        scatter = np.maximum(_scatter(chunk) / self.usual_scatter, 1e-2)
        ways = np.array([np.ones(len(chunk)), 1 / scatter])
        logs = np.broadcast_to(np.log(scatter)[:, None], (2, len(chunk), 1))
        return Signals(
            area * ways, np.concatenate([matrix * ways[..., None], logs], axis=2), overlaps * ways[..., None]
        )


def _scatter(chunk: Chunk) -> Array:
    return chunk.flags.get("scatter", 0) / divisor_of(chunk)


def _energies(line: str) -> Array:
    """Of the main lines of a family such as "Fe Kα", the strongest first, and of its escape peak."""
    element, _, name = line.partition(" ")
    own = sorted((one for one in lines(element) if one.level[0] == name[0]), key=lambda one: one.name) if line else []
    main = [one.energy for one in own if one.name[1:] in ("a1", "b1")]
    return np.array(main + [energy - SILICON_ESCAPE for energy in main[:1]])
