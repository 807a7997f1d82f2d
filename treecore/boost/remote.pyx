"""The two ends of rows that another process keeps. Rules go out, and histograms come back without padding."""

import numpy as np

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from treecore.bins cimport Axis
from treecore.boost.accumulate cimport add_pair
from treecore.boost.gradients cimport Bin
from treecore.boost.rows cimport Ready, Rows
from treecore.codes cimport Codes
from treecore.memory cimport Scratch, address
from treecore.nodes cimport Node, Nodes
from treecore.rule cimport SUBSET, Lists
from treecore.team cimport Team


cdef inline Py_ssize_t count_codes(Rows rows, Py_ssize_t slot) noexcept nogil:
    cdef const Axis* axis = rows.table.axis(slot)
    return axis.n_values + axis.n_gaps


def rule_of(Nodes nodes, Py_ssize_t index):
    """The split that a node holds, as `Replica.split` takes it."""
    cdef const Node* node = nodes.at(index)
    cdef Lists subsets = nodes.subsets()
    cdef Py_ssize_t subset = <Py_ssize_t>node.threshold if node.kind == SUBSET else 0, i
    levels = [
        <uint32_t>subsets.items[i] for i in range(subsets.start[subset], subsets.start[subset + 1])
    ] if node.kind == SUBSET else []
    return node.kind, node.feature, node.code, node.gaps, levels


cdef class RemoteRows(Rows):
    """Calls `part(node)` for each split, and adds up the unpadded histograms that `fetch(node)` lists."""

    cdef object on_part, fetch

    def __init__(self, Codes table, Team team, part, fetch):
        super().__init__(table, team)
        self.on_part, self.fetch = part, fetch

    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil:
        with gil:
            self.on_part(parent)
        return 0

    cdef int fill(self, Py_ssize_t node, Bin* histogram, Ready ready, void* context) except -1 nogil:
        memset(histogram, 0, self.n_bins * sizeof(Bin))
        with gil:
            self.add_each(self.fetch(node), histogram)
        ready(context, 0, self.table.n_columns, 0)
        return 0

    cdef int add_each(self, parts, Bin* histogram) except -1:
        cdef const Bin* bins
        cdef Py_ssize_t slot, code
        cdef Scratch memory = Scratch()
        for part in parts:
            bins = <const Bin*>memory.hold(part, np.int64)
            for slot in range(self.table.n_columns):
                for code in range(count_codes(self, slot)):
                    add_pair(histogram + self.offset[slot] + code, bins[code])
                bins += count_codes(self, slot)
        return 0


cdef void ignore(void* context, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil:
    pass


cdef class Replica:
    """Follows a tree that is grown elsewhere, on `rows`. Its root is node 0."""

    cdef readonly Nodes nodes
    cdef Rows rows
    cdef Scratch memory
    cdef Bin* padded
    cdef Py_ssize_t n_codes

    def __init__(self, Rows rows):
        self.rows, self.memory = rows, Scratch()
        self.padded = <Bin*>self.memory.zeros(rows.n_bins, sizeof(Bin))
        cdef Py_ssize_t slot
        for slot in range(rows.table.n_columns):
            self.n_codes += count_codes(rows, slot)

    def plant(self):
        self.nodes = Nodes()
        self.nodes.add_root(0)

    def split(self, Py_ssize_t parent, rule):
        """Give `parent` the next two nodes as children, and send its rows to them."""
        cdef Node* node = self.nodes.at(parent)
        node.kind, node.feature, node.code, node.gaps, listed = rule
        levels = np.array(listed, np.uint32)
        if node.kind == SUBSET:
            node.threshold = self.nodes.add_subset(<const uint32_t*>address(levels), len(levels))
        with nogil:
            self.nodes.add_children(parent)
            self.rows.part(self.nodes, parent)

    def histograms(self, nodes):
        """The unpadded histogram of each of `nodes`: int64 (nodes, codes, 2)."""
        result = np.empty((len(nodes), self.n_codes, 2), np.int64)
        cdef Bin* bins = <Bin*>address(result)
        cdef Py_ssize_t node, slot, size
        for node in nodes:
            with nogil:
                self.rows.fill(node, self.padded, ignore, NULL)
                for slot in range(self.rows.table.n_columns):
                    size = count_codes(self.rows, slot)
                    memcpy(bins, self.padded + self.rows.offset[slot], size * sizeof(Bin))
                    bins += size
        return result
