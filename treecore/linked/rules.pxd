# One aggregate as a record of fixed size. Tables and columns are numbered as in the model's Linkage, and
# conditions test a column's one-byte codes: see treecore_py/linked/cuts.py.
from libc.stdint cimport int16_t


cdef enum:
    MOST_STEPS = 4  # tables between the main table and the aggregated column
    MOST_CONDITIONS = 4
    MOST_LEVELS = 6
    NO_COLUMN = -1


cdef enum:
    OTHER_CODE = 239  # a category's rare levels
    GAP_CODE = 240  # NaN; the k-th missing-value code is GAP_CODE + k


cdef enum:
    COUNT, SHARE, SUM, MEAN, MINIMUM, MAXIMUM, DEVIATION, LOWER_QUARTILE, MEDIAN, UPPER_QUARTILE, DISTINCT


cdef enum:
    BETWEEN  # codes[0] <= code <= codes[1]
    AMONG  # the code is one of `codes`, whose spare places repeat a member
    NOT_AMONG  # it is none of them, and no gap


cdef struct Condition:
    int16_t column
    int16_t test
    int16_t codes[MOST_LEVELS]


cdef struct Rule:
    int16_t table  # the innermost; its ancestors are the other steps
    int16_t column  # of that table
    int16_t functions[MOST_STEPS]  # of each step, outermost first
    int16_t direction
    int16_t n_conditions
    Condition conditions[MOST_CONDITIONS]  # each on the table of any step; those not in use are zero
