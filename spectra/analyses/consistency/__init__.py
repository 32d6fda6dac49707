"""Batch consistency: how groups lie against a standard, and how runs go over time."""
