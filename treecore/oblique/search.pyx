"""The search for a node's oblique split: regress the response on the columns, and offer the fitted sum."""

from libc.math cimport INFINITY, fabs, log10, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from treecore.columns cimport FLOAT64, Strided
from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.draws cimport draw, draw_below
from treecore.keys cimport Judge, KeySearch, Sample
from treecore.memory cimport Growing, Scratch
from treecore.oblique.block cimport LANES, Block, column_of, panels, standardise
from treecore.oblique.decimals cimport rounded
from treecore.oblique.nnls cimport Nnls, Term
from treecore.oblique.sums cimport SparseRows, Terms, evaluate, evaluate_sparse
from treecore.oblique.table cimport Table

cdef enum:
    DIGITS = 3
    MOST_EXTRA_DIGITS = 12
    COLUMN_DRAWS = 0x0B11  # sets this search's draws apart from the splitter's, which has the same seed

cdef double NEGLIGIBLE = 1e-4  # of the sum's variance, so a hundredth of its spread


cdef struct Settings:
    double l1
    double entry        # the F statistic that a column needs to enter a sum
    Py_ssize_t n_drawn  # columns, at each node
    Py_ssize_t least_rows, most_rows, most_terms


cdef AVX2 standardise_avx2(SumSearch self) noexcept nogil:
    standardise(&self.solver.block, self.share, self.root, self.means, self.scales)


cdef PORTABLE standardise_portable(SumSearch self) noexcept nogil:
    standardise(&self.solver.block, self.share, self.root, self.means, self.scales)


cdef class SumSearch(KeySearch):
    """Offers each node at most one sum. `directions` has one item per column of `table`."""

    cdef Scratch scratch
    cdef Table table
    cdef Nnls solver
    cdef Settings settings
    cdef const int8_t* directions
    cdef int32_t* drawn             # the table columns of the solver's block
    cdef int32_t* place
    cdef double* share
    cdef double* root
    cdef double* means
    cdef double* scales
    cdef Strided* views
    cdef SparseRows sparse
    cdef Growing start, column, weight, gap_value  # the kept sums, then the candidate
    cdef Py_ssize_t n_kept
    cdef int direction

    def __cinit__(self, Table table not None, directions, Settings settings):
        cdef Py_ssize_t j, width = table.n_columns
        self.scratch, self.table, self.settings = Scratch(), table, settings
        self.solver = Nnls(settings.most_rows, settings.n_drawn, settings.most_terms)
        self.directions = <const int8_t*>self.scratch.hold(directions, "i1")
        self.drawn = <int32_t*>self.scratch.zeros(2 * width, sizeof(int32_t))
        self.place = self.drawn + width
        self.share = <double*>self.scratch.zeros(2 * settings.most_rows, sizeof(double))
        self.root = self.share + settings.most_rows
        self.means = <double*>self.scratch.zeros(2 * self.solver.stride, sizeof(double))
        self.scales = self.means + self.solver.stride
        if table.row_start == NULL:
            self.views = <Strided*>self.scratch.zeros(width, sizeof(Strided))
            for j in range(width):
                self.views[j] = Strided(<const char*>(table.values + j), width * sizeof(double), FLOAT64)
        else:
            row = <double*>memcpy(self.scratch.zeros(width, sizeof(double)), table.absent, width * sizeof(double))
            self.sparse = SparseRows(table.row_start, table.column, table.values, table.absent, row)
        self.start, self.column = Growing("i8"), Growing("i4")
        self.weight, self.gap_value = Growing("f8"), Growing("f8")
        self.start.append([0])

    def kept(self):
        """The start, table column, weight and fill arrays of the kept sums."""
        self.keep(-1)
        return [part.to_array() for part in (self.start, self.column, self.weight, self.gap_value)]

    def clear(self):
        self.n_kept = 0

    def absorb(self, SumSearch other not None):
        """Move the kept sums of `other` here, and return the new number of its first."""
        cdef Py_ssize_t first = self.n_kept
        if other.n_kept:
            self.keep(-1)
            start, column, weight, gap_value = other.kept()
            self.start.append(start[1:] + self.column.size)
            self.column.append(column)
            self.weight.append(weight)
            self.gap_value.append(gap_value)
            self.n_kept, other.n_kept = first + other.n_kept, 0
        return first

    cdef int propose(self, Judge judge) except -1 nogil:
        cdef Sample sample = judge.sample(self.settings.most_rows)
        self.keep(-1)
        if sample.size < self.settings.least_rows:
            return 0
        cdef Py_ssize_t n_drawn = self.settings.n_drawn
        cdef double n_effective = self.share_weight(&sample)
        if n_drawn < 2 or not n_effective > 2:
            return 0
        self.draw_columns(draw(sample.seed, COLUMN_DRAWS))
        n_drawn = self.table.drop_unstored(sample.rows, sample.size, self.drawn, n_drawn, self.place)
        self.load(&sample, n_drawn)
        self.solver.solve(self.settings.l1, self.settings.entry / n_effective)
        return self.solver.n_terms > 1 and self.write_sum()

    cdef Py_ssize_t candidate(self, int which, int* direction) noexcept nogil:
        direction[0] = self.direction
        return self.n_kept

    cdef Py_ssize_t keep(self, int which) except -2 nogil:
        self.n_kept += which >= 0
        self.start.size = self.n_kept + 1
        self.column.size = self.weight.size = self.gap_value.size = (<int64_t*>self.start.data)[self.n_kept]
        return self.n_kept - 1 if which >= 0 else -1

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        cdef const int64_t* start = <const int64_t*>self.start.data + rule
        cdef Terms terms = Terms(
            start[1] - start[0],
            <const int32_t*>self.column.data + start[0],
            <const double*>self.weight.data + start[0],
            <const double*>self.gap_value.data + start[0],
        )
        if self.table.row_start == NULL:
            evaluate(&terms, self.views, NULL, rows, size, out)
        else:
            evaluate_sparse(&terms, &self.sparse, NULL, rows, size, out)

    cdef void draw_columns(self, uint64_t seed) noexcept nogil:
        cdef Py_ssize_t j, other, width = self.table.n_columns
        for j in range(width):
            self.drawn[j] = j
        if self.settings.n_drawn < width:
            for j in range(self.settings.n_drawn):
                other = j + draw_below(seed, j, width - j)
                self.drawn[j], self.drawn[other] = self.drawn[other], self.drawn[j]

    cdef double share_weight(self, const Sample* sample) noexcept nogil:
        """Give each row its share of the weight. Returns the number of equal rows that are worth as much."""
        cdef double total = 0, squares = 0
        cdef Py_ssize_t i
        for i in range(sample.size):
            total += sample.weights[i]
        for i in range(sample.size):
            self.share[i] = sample.weights[i] / total
            self.root[i] = sqrt(self.share[i])
        for i in range(sample.size):
            squares += self.share[i] * self.share[i]
        return 1 / squares

    cdef void load(self, const Sample* sample, Py_ssize_t n_drawn) noexcept nogil:
        """Give the solver the standardised columns and response."""
        cdef Block* block = &self.solver.block
        cdef Py_ssize_t i, j
        block.n_rows, block.n_columns = sample.size, n_drawn + 1
        self.table.gather(sample.rows, self.drawn, n_drawn, block, self.place)
        for j in range(n_drawn, LANES * panels(n_drawn + 1)):  # the response also pads the last panel
            for i in range(sample.size):
                column_of(block, j)[LANES * i] = sample.response[i]
        for j in range(n_drawn):
            self.solver.signs[j] = self.directions[self.drawn[j]]
        if avx2():
            standardise_avx2(self)
        else:
            standardise_portable(self)

    cdef bint write_sum(self) except -1 nogil:
        """Store the solver's terms as the candidate, in the columns' own units. False if under two remain."""
        cdef Term* term
        cdef Py_ssize_t t, j, n_before = self.column.size
        cdef double weight
        sort_by_influence(self.solver)
        cdef double unit = fabs(self.solver.terms.weight) * self.scales[self.solver.terms.column]
        cdef int digits = self.digits_needed()
        self.direction = 0
        for t in range(self.solver.n_terms):
            term = self.solver.terms + t
            j = term.column
            weight = term.weight * self.scales[j] / unit
            if influence(self.solver, term) < NEGLIGIBLE * self.solver.explained():
                break
            if not (0 < weight * term.sign < INFINITY):  # the columns' units are too far apart
                continue
            (<int32_t*>self.column.extend(1))[0] = self.drawn[j]
            (<double*>self.weight.extend(1))[0] = rounded(weight, weight, digits)
            (<double*>self.gap_value.extend(1))[0] = rounded(self.means[j], 1 / self.scales[j], digits + 1)
            self.direction |= self.solver.signs[j] != 0
        (<int64_t*>self.start.extend(1))[0] = self.column.size
        return self.column.size - n_before > 1

    cdef int digits_needed(self) noexcept nogil:
        """More digits where the terms nearly cancel, as in the difference of two close columns."""
        cdef double cancelled = influence(self.solver, self.solver.terms) / self.solver.explained()
        return DIGITS + <int>min(max(log10(cancelled) / 2, 0.0), MOST_EXTRA_DIGITS)


cdef inline double influence(Nnls solver, const Term* term) noexcept nogil:
    """The variance of the term's contribution to the sum."""
    return term.weight * term.weight * solver.squares[term.column]


cdef inline void sort_by_influence(Nnls solver) noexcept nogil:
    cdef Term moved
    cdef Py_ssize_t t, at
    for t in range(1, solver.n_terms):
        moved, at = solver.terms[t], t
        while at > 0 and influence(solver, solver.terms + at - 1) < influence(solver, &moved):
            solver.terms[at] = solver.terms[at - 1]
            at -= 1
        solver.terms[at] = moved
