"""A model's tables and columns as the kernels read them, and which aggregates keep their directions."""

import numpy as np

from libc.stdint cimport int64_t

from treecore.linked.rules cimport COUNT, DEVIATION, DISTINCT, GAP_CODE, NO_COLUMN, SHARE, Condition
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
