"""Weakest-link pruning of one tree. `child` is each node's left child, after the node itself, or 0."""

import numpy as np

from libc.stdint cimport int32_t

from treecore.memory cimport Scratch


cdef struct Group:
    # A split and those below it that are pruned with it. Groups form skew heaps, the strongest on top.
    double gain
    double size
    double strength     # gain / size
    int32_t left        # 0 for none: the root is never in a heap
    int32_t right


cdef int32_t meld(Group* groups, int32_t a, int32_t b) noexcept nogil:
    cdef int32_t top = 0
    cdef int32_t* hook = &top
    while a and b:
        if groups[a].strength < groups[b].strength:
            a, b = b, a
        hook[0], hook = a, &groups[a].left
        groups[a].left, groups[a].right, a = 0, groups[a].left, groups[a].right
    hook[0] = a | b
    return top


def weakest_links(const int32_t[::1] child, const double[::1] gain):
    """The price per leaf at which each split stops paying for itself, or 0 for a leaf. O(n log n).

    No split's price is above its parent's.
    """
    cdef Scratch scratch = Scratch()
    cdef Py_ssize_t node, size = child.shape[0]
    cdef Group* groups = <Group*>scratch.zeros(size, sizeof(Group))
    cdef Group* own
    cdef int32_t below, side
    prices = np.zeros(size)
    cdef double[::1] price = prices
    with nogil:
        for node in range(size - 1, -1, -1):
            if not child[node]:
                continue
            own, side = &groups[node], child[node]
            own.gain, own.size, own.strength = gain[node], 1, gain[node]
            below = meld(groups, side if child[side] else 0, side + 1 if child[side + 1] else 0)
            while below and groups[below].strength > own.strength:
                own.gain += groups[below].gain
                own.size += groups[below].size
                own.strength = own.gain / own.size
                below = meld(groups, groups[below].left, groups[below].right)
            own.left, price[node] = below, own.strength if own.strength > 0 else 0
        for node in range(size):
            if child[node]:
                for side in range(child[node], child[node] + 2):
                    price[side] = min(price[side], price[node])
    return prices
