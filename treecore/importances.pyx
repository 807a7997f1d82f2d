"""The gain of a flat model's splits, column by column."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

from treecore.rule cimport LEAF, OBLIQUE, SUBSET


cdef enum:
    BLOCK = 1024


def gain_shares(trees, Py_ssize_t n_columns):
    """Each column's share of all the gain. What is left of 1 belongs to aggregates.

    An oblique split's gain is shared equally by its terms. No split may point beyond `n_columns`.
    """
    cdef const uint8_t[::1] kind = trees.kind
    cdef const int32_t[::1] feature = trees.feature, column = trees.sums.column
    cdef const float[::1] gain = trees.gain
    cdef const int64_t[::1] start = trees.sums.start
    result = np.zeros(n_columns)
    cdef double[::1] shares = result
    cdef Py_ssize_t splits[BLOCK]
    cdef Py_ssize_t block, n_splits, node, i, term, first, stop
    cdef double total = 0
    with nogil:
        for block in range((kind.shape[0] + BLOCK - 1) // BLOCK):
            n_splits = 0  # listed first, because no processor can foresee which nodes are leaves
            for node in range(block * BLOCK, min((block + 1) * BLOCK, kind.shape[0])):
                splits[n_splits] = node
                n_splits += kind[node] != LEAF
            for i in range(n_splits):
                node = splits[i]
                total += gain[node]
                if kind[node] <= SUBSET:
                    shares[feature[node]] += gain[node]
                elif kind[node] == OBLIQUE:
                    first, stop = start[feature[node]], start[feature[node] + 1]
                    for term in range(first, stop):
                        shares[column[term]] += <double>gain[node] / (stop - first)
        if total:
            for i in range(n_columns):
                if shares[i]:  # few are, in a wide table
                    shares[i] /= total
    return result
