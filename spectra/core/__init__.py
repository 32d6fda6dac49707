"""What every layer shares: labelled samples, the engine that maps over them, and estimators."""
