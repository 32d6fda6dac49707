"""What the readers of GC-MS formats give besides the total ion current."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.labelled import FLAG
from spectra.io.damage import damaged
from spectra.io.record import Record

SCANS_FILE = "_scans"  # the flag that says where a run's spectra can be read
MASS_DEFECT = 0.7  # an ion counts to the whole m/z from 0.3 under it to this much over


class Scans(NamedTuple):
    minutes: Array
    read: Callable[[int], tuple[Array, Array]]  # the m/z and abundances of one scan
    path: str = ""

    def spectrum(self, scan: int) -> tuple[Array, Array]:
        """At whole m/z."""
        masses, abundances = self.read(min(max(scan, 0), len(self.minutes) - 1))
        if len(masses) != len(abundances):
            raise damaged(f"its scan {scan + 1} has more or fewer masses than abundances")
        known = np.isfinite(masses + abundances)
        return np.ceil(masses[known] - MASS_DEFECT), abundances[known]


def with_scans(record: Record, path: str) -> Record:
    record.meta[f"{FLAG}:{SCANS_FILE}"] = os.path.abspath(path)
    return record
