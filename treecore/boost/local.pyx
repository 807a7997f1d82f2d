"""Rows whose codes this process can address, in memory or in mapped files."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from treecore.boost.accumulate cimport GROUP, PACKED_ROWS, PACKED_STRIDE, Patch, add_pair, add_rows, unpack
from treecore.boost.gradients cimport Bin, Gradients
from treecore.boost.lists cimport RowLists, Span
from treecore.boost.rows cimport STRIDE, Ready, Rows
from treecore.codes cimport Codes, Entries
from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.memory cimport Scratch
from treecore.nodes cimport Nodes
from treecore.team cimport Task

cdef enum:
    LARGE_NODE = 2000    # rows; threads share a larger node by rows, and a smaller one by columns
    SERIAL_WORK = 6000   # in histogram updates; finishing a column counts as 400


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
    cdef Bin whole          # the node's sum, for a sparse table
    cdef Bin* partial       # (threads, narrow bins): zero between two nodes, like `words`
    cdef uint64_t* words    # (threads, GROUP, PACKED_STRIDE)
    cdef uint8_t* touched   # by thread: has it added to its partial histogram?

    def __init__(self, Codes table, RowLists lists, Gradients gradients):
        super().__init__(table, gradients.team)
        self.lists, self.gradients, self.memory = lists, gradients, Scratch()
        self.partial = <Bin*>self.memory.zeros(self.team.size * table.n_narrow * STRIDE, sizeof(Bin))
        self.words = <uint64_t*>self.memory.zeros(self.team.size * GROUP * PACKED_STRIDE, sizeof(uint64_t))
        self.touched = <uint8_t*>self.memory.zeros(self.team.size, 1)

    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil:
        return self.lists.part(nodes, parent)

    cdef int fill(self, Py_ssize_t node, Bin* histogram, Ready ready, void* context) except -1 nogil:
        cdef Span span = self.lists.spans(node)[0]
        cdef Py_ssize_t n_narrow = self.table.n_narrow, n_wide = self.table.n_columns - n_narrow
        cdef bint together = (span.size + 400) * self.table.n_columns > SERIAL_WORK
        cdef Py_ssize_t threads = self.team.size if together else 1
        self.job = Job(
            self.lists.rows + span.start, span.size, 0, min(n_narrow, pieces(n_narrow, GROUP, threads)),
            histogram, ready, context,
        )
        if self.table.sparse:
            self.add_entries()
            self.job.n_groups = pieces(self.table.n_columns, 8 * GROUP, threads)
            self.team.run(sparse_group, <void*>self, self.job.n_groups, together)
            return 0
        cdef Task chunk = <Task>chunk_avx2 if avx2() else <Task>chunk_portable
        cdef Task group = <Task>group_avx2 if avx2() else <Task>group_portable
        if span.size > LARGE_NODE:
            self.job.n_chunks = pieces(span.size, PACKED_ROWS, min(threads, span.size // (LARGE_NODE // 2)))
            self.team.run(chunk, <void*>self, self.job.n_chunks, together)
        self.team.run(group, <void*>self, self.job.n_groups + n_wide, together)
        memset(self.touched, 0, self.team.size)
        return 0

    cdef void add_entries(self) noexcept nogil:
        """Sum the cells that a sparse table stores, and the node as a whole."""
        cdef Entries entries = self.table.row_entries
        cdef Py_ssize_t i, at
        cdef Bin slope
        memset(self.job.histogram, 0, self.n_bins * sizeof(Bin))
        self.whole = Bin(0, 0)
        for i in range(self.job.size):
            slope = self.gradients.rows[self.job.rows[i]]
            add_pair(&self.whole, slope)
            for at in range(entries.start[self.job.rows[i]], entries.start[self.job.rows[i] + 1]):
                add_pair(&self.job.histogram[self.offset[entries.index[at]] + entries.code[at]], slope)

    cdef inline void add_zeros(self, Py_ssize_t group, int thread) noexcept nogil:
        """The rest of the node has a zero."""
        cdef Py_ssize_t first = group * self.table.n_columns // self.job.n_groups, column, at
        cdef Py_ssize_t last = (group + 1) * self.table.n_columns // self.job.n_groups
        cdef Bin rest
        for column in range(first, last):
            rest = self.whole
            for at in range(self.offset[column], self.offset[column + 1]):
                rest.total -= self.job.histogram[at].total
                rest.mass -= self.job.histogram[at].mass
            add_pair(&self.job.histogram[self.offset[column] + self.table.zero_code[column]], rest)
        self.job.ready(self.job.context, first, last, thread)

    cdef inline Patch patch(self, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
        return Patch(
            self.table.by_row + first, self.table.n_narrow, last - first, self.job.rows, self.job.size,
            self.gradients.rows,
        )

    cdef inline Py_ssize_t n_codes(self, Py_ssize_t slot) noexcept nogil:
        """Rounded up to a whole number of vectors."""
        cdef Py_ssize_t column = self.column_of[slot]
        return (self.table.bins.axes[column].n_values + self.table.bins.axes[column].n_gaps + 3) & ~3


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
    cdef const uint32_t* codes = <const uint32_t*>self.table.stripes[self.column_of[slot]].data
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


cdef void sparse_group(void* self, Py_ssize_t group, int thread) noexcept nogil:
    (<LocalRows>self).add_zeros(group, thread)


cdef AVX2 chunk_avx2(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    add_chunk(<LocalRows>self, chunk, thread)


cdef PORTABLE chunk_portable(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    add_chunk(<LocalRows>self, chunk, thread)


cdef AVX2 group_avx2(void* self, Py_ssize_t group, int thread) noexcept nogil:
    finish_group(<LocalRows>self, group, thread)


cdef PORTABLE group_portable(void* self, Py_ssize_t group, int thread) noexcept nogil:
    finish_group(<LocalRows>self, group, thread)
