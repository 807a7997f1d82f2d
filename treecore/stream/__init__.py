"""Kernels of the tree that learns from a stream."""
