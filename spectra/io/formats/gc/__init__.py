"""Chromatography systems' own formats."""
