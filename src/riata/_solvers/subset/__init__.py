"""Least squares on the best k features."""
