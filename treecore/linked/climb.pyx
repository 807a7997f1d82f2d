"""Hill-climbing for the conditions of aggregates: the three searches of CARAF."""

import numpy as np

from libc.stdint cimport int16_t, uint8_t, uint32_t

from treecore.keys cimport Judge, KeySearch
from treecore.linked.evaluate cimport Evaluator
from treecore.linked.layout cimport CATEGORY
from treecore.linked.moves cimport TYPICAL_CODES, Choices, Dice, add, adjust, drop, roll
from treecore.linked.rules cimport Rule
from treecore.memory cimport Growing, Scratch

from treecore.linked.rules import RULE


cdef enum:
    RANDOM, GLOBAL, RRHCCA


cdef enum:
    TRIES = 8  # to draw a neighbour that keeps the directions
    FINALISTS = 3  # when the climb saw only a sample of the node's rows

STRATEGIES = ("random", "global", "rrhcca")


cdef class Climber(KeySearch):
    """Climbs from `n_climbs` of the `processes` (rules with no conditions) at each node. For one thread.

    `typical` is uint8 (columns, 256): codes to draw from. Conditions test only the columns `tested`. A climb
    takes `n_steps` steps, on up to `sample_size` of the node's rows. Kept rules go to `records`.
    """

    def __init__(self, Evaluator evaluator not None, processes, tested, typical, str strategy, effort):
        cdef Scratch scratch = Scratch()
        self.scratch, self.kept = scratch, Growing(RULE)
        self.evaluator, self.layout = evaluator, evaluator.layout
        self.strategy = STRATEGIES.index(strategy)
        self.n_processes, self.n_tested = len(processes), len(tested)
        self.n_climbs, self.n_steps, self.sample_size = effort
        self.processes = <const Rule*>scratch.hold(processes, RULE)
        self.tested = <const int16_t*>scratch.hold(tested, "i2")
        self.shuffled = <int16_t*>scratch.zeros(self.n_tested, 2)
        self.open = <int16_t*>scratch.zeros(self.n_tested, 2)
        self.peaks = <Scored*>scratch.zeros(self.n_climbs, sizeof(Scored))
        self.keys = <double*>scratch.zeros(self.sample_size, 8)
        self.choices = <Choices*>scratch.zeros(self.layout.n_columns, sizeof(Choices))
        cdef const uint8_t* codes = <const uint8_t*>scratch.hold(typical, np.uint8)
        cdef int j
        for j in range(self.layout.n_columns):
            self.choices[j] = Choices(
                j, self.layout.n_cuts(j), self.layout.kind[j] == CATEGORY, codes + j * TYPICAL_CODES
            )

    def records(self):
        return self.kept.to_array()

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        """The candidates are numbered after the kept rules."""
        cdef Py_ssize_t i
        cdef const Scored* peak = self.peaks + max(rule - self.kept.size, 0)
        if rule < self.kept.size:
            self.evaluator.apply(<const Rule*>self.kept.data + rule, rows, size, out, False)
        elif peak.known == NULL:
            self.evaluator.apply(&peak.rule, rows, size, out, False)
        else:
            for i in range(size):
                out[i] = peak.known[rows[i]]

    cdef Py_ssize_t candidate(self, int which, int* direction) noexcept nogil:
        direction[0] = self.peaks[which].rule.direction
        return self.kept.size + which

    cdef Py_ssize_t keep(self, int which) except -2 nogil:
        if which < 0:
            return -1
        (<Rule*>self.kept.extend(1))[0] = self.peaks[which].rule
        return self.kept.size - 1

    cdef int propose(self, Judge judge) except -1 nogil:
        cdef int i, table, first = 0
        self._start(judge)
        self._sample_structure()
        while first < self.n_climbs:
            i, table = first + 1, self.peaks[first].rule.table
            while self.strategy == GLOBAL and i < self.n_climbs and self.peaks[i].rule.table == table:
                i += 1
            self._open_columns(table)
            if self.n_open and self.strategy == RRHCCA:
                self._climb_steepest(judge, self.peaks + first)
            elif self.n_open:
                self._climb_randomly(judge, self.peaks + first, i - first)
            first = i
        return self._rank()

    cdef void _start(self, Judge judge) noexcept nogil:
        self.sample = judge.sample(self.sample_size)
        self.dice = Dice(self.sample.seed, 1ULL << 40)  # far from the splitter's own draws

    cdef void _sample_structure(self) noexcept nogil:
        """One process from each of `n_climbs` equal runs of them, and a random order of the columns."""
        cdef Py_ssize_t i, first, stop
        for i in range(self.n_climbs):
            first = i * self.n_processes // self.n_climbs
            stop = max(first + 1, (i + 1) * self.n_processes // self.n_climbs)
            self.peaks[i].rule = self.processes[first + roll(&self.dice, stop - first)]
            self.peaks[i].score = 0
        self._shuffle_columns()

    cdef void _shuffle_columns(self) noexcept nogil:
        cdef Py_ssize_t i, j
        for i in range(self.n_tested):
            j = roll(&self.dice, i + 1)
            self.shuffled[i] = self.shuffled[j]
            self.shuffled[j] = self.tested[i]

    cdef void _open_columns(self, int table) noexcept nogil:
        """Half of the columns of `table` and its ancestors, but two if there are two."""
        cdef int i, step
        self.n_open = 0
        for i in range(self.n_tested):
            step = table
            while step > self.layout.owner[self.shuffled[i]]:
                step = self.layout.parent[step]
            if step == self.layout.owner[self.shuffled[i]]:
                self.open[self.n_open] = self.shuffled[i]
                self.n_open += 1
        self.n_open = min(self.n_open, max(2, (self.n_open + 1) // 2))

    cdef bint _improves(self, Judge judge, Rule* rule, Scored* best) noexcept nogil:
        """Score a rule, and put it in `best` if it is better, or as good with fewer conditions."""
        if not self.layout.direct(rule):
            return False
        self.evaluator.apply(rule, self.sample.rows, self.sample.size, self.keys, True)
        cdef double score = judge.score(self.keys, rule.direction)
        if score > best.score or (score == best.score and rule.n_conditions < best.rule.n_conditions):
            best.rule, best.score, best.known = rule[0], score, NULL
            return True
        return False

    cdef bint _move(self, Rule* rule) noexcept nogil:
        """Change `rule` to a random neighbour."""
        cdef int place, kind = roll(&self.dice, 8)
        if rule.n_conditions == 0 or kind < 3:
            return add(rule, self.choices + self.open[roll(&self.dice, self.n_open)], &self.dice)
        place = roll(&self.dice, rule.n_conditions)
        if kind == 3:
            return rule.n_conditions > 1 and drop(rule, place)
        return adjust(&rule.conditions[place], self.choices, kind - 4, &self.dice)

    cdef Rule _neighbour(self, const Rule* rule) noexcept nogil:
        cdef Rule moved
        for _ in range(TRIES):
            moved = rule[0]
            if self._move(&moved) and self.layout.direct(&moved):
                return moved
        return rule[0]

    cdef void _climb_randomly(self, Judge judge, Scored* peaks, int size) noexcept nogil:
        """Try each neighbour of the best conjunction so far on `size` processes of one table."""
        cdef Rule moved, trial
        cdef int i, leader = 0
        for _ in range(self.n_steps):
            moved = self._neighbour(&peaks[leader].rule)
            for i in range(size):
                trial = peaks[i].rule
                trial.conditions, trial.n_conditions = moved.conditions, moved.n_conditions
                if self._improves(judge, &trial, peaks + i) and peaks[i].score > peaks[leader].score:
                    leader = i

    cdef void _climb_steepest(self, Judge judge, Scored* peak) noexcept nogil:
        """Move to the best of all neighbours; where none is better, start again from a random condition."""
        cdef Scored start = peak[0], here = peak[0]
        cdef Rule centre, moved
        cdef int i, n_moves
        cdef bint rose, changed
        for _ in range(self.n_steps):
            centre, rose, n_moves = here.rule, False, 5 * here.rule.n_conditions
            for i in range(n_moves + self.n_open):
                moved = centre
                if i >= n_moves:
                    changed = add(&moved, self.choices + self.open[i - n_moves], &self.dice)
                elif i % 5 == 4:
                    changed = moved.n_conditions > 1 and drop(&moved, i // 5)
                else:
                    changed = adjust(&moved.conditions[i // 5], self.choices, i % 5, &self.dice)
                rose |= changed and self._improves(judge, &moved, &here)
            if not rose:
                here = start
                moved = self._neighbour(&start.rule)
                self._improves(judge, &moved, &here)
            if here.score > peak.score:
                peak[0] = here

    cdef int _rank(self) noexcept nogil:
        """Move the best peaks to the front, and return how many."""
        cdef int i, j, most = FINALISTS if self.sample.size == self.sample_size else 1
        cdef Scored beaten
        for i in range(min(most, self.n_climbs)):
            for j in range(i + 1, self.n_climbs):
                if self.peaks[j].score > self.peaks[i].score:
                    beaten = self.peaks[i]
                    self.peaks[i] = self.peaks[j]
                    self.peaks[j] = beaten
            if self.peaks[i].score <= 0:
                return i
        return min(most, self.n_climbs)
