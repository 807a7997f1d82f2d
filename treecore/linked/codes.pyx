"""The one-byte codes that conditions test."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int64_t, uint8_t

from treecore.linked.rules cimport GAP_CODE, OTHER_CODE
from treecore.memory cimport Scratch
from treecore.rule cimport Lists, gap_of


cdef enum:
    SPARE = 63  # the evaluator reads 64 codes at a time


def code_values(const floating[::1] values, cuts, missing_codes, bint category):
    """A code for each value, followed by spare bytes; and how many values have each code.

    A level's code is its position in `cuts`; an ordered value's is the number of `cuts` at or below it.
    """
    codes = np.zeros(len(values) + SPARE, np.uint8)
    frequencies = np.zeros(256, np.int64)
    cdef uint8_t[::1] out = codes
    cdef int64_t[::1] counts = frequencies
    cdef Scratch scratch = Scratch()
    cdef Lists gaps = Lists(
        <const int64_t*>scratch.hold([0, len(missing_codes)], "i8"), <const double*>scratch.hold(missing_codes, "f8")
    )
    cdef const double* padded = <const double*>scratch.hold(np.append(cuts, np.full(256, np.nan)), "f8")
    by_level = np.full(int(cuts.max(initial=0)) + 2 if category else 1, OTHER_CODE, np.uint8)
    if category:
        by_level[cuts.astype(np.intp)] = np.arange(len(cuts))
    cdef const uint8_t* level_codes = <const uint8_t*>scratch.hold(by_level, "u1")
    cdef size_t beyond = len(by_level) - 1
    cdef Py_ssize_t i, code, step
    cdef int gap
    with nogil:
        for i in range(values.shape[0]):
            gap = gap_of(&gaps, 0, values[i])
            if gap >= 0:
                code = GAP_CODE + gap
            elif category:
                code = level_codes[min(<size_t><int64_t>values[i], beyond)]
            else:
                code = 0
                for step in range(7, -1, -1):
                    code += <Py_ssize_t>(padded[code + (1 << step) - 1] <= values[i]) << step
            out[i] = code
            counts[code] += 1
    return codes, frequencies
