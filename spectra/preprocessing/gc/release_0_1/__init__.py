"""How models that release 0.1.0 saved align and integrate new runs. Their answers must not change."""
