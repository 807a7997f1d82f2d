from libc.stdint cimport int64_t, uint32_t, uint64_t

from treecore.memory cimport Scratch


cdef struct Cell:
    uint32_t place, code   # a thin column's place is its position among the thin ones


cdef class ThinCodes:
    cdef readonly object columns   # by place
    cdef Scratch memory
    cdef Py_ssize_t size, n_cells
    cdef uint32_t* usual           # by place
    cdef int64_t* start            # by place, into `by_column`
    cdef uint64_t* by_column       # code << 32 | row, ascending within each column
    cdef int64_t* row_start        # into `by_row`
    cdef Cell* by_row              # by ascending place within each row

    cdef inline const Cell* first_from(self, Py_ssize_t row, Py_ssize_t place) noexcept nogil:
        """The row's first cell at or after `place`, or the end of its cells."""
        cdef const Cell* cells = self.by_row + self.row_start[row]
        cdef Py_ssize_t half, size = self.row_start[row + 1] - self.row_start[row]
        while size > 0:
            half = (size + 1) >> 1
            cells += half if cells[half - 1].place < place else 0
            size -= half
        return cells

    cdef inline uint32_t code_at(self, Py_ssize_t row, Py_ssize_t place) noexcept nogil:
        cdef const Cell* found = self.first_from(row, place)
        cdef bint stored = found < self.by_row + self.row_start[row + 1] and found.place == place
        return found.code if stored else self.usual[place]
