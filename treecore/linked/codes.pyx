"""The one-byte codes that conditions test."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int64_t, uint8_t

from treecore.linked.rules cimport GAP_CODE, OTHER_CODE
from treecore.memory cimport Scratch
from treecore.rule cimport Lists, find, gap_of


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
    cdef Lists lists = Lists(
        <const int64_t*>scratch.hold([0, len(cuts), len(cuts) + len(missing_codes)], "i8"),
        <const double*>scratch.hold(np.concatenate([cuts, missing_codes]), "f8"),
    )
    cdef const double* padded = <const double*>scratch.hold(np.append(cuts, np.full(256, np.nan)), "f8")
    cdef Py_ssize_t i, code, step, first_step = 1 << len(cuts).bit_length() >> 1
    cdef int gap
    with nogil:
        for i in range(values.shape[0]):
            gap = gap_of(&lists, 1, values[i])
            if gap >= 0:
                code = GAP_CODE + gap
            elif category:
                code = min(<size_t>find(&lists, 0, values[i]), <size_t>OTHER_CODE)
            else:
                code, step = 0, first_step
                while step:
                    code += step * (padded[code + step - 1] <= values[i])
                    step >>= 1
            out[i] = code
            counts[code] += 1
    return codes, frequencies
