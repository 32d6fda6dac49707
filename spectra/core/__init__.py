"""What every layer shares: blocks of spectra, trees of arrays, estimators and their execution."""
