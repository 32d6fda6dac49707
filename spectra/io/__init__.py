"""Instrument files in, results files out."""
