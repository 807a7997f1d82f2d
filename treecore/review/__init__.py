"""Kernels that explain a fitted model and prove it monotone."""
