"""Estimates with standard errors, among many controls: what `infer` runs."""
