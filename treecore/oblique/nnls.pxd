from libc.stdint cimport int8_t

from treecore.memory cimport Scratch
from treecore.oblique.block cimport Block


cdef struct Term:
    Py_ssize_t column
    double sign         # the side of zero that the weight is held on
    double weight
    double target       # the weight that is best for the present terms, whatever its sign
    double reduced      # the response's coordinate along this term's row of the Cholesky factor
    double* gram        # the column's row of the Gram matrix


cdef class Nnls:
    cdef Scratch scratch
    cdef Block block        # the columns, then the response
    cdef int8_t* signs      # by column: -1, +1, or 0 for a free weight
    cdef Term* terms
    cdef Py_ssize_t n_terms, most_terms, stride
    cdef double* squares    # the Gram matrix's diagonal
    cdef double* products   # its row for the response
    cdef double* penalty
    cdef double* factor
    cdef double* slope      # each column's product with the residual
    cdef double* novelty    # each column's squared distance from the span of the terms

    cdef void solve(self, double l1, double noise) noexcept nogil
    cdef double explained(self) noexcept nogil
