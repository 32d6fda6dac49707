"""Stages for EDXRF spectra."""
