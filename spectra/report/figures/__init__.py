"""The figures, in matplotlib. `spectra.figures` names the public ones."""
