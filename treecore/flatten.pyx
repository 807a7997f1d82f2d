"""From the table that growth wrote to the flat model's node arrays."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from treecore.memory cimport Growing
from treecore.nodes cimport Node, Nodes
from treecore.rule cimport LEAF


def flatten(Nodes nodes, const int64_t[::1] roots):
    """Lay out what each root reaches, depth first with siblings side by side.

    Returns `source` (each flat node's index in `nodes`) and a dict of the arrays of `Trees`. Leaves are
    numbered in order through `feature`, and side tables are not renumbered.
    """
    cdef Py_ssize_t size = 0, tree, at, first, n_leaves = 0
    arrays = {
        name: np.zeros(len(nodes), dtype)
        for name, dtype in [
            ("source", np.int64), ("kind", np.uint8), ("feature", np.int32), ("child", np.int32),
            ("threshold", np.float64), ("gaps", np.uint16), ("weight", np.float64), ("gain", np.float32),
        ]
    }
    starts = np.zeros(roots.shape[0] + 1, np.int64)
    cdef int64_t[::1] source = arrays["source"], start = starts
    cdef uint8_t[::1] kind = arrays["kind"]
    cdef int32_t[::1] feature = arrays["feature"], child = arrays["child"]
    cdef double[::1] threshold = arrays["threshold"], weight = arrays["weight"]
    cdef uint16_t[::1] gaps = arrays["gaps"]
    cdef float[::1] gain = arrays["gain"]
    cdef Growing waiting = Growing(np.int64)
    cdef const Node* node
    with nogil:
        for tree in range(roots.shape[0]):
            first = at = size
            source[size] = roots[tree]
            size += 1
            while True:
                node = nodes.at(source[at])
                weight[at] = node.weight
                if node.child:
                    kind[at], feature[at], child[at] = node.kind, node.feature, size - first
                    threshold[at], gaps[at], gain[at] = node.threshold, node.gaps, min(node.gain, 1e38)
                    source[size], source[size + 1] = node.child, node.child + 1
                    (<int64_t*>waiting.extend(1))[0] = size + 1
                    at = size
                    size += 2
                elif waiting.size:
                    waiting.size -= 1
                    at = (<int64_t*>waiting.data)[waiting.size]
                else:
                    break
            start[tree + 1] = size
        for at in range(size):
            if kind[at] == LEAF:
                feature[at] = n_leaves
                n_leaves += 1
    if size < len(nodes):
        arrays = {name: array[:size].copy() for name, array in arrays.items()}
    return arrays.pop("source"), {"start": starts, **arrays}
