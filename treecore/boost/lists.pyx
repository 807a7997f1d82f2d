"""Which rows are in which node of the tree being boosted. Each node's rows ascend."""

import numpy as np

from libc.string cimport memcpy, memset

from treecore.boost.accumulate cimport AHEAD
from treecore.codes cimport code_at
from treecore.cpu cimport AVX2, PORTABLE, avx2, count_bits, prefetch
from treecore.draws cimport draw_uniform
from treecore.memory cimport address
from treecore.nodes cimport Node
from treecore.split.room cimport mark_left
from treecore.team cimport Task


cdef extern from "platform.h" nogil:
    void permute_avx2 "tc_permute_avx2"(const uint32_t*, const uint8_t*, uint32_t*, uint32_t*)

SPARE_ROWS = AHEAD

# For each set of sides that eight rows can take: the left rows ascending, then the right ones descending.
cdef uint8_t ORDERS[256][8]
cdef int mask
for mask in range(256):
    ORDERS[mask] = [i for i in range(8) if mask >> i & 1] + [i for i in range(7, -1, -1) if not mask >> i & 1]

cdef enum:
    CHUNK = 8192
    SCORES_PER_TASK = 1 << 15
    SEARCH_COST = 8  # of finding a thin column's cell in a row, against that of flagging one


cdef inline const uint32_t* first_from(const uint32_t* rows, Py_ssize_t size, int64_t row) noexcept nogil:
    """The first of some ascending rows that is at least `row`, or their end."""
    cdef Py_ssize_t half
    while size > 0:
        half = (size + 1) >> 1
        rows += half if rows[half - 1] < row else 0
        size -= half
    return rows


cdef inline Span chunk_of(const Parting* parting, Py_ssize_t chunk) noexcept nogil:
    cdef int64_t start = chunk * parting.span.size // parting.n_chunks
    return Span(parting.span.start + start, (chunk + 1) * parting.span.size // parting.n_chunks - start)


cdef inline void choose_sides(RowLists self, Span span, uint8_t* left) noexcept nogil:
    cdef Parting parting = self.parting
    cdef uint32_t* rows = self.rows + span.start
    cdef const uint8_t* marks = parting.marks
    cdef const uint8_t* codes = parting.stripe.data
    cdef const double* weights = self.weights
    cdef const uint32_t* positions = self.positions
    cdef Py_ssize_t i
    cdef uint32_t code, row
    if codes == NULL:
        for i in range(span.size):
            rows[i] = row = span.start + i
            left[i] = (weights == NULL or weights[row] > 0) & (
                parting.fraction == 1
                or draw_uniform(parting.seed, row if positions == NULL else positions[row]) < parting.fraction
            )
    elif parting.place >= 0:
        for i in range(span.size):
            code = self.table.thin.code_at(rows[i], parting.place)
            left[i] = (code <= parting.last_left) | marks[code]
    elif parting.stripe.step == 1 and parting.marked:
        for i in range(span.size):
            left[i] = marks[codes[rows[i]]]
    elif parting.stripe.step == 1:
        for i in range(span.size):
            left[i] = codes[rows[i]]
        for i in range(span.size):
            left[i] = left[i] <= <uint8_t>parting.last_left
    else:
        for i in range(span.size):
            prefetch(codes + rows[i + AHEAD] * parting.stripe.step)
            code = code_at(&parting.stripe, rows[i])
            left[i] = (code <= parting.last_left) | marks[code]


cdef inline void sort_out(RowLists self, Py_ssize_t chunk, bint permutes) noexcept nogil:
    """Copy a chunk to the spare list: the left rows from its front, the right ones from its back."""
    cdef Span span = chunk_of(&self.parting, chunk)
    cdef const uint32_t* rows = self.rows + span.start
    cdef uint32_t* front = self.spare + span.start
    cdef uint32_t* back = front + span.size - 1
    cdef uint8_t left[CHUNK]
    cdef Py_ssize_t i = 0, n_left = 0
    cdef uint64_t sides
    choose_sides(self, span, left)
    while permutes and i + 16 <= span.size:  # each store spills into the room still free between the two ends
        memcpy(&sides, left + i, 8)
        sides = sides * 0x0102040810204080ULL >> 56  # one bit from each byte
        permute_avx2(rows + i, ORDERS[sides], front + n_left, back + n_left - i - 7)
        n_left += count_bits(sides)
        i += 8
    while i < span.size:
        front[n_left] = back[n_left - i] = rows[i]
        n_left += left[i]
        i += 1
    self.lefts[chunk + 1] = n_left


cdef inline void copy_back(RowLists self, Py_ssize_t chunk) noexcept nogil:
    cdef Span span = chunk_of(&self.parting, chunk)
    cdef int64_t before = self.lefts[chunk], n_left = self.lefts[chunk + 1] - before, i
    cdef uint32_t* right = self.rows + span.start + self.lefts[self.parting.n_chunks] - before
    cdef const uint32_t* back = self.spare + span.start + span.size - 1
    memcpy(self.rows + self.parting.span.start + before, self.spare + span.start, n_left * sizeof(uint32_t))
    for i in range(span.size - n_left):
        right[i] = back[-i]


cdef AVX2 sort_out_avx2(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    sort_out(<RowLists>self, chunk, True)


cdef PORTABLE sort_out_portable(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    sort_out(<RowLists>self, chunk, False)


cdef AVX2 copy_back_avx2(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    copy_back(<RowLists>self, chunk)


cdef PORTABLE copy_back_portable(void* self, Py_ssize_t chunk, int thread) noexcept nogil:
    copy_back(<RowLists>self, chunk)


cdef void add_task(void* context, Py_ssize_t task, int thread) noexcept nogil:
    add_values(<RowLists>context, task * SCORES_PER_TASK)


cdef inline void add_values(RowLists self, int64_t first) noexcept nogil:
    """Every leaf's turn at one run of the scores, which stays in the cache meanwhile."""
    cdef const uint32_t* row
    cdef const uint32_t* end
    cdef double* scores = self.scores
    cdef double value
    cdef Py_ssize_t node, kind
    cdef Span span
    for node in range(self.root, self.root + self.by_node.size // 4):
        if self.nodes.at(node).child:
            continue
        value = self.values[node]
        for kind in range(2):
            span = self.spans(node)[kind]
            row = first_from(self.rows + span.start, span.size, first)
            end = first_from(self.rows + span.start, span.size, first + SCORES_PER_TASK)
            while row < end:
                scores[row[0]] += value
                row += 1


cdef class RowLists:
    """Works in `room`, a zeroed uint32 (2, rows + SPARE_ROWS); `room[0]` is the list that spans refer to.

    Rows of weight 0 are never learned from. Row i draws as row `positions[i]` of the whole table, or as i.
    """

    def __init__(self, Codes table, weights, room, positions, Team team):
        self.memory, self.table, self.team = Scratch(), table, team
        self.positions = <const uint32_t*>self.memory.hold(positions, np.uint32)
        self.weights = <const double*>self.memory.hold(weights, np.float64)
        self.rows = <uint32_t*>self.memory.hold(room, np.uint32)
        self.spare = self.rows + table.n_rows + AHEAD
        self.marks = <uint8_t*>self.memory.zeros(table.most_codes, 1)
        self.lefts = <int64_t*>self.memory.zeros(table.n_rows // CHUNK + 2, sizeof(int64_t))
        self.by_node = Growing(np.int64)
        self.flags = <uint8_t*>self.memory.zeros(0 if table.thin is None else table.n_rows, 1)

    def start(self, Py_ssize_t root, uint64_t seed, double fraction):
        """Begin the tree whose root will be node `root`, on a random `fraction` of the rows."""
        cdef int64_t n_rows = self.table.n_rows, learning = n_rows, row
        cdef uint32_t* rows = self.rows
        with nogil:
            self.root, self.by_node.size = root, 0
            self.by_node.extend(4)
            if fraction < 1 or self.weights != NULL:
                self.parting.stripe.data, self.parting.seed, self.parting.fraction = NULL, seed, fraction
                learning = self.cut(Span(0, n_rows))
            else:
                for row in range(n_rows):
                    rows[row] = row
            self.spans(root)[0], self.spans(root)[1] = Span(0, learning), Span(learning, n_rows - learning)

    cdef int64_t cut(self, Span span) noexcept nogil:
        """Part a span stably, and return the size of its left part."""
        cdef Py_ssize_t n_chunks = (span.size + CHUNK - 1) // CHUNK, chunk
        self.parting.span, self.parting.n_chunks = span, n_chunks
        self.team.run(<Task>sort_out_avx2 if avx2() else <Task>sort_out_portable, <void*>self, n_chunks, True)
        for chunk in range(n_chunks):
            self.lefts[chunk + 1] += self.lefts[chunk]
        self.team.run(<Task>copy_back_avx2 if avx2() else <Task>copy_back_portable, <void*>self, n_chunks, True)
        return self.lefts[n_chunks]

    cdef int part(self, Nodes nodes, Py_ssize_t parent) except -1 nogil:
        cdef const Node* node = nodes.at(parent)
        cdef Py_ssize_t slot = self.table.slot_of[node.feature], place = slot - self.table.n_dense, filled = 0
        cdef int64_t last_left = mark_left(node, self.table.axis(slot), nodes.subsets(), self.marks, 1)
        self.by_node.extend(max(0, 4 * (node.child + 2 - self.root) - self.by_node.size))
        self.parting.place, self.parting.last_left = place, last_left
        self.parting.stripe = self.table.stripes[slot] if place < 0 else Stripe(self.flags, 1, False)
        self.parting.marks, self.parting.marked = self.marks, node.gaps != 0 or last_left < 0
        if place < 0 and not self.parting.stripe.wide:
            filled = last_left + 1
        memset(self.marks, 1, filled)
        if place >= 0 and SEARCH_COST * node.count > self.table.thin.start[place + 1] - self.table.thin.start[place]:
            self.part_by_flags(parent, node.child)
        else:
            self.cut_spans(parent, node.child)
        mark_left(node, self.table.axis(slot), nodes.subsets(), self.marks, 0)
        memset(self.marks, 0, filled)
        return 0

    cdef void cut_spans(self, Py_ssize_t parent, Py_ssize_t child) noexcept nogil:
        cdef Py_ssize_t kind
        cdef int64_t n_left
        cdef Span span
        for kind in range(2):
            span = self.spans(parent)[kind]
            n_left = self.cut(span)
            self.spans(child)[kind] = Span(span.start, n_left)
            self.spans(child + 1)[kind] = Span(span.start + n_left, span.size - n_left)

    cdef void part_by_flags(self, Py_ssize_t parent, Py_ssize_t child) noexcept nogil:
        """Write a thin column out as bytes, 1 for right, 2 for left and 0 for its usual code, and part by those."""
        cdef Py_ssize_t place = self.parting.place, at
        cdef const uint64_t* cells = self.table.thin.by_column + self.table.thin.start[place]
        cdef Py_ssize_t size = self.table.thin.start[place + 1] - self.table.thin.start[place]
        cdef int64_t code = self.table.thin.usual[place], last_left = self.parting.last_left
        cdef uint8_t[3] sides = [(code <= last_left) | self.marks[code], 0, 1]
        for at in range(size):
            code = cells[at] >> 32
            self.flags[<uint32_t>cells[at]] = 1 + ((code <= last_left) | self.marks[code])
        self.parting.place, self.parting.marks, self.parting.marked = -1, sides, True
        self.cut_spans(parent, child)
        for at in range(size):
            self.flags[<uint32_t>cells[at]] = 0

    def learning_spans(self):
        """The start and the size of the learning rows of each node of the tree, from its root on."""
        return self.by_node.to_array().reshape(-1, 4).T[:2]

    def add(self, Nodes nodes, values, scores):
        """Add each leaf's entry of `values` (float64, by node) to the `scores` (float64) of its rows."""
        self.nodes, self.values, self.scores = nodes, <const double*>address(values), <double*>address(scores)
        with nogil:
            self.team.run(add_task, <void*>self, (self.table.n_rows + SCORES_PER_TASK - 1) // SCORES_PER_TASK, True)
