"""Kernels for single trees: the order in which branches are pruned, and linear leaves."""
