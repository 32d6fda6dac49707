"""Batch consistency: how groups lie against a standard, and how runs go over time."""

from spectra.analyses.consistency.consistency import Consistency
from spectra.analyses.ordering import sortable

__all__ = ["Consistency", "sortable"]
