"""Kernels over quantile functions."""
