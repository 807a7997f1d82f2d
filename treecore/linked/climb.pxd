from libc.stdint cimport int16_t, uint32_t

from treecore.keys cimport Judge, KeySearch, Sample
from treecore.linked.evaluate cimport Evaluator
from treecore.linked.layout cimport Layout
from treecore.linked.moves cimport Choices, Dice
from treecore.linked.rules cimport Rule
from treecore.memory cimport Growing, Scratch


cdef struct Scored:
    double score
    const double* known  # its value for every main row, or NULL
    Rule rule


cdef class Climber(KeySearch):
    cdef Scratch scratch
    cdef Layout layout
    cdef Evaluator evaluator
    cdef Growing kept
    cdef int strategy, n_processes, n_climbs, n_steps, sample_size, n_tested
    cdef const Rule* processes
    cdef const int16_t* tested
    cdef Choices* choices  # by column
    cdef int16_t* shuffled  # `tested` in this node's order
    cdef int16_t* open  # the columns that the current climb may test
    cdef int n_open
    cdef Scored* peaks  # the best rule of each climb
    cdef double* keys
    cdef Sample sample
    cdef Dice dice

    cdef void _start(self, Judge judge) noexcept nogil
    cdef void _sample_structure(self) noexcept nogil
    cdef void _shuffle_columns(self) noexcept nogil
    cdef void _open_columns(self, int table) noexcept nogil
    cdef bint _improves(self, Judge judge, Rule* rule, Scored* best) noexcept nogil
    cdef bint _move(self, Rule* rule) noexcept nogil
    cdef Rule _neighbour(self, const Rule* rule) noexcept nogil
    cdef void _climb_randomly(self, Judge judge, Scored* peaks, int size) noexcept nogil
    cdef void _climb_steepest(self, Judge judge, Scored* peak) noexcept nogil
    cdef int _rank(self) noexcept nogil
