# A node's rows as a small dense matrix, laid out so that every loop over it runs across columns. No sum is
# reordered, so the AVX2 and the portable copy give the same bits.

cdef extern from "lanes.h" nogil:
    # Four doubles at once. Cython takes them for one, so their arithmetic needs no intrinsics.
    ctypedef double Lanes "tc_lanes"
    Lanes spread "tc_spread"(double)
    Lanes magnitude "tc_magnitude"(Lanes)
    Lanes if_below "tc_if_below"(Lanes x, Lanes bound, Lanes then, Lanes otherwise)


cdef enum:
    LANES = 4


cdef struct Block:
    # Columns come in panels of LANES. A panel holds all its rows, one after another.
    double* cells
    Py_ssize_t n_rows, n_columns


cdef inline Py_ssize_t panels(Py_ssize_t n_columns) noexcept nogil:
    return (n_columns + LANES - 1) // LANES


cdef inline Lanes* panel(const Block* block, Py_ssize_t number) noexcept nogil:
    return <Lanes*>block.cells + number * block.n_rows


cdef inline double* column_of(const Block* block, size_t column) noexcept nogil:
    """The column's first cell. The next is LANES further on."""
    return <double*>panel(block, column // LANES) + column % LANES


cdef inline void gram_row(const Block* block, Py_ssize_t column, double* out) noexcept nogil:
    """The products of one column with every column."""
    cdef const double* own = column_of(block, column)
    cdef const Lanes* other
    cdef Lanes a, b, c, d  # four running sums hide the time that an addition takes
    cdef Py_ssize_t i, number, whole = block.n_rows & ~3
    for number in range(panels(block.n_columns)):
        other = panel(block, number)
        a = b = c = d = spread(0)
        for i in range(0, whole, 4):
            a += other[i] * own[LANES * i]
            b += other[i + 1] * own[LANES * (i + 1)]
            c += other[i + 2] * own[LANES * (i + 2)]
            d += other[i + 3] * own[LANES * (i + 3)]
        for i in range(whole, block.n_rows):
            a += other[i] * own[LANES * i]
        (<Lanes*>out)[number] = (a + b) + (c + d)


cdef inline void gram_diagonal(const Block* block, double* out) noexcept nogil:
    cdef const Lanes* own
    cdef Lanes total
    cdef Py_ssize_t i, number
    for number in range(panels(block.n_columns)):
        own, total = panel(block, number), spread(0)
        for i in range(block.n_rows):
            total += own[i] * own[i]
        (<Lanes*>out)[number] = total


cdef inline void standardise(
    Block* block, const double* share, const double* root, double* means, double* scales
) noexcept nogil:
    """Replace each cell by (cell - mean) * scale * root[row], and a gap by 0.

    `share` is each row's part of the weight, and `root` its square root. The scale is the inverse of the
    column's range, which keeps every square finite, or 0 for a constant column. Infinities, and numbers so
    large that their differences could overflow, count as gaps.
    """
    cdef Lanes* own
    cdef Lanes size, low, high, total, present, mean, scale, zero = spread(0), huge = spread(1e300)
    cdef Py_ssize_t i, number
    for number in range(panels(block.n_columns)):
        own, low, high, total, present = panel(block, number), huge, -huge, zero, zero
        for i in range(block.n_rows):
            size = magnitude(own[i])
            total += if_below(size, huge, own[i], zero) * share[i]
            present += if_below(size, huge, spread(share[i]), zero)
            size = if_below(size, huge, own[i], huge)
            low = if_below(size, low, size, low)
            size = if_below(size, huge, size, -huge)
            high = if_below(high, size, size, high)
        mean = if_below(zero, present, total / present, zero)
        scale = if_below(spread(1e-300), high - low, spread(1) / (high - low), zero)
        for i in range(block.n_rows):
            own[i] = if_below(magnitude(own[i]), huge, (own[i] - mean) * scale * root[i], zero)
        (<Lanes*>means)[number], (<Lanes*>scales)[number] = mean, scale
