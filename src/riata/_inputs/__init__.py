"""Reads and checks X, y and the options."""
