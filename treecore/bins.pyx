"""From values to bin codes, for growth and for block prediction."""

import numpy as np

from treecore.columns cimport read
from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.memory cimport address
from treecore.rule cimport gap_of

cdef enum:
    LANES = 8  # searches in flight at once, to hide the latency of each step
    FEW_EDGES = 16
    FEW_LANES = 32
    MANY_EDGES = 4096
    MANY_AXES = 256  # more are coded a tile at a time, whose edges stay in the cache
    TILE = 64


cdef inline void search(const Axis* axis, const double* values, uint32_t* out) noexcept nogil:
    """For LANES values, the number of edges below each."""
    cdef const double* edges = axis.edges
    cdef Py_ssize_t at[LANES]
    cdef Py_ssize_t lane, half, size = axis.n_values
    for lane in range(LANES):
        at[lane] = 0
    while size > 1:
        half = size >> 1
        for lane in range(LANES):
            at[lane] = at[lane] + half if values[lane] > edges[at[lane] + half - 1] else at[lane]
        size -= half
    for lane in range(LANES):
        out[lane] = <uint32_t>at[lane]


cdef inline void search_far(const Axis* axis, const double* values, Py_ssize_t count, uint32_t* out) noexcept nogil:
    """The same for a whole block, a step at a time: among edges too many for the cache, the misses overlap."""
    cdef const double* edges = axis.edges
    cdef uint32_t half, size = axis.n_values
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = 0
    while size > 1:
        half = size >> 1
        for i in range(count):
            out[i] += half * (values[i] > edges[out[i] + half - 1])
        size -= half


cdef inline void count_edges(const Axis* axis, const double* values, uint32_t* out) noexcept nogil:
    """The same for FEW_LANES values, by comparing each with every edge."""
    cdef int64_t below[FEW_LANES]
    cdef Py_ssize_t lane, edge
    for lane in range(FEW_LANES):
        below[lane] = 0
    for edge in range(<Py_ssize_t>axis.n_values - 1):
        for lane in range(FEW_LANES):
            below[lane] += values[lane] > axis.edges[edge]
    for lane in range(FEW_LANES):
        out[lane] = <uint32_t>below[lane]


cdef inline void code_values(Axis axis, const double* values, Py_ssize_t size, uint32_t* out, bint wide) noexcept nogil:
    cdef double value, levels = axis.n_values
    cdef Py_ssize_t i
    if axis.unordered:
        for i in range(size):
            value = values[i] if values[i] < levels else levels
            out[i] = <int32_t>(value if value >= 0 else levels)
        return
    if wide and axis.n_values <= FEW_EDGES:
        for i in range((size + FEW_LANES - 1) // FEW_LANES):
            count_edges(&axis, values + i * FEW_LANES, out + i * FEW_LANES)
    elif axis.n_values > MANY_EDGES:
        search_far(&axis, values, size, out)
    else:
        for i in range((size + LANES - 1) // LANES):
            search(&axis, values + i * LANES, out + i * LANES)
    for i in range(size):
        out[i] = out[i] if values[i] == values[i] else axis.n_values


cdef AVX2 code_values_avx2(const Axis* axis, const double* values, Py_ssize_t size, uint32_t* out) noexcept nogil:
    code_values(axis[0], values, size, out, True)


cdef PORTABLE code_values_portable(
    const Axis* axis, const double* values, Py_ssize_t size, uint32_t* out
) noexcept nogil:
    code_values(axis[0], values, size, out, False)


cdef class Bins:
    """One axis of codes per entry of `columns`. Threads may share it.

    Axis i has `n_levels[i]` unordered levels or, if that is 0, the bins that end at `edges[i]`.
    `codes` lists each column's missing-value codes.
    """

    def __init__(self, const int64_t[::1] columns, const int64_t[::1] n_levels, edges, codes):
        self.memory = Scratch()
        self.size = len(columns)
        self.axes = <Axis*>self.memory.zeros(self.size, sizeof(Axis))
        self.codes = hold_lists(self.memory, codes)
        cdef Lists all_edges = hold_lists(self.memory, edges)
        cdef Axis* axis
        cdef Py_ssize_t i
        for i in range(self.size):
            axis = &self.axes[i]
            axis.column = columns[i]
            axis.unordered = n_levels[i] > 0
            axis.n_values = n_levels[i] if axis.unordered else all_edges.start[i + 1] - all_edges.start[i]
            axis.n_gaps = 1 + self.codes.start[axis.column + 1] - self.codes.start[axis.column]
            axis.edges = all_edges.items + all_edges.start[i]

    cdef void encode(
        self, Columns columns, Py_ssize_t axis, Py_ssize_t start, Py_ssize_t size, uint32_t* out
    ) noexcept nogil:
        """Code up to BIN_BLOCK rows. `out` has room for BIN_BLOCK."""
        cdef double values[BIN_BLOCK]
        read(&columns.columns[self.axes[axis].column], start, size, values)
        self.code(&self.axes[axis], values, size, out)

    cdef void code(self, const Axis* own, double* values, Py_ssize_t size, uint32_t* out) noexcept nogil:
        cdef Py_ssize_t i
        cdef int gap
        for i in range(size, (size + FEW_LANES - 1) & -FEW_LANES):
            values[i] = 0
        if avx2():
            code_values_avx2(own, values, size, out)
        else:
            code_values_portable(own, values, size, out)
        if own.n_gaps > 1:
            for i in range(size):
                gap = gap_of(&self.codes, own.column, values[i])
                out[i] = out[i] if gap < 0 else own.n_values + gap

    def code_runs(self, const int64_t[::1] axes, const int64_t[::1] start, const double[::1] values):
        """The uint32 codes of `values`, of which `start[i]:start[i + 1]` lie on axis `axes[i]`."""
        result = np.empty(values.shape[0] + BIN_BLOCK, np.uint32)
        cdef uint32_t[::1] out = result
        cdef double block[BIN_BLOCK]
        cdef Py_ssize_t axis, first, size, i
        with nogil:
            for axis in range(axes.shape[0]):
                first = start[axis]
                while first < start[axis + 1]:
                    size = min(<Py_ssize_t>BIN_BLOCK, start[axis + 1] - first)
                    for i in range(size):
                        block[i] = values[first + i]
                    self.code(&self.axes[axes[axis]], block, size, &out[first])
                    first += size
        return result[:values.shape[0]]

    def write(self, Columns columns, Py_ssize_t start, Py_ssize_t stop, axes, by_row, by_column, Py_ssize_t to):
        """Code rows `start:stop` of `columns` on `axes` (int64), as the rows from `to` of the tables given.

        `by_row` is uint8 (rows, axes) or None. `by_column` is uint8 or uint32 (axes, rows) or None.
        """
        cdef const int64_t* chosen = <const int64_t*>address(axes)
        cdef Py_ssize_t n_axes = len(axes), j, i, size
        cdef uint8_t* rows = NULL if by_row is None else <uint8_t*>address(by_row)
        cdef char* stripes = NULL if by_column is None else <char*>address(by_column)
        cdef Py_ssize_t length = 0 if by_column is None else by_column.shape[1]
        cdef bint wide = by_column is not None and by_column.itemsize == 4
        cdef Py_ssize_t block = BIN_BLOCK // 4 if 64 <= n_axes <= MANY_AXES else BIN_BLOCK
        cdef Py_ssize_t tile = n_axes if n_axes <= MANY_AXES else TILE, first = 0, row, at
        cdef uint32_t codes[BIN_BLOCK]
        with nogil:
            while first < n_axes:
                row = start
                while row < stop:
                    size, at = min(block, stop - row), to + row - start
                    for j in range(first, min(first + tile, n_axes)):
                        if tile == n_axes:
                            columns.fetch(row + size, size, j, n_axes)
                        self.encode(columns, chosen[j], row, size, codes)
                        if rows != NULL:
                            for i in range(size):
                                rows[(at + i) * n_axes + j] = <uint8_t>codes[i]
                        if wide:
                            for i in range(size):
                                (<uint32_t*>stripes)[j * length + at + i] = codes[i]
                        elif stripes != NULL:
                            narrow(codes, size, <uint8_t*>stripes + j * length + at)
                    row += size
                first += tile
