"""The seam between split search and the rows, wherever those are kept."""

import numpy as np

from treecore.bins cimport Axis


cdef class Rows:
    """`table` gives the columns' layout; it need not hold any rows."""

    def __init__(self, Codes table, Team team):
        self.table, self.team = table, team
        self.offset = np.zeros(table.n_slots + 1, np.int64)
        cdef Py_ssize_t slot
        cdef const Axis* axis
        for slot in range(table.n_slots):
            axis = table.axis(slot)
            self.n_bins += STRIDE if slot < table.n_narrow else (axis.n_values + axis.n_gaps + 3) & ~3
            self.n_bins += 4 * (table.n_narrow <= slot < table.n_dense)
            self.offset[slot + 1] = self.n_bins
        self.n_bins += table.n_slots - table.n_dense

    cdef Bin total(self, Py_ssize_t node) noexcept nogil:
        """The sum of a node's rows. It is asked for only where the table has thin columns."""

    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil:
        """Send the rows of `parent` to the children that it has just been given."""

    cdef int fill(self, Py_ssize_t node, Bin* histogram, Ready ready, void* context) except -1 nogil:
        """Overwrite `histogram` with the node's, calling `ready` once for each slot."""
