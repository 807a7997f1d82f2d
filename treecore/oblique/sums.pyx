"""The keys of stored oblique splits."""


cdef class SumKeys(Keys):
    """Rule i is sum i of `sums`. `codes` lists each column's missing-value codes. Threads may share it."""

    def __cinit__(self, sums, Columns columns not None, codes):
        self.scratch = Scratch()
        self.columns = columns
        self.codes.start = <const int64_t*>self.scratch.hold(codes.start, "i8")
        self.codes.items = <const double*>self.scratch.hold(codes.items, "f8")
        self.start = <const int64_t*>self.scratch.hold(sums.start, "i8")
        self.terms.column = <const int32_t*>self.scratch.hold(sums.column, "i4")
        self.terms.weight = <const double*>self.scratch.hold(sums.weight, "f8")
        self.terms.fill = <const double*>self.scratch.hold(sums.fill, "f8")

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        cdef Py_ssize_t at = self.start[rule]
        cdef Terms terms = Terms(
            self.start[rule + 1] - at, self.terms.column + at, self.terms.weight + at, self.terms.fill + at
        )
        evaluate(&terms, self.columns.columns, &self.codes, rows, size, out)
