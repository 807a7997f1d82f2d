from libc.stdint cimport int64_t

from treecore.boost.gradients cimport Bin
from treecore.codes cimport Codes
from treecore.nodes cimport Nodes
from treecore.team cimport Team

# Called, on any thread of the team, as soon as slots first..last of a histogram are complete.
ctypedef void (*Ready)(void* context, Py_ssize_t first, Py_ssize_t last, int thread) noexcept nogil


cdef enum:
    # Bins from one narrow column to the next. With 256, every column's first bins would share cache sets.
    STRIDE = 260


cdef class Rows:
    # A histogram has the bins of each of the table's slots. A thin column's hold its stored cells alone, and
    # the sums of those come last, from `offset[n_slots]` on. Where such a sum is zero, so are the bins.
    cdef readonly Py_ssize_t n_bins
    cdef Codes table
    cdef Team team
    cdef int64_t[::1] offset       # by slot: its first bin
    cdef Bin total(self, Py_ssize_t node) noexcept nogil
    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil
    cdef int fill(self, Py_ssize_t node, Bin* histogram, Ready ready, void* context) except -1 nogil
