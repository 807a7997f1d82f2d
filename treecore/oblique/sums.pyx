"""The keys of stored oblique splits."""

from treecore.bins cimport hold_lists
from treecore.predict.stored cimport StoredCells


cdef class SumKeys(Keys):
    """Rule i is sum i of `sums`. `codes` lists each column's missing-value codes. For one thread at a time."""

    def __cinit__(self, sums, Columns columns not None, codes):
        self.scratch = Scratch()
        self.columns = columns
        self.codes = hold_lists(self.scratch, codes)
        self.start = <const int64_t*>self.scratch.hold(sums.start, "i8")
        self.terms.column = <const int32_t*>self.scratch.hold(sums.column, "i4")
        self.terms.weight = <const double*>self.scratch.hold(sums.weight, "f8")
        self.terms.fill = <const double*>self.scratch.hold(sums.fill, "f8")
        cdef Py_ssize_t j, width = len(codes)
        cdef StoredCells cells = columns if isinstance(columns, StoredCells) else None
        if cells is not None:
            zeros = <double*>self.scratch.zeros(2 * width, sizeof(double))
            self.sparse = SparseRows(cells.start, cells.column, cells.value, zeros, zeros + width)
        self.plain = len(codes.items) == 0
        for j in range(columns.n_columns):
            self.plain &= columns.columns[j].dtype == FLOAT64

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        cdef Py_ssize_t at = self.start[rule]
        cdef Terms terms = Terms(
            self.start[rule + 1] - at, self.terms.column + at, self.terms.weight + at, self.terms.fill + at
        )
        if self.sparse.start != NULL:
            evaluate_sparse(&terms, &self.sparse, NULL if self.plain else &self.codes, rows, size, out)
        elif self.plain and size == 1:  # as the walk asks
            out[0] = sum_of(&terms, self.columns.columns, NULL, rows[0])
        else:
            evaluate(&terms, self.columns.columns, &self.codes, rows, size, out)
