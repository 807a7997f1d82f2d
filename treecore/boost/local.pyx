"""Rows whose codes this process can address, in memory or in mapped files."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from treecore.boost.accumulate cimport AHEAD, GROUP, PACKED_ROWS, PACKED_STRIDE, Patch, add_pair, add_rows, unpack
from treecore.boost.gradients cimport Bin, Gradients
from treecore.boost.lists cimport RowLists, Span
from treecore.boost.rows cimport STRIDE, Ready, Rows
from treecore.codes cimport Codes
from treecore.cpu cimport AVX2, PORTABLE, avx2, prefetch
from treecore.memory cimport Scratch
from treecore.nodes cimport Nodes
from treecore.team cimport Task
from treecore.thin cimport Cell

cdef enum:
    LARGE_NODE = 2000    # rows; threads share a larger node by rows, and a smaller one by columns
    SERIAL_WORK = 6000   # in histogram updates; finishing a column counts as 400
    BIN_COST = 4         # a thin column's bin is scanned in every node, and its cell is added in a few


cdef struct Job:
    const uint32_t* rows
    Py_ssize_t size, n_chunks, n_groups
    Bin* histogram
    Ready ready
    void* context


cdef class LocalRows(Rows):
    """Histograms of the rows in `lists`, from the integers in `gradients`."""

    cdef RowLists lists
    cdef Gradients gradients
    cdef Scratch memory
    cdef Job job
    cdef Bin* partial       # (threads, narrow bins): zero between two nodes, like `words`
    cdef uint64_t* words    # (threads, GROUP, PACKED_STRIDE)
    cdef uint8_t* touched   # by thread: has it added to its partial histogram?
    # The thin columns are cut into bands, each the task of one thread.
    cdef Py_ssize_t n_bands
    cdef int64_t* band_start    # by band: its first place
    cdef const Cell** bounds    # (rows, bands): where each band's cells start in a row, and the last row's end

    def __init__(self, Codes table, RowLists lists, Gradients gradients):
        super().__init__(table, gradients.team)
        self.lists, self.gradients, self.memory = lists, gradients, Scratch()
        self.partial = <Bin*>self.memory.zeros(self.team.size * table.n_narrow * STRIDE, sizeof(Bin))
        self.words = <uint64_t*>self.memory.zeros(self.team.size * GROUP * PACKED_STRIDE, sizeof(uint64_t))
        self.touched = <uint8_t*>self.memory.zeros(self.team.size, 1)
        if table.n_slots > table.n_dense:
            self.cut_bands()

    cdef int cut_bands(self) except -1:
        """Bands of about equal cells and bins. Their bounds take no more memory than the cells, if that is much."""
        cdef Py_ssize_t n_rows = self.table.n_rows, n_dense = self.table.n_dense, band = 0, place, row
        cdef const int64_t* cells = self.table.thin.start
        cdef Py_ssize_t size = self.table.thin.size
        self.n_bands = max(1, min(<Py_ssize_t>self.team.size, max(cells[size], 1 << 22) // n_rows))
        self.band_start = <int64_t*>self.memory.zeros(self.n_bands + 1, sizeof(int64_t))
        self.bounds = <const Cell**>self.memory.zeros(n_rows * self.n_bands + 1, sizeof(Cell*))
        cdef double whole = cells[size] + BIN_COST * (self.offset[n_dense + size] - self.offset[n_dense]), before
        for place in range(size + 1):
            before = cells[place] + BIN_COST * (self.offset[n_dense + place] - self.offset[n_dense])
            while band < self.n_bands and before * self.n_bands >= (band + 1) * whole:
                band += 1
                self.band_start[band] = place
        for row in range(n_rows):
            for band in range(self.n_bands):
                self.bounds[row * self.n_bands + band] = self.table.thin.first_from(row, self.band_start[band])
        self.bounds[n_rows * self.n_bands] = self.table.thin.by_row + cells[size]
        return 0

    cdef Bin total(self, Py_ssize_t node) noexcept nogil:
        cdef Span span = self.lists.spans(node)[0]
        cdef Bin whole = Bin(0, 0)
        cdef Py_ssize_t i
        for i in range(span.start, span.start + span.size):
            add_pair(&whole, self.gradients.rows[self.lists.rows[i]])
        return whole

    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil:
        return self.lists.part(nodes, parent)

    cdef int fill(self, Py_ssize_t node, Bin* histogram, Ready ready, void* context) except -1 nogil:
        cdef Span span = self.lists.spans(node)[0]
        cdef Py_ssize_t n_narrow = self.table.n_narrow, n_wide = self.table.n_dense - n_narrow
        cdef bint together = (span.size + 400) * self.table.n_slots > SERIAL_WORK
        cdef Py_ssize_t threads = self.team.size if together else 1
        self.job = Job(
            self.lists.rows + span.start, span.size, 0, min(n_narrow, pieces(n_narrow, GROUP, threads)),
            histogram, ready, context,
        )
        cdef Task chunk = <Task>chunk_avx2 if avx2() else <Task>chunk_portable
        cdef Task group = <Task>group_avx2 if avx2() else <Task>group_portable
        if span.size > LARGE_NODE and n_narrow:
            self.job.n_chunks = pieces(span.size, PACKED_ROWS, min(threads, span.size // (LARGE_NODE // 2)))
            self.team.run(chunk, <void*>self, self.job.n_chunks, together)
        self.team.run(group, <void*>self, self.job.n_groups + n_wide, together)
        self.team.run(<Task>band_avx2 if avx2() else <Task>band_portable, <void*>self, self.n_bands, together)
        memset(self.touched, 0, self.team.size)
        return 0

    cdef inline Patch patch(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        return Patch(
            self.table.by_row + first, self.table.n_narrow, last - first, self.job.rows, self.job.size,
            self.gradients.rows,
        )

    cdef inline Py_ssize_t n_codes(self, Py_ssize_t slot) noexcept nogil:
        """Rounded up to a whole number of vectors."""
        return (self.table.axis(slot).n_values + self.table.axis(slot).n_gaps + 3) & ~3


cdef inline Py_ssize_t pieces(Py_ssize_t size, Py_ssize_t most, Py_ssize_t threads) noexcept nogil:
    """Into how many pieces of at most `most` to cut `size`, so that every thread gets as many."""
    return (size + most * threads - 1) // (most * threads) * threads


cdef inline void add_chunk(LocalRows self, Py_ssize_t chunk, int thread) noexcept nogil:
    """Add a part of a large node's rows to the thread's partial histogram."""
    cdef Py_ssize_t n_narrow = self.table.n_narrow, n_groups = pieces(n_narrow, GROUP, 1), group, first, last, slot
    cdef Py_ssize_t start = chunk * self.job.size // self.job.n_chunks
    cdef Bin* bins = self.partial + thread * n_narrow * STRIDE
    cdef uint64_t* words = self.words + thread * GROUP * PACKED_STRIDE
    cdef int count_bits = self.gradients.grid.count_bits
    cdef Patch patch
    self.touched[thread] = True
    for group in range(n_groups):
        first, last = group * n_narrow // n_groups, (group + 1) * n_narrow // n_groups
        patch = self.patch(first, last)
        patch.rows += start
        patch.size = (chunk + 1) * self.job.size // self.job.n_chunks - start
        if not self.gradients.grid.coarse:
            add_rows(patch, bins + first * STRIDE, False, 0)
            continue
        add_rows(patch, words, True, count_bits)
        for slot in range(first, last):
            unpack(words + (slot - first) * PACKED_STRIDE, bins + slot * STRIDE, self.n_codes(slot), count_bits)


cdef inline void merge_partials(LocalRows self, Py_ssize_t slot) noexcept nogil:
    cdef int64_t* sums = <int64_t*>(self.job.histogram + slot * STRIDE)
    cdef int64_t* own
    cdef Py_ssize_t i, thread, size = 2 * self.n_codes(slot)
    for thread in range(self.team.size):
        if self.touched[thread]:
            own = <int64_t*>(self.partial + (thread * self.table.n_narrow + slot) * STRIDE)
            for i in range(size):
                sums[i] += own[i]
                own[i] = 0


cdef inline void add_wide(LocalRows self, Py_ssize_t slot) noexcept nogil:
    cdef const uint32_t* codes = <const uint32_t*>self.table.stripes[slot].data
    cdef const uint32_t* rows = self.job.rows
    cdef const Bin* slopes = self.gradients.rows
    cdef Bin* bins = self.job.histogram + self.offset[slot]
    cdef Py_ssize_t i
    for i in range(self.job.size):
        add_pair(&bins[codes[rows[i]]], slopes[rows[i]])


cdef inline void finish_group(LocalRows self, Py_ssize_t group, int thread) noexcept nogil:
    """Complete a run of narrow columns, or one wide column, and hand it over while it is in the cache."""
    cdef Py_ssize_t n_narrow = self.table.n_narrow, n_groups = self.job.n_groups, slot
    cdef Py_ssize_t first = n_narrow + group - n_groups, last = first + 1
    if group < n_groups:
        first, last = group * n_narrow // n_groups, (group + 1) * n_narrow // n_groups
    for slot in range(first, last):
        memset(self.job.histogram + self.offset[slot], 0, self.n_codes(slot) * sizeof(Bin))
        if group >= n_groups:
            add_wide(self, slot)
        elif self.job.n_chunks:
            merge_partials(self, slot)
    if group < n_groups and not self.job.n_chunks:
        add_rows(self.patch(first, last), self.job.histogram + first * STRIDE, False, 0)
    self.job.ready(self.job.context, first, last, thread)


cdef inline void finish_band(LocalRows self, Py_ssize_t band, int thread) noexcept nogil:
    """Likewise a band of thin columns."""
    cdef Py_ssize_t first = self.band_start[band], last = self.band_start[band + 1], n_bands = self.n_bands, place, i
    cdef const int64_t* offset = &self.offset[self.table.n_dense]
    cdef Bin* bins = self.job.histogram
    cdef Bin* sums = bins + self.offset[self.table.n_slots]
    cdef const Cell** bounds = self.bounds + band
    cdef const uint32_t* rows = self.job.rows
    cdef const Bin* slopes = self.gradients.rows
    cdef const Cell* cell
    cdef const Cell* end
    cdef Bin slope
    for place in range(first, last):
        if sums[place].mass:
            sums[place] = Bin(0, 0)
            memset(bins + offset[place], 0, (offset[place + 1] - offset[place]) * sizeof(Bin))
    for i in range(self.job.size):
        prefetch(bounds + rows[i + AHEAD] * n_bands)
        prefetch(bounds[rows[i + AHEAD // 2] * n_bands])
        prefetch(slopes + rows[i + AHEAD // 2])
        cell, end, slope = bounds[rows[i] * n_bands], bounds[rows[i] * n_bands + 1], slopes[rows[i]]
        while cell < end:
            add_pair(bins + offset[cell.place] + cell.code, slope)
            add_pair(sums + cell.place, slope)
            cell += 1
    self.job.ready(self.job.context, self.table.n_dense + first, self.table.n_dense + last, thread)


cdef AVX2 band_avx2(void* self, Py_ssize_t band, int thread) noexcept nogil:
    finish_band(<LocalRows>self, band, thread)


cdef PORTABLE band_portable(void* self, Py_ssize_t band, int thread) noexcept nogil:
    finish_band(<LocalRows>self, band, thread)


cdef AVX2 chunk_avx2(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    add_chunk(<LocalRows>self, chunk, thread)


cdef PORTABLE chunk_portable(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    add_chunk(<LocalRows>self, chunk, thread)


cdef AVX2 group_avx2(void* self, Py_ssize_t group, int thread) noexcept nogil:
    finish_group(<LocalRows>self, group, thread)


cdef PORTABLE group_portable(void* self, Py_ssize_t group, int thread) noexcept nogil:
    finish_group(<LocalRows>self, group, thread)
