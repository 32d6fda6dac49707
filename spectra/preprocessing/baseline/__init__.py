"""Baseline removal."""
