"""The columns that sums may use, stored row by row, because a node reads many columns of few rows."""

from treecore.cpu cimport prefetch
from treecore.oblique.block cimport LANES, column_of

cdef enum:
    ROWS_AHEAD = 16
    LINE_CELLS = 8


cdef class Table:
    """`data` is a (rows, columns) array, or a CSR array whose left-out cells are `absent`, by column.

    Every kind of gap is NaN. Threads may share it, if each has its own `place`: a zero for each column,
    which every method leaves so.
    """

    def __cinit__(self, data, absent=None):
        self.scratch = Scratch()
        self.n_rows, self.n_columns = data.shape
        self.values = <const double*>self.scratch.hold(data if absent is None else data.data, "f8")
        if absent is not None:
            self.row_start = <const int64_t*>self.scratch.hold(data.indptr, "i8")
            self.column = <const int32_t*>self.scratch.hold(data.indices, "i4")
            self.absent = <const double*>self.scratch.hold(absent, "f8")

    cdef Py_ssize_t drop_unstored(
        self, const uint32_t* rows, Py_ssize_t n_rows, int32_t* columns, Py_ssize_t n_columns, int32_t* place
    ) noexcept nogil:
        """Keep, in order, the `columns` in which `rows` store a cell, and count them. The rest are constant."""
        cdef Py_ssize_t j, kept = 0
        if self.row_start == NULL:
            return n_columns
        mark_stored(self, rows, n_rows, place, 1)
        for j in range(n_columns):
            columns[kept] = columns[j]
            kept += place[columns[j]]
        mark_stored(self, rows, n_rows, place, 0)
        return kept

    cdef void gather(
        self, const uint32_t* rows, const int32_t* columns, Py_ssize_t n_columns, Block* block, int32_t* place
    ) noexcept nogil:
        """Fill the block's first columns."""
        if self.row_start == NULL:
            gather_dense(self, rows, columns, n_columns, block[0])
        else:
            gather_sparse(self, rows, columns, n_columns, block[0], place)


cdef inline void mark_stored(
    Table self, const uint32_t* rows, Py_ssize_t n_rows, int32_t* marks, int32_t mark
) noexcept nogil:
    cdef Py_ssize_t i, at
    for i in range(n_rows):
        for at in range(self.row_start[rows[i]], self.row_start[rows[i] + 1]):
            marks[self.column[at]] = mark


cdef inline void gather_dense(
    Table self, const uint32_t* rows, const int32_t* columns, Py_ssize_t n_columns, Block block
) noexcept nogil:
    cdef const double* row
    cdef const double* ahead
    cdef double* cells
    cdef Py_ssize_t i, j, lane, number, whole = n_columns // LANES
    cdef bint narrow = self.n_columns < LINE_CELLS * n_columns  # a row has fewer cache lines than drawn cells
    for i in range(block.n_rows):
        row = self.values + rows[i] * self.n_columns
        ahead = self.values + rows[min(i + ROWS_AHEAD, block.n_rows - 1)] * self.n_columns
        for j in range(self.n_columns // LINE_CELLS + 1 if narrow else n_columns):
            prefetch(ahead + (LINE_CELLS * j if narrow else columns[j]))
        for number in range(whole):
            cells = column_of(&block, LANES * number) + LANES * i
            for lane in range(LANES):
                cells[lane] = row[columns[LANES * number + lane]]
        for j in range(LANES * whole, n_columns):
            column_of(&block, j)[LANES * i] = row[columns[j]]


cdef inline void gather_sparse(
    Table self, const uint32_t* rows, const int32_t* columns, Py_ssize_t n_columns, Block block,
    int32_t* place,
) noexcept nogil:
    cdef Py_ssize_t i, j, at
    for j in range(n_columns):
        place[columns[j]] = j + 1
        for i in range(block.n_rows):
            column_of(&block, j)[LANES * i] = self.absent[columns[j]]
    for i in range(block.n_rows):
        for at in range(self.row_start[rows[i]], self.row_start[rows[i] + 1]):
            j = place[self.column[at]]
            if j:
                column_of(&block, j - 1)[LANES * i] = self.values[at]
    for j in range(n_columns):
        place[columns[j]] = 0
