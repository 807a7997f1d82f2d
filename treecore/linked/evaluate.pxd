cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t

from treecore.keys cimport Keys
from treecore.linked.functions cimport Values
from treecore.linked.layout cimport Layout
from treecore.linked.rules cimport MOST_CONDITIONS, MOST_LEVELS, MOST_STEPS, Rule
from treecore.memory cimport Scratch


cdef struct Child:
    # A table whose rows are sorted by key, then by time.
    const int32_t* first  # by parent row: its children are first .. stop - 1
    const int32_t* stop  # for a main row, only those before its cutoff
    const double* time  # followed by spare ones; or NULL
    bint remembered  # are its aggregates likely to be asked for again?
    Py_ssize_t outsized  # a run this long is far longer than nearly all others


cdef struct Field:
    const void* values
    const uint8_t* codes  # followed by 63 spare bytes
    bint single  # float32 values, not float64


cdef struct Test:
    const uint8_t* codes
    int kind
    uint8_t wanted[MOST_LEVELS]


cdef struct Step:
    # One table's part of a rule, ready to run. A nested step is the next in memory.
    Child table
    Field field
    int function, source, n_tests
    bint cuts_off  # must the cutoff still be applied to the rows?
    bint timed  # does the result depend on the cutoff in any other way than through the rows seen?
    double youngest, oldest  # youngest <= age < oldest
    Test tests[MOST_CONDITIONS]
    uint64_t tag  # tells this rule and step from all others
    Values values
    Py_ssize_t holder  # the parent row that `values` belong to, or -1
    double held_at  # and the cutoff


cdef struct Answer:
    uint64_t tag
    int32_t first, stop
    double cutoff, value


cdef class Evaluator(Keys):
    cdef Scratch scratch
    cdef Layout layout
    cdef Child* tables
    cdef Field* fields
    cdef const double* cutoff  # by main row, or NULL
    cdef const Rule* rules
    cdef Step steps[MOST_STEPS]
    cdef Answer* answers
    cdef uint64_t last_answer, last_tag
    cdef bint wide

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil

    @cython.final
    cdef void apply(
        self, const Rule* rule, const uint32_t* rows, Py_ssize_t size, double* out, bint roughly
    ) noexcept nogil

    @cython.final
    cdef void _plan(self, const Rule* rule, uint64_t number) noexcept nogil

    @cython.final
    cdef double _recall(self, Step* step, Py_ssize_t parent, double cutoff) noexcept nogil
