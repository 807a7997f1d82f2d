"""The table of nodes that growth writes, and that pruning and projection work on."""

import numpy as np

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from treecore.draws cimport draw
from treecore.rule cimport LEAF

cdef Node example
cdef Node[::1] example_view = <Node[:1]>&example
NODE = np.asarray(example_view).dtype


cdef class Nodes:
    """The nodes of any number of trees, which may interleave. For one thread at a time.

    Starts empty, or as a copy of what `to_arrays` gave.
    """

    def __cinit__(self, table=(), subset_start=(0,), subset_items=()):
        self.table = Growing(NODE)
        self.subset_start = Growing(np.int64)
        self.subset_items = Growing(np.float64)
        if len(table):
            self.table.append(table)
        self.subset_start.append(subset_start)
        self.subset_items.append(subset_items)

    def __len__(self):
        return self.table.size

    def gain(self, Py_ssize_t node):
        """The gain of the split that a node holds ready, or -1."""
        return self.at(node).gain if self.at(node).kind != LEAF else -1

    def rows_to_split(self, Py_ssize_t first, Py_ssize_t last):
        """The rows in those of the nodes `first:last` that hold a split."""
        cdef Py_ssize_t node, rows = 0
        for node in range(first, last):
            rows += self.at(node).count * (self.at(node).kind != LEAF)
        return rows

    def field(self, name, which):
        """A copy of one field of the nodes `which`."""
        view = PyMemoryView_FromMemory(self.table.data, self.table.size * sizeof(Node), PyBUF_READ)
        return np.array(np.frombuffer(view, NODE)[name][which])

    def to_arrays(self):
        """Copies of the nodes (a NODE array) and of the offsets and items of their category sets."""
        return self.table.to_array(), *self.subset_arrays()

    def subset_arrays(self):
        return self.subset_start.to_array(), self.subset_items.to_array()

    def absorb_subsets(self, Nodes other not None):
        """Move the category sets of `other` here, and return the new number of its first."""
        cdef Py_ssize_t first = self.subset_start.size - 1
        if other.subset_start.size > 1:
            self.subset_start.append(other.subset_start.to_array()[1:] + self.subset_items.size)
            self.subset_items.append(other.subset_items.to_array())
            other.subset_start.size, other.subset_items.size = 1, 0
        return first

    cdef Py_ssize_t add_root(self, uint64_t seed) except -1 nogil:
        if self.table.size == INT32_MAX:
            with gil:
                raise MemoryError("the trees have more than 2**31 nodes")
        cdef Node* node = <Node*>self.table.extend(1)
        memset(node, 0, sizeof(Node))
        node.parent, node.seed = -1, seed
        return self.table.size - 1

    cdef Py_ssize_t add_children(self, Py_ssize_t parent) except -1 nogil:
        """Append two empty children and return the left one. Earlier `Node` pointers become invalid."""
        cdef Py_ssize_t side, child = 0
        for side in range(2):
            child = self.add_root(draw(~self.at(parent).seed, side))
            self.at(child).parent = parent
            self.at(child).depth = self.at(parent).depth + 1
        self.at(parent).child = child - 1
        return child - 1

    cdef Py_ssize_t add_subset(self, const uint32_t* levels, Py_ssize_t size) except -1 nogil:
        """Store ascending levels and return the number of their set."""
        cdef double* items = <double*>self.subset_items.extend(size)
        cdef Py_ssize_t i
        for i in range(size):
            items[i] = levels[i]
        (<int64_t*>self.subset_start.extend(1))[0] = self.subset_items.size
        return self.subset_start.size - 2
