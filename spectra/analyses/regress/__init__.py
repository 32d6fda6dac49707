"""Regression on latent components."""
