"""A model's tables and columns as the kernels read them, and which aggregates keep their directions."""

import numpy as np

from libc.stdint cimport int64_t

from treecore.linked.rules cimport (
    AMONG, BETWEEN, COUNT, DEVIATION, DISTINCT, GAP_CODE, MOST_CONDITIONS, MOST_LEVELS, MOST_STEPS, NO_COLUMN,
    NOT_AMONG, SHARE,
)
from treecore.memory cimport address

KINDS = ("ordered", "category", "age")


cdef class Layout:
    """Holds no rows. Threads may share it."""

    def __cinit__(self, parent, depth, owner, kind, direction, cuts):
        self.scratch = Scratch()
        self.n_tables, self.n_columns = len(parent), len(owner)
        self.parent = <const int16_t*>self.scratch.hold(parent, "i2")
        self.depth = <const int16_t*>self.scratch.hold(depth, "i2")
        self.owner = <const int16_t*>self.scratch.hold(owner, "i2")
        self.kind = <const uint8_t*>self.scratch.hold(kind, "u1")
        self.direction = <const int8_t*>self.scratch.hold(direction, "i1")
        self.cuts.start = <const int64_t*>self.scratch.hold(cuts.start, "i8")
        self.cuts.items = <const double*>self.scratch.hold(cuts.items, "f8")

    def directed(self, records):
        """A copy of the rules that keep every direction, each with its own direction set."""
        records = np.array(records)
        cdef Rule* rules = <Rule*>address(records)
        cdef Py_ssize_t i
        return records[np.array([self.direct(rules + i) for i in range(len(records))], bool)]

    def first_fault(self, records, const uint8_t[::1] n_gaps):
        """What is wrong with the first unsound rule, or None. `n_gaps` is the kinds of gap of each column."""
        cdef const Rule* rules = <const Rule*>address(records)
        cdef Py_ssize_t i
        for i in range(len(records)):
            fault = self._fault(rules + i, n_gaps)
            if fault is not None:
                return fault
        return None

    cdef str _fault(self, const Rule* rule, const uint8_t[::1] n_gaps):
        if not 0 <= rule.table < self.n_tables:
            return "an aggregate's table is out of range"
        if not 0 <= rule.n_conditions <= MOST_CONDITIONS:
            return "an aggregate's number of conditions is out of range"
        cdef int i, table, last = self.depth[rule.table]
        cdef const Condition* test
        for i in range(MOST_STEPS):
            if not 0 <= rule.functions[i] <= DISTINCT:
                return "an aggregate's function is out of range"
            if i < last and rule.functions[i] <= SHARE:
                return "a count has a nested aggregate"
        if rule.functions[last] <= SHARE:
            if rule.column != NO_COLUMN:
                return "a count has a column"
        elif not 0 <= rule.column < self.n_columns or self.owner[rule.column] != rule.table:
            return "an aggregate's column is out of range"
        for i in range(rule.n_conditions):
            test = &rule.conditions[i]
            table = rule.table
            if not 0 <= test.column < self.n_columns:
                return "a condition's column is out of range"
            while table > self.owner[test.column]:
                table = self.parent[table]
            if table != self.owner[test.column]:
                return "a condition is on another table"
            if not self._in_range(test, n_gaps[test.column]):
                return "a condition's test, levels or interval are out of range"
        cdef Rule directed = rule[0]
        if not self.direct(&directed) or directed.direction != rule.direction:
            return "an aggregate has a false direction"
        return None

    cdef bint _in_range(self, const Condition* test, int n_gaps) noexcept:
        cdef int i, low = test.codes[0], high = test.codes[1], n_cuts = self.n_cuts(test.column)
        if test.test == BETWEEN:
            if low >= GAP_CODE:
                return low == high and low < GAP_CODE + n_gaps and self.kind[test.column] != AGE
            return 0 <= low <= high <= n_cuts and self.kind[test.column] != CATEGORY
        for i in range(MOST_LEVELS):
            if not 0 <= test.codes[i] < n_cuts:
                return False
        return (test.test == AMONG or test.test == NOT_AMONG) and self.kind[test.column] == CATEGORY

    cdef bint direct(self, Rule* rule) noexcept nogil:
        """Set the rule's direction. False unless it moves one way with all the directed columns it reads."""
        cdef int i, way, last = self.depth[rule.table]
        cdef bint counts = rule.functions[last] == COUNT or rule.functions[last] == SHARE
        cdef const Condition* test
        rule.direction = 0 if rule.column == NO_COLUMN else self.direction[rule.column]
        for i in range(rule.n_conditions):
            test = &rule.conditions[i]
            if self.direction[test.column] == 0 or test.codes[0] >= GAP_CODE:
                continue
            way = (test.codes[0] > 0) - (test.codes[1] < self.n_cuts(test.column))
            way *= self.direction[test.column]
            if way == 0 or way == -rule.direction or not counts or self.owner[test.column] != rule.table:
                return False
            rule.direction = way
        for i in range(last + 1):
            if rule.direction and (rule.functions[i] == DEVIATION or rule.functions[i] == DISTINCT):
                return False
        return True
