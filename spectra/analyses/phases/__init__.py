"""Unmixing spectra into phases: `compression`, then `unmixing`, and `naming` what was found."""
