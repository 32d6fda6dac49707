"""Finding elements that only a few spectra have, such as those of one grain in a map."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import divisor_of, gross_of
from spectra.core.engine import Data, total
from spectra.preprocessing.xrf.line_model import Detector, Model
from spectra.preprocessing.xrf.line_search import PRESENT, complete, eliminate, mean_model
from spectra.preprocessing.xrf.line_terms import Family, Term, family_term

UNUSUAL = 4  # robust standard deviations above the other spectra
REAL = 6  # counting errors, which no spectrum in a hundred million reaches by chance
FEWEST_TO_COMPARE = 8
MOST_TRIED = 10
GRAIN = 0.02  # of the spectra, at most
CERTAIN = 1.5 * PRESENT  # since many spectra are tried


@dataclass(frozen=True)
class RareSearch:
    """One pass adds up the spectra that stand out at each missing line. Each sum is then fitted in full.

    So are those of a grain whose main line is known, since its minor ones may be too weak in any one spectrum.
    """

    model: Model
    candidates: list[Family]
    scatter: list[Term]
    detector: Detector
    used: slice
    dispersion: float

    def beyond(self, known: dict[Family, float], data: Data, sample: Chunk) -> dict[Family, float]:
        """The significance of each further family."""
        missing = [family for family in self.candidates if known.get(family, 0) < PRESENT]
        if not missing:
            return {}
        clear = [family for family in known if family not in missing]
        screen = self._screen(clear, missing)
        areas = sample.values[:, self.used] @ screen.astype(sample.values.dtype)
        usual = np.median(areas, axis=0)
        spread = 1.48 * np.median(np.abs(areas - usual), axis=0) * (len(areas) >= FEWEST_TO_COMPARE)
        least = usual + UNUSUAL * spread
        sought = (usual < spread) & (np.mean(areas > least, axis=0) < GRAIN)
        sought[: len(missing)] = True
        sums = total(data, partial(_standing_out, screen[:, sought], least[sought], self.used, self.dispersion))
        found: dict[Family, float] = {}
        counts, evidence = sums[0, :, 0], sums[0, :, 1] / np.maximum(sums[0, :, 0], 1)
        for place in np.argsort(-evidence)[: min(np.count_nonzero(counts), MOST_TRIED)]:
            if place >= len(missing) or missing[place] not in found:
                spectrum, gross, variance = sums[1:, place] / counts[place]
                model = mean_model(self.model.energy, spectrum, gross, variance / counts[place])
                present = eliminate(model, self.candidates, self.scatter, self.detector, [])
                found |= {family: score for family, score in present.items() if family in missing and score > CERTAIN}
        return found

    def _screen(self, known: list[Family], missing: list[Family]) -> Array:
        """A column for each missing family, which gives its area if it alone were added to the model. Then one for
        each known family.
        """
        fit = self.model.fit(complete(self.model, known, self.scatter, self.detector), self.detector)
        shapes = self.model.design(list(map(family_term, missing)), self.detector) / self.model.deviation
        new = shapes - shapes @ fit.weighted.T @ fit.covariance @ fit.weighted
        alone = new / (np.vecdot(new, shapes)[:, None] + 1e-300) / self.model.deviation
        return np.vstack([alone, self.model.estimator(fit, np.eye(len(known)))]).T


def _standing_out(screen: Array, least: Array, used: slice, dispersion: float, chunk: Chunk) -> Array:
    """For each family: the count and summed evidence of such spectra, then their values, gross counts and variances."""
    chunk, screen = chunk.reference_rows().columns(used), screen.astype(chunk.values.dtype)
    areas = chunk.values @ screen
    fewest = REAL**2 / 2 * dispersion / divisor_of(chunk)[:, None]  # with less, its own noise would hide a line
    rows = np.flatnonzero(((areas > least) & (areas > fewest)).any(axis=1))
    chunk, areas = chunk.rows(rows), areas[rows]
    gross = np.abs(gross_of(chunk))
    one_count = (dispersion / divisor_of(chunk)[:, None]).astype(gross.dtype)
    evidence = areas / np.sqrt(gross @ screen**2 * one_count + 1e-30)
    chosen = (areas > least) & (evidence > REAL)
    sums = np.zeros((4, *screen.T.shape))
    sums[0, :, 0], sums[0, :, 1] = chosen.sum(axis=0), (chosen * evidence).sum(axis=0)
    if len(rows := np.flatnonzero(chosen.any(axis=1))):
        members = chosen[rows].T.astype(gross.dtype)
        sums[1:] = members @ chunk.values[rows], members @ gross[rows], members @ (gross[rows] * one_count[rows])
    return sums
