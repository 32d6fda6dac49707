"""Designed experiments: the effects of factors, and the variables behind them."""
