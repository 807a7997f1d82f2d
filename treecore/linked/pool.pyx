"""A search that starts from a pool of random aggregates whose values are already known."""

from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.math cimport ceil
from libc.stdint cimport uint64_t

from treecore.keys cimport Judge
from treecore.linked.climb cimport Climber, Scored
from treecore.linked.moves cimport Dice, add, bound, roll
from treecore.linked.rules cimport BETWEEN, GAP_CODE, Condition, Rule
from treecore.memory cimport Scratch


cdef enum:
    DRAWS_PER_ROW = 4  # a small node cannot tell many rules apart
    DEEP = 8  # below this depth a node counts as smaller: it has been searched as its ancestors, less a few rows
    AMPLE = 10  # a node of this many samples can afford longer climbs, up to this many times as long


cdef class Scatterer(Climber):
    """Draws rules without a look at the target. A process that is listed twice is twice as likely."""

    def __init__(self, evaluator, processes, tested, typical):
        super().__init__(evaluator, processes, tested, typical, "random", (0, 0, 0))

    def scatter(self, Py_ssize_t count, uint64_t seed):
        """About `count` rules, each with one to three random conditions."""
        cdef Rule rule, moved
        cdef int j
        self.dice = Dice(seed, 0)
        for _ in range(count):
            rule = self.processes[roll(&self.dice, self.n_processes)]
            self._shuffle_columns()
            self._open_columns(rule.table)
            for j in range(min(1 + roll(&self.dice, 3), self.n_open)):
                moved = rule
                if add(&moved, self.choices + self.open[j], &self.dice) and self.layout.direct(&moved):
                    rule = moved
            if rule.n_conditions:
                (<Rule*>self.kept.extend(1))[0] = rule
        return self.records()


cdef class Known:
    """The values of each rule of a pool by main row."""

    cdef Scratch scratch
    cdef const double** columns

    def __cinit__(self, list columns):
        self.scratch = Scratch()
        self.columns = <const double**>self.scratch.zeros(len(columns), sizeof(double*))
        for i, column in enumerate(columns):
            self.columns[i] = <const double*>self.scratch.hold(column, "f8")


cdef class PoolClimber(Climber):
    """Each node scores rules of the pool, which is `processes` with their values in `known`. The best then climb.

    See `Reach` in treecore_py/linked/search.py for how many do.
    """

    cdef Known known
    cdef Py_ssize_t fewest_draws, most_draws, climbing_rows, full_rows, fewest_steps, most_climbs

    def __init__(self, evaluator, processes, tested, typical, effort, Known known not None, reach):
        super().__init__(evaluator, processes, tested, typical, "random", effort)
        self.known, self.fewest_steps, self.most_climbs = known, self.n_steps, self.n_climbs
        self.fewest_draws, self.most_draws, self.climbing_rows, self.full_rows = reach

    cdef int propose(self, Judge judge) except -1 nogil:
        cdef Py_ssize_t i, first, stop, size = judge.sample(PY_SSIZE_T_MAX).size
        if judge.depth > DEEP:
            size = size * DEEP * DEEP // judge.depth // judge.depth
        cdef double share = min(1, (size + 1.0) / self.full_rows)
        self._start(judge)
        cdef Py_ssize_t n_draws = max(self.fewest_draws, <Py_ssize_t>(share * share * self.most_draws))
        n_draws = min(n_draws, self.n_processes, DRAWS_PER_ROW * self.sample.size)
        self.n_climbs = <int>ceil(share * self.most_climbs)
        for i in range(self.n_climbs):
            self.peaks[i].score = 0
        for i in range(n_draws):
            first, stop = i * self.n_processes // n_draws, (i + 1) * self.n_processes // n_draws
            self._try(judge, first + roll(&self.dice, stop - first), self.peaks + i % self.n_climbs)
        if size >= self.climbing_rows:
            self.n_steps = self.fewest_steps * min(1 + size // (AMPLE * self.sample_size), AMPLE)
            self._shuffle_columns()
            for i in range(self.n_climbs):
                if self.peaks[i].score > 0:
                    self._open_columns(self.peaks[i].rule.table)
                    self._climb_randomly(judge, self.peaks + i, 1)
                    self._swap_processes(judge, self.peaks + i)
                    self._climb_randomly(judge, self.peaks + i, 1)
            if self._rank():
                self._polish(judge, self.peaks)
        return self._rank()

    cdef void _polish(self, Judge judge, Scored* peak) noexcept nogil:
        """Move each closed end of each interval by ever smaller steps, for as long as that helps."""
        cdef int place, end, step, n_cuts
        cdef const Condition* test
        for place in range(peak.rule.n_conditions):
            test = &peak.rule.conditions[place]
            if test.test != BETWEEN or test.codes[0] >= GAP_CODE:
                continue
            n_cuts = self.choices[test.column].n_cuts
            for end in range(test.codes[0] == 0, 1 + (test.codes[1] < n_cuts)):
                step = n_cuts // 8 + 1
                while step:  # up, down, then up by half as much
                    if not self._shift(judge, peak, place, end, step):
                        step = -step if step > 0 else -step // 2

    cdef bint _shift(self, Judge judge, Scored* peak, int place, int end, int step) noexcept nogil:
        cdef Rule moved = peak.rule
        cdef Condition* test = &moved.conditions[place]
        cdef int low = test.codes[0] + step * (1 - end), high = test.codes[1] + step * end
        cdef bint changed = bound(test, low, high, self.choices[test.column].n_cuts)
        return changed and self._improves(judge, &moved, peak)

    cdef void _swap_processes(self, Judge judge, Scored* peak) noexcept nogil:
        """Try the peak's conditions on the functions and columns of other rules."""
        cdef Rule trial
        for _ in range(self.n_steps):
            trial = self.processes[roll(&self.dice, self.n_processes)]
            if trial.table == peak.rule.table:
                trial.conditions, trial.n_conditions = peak.rule.conditions, peak.rule.n_conditions
                self._improves(judge, &trial, peak)

    cdef void _try(self, Judge judge, Py_ssize_t rule, Scored* best) noexcept nogil:
        cdef const double* known = self.known.columns[rule]
        cdef Py_ssize_t i
        for i in range(self.sample.size):
            self.keys[i] = known[self.sample.rows[i]]
        cdef double score = judge.score(self.keys, self.processes[rule].direction)
        if score > best.score:
            best.rule, best.score, best.known = self.processes[rule], score, known
