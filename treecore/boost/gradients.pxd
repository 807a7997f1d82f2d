from libc.stdint cimport int64_t

from treecore.memory cimport Scratch
from treecore.team cimport Team


cdef struct Bin:
    # Integer sums, which are the same in any order of addition.
    int64_t total    # of the negative gradients
    int64_t mass     # the hessians' sum above `count_bits` bits that count the rows


cdef struct Slope:
    double total, weight   # a row's negative gradient and its hessian


cdef struct Grid:
    # A real number times its scale, a power of two, is rounded to the integer that stands for it.
    double total_scale, weight_scale
    int count_bits
    bint coarse      # |total| <= 2**16 and hessian <= 2**11, so a few thousand rows sum in one word


cdef struct Tally:
    double top_total, top_weight
    int64_t magnitude, weight, squares
    int64_t padding[3]


cdef class Gradients:
    cdef readonly Py_ssize_t n_rows
    cdef Scratch memory
    cdef Team team
    cdef const double* y
    cdef const double* weights
    cdef double* scores
    cdef Py_ssize_t n_outputs
    cdef Bin* rows          # Slopes after `compute`, Bins after `quantise`
    cdef Grid grid
    cdef int loss
    cdef Py_ssize_t output
    cdef const double* settings
    cdef double* normalisers
    cdef double unit
    cdef Tally* tallies     # by thread
    cdef object held_settings, last_grid
    cdef bint steady        # the last two grids were the same
    cdef bint computing, quantising
    cdef void run(self, bint computing, bint quantising) noexcept nogil


cdef inline Grid read_grid(grid):
    return Grid(grid.total_scale, grid.weight_scale, grid.count_bits, grid.coarse)
