"""The training rows as bin codes, which both splitters read."""

import numpy as np

from treecore.bins cimport Axis


cdef class Codes:
    """What `Bins.write` wrote, with one axis per column. Threads may share it.

    The `narrow` columns are bytes in `by_row` (rows, narrow) and, unless it is None, in `by_column` too.
    The `wide` ones are uint32 in `words` (wide, rows). `thin` has the others that can be split, or is None.
    With `exact`, the edges of `bins` are the values seen.
    """

    def __init__(self, Bins bins, narrow, by_row, by_column, wide, words, ThinCodes thin, directions, bint exact):
        self.memory = Scratch()
        self.bins, self.thin, self.exact = bins, thin, exact
        self.n_rows, self.n_columns = len(by_row), bins.size
        column_of = np.concatenate([narrow, wide] if thin is None else [narrow, wide, thin.columns])
        slot_of = np.full(bins.size, NO_SLOT)
        slot_of[column_of] = np.arange(len(column_of))
        self.n_narrow, self.n_dense, self.n_slots = len(narrow), len(narrow) + len(wide), len(column_of)
        self.column_of = <const int32_t*>self.memory.hold(column_of, np.int32)
        self.slot_of = <const int32_t*>self.memory.hold(slot_of, np.int32)
        self.by_row = <const uint8_t*>self.memory.hold(by_row, np.uint8)
        self.directions = <const int8_t*>self.memory.hold(directions, np.int8)
        self.stripes = <Stripe*>self.memory.zeros(self.n_dense, sizeof(Stripe))
        cdef const uint8_t* stripes = <const uint8_t*>self.memory.hold(by_column, np.uint8)
        cdef const uint32_t* own_words = <const uint32_t*>self.memory.hold(words, np.uint32)
        cdef Py_ssize_t column, slot
        cdef Axis* axis
        for column in range(bins.size):
            axis = &bins.axes[column]
            self.most_codes = max(self.most_codes, axis.n_values + axis.n_gaps)
        for slot in range(self.n_dense):
            if slot >= self.n_narrow:
                self.stripes[slot] = Stripe(<const uint8_t*>(own_words + (slot - self.n_narrow) * self.n_rows), 4, True)
            elif stripes == NULL:
                self.stripes[slot] = Stripe(self.by_row + slot, self.n_narrow, False)
            else:
                self.stripes[slot] = Stripe(stripes + slot * self.n_rows, 1, False)

    cdef double threshold(self, Py_ssize_t column, uint32_t below, uint32_t above, uint32_t* last) noexcept nogil:
        """A threshold halfway between two codes. Writes the last code that it sends left."""
        cdef const double* edges = self.bins.axes[column].edges
        last[0] = below + (above - below - 1) // 2
        return between(edges[below], edges[above]) if self.exact else edges[last[0]]
