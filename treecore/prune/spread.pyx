"""What the rows of each node sum to, and how they spread. Runs are given as in `treecore.runs`."""

import numpy as np

from libc.math cimport fabs, log
from libc.stdint cimport int32_t, int64_t, uint32_t


def run_losses(
    const int64_t[:] start, const int64_t[:] count, const uint32_t[::1] rows, const double[::1] weights,
    const double[:, ::1] values, const double[:, ::1] centres, str criterion,
):
    """Each run's weighted sum of squared errors, absolute errors or half Poisson deviances."""
    result = np.zeros(start.shape[0])
    cdef double[::1] losses = result
    cdef bint absolute = criterion == "absolute_error", poisson = criterion == "poisson"
    cdef Py_ssize_t run, i, k
    cdef double value, centre, loss, total
    with nogil:
        for run in range(start.shape[0]):
            total = 0
            for i in range(start[run], start[run] + count[run]):
                for k in range(values.shape[1]):
                    value, centre = values[rows[i], k], centres[run, k]
                    if poisson:
                        loss = centre - value + (value * log(value / centre) if value else 0)
                    else:
                        loss = fabs(value - centre) if absolute else (value - centre) * (value - centre)
                    total += weights[i] * loss
            losses[run] = total
    return result


def sum_upwards(const int32_t[:] child, double[:, :] by_node):
    """Give each split the sum of its children's rows of `by_node`. Children come after their parents."""
    cdef Py_ssize_t node, k
    with nogil:
        for node in range(child.shape[0] - 1, -1, -1):
            for k in range(by_node.shape[1] if child[node] else 0):
                by_node[node, k] = by_node[child[node], k] + by_node[child[node] + 1, k]


def merge_up(const int32_t[::1] child, const double[::1] weight, double[:, ::1] means, double[::1] squares):
    """From the leaves' means and sums of squares about them, fill in those of the splits."""
    cdef Py_ssize_t node, left, k
    cdef double share, step
    with nogil:
        for node in range(child.shape[0] - 1, -1, -1):
            left = child[node]
            if not left:
                continue
            share = weight[left + 1] / (weight[left] + weight[left + 1])
            squares[node] = squares[left] + squares[left + 1]
            for k in range(means.shape[1]):
                step = means[left + 1, k] - means[left, k]
                means[node, k] = (1 - share) * means[left, k] + share * means[left + 1, k]
                squares[node] += weight[left] * share * step * step
