"""The value of an aggregate for main rows: select child rows 64 at a time, gather their values, summarise."""

cimport cython
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

from treecore.cpu cimport count_bits, lowest_bit
from treecore.draws cimport draw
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
    MOST_ANSWERS = 1 << 16


cdef inline Py_ssize_t older(
    const double* time, Py_ssize_t first, Py_ssize_t stop, double cutoff, double age
) noexcept nogil:
    """Where the rows end that are at least `age` old."""
    cdef Py_ssize_t half, size = stop - first
    if size == 0:
        return first
    while size > 1:
        half = size >> 1
        first += half if cutoff - time[first + half] >= age else 0
        size -= half
    return first + (cutoff - time[first] >= age)


cdef inline Py_ssize_t seen(
    const double* time, Py_ssize_t first, Py_ssize_t stop, double cutoff
) noexcept nogil:
    """Where the rows end that are strictly before `cutoff`: their age is the least float or more."""
    return older(time, first, stop, cutoff, 5e-324)


cdef inline uint64_t fingerprint(const Rule* rule) noexcept nogil:
    """The same for equal rules, since many nodes store one rule."""
    cdef uint64_t word, total = 0
    cdef size_t i
    for i in range((sizeof(Rule) - (MOST_CONDITIONS - rule.n_conditions) * sizeof(Condition)) // 8):
        memcpy(&word, <const char*>rule + 8 * i, 8)
        total += draw(word, i)
    return total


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
    Evaluator self, const Step* step, int source, Py_ssize_t row, double cutoff
) noexcept nogil:
    if source == SINGLES:
        return (<const float*>step.field.values)[row]
    if source == DOUBLES:
        return (<const double*>step.field.values)[row]
    if source == AGES:
        return cutoff - step.table.time[row]
    return self._recall(step + 1, row, cutoff)


cdef inline Py_ssize_t gather(
    Evaluator self, const Step* step, int source, Py_ssize_t at, Py_ssize_t stop, double cutoff
) noexcept nogil:
    """Write the selected rows' values, less gaps, to `step.values`. A constant `source` gets its own loop."""
    cdef Py_ssize_t row, size = 0
    cdef double* values = step.values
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


cdef class Evaluator(Keys):
    """Rule i is `records[i]`, over `children` (see treecore_py/linked/children.py). For one thread.

    Rules may read only `columns`. With `reuse`, the same rule is expected to be asked of the same row again.
    """

    def __cinit__(self, Layout layout not None, children, records, columns, bint reuse):
        cdef Scratch scratch = Scratch()
        self.scratch = scratch
        self.layout = layout
        self.rules = <const Rule*>scratch.hold(records, records.dtype)
        self.cutoff = <const double*>scratch.hold(children.cutoff, "f8")
        self.tables = <Child*>scratch.zeros(layout.n_tables, sizeof(Child))
        self.fields = <Field*>scratch.zeros(layout.n_columns, sizeof(Field))
        for i, table in enumerate(children.tables):
            self.tables[i].first = <const int32_t*>scratch.hold(table.first, "i4")
            self.tables[i].stop = <const int32_t*>scratch.hold(table.stop, "i4")
            self.tables[i].time = <const double*>scratch.hold(table.time, "f8")
            self.tables[i].remembered = table.shared or (reuse and layout.depth[i] == 0)
        for i in columns:
            if layout.kind[i] != AGE:
                values, codes, _ = children.field(i)
                self.fields[i].values = scratch.hold(values, values.dtype)
                self.fields[i].single = values.itemsize == 4
                self.fields[i].codes = <const uint8_t*>scratch.hold(codes, "u1")
        largest = max([table.largest for table in children.tables]) + 1
        for i in range(max([layout.depth[i] for i in range(layout.n_tables)]) + 1):
            self.steps[i].values = <double*>scratch.zeros(largest, 8)
        self.spare = <double*>scratch.zeros(SPARE_PER_VALUE * largest, 8)
        self.last_answer = min(1024 << len(children).bit_length(), MOST_ANSWERS) - 1
        self.answers = <Answer*>scratch.zeros(self.last_answer + 1, sizeof(Answer))

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        self.apply(self.rules + rule, rows, size, out)

    cdef void apply(self, const Rule* rule, const uint32_t* rows, Py_ssize_t n, double* out) noexcept nogil:
        """`fill` for a rule that is not stored."""
        cdef Py_ssize_t i
        self._plan(rule)
        for i in range(n):
            out[i] = self._recall(self.steps, rows[i], self.cutoff[rows[i]] if self.cutoff else 0)

    @cython.final
    cdef void _plan(self, const Rule* rule) noexcept nogil:
        cdef uint64_t tag = fingerprint(rule)
        cdef int i, j, table = rule.table, last = self.layout.depth[rule.table]
        cdef Step* step
        cdef const Condition* condition
        cdef const double* cuts
        for i in range(last, -1, -1):
            step = &self.steps[i]
            step.table, step.function, step.tag = self.tables[table], rule.functions[i], tag + i
            step.source, step.n_tests, step.youngest, step.oldest = NESTED, 0, -INFINITY, INFINITY
            step.cuts_off = i > 0 and step.table.time != NULL
            step.timed = i < last and self.cutoff != NULL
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
            step.tests[step.n_tests].codes = self.fields[condition.column].codes
            step.tests[step.n_tests].kind = condition.test
            for j in range(MOST_LEVELS):
                step.tests[step.n_tests].wanted[j] = condition.codes[j]
            step.n_tests += 1

    @cython.final
    cdef double _recall(self, const Step* step, Py_ssize_t parent, double cutoff) noexcept nogil:
        """The step's value for one parent row. Parents that share a key share the work."""
        cdef Py_ssize_t first = step.table.first[parent], stop = step.table.stop[parent]
        if step.cuts_off:
            stop = seen(step.table.time, first, stop, cutoff)
        if not step.table.remembered or stop - first < WORTH_REMEMBERING:
            return self._compute(step, first, stop, cutoff)
        cdef double moment = cutoff if step.timed else 0
        cdef Answer* known = self.answers + (draw(step.tag, stop) & self.last_answer)
        if known.tag != step.tag or known.stop != stop or known.first != first or known.cutoff != moment:
            known[0] = Answer(step.tag, first, stop, moment, self._compute(step, first, stop, cutoff))
        return known.value

    @cython.final
    cdef double _compute(
        self, const Step* step, Py_ssize_t first, Py_ssize_t stop, double cutoff
    ) noexcept nogil:
        cdef Py_ssize_t size, n_seen = stop - first
        if step.oldest < INFINITY:
            first = older(step.table.time, first, stop, cutoff, step.oldest)
        if step.youngest > -INFINITY:
            stop = older(step.table.time, first, stop, cutoff, step.youngest)
        if step.function == COUNT:
            return count(step, first, stop)
        if step.function == SHARE:
            return <double>count(step, first, stop) / n_seen if n_seen else NAN
        if step.source == SINGLES:
            size = gather(self, step, SINGLES, first, stop, cutoff)
        elif step.source == DOUBLES:
            size = gather(self, step, DOUBLES, first, stop, cutoff)
        else:
            size = gather(self, step, step.source, first, stop, cutoff)
        return summarise(step.function, step.values, size, self.spare)


def stops_before(
    const double[::1] time, const int32_t[::1] first, int32_t[::1] stop, const double[::1] cutoff
):
    """Shorten each main row's run of child rows to those strictly before its cutoff."""
    cdef Py_ssize_t i
    if time.shape[0]:
        with nogil:
            for i in range(first.shape[0]):
                stop[i] = seen(&time[0], first[i], stop[i], cutoff[i])
