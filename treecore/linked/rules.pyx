"""The layout and constants of an aggregate's record, for Python."""

import numpy as np

from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy

from treecore.draws cimport draw
from treecore.memory cimport address

DEEPEST = MOST_STEPS
FIRST_GAP = GAP_CODE
OTHER = OTHER_CODE
FUNCTIONS = ("count", "share", "sum", "mean", "min", "max", "std", "q25", "median", "q75", "distinct")
TESTS = ("between", "among", "not among")

CONDITION = np.dtype([("column", "i2"), ("test", "i2"), ("codes", "i2", MOST_LEVELS)])
RULE = np.dtype([
    ("table", "i2"), ("column", "i2"), ("functions", "i2", MOST_STEPS), ("direction", "i2"),
    ("n_conditions", "i2"), ("conditions", CONDITION, MOST_CONDITIONS),
])
assert RULE.itemsize == sizeof(Rule)


def first_equal(records):
    """For each of the C-contiguous `records`, the position of the first that equals it."""
    cdef const Rule* rules = <const Rule*>address(records)
    cdef Py_ssize_t i, size = len(records)
    cdef uint64_t word, at, last = (2 << len(records).bit_length()) - 1
    cdef int32_t[::1] slots = np.full(last + 1, -1, np.int32)
    found = np.empty(size, np.int32)
    cdef int32_t[::1] out = found
    cdef size_t part
    with nogil:
        for i in range(size):
            at = 0
            for part in range(sizeof(Rule) // 8):
                memcpy(&word, <const char*>(rules + i) + 8 * part, 8)
                at += draw(word, part)
            at &= last
            while slots[at] >= 0 and memcmp(rules + slots[at], rules + i, sizeof(Rule)):
                at = (at + 1) & last
            if slots[at] < 0:
                slots[at] = i
            out[i] = slots[at]
    return found
