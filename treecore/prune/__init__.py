"""Kernels for single trees: the order in which branches are pruned, and what each node would cost."""
