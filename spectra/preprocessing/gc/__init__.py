"""Stages for GC traces."""
