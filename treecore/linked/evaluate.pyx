"""The value of an aggregate for main rows: select child rows 64 at a time, gather their values, summarise."""

import numpy as np

cimport cython
from libc.math cimport INFINITY, NAN
from libc.string cimport memcmp

from treecore.cpu cimport AVX2, PORTABLE, avx2, count_bits, lowest_bit
from treecore.draws cimport draw
from treecore.few cimport LANES
from treecore.linked.functions cimport SPARE_PER_VALUE, summarise
from treecore.linked.layout cimport AGE
from treecore.linked.rules cimport AMONG, BETWEEN, COUNT, NO_COLUMN, OTHER_CODE, SHARE, Condition


cdef extern from "linked/match.h" nogil:
    uint64_t between "tc_between"(const uint8_t* codes, uint8_t low, uint8_t high)
    uint64_t among "tc_among"(const uint8_t* codes, const uint8_t* wanted)


cdef enum:
    NOTHING, SINGLES, DOUBLES, AGES, NESTED  # where a step's values come from


cdef enum:
    WORTH_REMEMBERING = 32  # child rows
    COUNTED_TIMES = 32  # comparing this many at once is faster than halving them
    MOST_ANSWERS = 1 << 16
    OUTSIZED = 100  # times the mean run, which fewer than one run in a hundred can be


SPARE_TIMES = COUNTED_TIMES  # after a table's times, which may be read


cdef inline Py_ssize_t older(
    const double* time, Py_ssize_t first, Py_ssize_t stop, double cutoff, double age
) noexcept nogil:
    """Where the rows end that are at least `age` old."""
    cdef Py_ssize_t i, half, found = 0, size = stop - first
    while size > COUNTED_TIMES:
        half = size >> 1
        first += half if cutoff - time[first + half] >= age else 0
        size -= half
    for i in range(COUNTED_TIMES):
        found += (cutoff - time[first + i] >= age) & (i < size)
    return first + found


cdef inline Py_ssize_t seen(
    const double* time, Py_ssize_t first, Py_ssize_t stop, double cutoff
) noexcept nogil:
    """Where the rows end that are strictly before `cutoff`: their age is the least float or more."""
    return older(time, first, stop, cutoff, 5e-324)


cdef inline uint64_t tag_of(uint64_t rule, int step) noexcept nogil:
    """Never 0, which marks an empty place among the answers."""
    return MOST_STEPS * rule + step + 1


cdef inline bint same_values(const Rule* a, const Rule* b) noexcept nogil:
    """Do the rules differ in their outermost function alone?"""
    cdef Rule changed = a[0]
    changed.functions[0], changed.direction = b.functions[0], b.direction
    return memcmp(&changed, b, sizeof(Rule)) == 0


cdef inline uint64_t select(const Step* step, Py_ssize_t at, Py_ssize_t stop) noexcept nogil:
    """Which of the 64 rows from `at` come before `stop` and pass the step's tests."""
    cdef uint64_t passed = ~0ULL >> (64 - min(stop - at, 64))
    cdef const Test* test
    cdef int i
    for i in range(step.n_tests):
        test = &step.tests[i]
        if test.kind == BETWEEN:
            passed &= between(test.codes + at, test.wanted[0], test.wanted[1])
        elif test.kind == AMONG:
            passed &= among(test.codes + at, test.wanted)
        else:
            passed &= between(test.codes + at, 0, OTHER_CODE) & ~among(test.codes + at, test.wanted)
    return passed


cdef inline Py_ssize_t count(const Step* step, Py_ssize_t at, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t found = 0
    if step.n_tests == 0:
        return stop - at
    while at < stop:
        found += count_bits(select(step, at, stop))
        at += 64
    return found


cdef inline double value_of(
    Evaluator self, Step* step, int source, Py_ssize_t row, double cutoff
) noexcept nogil:
    if source == SINGLES:
        return (<const float*>step.field.values)[row]
    if source == DOUBLES:
        return (<const double*>step.field.values)[row]
    if source == AGES:
        return cutoff - step.table.time[row]
    return self._recall(step + 1, row, cutoff)


cdef inline Py_ssize_t gather(
    Evaluator self, Step* step, int source, Py_ssize_t at, Py_ssize_t stop, double cutoff
) noexcept nogil:
    """Write the selected rows' values, less gaps, to `step.values`. A constant `source` gets its own loop."""
    cdef Py_ssize_t row, size = 0
    cdef double* values = step.values.items
    cdef double value
    cdef uint64_t passed
    if step.n_tests == 0:
        for row in range(at, stop):
            values[size] = value = value_of(self, step, source, row, cutoff)
            size += value == value
        return size
    while at < stop:
        passed = select(step, at, stop)
        while passed:
            values[size] = value = value_of(self, step, source, at + lowest_bit(passed), cutoff)
            size += value == value
            passed &= passed - 1
        at += 64
    return size


cdef inline double compute(
    Evaluator self, Step* step, Py_ssize_t parent, Py_ssize_t first, Py_ssize_t stop, double cutoff
) noexcept nogil:
    cdef Py_ssize_t n_seen = stop - first
    if step.holder != parent or step.held_at != cutoff:
        if step.oldest < INFINITY:
            first = older(step.table.time, first, stop, cutoff, step.oldest)
        if step.youngest > -INFINITY:
            stop = older(step.table.time, first, stop, cutoff, step.youngest)
        if step.source == NOTHING:
            step.values.size = count(step, first, stop)
        elif step.source == SINGLES:
            step.values.size = gather(self, step, SINGLES, first, stop, cutoff)
        elif step.source == DOUBLES:
            step.values.size = gather(self, step, DOUBLES, first, stop, cutoff)
        elif step.source == AGES:
            step.values.size = gather(self, step, AGES, first, stop, cutoff)
        else:
            step.values.size = gather(self, step, NESTED, first, stop, cutoff)
        step.holder, step.held_at = parent, cutoff
        step.values.summed = step.values.ascending = False
    if step.function == COUNT:
        return step.values.size
    if step.function == SHARE:
        return <double>step.values.size / n_seen if n_seen else NAN
    return summarise(step.function, &step.values)


cdef AVX2 compute_avx2(
    Evaluator self, Step* step, Py_ssize_t parent, Py_ssize_t first, Py_ssize_t stop, double cutoff, double* out
) noexcept nogil:
    out[0] = compute(self, step, parent, first, stop, cutoff)


cdef PORTABLE compute_portable(
    Evaluator self, Step* step, Py_ssize_t parent, Py_ssize_t first, Py_ssize_t stop, double cutoff, double* out
) noexcept nogil:
    out[0] = compute(self, step, parent, first, stop, cutoff)


cdef class Evaluator(Keys):
    """Rule i is `records[i]`, over `children` (see treecore_py/linked/children.py). For one thread.

    Rules may summarise only the columns `valued`, and test only the columns `tested`. With `reuse`, the same
    rule is expected to be asked of the same row again.
    """

    def __cinit__(self, Layout layout not None, children, records, valued, tested, bint reuse):
        cdef Scratch scratch = Scratch()
        self.scratch, self.layout, self.wide, self.last_tag = scratch, layout, avx2(), len(records)
        self.rules = <const Rule*>scratch.hold(records, records.dtype)
        self.cutoff = <const double*>scratch.hold(children.cutoff, "f8")
        self.tables = <Child*>scratch.zeros(layout.n_tables, sizeof(Child))
        self.fields = <Field*>scratch.zeros(layout.n_columns, sizeof(Field))
        for i, table in enumerate(children.tables):
            self.tables[i].first = <const int32_t*>scratch.hold(table.first, "i4")
            self.tables[i].stop = <const int32_t*>scratch.hold(table.stop, "i4")
            self.tables[i].time = <const double*>scratch.hold(table.time, "f8")
            self.tables[i].remembered = table.shared or (reuse and layout.depth[i] == 0)
            self.tables[i].outsized = OUTSIZED * table.usual
        for i in valued:
            if layout.kind[i] != AGE:
                values = children.field(i).values
                self.fields[i].values = scratch.hold(values, values.dtype)
                self.fields[i].single = values.itemsize == 4
        for i in tested:
            if layout.kind[i] != AGE:
                self.fields[i].codes = <const uint8_t*>scratch.hold(children.field(i).coded()[0], "u1")
        room = max([table.largest for table in children.tables]) + LANES
        cdef double* spare = <double*>scratch.hold(np.empty(SPARE_PER_VALUE * room), "f8")
        for i in range(max([layout.depth[i] for i in range(layout.n_tables)]) + 1):
            self.steps[i].values.items = <double*>scratch.hold(np.empty(room), "f8")
            self.steps[i].values.spare = spare
        self.last_answer = min(1024 << len(children).bit_length(), MOST_ANSWERS) - 1
        self.answers = <Answer*>scratch.zeros(self.last_answer + 1, sizeof(Answer))

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        cdef Py_ssize_t i
        self._plan(self.rules + rule, rule)
        for i in range(size):
            out[i] = self._recall(self.steps, rows[i], self.cutoff[rows[i]] if self.cutoff else 0)

    @cython.final
    cdef void apply(
        self, const Rule* rule, const uint32_t* rows, Py_ssize_t size, double* out, bint roughly
    ) noexcept nogil:
        """`fill` for a rule that is not stored. `roughly` gives a gap to a row with an outsized run."""
        cdef const Child* table = &self.steps[0].table
        cdef Py_ssize_t i
        self.last_tag += 1
        self._plan(rule, self.last_tag)
        for i in range(size):
            if roughly and table.stop[rows[i]] - table.first[rows[i]] > table.outsized:
                out[i] = NAN
            else:
                out[i] = self._recall(self.steps, rows[i], self.cutoff[rows[i]] if self.cutoff else 0)

    def columns(self, Py_ssize_t first, Py_ssize_t last, Py_ssize_t start, Py_ssize_t stop):
        """(rules, rows): rules `first:last` for the main rows `start:stop`.

        Neighbouring rules that differ in their outermost function alone gather their values once.
        """
        result = np.empty((last - first, stop - start))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t row, rule, end, leader = first
        with nogil:
            while leader < last:
                end = leader + 1
                while end < last and same_values(self.rules + leader, self.rules + end):
                    end += 1
                self._plan(self.rules + leader, leader)
                for row in range(start, stop):
                    for rule in range(leader, end):
                        self.steps[0].function, self.steps[0].tag = self.rules[rule].functions[0], tag_of(rule, 0)
                        out[rule - first, row - start] = self._recall(
                            self.steps, row, self.cutoff[row] if self.cutoff else 0
                        )
                leader = end
        return result

    @cython.final
    cdef void _plan(self, const Rule* rule, uint64_t number) noexcept nogil:
        cdef int i, j, table = rule.table, last = self.layout.depth[rule.table]
        cdef Step* step
        cdef Test* test
        cdef bint several
        cdef const Condition* condition
        cdef const double* cuts
        for i in range(last, -1, -1):
            step = &self.steps[i]
            step.table, step.function, step.tag = self.tables[table], rule.functions[i], tag_of(number, i)
            step.source, step.n_tests, step.youngest, step.oldest = NESTED, 0, -INFINITY, INFINITY
            step.cuts_off = i > 0 and step.table.time != NULL
            step.timed, step.holder = i < last and self.cutoff != NULL, -1
            table = self.layout.parent[table]
        step = &self.steps[last]
        if rule.column == NO_COLUMN:
            step.source = NOTHING
        elif self.layout.kind[rule.column] == AGE:
            step.source, step.timed = AGES, True
        else:
            step.field = self.fields[rule.column]
            step.source = SINGLES if step.field.single else DOUBLES
        for i in range(rule.n_conditions):
            condition = &rule.conditions[i]
            step = &self.steps[self.layout.depth[self.layout.owner[condition.column]]]
            if self.layout.kind[condition.column] == AGE:
                cuts = self.layout.cuts.items + self.layout.cuts.start[condition.column]
                step.timed = True
                if condition.codes[0] > 0:
                    step.youngest = max(step.youngest, cuts[condition.codes[0] - 1])
                if condition.codes[1] < self.layout.n_cuts(condition.column):
                    step.oldest = min(step.oldest, cuts[condition.codes[1]])
                continue
            test = &step.tests[step.n_tests]
            test.codes, test.kind = self.fields[condition.column].codes, condition.test
            several = False
            for j in range(MOST_LEVELS):
                test.wanted[j] = condition.codes[j]
                several |= condition.codes[j] != condition.codes[0]
            if test.kind == AMONG and not several:
                test.kind = BETWEEN
            step.n_tests += 1

    @cython.final
    cdef double _recall(self, Step* step, Py_ssize_t parent, double cutoff) noexcept nogil:
        """The step's value for one parent row. Parents that share a key share the work."""
        cdef Py_ssize_t first = step.table.first[parent], stop = step.table.stop[parent]
        cdef double value, moment = cutoff if step.timed else 0
        cdef Answer* known = NULL
        if step.cuts_off:
            stop = seen(step.table.time, first, stop, cutoff)
        if step.table.remembered and stop - first >= WORTH_REMEMBERING:
            known = self.answers + (draw(step.tag << 32, stop) & self.last_answer)
            if known.tag == step.tag and known.stop == stop and known.first == first and known.cutoff == moment:
                return known.value
        if self.wide:
            compute_avx2(self, step, parent, first, stop, cutoff, &value)
        else:
            compute_portable(self, step, parent, first, stop, cutoff, &value)
        if known:
            known[0] = Answer(step.tag, first, stop, moment, value)
        return value


def stops_before(
    const double[::1] time, const int32_t[::1] first, int32_t[::1] stop, const double[::1] cutoff
):
    """Shorten each main row's run of child rows to those strictly before its cutoff."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(first.shape[0]):
            stop[i] = seen(&time[0], first[i], stop[i], cutoff[i])
