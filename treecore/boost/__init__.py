"""Gradients and their integer histograms."""
