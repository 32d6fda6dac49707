"""Why a sample does not fit a class: which variables, and in which direction."""

from typing import NamedTuple, Self

import numpy as np

from spectra.analyses.groups import group_means
from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.decomposition.contributions import CAUSES, largest_shares, position_name

NOTABLE = 2.5  # standard deviations


class Profiles(NamedTuple):
    """The usual variables of each part of each class."""

    centres: Array
    owners: Array
    spread: Array  # within the parts
    weight: Array  # what the variables have been scaled by

    @classmethod
    def fit(cls, x: Array, parts: Array, owners: Array, weight: Array | None) -> Self:
        counts, centres = group_means(x, parts, len(owners))
        variance = ((x - centres[parts]) ** 2).sum(axis=0) / max(len(x) - np.count_nonzero(counts), 1)
        spread = np.sqrt(np.maximum(variance, 1e-4 * np.median(variance) + 1e-6 * x.var(axis=0) + 1e-100))
        return cls(centres, owners, spread, np.ones(x.shape[1]) if weight is None else weight)

    def differences(self, row: Array, code: int, axis: Axis) -> str:
        """From the nearest part of a class, as in "Rb high, Sr low". A gap is never named."""
        offsets = np.nan_to_num(row - self.centres[self.owners == code])
        offset = offsets[((offsets / self.spread) ** 2).sum(axis=1).argmin()]
        deviates = np.abs(offset) / self.spread
        if axis.is_spectral:
            return largest_shares(deviates**2, offset, axis, self.weight)
        places = np.argsort(-deviates)[:CAUSES]
        # Where none stands out alone, it is the largest together that do.
        named = places[deviates[places] >= max(min(NOTABLE, 0.7 * deviates.max()), deviates.max() / 4)]
        return ", ".join(f"{position_name(axis, place)} {'high' if offset[place] > 0 else 'low'}" for place in named)
