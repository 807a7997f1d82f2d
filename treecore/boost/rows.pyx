"""The seam between split search and the rows, wherever those are kept."""

import numpy as np

from treecore.bins cimport Axis


cdef class Rows:
    """`table` gives the columns' layout; it need not hold any rows."""

    def __init__(self, Codes table, Team team):
        self.table, self.team = table, team
        self.column_of = np.empty(table.n_columns, np.int64)
        self.offset = np.empty(table.n_columns + 1, np.int64)
        cdef Py_ssize_t column, slot
        cdef const Axis* axis
        for column in range(table.n_columns):
            self.column_of[table.place[column] + table.n_narrow * table.stripes[column].wide] = column
        for slot in range(table.n_columns):
            axis = &table.bins.axes[self.column_of[slot]]
            self.offset[slot] = self.n_bins
            self.n_bins += STRIDE if slot < table.n_narrow else (axis.n_values + axis.n_gaps + 7) & ~3
        self.offset[table.n_columns] = self.n_bins

    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil:
        """Send the rows of `parent` to the children that it has just been given."""

    cdef int fill(self, Py_ssize_t node, Bin* histogram, Ready ready, void* context) except -1 nogil:
        """Overwrite `histogram` with the node's, calling `ready` once for each slot."""
