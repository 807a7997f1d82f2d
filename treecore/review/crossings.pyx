"""Finds the leaves that touch across a constrained split and are out of order.

A tree is monotone exactly when no step from one value of a constrained key to the next lowers it. Such a step
changes leaf only by crossing a split on that key, so under each of those splits the two sides are walked
together, over the inputs that they share.
"""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int64_t

from treecore.memory cimport Growing, Scratch
from treecore.review.box cimport Box, Extent
from treecore.review.flat cimport Flat
from treecore.rule cimport LEAF, SUBSET

cdef enum:
    STEPS_PER_CHECK = 1 << 20


cdef struct Range:
    double low, high


cdef struct Branch:
    # One side of a split, put off until the other has been walked.
    Py_ssize_t split
    Py_ssize_t lower, upper     # the nodes to go on with
    Py_ssize_t n_changes        # the box at the split


cdef class Crossings:
    """`directions` has -1, 0 or +1 for each key. `lows` and `highs` bound each row of the leaves' values.

    A search gives up once `expired()` is true. For one thread at a time.
    """

    cdef Scratch scratch
    cdef Flat flat
    cdef Box box
    cdef object expired
    cdef const int8_t* directions
    cdef const double* lows
    cdef const double* highs
    cdef Range* room
    cdef Range* ranges          # by node of the current tree: of the values below it
    cdef Branch* splits_due
    cdef Branch* pairs_due
    cdef Growing found
    cdef Py_ssize_t output, steps, wanted

    def __cinit__(self, space, directions, lows, highs, expired):
        self.scratch = Scratch()
        self.flat, self.box, self.expired = space.flat, Box(space), expired
        self.directions = <const int8_t*>self.scratch.hold(directions, "i1")
        self.lows = <const double*>self.scratch.hold(lows, "f8")
        self.highs = <const double*>self.scratch.hold(highs, "f8")
        self.room = <Range*>self.scratch.zeros(self.flat.n_nodes, sizeof(Range))
        self.splits_due = <Branch*>self.scratch.zeros(self.flat.depth + 1, sizeof(Branch))
        self.pairs_due = <Branch*>self.scratch.zeros(2 * self.flat.depth + 1, sizeof(Branch))

    def find(self, Py_ssize_t tree, Py_ssize_t most):
        """Up to `most` rows of (output, split, the leaf that should be lower, the other leaf).

        There are more than are returned only if `most` are, or if the time has run out.
        """
        cdef Py_ssize_t k
        self.found, self.wanted = Growing(np.int64), most
        self.ranges = self.room - self.flat.start[tree]
        with nogil:
            for k in range(self.flat.width):
                self.output = self.flat.output[tree] + k
                self.bound(tree, k)
                self.visit_splits(self.flat.start[tree])
        return self.found.to_array().reshape(-1, 4)

    cdef void bound(self, Py_ssize_t tree, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t node, at
        for node in range(self.flat.start[tree + 1] - 1, self.flat.start[tree] - 1, -1):
            if self.flat.kind[node] == LEAF:
                at = self.flat.feature[node] * self.flat.width + k
                self.ranges[node] = Range(self.lows[at], self.highs[at])
            else:
                at = self.flat.left[node]
                self.ranges[node].low = min(self.ranges[at].low, self.ranges[at + 1].low)
                self.ranges[node].high = max(self.ranges[at].high, self.ranges[at + 1].high)

    cdef int visit_splits(self, Py_ssize_t node) except -1 nogil:
        """Walk the splits that some input reaches, with the box of those inputs."""
        cdef Py_ssize_t n_due = 0
        cdef bint reached = True
        self.box.undo(0)
        while self.wanted > 0:
            if reached and self.ranges[node].low < self.ranges[node].high and self.flat.kind[node] != LEAF:
                if self.can_cross(node):
                    self.visit_pairs(node)
                self.splits_due[n_due] = Branch(node, 0, 0, self.box.n_changes)
                n_due += 1
                reached, node = self.box.narrow(node, True), self.flat.left[node]
            elif n_due == 0:
                break
            else:
                n_due -= 1
                self.box.undo(self.splits_due[n_due].n_changes)
                node = self.splits_due[n_due].split
                reached, node = self.box.narrow(node, False), self.flat.left[node] + 1
        return 0

    cdef inline bint can_cross(self, Py_ssize_t node) noexcept nogil:
        cdef Py_ssize_t key = self.flat.key(node)
        cdef Extent* extent = self.box.extents + key
        return (
            self.directions[key] != 0 and self.flat.kind[node] != SUBSET and self.box.below[node] < INFINITY
            and extent.low <= self.box.below[node] and self.box.above[node] <= extent.high
        )

    cdef int visit_pairs(self, Py_ssize_t split) except -1 nogil:
        """Walk both sides of `split`, skipping each pair of subtrees whose values are wholly in order."""
        cdef Py_ssize_t node, key = self.flat.key(split), n_due = 0, n_changes = self.box.n_changes
        cdef bint rising = self.directions[key] > 0, shared = True, on_lower
        cdef Py_ssize_t lower = self.flat.left[split] + (not rising), upper = self.flat.left[split] + rising
        cdef double before = self.box.below[split] if rising else self.box.above[split]
        cdef double after = self.box.above[split] if rising else self.box.below[split]
        cdef Branch due
        while self.wanted > 0:
            self.count_step()
            if shared:
                lower, upper = self.follow(lower, key, before), self.follow(upper, key, after)
                shared = self.ranges[lower].high > self.ranges[upper].low
            if shared and self.flat.kind[lower] == LEAF and self.flat.kind[upper] == LEAF:
                self.report(split, lower, upper)
                shared = False
            if shared:
                on_lower = self.opens_first(lower, upper)
                node = lower if on_lower else upper
                if on_lower:
                    lower = self.flat.left[node]
                else:
                    upper = self.flat.left[node]
                self.pairs_due[n_due] = Branch(
                    node, lower + on_lower, upper + (not on_lower), self.box.n_changes
                )
                n_due += 1
                shared = self.box.narrow(node, True)
            elif n_due == 0:
                break
            else:
                n_due -= 1
                due = self.pairs_due[n_due]
                self.box.undo(due.n_changes)
                shared, lower, upper = self.box.narrow(due.split, False), due.lower, due.upper
        self.box.undo(n_changes)
        return 0

    cdef inline Py_ssize_t follow(self, Py_ssize_t node, Py_ssize_t key, double value) noexcept nogil:
        """Go down through the splits on the key being crossed, whose ordinary value is known."""
        while self.flat.kind[node] != LEAF and self.flat.key(node) == key:
            node = self.flat.left[node] + (value > self.box.below[node])
        return node

    cdef inline bint opens_first(self, Py_ssize_t node, Py_ssize_t other) noexcept nogil:
        """Opening the subtree with the wider range of values soonest leaves pairs that are in order."""
        if self.flat.kind[node] == LEAF or self.flat.kind[other] == LEAF:
            return self.flat.kind[other] == LEAF
        return (
            self.ranges[node].high - self.ranges[node].low >= self.ranges[other].high - self.ranges[other].low
        )

    cdef inline int count_step(self) except -1 nogil:
        self.steps += 1
        if self.steps % STEPS_PER_CHECK == 0:
            with gil:
                if self.expired():
                    self.wanted = 0
        return 0

    cdef int report(self, Py_ssize_t split, Py_ssize_t lower, Py_ssize_t upper) except -1 nogil:
        cdef int64_t* row = <int64_t*>self.found.extend(4)
        row[0], row[1], row[2], row[3] = self.output, split, lower, upper
        self.wanted -= 1
        return 0
