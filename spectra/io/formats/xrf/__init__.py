"""EDXRF instruments' own formats."""
