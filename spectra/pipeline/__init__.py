"""Recipes, and carrying them out."""
