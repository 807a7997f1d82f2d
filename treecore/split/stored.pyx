"""A node's cells in the thin columns: a large node sifts each column, and a small one goes through its rows."""

from libc.stdint cimport UINT32_MAX
from libc.string cimport memcpy, memset

from treecore.thin cimport Cell

cdef enum:
    # In the time that sifting takes for one cell.
    TRANSPOSING_COST = 5
    COLUMN_COST = 20


cdef class Stored:
    """For a search that tries a `share` of the columns in each node. One per thread."""

    def __init__(self, ThinCodes thin, Py_ssize_t n_rows, double share):
        self.memory, self.thin, self.n_rows, self.next_base = Scratch(), thin, n_rows, 1
        cdef double sifting = share * (thin.n_cells + COLUMN_COST * thin.size)
        self.most_by_row = <Py_ssize_t>(sifting * n_rows / (TRANSPOSING_COST * thin.n_cells + n_rows))
        self.stamps = <uint32_t*>self.memory.zeros(n_rows, sizeof(uint32_t))
        self.cells = <uint64_t*>self.memory.zeros(thin.n_cells, sizeof(uint64_t))
        self.live = <uint32_t*>self.memory.zeros(thin.size + 1, sizeof(uint32_t))
        self.count = <uint32_t*>self.memory.zeros(thin.size, sizeof(uint32_t))
        self.end = <int64_t*>self.memory.zeros(thin.size, sizeof(int64_t))

    cdef void stamp(self) noexcept nogil:
        cdef Py_ssize_t i
        if self.next_base + self.size > UINT32_MAX:
            memset(self.stamps, 0, self.n_rows * sizeof(uint32_t))
            self.next_base = 1
        self.way, self.base, self.next_base = BY_COLUMN, self.next_base, self.next_base + self.size
        for i in range(self.size):
            self.stamps[self.rows[i]] = self.base + i

    cdef void transpose(self) noexcept nogil:
        cdef const int64_t* row_start = self.thin.row_start
        cdef const Cell* by_row = self.thin.by_row
        cdef uint32_t* count = self.count
        cdef uint32_t* live = self.live
        cdef int64_t* end = self.end
        cdef uint64_t* cells = self.cells
        cdef Py_ssize_t i, at, n_live = 0, filled = 0
        cdef Cell cell
        for i in range(self.n_live):
            count[live[i]] = 0
        for i in range(self.size):
            for at in range(row_start[self.rows[i]], row_start[self.rows[i] + 1]):
                live[n_live] = cell.place = by_row[at].place
                n_live += count[cell.place] == 0
                count[cell.place] += 1
        for i in range(n_live):
            end[live[i]] = filled
            filled += count[live[i]]
        for i in range(self.size):
            for at in range(row_start[self.rows[i]], row_start[self.rows[i] + 1]):
                cell = by_row[at]
                cells[end[cell.place]] = <uint64_t>cell.code << 32 | <uint64_t>i
                end[cell.place] += 1
        self.way, self.n_live = BY_ROW, n_live

    cdef Py_ssize_t read(self, Py_ssize_t place, uint64_t* items) noexcept nogil:
        """Write the node's cells as code << 32 | position, and count them. BY_COLUMN, they ascend."""
        cdef Py_ssize_t at, n = 0
        cdef uint32_t position, base, size = self.size
        cdef const uint64_t* by_column = self.thin.by_column
        cdef const uint32_t* stamps = self.stamps
        if self.way == UNREAD and self.size <= self.most_by_row:
            self.transpose()
        elif self.way == UNREAD:
            self.stamp()
        if self.way == BY_ROW:
            n = self.count[place]
            memcpy(items, self.cells + (self.end[place] - n if n else 0), n * sizeof(uint64_t))
            return n
        base = self.base
        for at in range(self.thin.start[place], self.thin.start[place + 1]):
            position = stamps[<uint32_t>by_column[at]] - base
            items[n] = by_column[at] >> 32 << 32 | position
            n += position < size
        return n
