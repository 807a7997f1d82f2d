"""Counting the pairs of rows in which one dominates the other, with no rows-by-rows matrix."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint64_t

from treecore.cpu cimport AVX2, PORTABLE, avx2

cdef enum:
    TILE = 256
    COLUMNS_PER_LOOK = 8


cdef struct Tile:
    # Up to TILE consecutive rows of `ranks`, and their counts.
    const int32_t* ranks
    Py_ssize_t size, n_rows, n_columns
    int32_t comparable[TILE]
    int32_t clashing[TILE]


cdef inline void compare(Tile* tile, const int32_t* other, int32_t* totals) noexcept nogil:
    """Count one row, whose ranks are `n_rows` apart from `other` on, against the tile."""
    # Differences are gathered by OR, so the sign bit says whether any was negative.
    cdef int32_t lower[TILE]
    cdef int32_t higher[TILE]
    cdef const int32_t* own
    cdef int32_t rank, related, clashes, n_related = 0, n_clashes = 0, both
    cdef Py_ssize_t i, j, size = tile.size
    for i in range(size):
        lower[i] = higher[i] = 0
    for j in range(1, tile.n_columns):
        own, rank = tile.ranks + j * tile.n_rows, other[j * tile.n_rows]
        for i in range(size):
            lower[i] |= own[i] - rank
            higher[i] |= rank - own[i]
        if j % COLUMNS_PER_LOOK == 0:
            both = -1
            for i in range(size):
                both &= lower[i] & higher[i]
            if both < 0:
                return
    own, rank = tile.ranks, other[0]
    for i in range(size):
        related = (lower[i] & higher[i]) >= 0
        clashes = ((~lower[i] & (own[i] - rank)) | (~higher[i] & (rank - own[i]))) < 0
        tile.comparable[i] += related
        tile.clashing[i] += clashes
        n_related += related
        n_clashes += clashes
    totals[0] += n_related
    totals[1] += n_clashes


cdef AVX2 compare_avx2(Tile* tile, const int32_t* other, int32_t* totals) noexcept nogil:
    compare(tile, other, totals)


cdef PORTABLE compare_portable(Tile* tile, const int32_t* other, int32_t* totals) noexcept nogil:
    compare(tile, other, totals)


def count_pairs(const int32_t[:, ::1] ranks, Py_ssize_t start, Py_ssize_t stop, const int32_t[::1] others):
    """Compare the rows `start:stop` with the rows `others`. A row is comparable with itself.

    `ranks` is (1 + columns, rows): the target, then the columns, each rising with it.
    Returns the (comparable, clashing) counts for each row of `start:stop`, and for each of `others`.
    """
    by_row, by_other = np.zeros((stop - start, 2), np.int32), np.zeros((len(others), 2), np.int32)
    cdef int32_t[:, ::1] own = by_row, totals = by_other
    cdef Tile tile
    cdef Py_ssize_t i, first = start
    tile.n_columns, tile.n_rows = ranks.shape[0], ranks.shape[1]
    with nogil:
        while first < stop:
            tile.ranks, tile.size = &ranks[0, first], min(stop - first, <Py_ssize_t>TILE)
            for i in range(tile.size):
                tile.comparable[i] = tile.clashing[i] = 0
            for i in range(others.shape[0]):
                if avx2():
                    compare_avx2(&tile, &ranks[0, others[i]], &totals[i, 0])
                else:
                    compare_portable(&tile, &ranks[0, others[i]], &totals[i, 0])
            for i in range(tile.size):
                own[first - start + i, 0], own[first - start + i, 1] = tile.comparable[i], tile.clashing[i]
            first += tile.size
    return by_row, by_other


def count_sparse_pairs(
    const int32_t[::1] target, const int64_t[::1] ends, const int32_t[::1] columns, const int32_t[::1] ranks,
    const uint64_t[:, ::1] signs, Py_ssize_t start, Py_ssize_t stop, const int32_t[::1] others,
):
    """`count_pairs` for ranks that are mostly 0. Row r has the others at `ends[r]:ends[r + 1]`, by column.

    `signs` is (rows, 2). A column has one bit, which it shares: set in the first if its rank is positive, and
    in the second if it is negative. They show most pairs to be incomparable.
    """
    by_row, by_other = np.zeros((stop - start, 2), np.int32), np.zeros((len(others), 2), np.int32)
    cdef int32_t[:, ::1] own = by_row, totals = by_other
    cdef Py_ssize_t k, row, other, i, j
    cdef uint64_t up, down
    cdef bint lower, higher, mine, theirs, clashes
    cdef int32_t change
    with nogil:
        for k in range(others.shape[0]):
            other = others[k]
            up, down = signs[other, 0], signs[other, 1]
            for row in range(start, stop):
                lower = ((up & ~signs[row, 0]) | (signs[row, 1] & ~down)) != 0
                higher = ((signs[row, 0] & ~up) | (down & ~signs[row, 1])) != 0
                if lower & higher:
                    continue
                i, j = ends[row], ends[other]
                while not (lower and higher) and (i < ends[row + 1] or j < ends[other + 1]):
                    mine = j == ends[other + 1] or (i < ends[row + 1] and columns[i] <= columns[j])
                    theirs = i == ends[row + 1] or (j < ends[other + 1] and columns[j] <= columns[i])
                    change = (ranks[i] if mine else 0) - (ranks[j] if theirs else 0)
                    lower, higher, i, j = lower | (change < 0), higher | (change > 0), i + mine, j + theirs
                if not (lower and higher):
                    clashes = target[row] != target[other] and not (lower if target[row] < target[other] else higher)
                    own[row - start, 0] += 1
                    own[row - start, 1] += clashes
                    totals[k, 0] += 1
                    totals[k, 1] += clashes
    return by_row, by_other
