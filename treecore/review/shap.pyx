"""Exact TreeSHAP by Gauss-Legendre quadrature, for several rows at once. See docs/methods/review.md.

Along a path each key has a cover z (the product of its splits' weight fractions) and, for each row, a flag s
(the row follows all those splits). Its factor is f(t) = z (1 - t) + s t, and a leaf of value v gives it

    v * integral over [0, 1] of (s - z) / f(t) * (the product of the path's factors) dt.

The integrand is a polynomial, so quadrature is exact. Each edge is credited with the change that it makes to
(s - z) / f(t), times the sum over the leaves below it: one walk serves all leaves.

Where leaves hold many outputs, a walk for each would repeat the same integrals. One walk then works out each
leaf's own terms, and multiplies them by those of its values that are not zero.
"""

from functools import cache

import numpy as np
from scipy.special import roots_sh_legendre

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from treecore.columns cimport Columns
from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.keys cimport Keys
from treecore.memory cimport Scratch
from treecore.review.flat cimport Flat
from treecore.rule cimport AGGREGATE, LEAF, OBLIQUE, THRESHOLD, gap_of

cdef enum:
    LANES = 32      # rows that share a walk
    FEW_LANES = 4   # the same, for the last few rows
    MANY_OUTPUTS = 3
    EVERY_OUTPUT = -1
    VISITS_PER_CHECK = 1 << 18

cdef double LARGEST_PUSH = 1e300  # keeps the total over a sum's terms finite


cdef struct Table:
    # The arrays of a `Sums`.
    const int64_t* start
    const int32_t* column
    const double* weight
    const double* fill


cdef struct Step:
    # A node of the current path and the edge into it. Step 0 is the root, with z = s = 1.
    double follows[LANES]   # s of the edge's key
    double left[LANES]      # at a split: 1 for the rows that go left
    double cover            # z of the edge's key
    Py_ssize_t node
    Py_ssize_t earlier      # the step before on the same key, or 0
    double* inverse         # (points,): 1 / f(t) for a row that follows the edge's key
    double* product         # (points, lanes): of the path's factors
    double* below           # (points, lanes): value * product, summed over the leaves below


@cache
def quadrature(points):
    """Three rows: the points t, their weights, and (s - z) / f(t) for a row that does not follow a key."""
    t, weights = roots_sh_legendre(points)
    return np.array([t, weights, -1 / (1 - t)])


cdef Table table_of(Scratch scratch, sums) except *:
    if not sums:
        return Table(NULL, NULL, NULL, NULL)
    return Table(
        <const int64_t*>scratch.hold(sums.start, "i8"), <const int32_t*>scratch.hold(sums.column, "i4"),
        <const double*>scratch.hold(sums.weight, "f8"), <const double*>scratch.hold(sums.fill, "f8"),
    )


@cython.final
cdef class Shapley:
    """Attributions for the rows of `columns`. For one thread at a time.

    `flat` views the trees of `model`, whose derived keys `sum_keys` and `aggregate_keys` evaluate. Credited
    column j goes to `places[j]` of the result. Sum i of `shares` divides aggregate i's credit among those.
    """

    cdef Scratch scratch
    cdef Flat flat
    cdef Columns columns
    cdef Keys sum_keys, aggregate_keys
    cdef Table sums, shares, slopes
    cdef Py_ssize_t n_credited, n_outputs, n_rows, n_points
    cdef const int64_t* places
    cdef double divisor
    cdef uint32_t rows[LANES]
    cdef const double** rules   # by number of points: see `quadrature`
    cdef const double* rule     # that of the current tree
    cdef Step* path
    cdef int32_t* latest        # by key: its last step on the path, or 0
    cdef int32_t* held          # the outputs for which the current leaf is not zero
    cdef double* totals         # (outputs, credited columns, LANES)
    cdef double* credits        # the current output's part of `totals`

    def __cinit__(
        self, Flat flat not None, model, Columns columns not None, Keys sum_keys, Keys aggregate_keys,
        shares, places,
    ):
        self.scratch = Scratch()
        self.flat, self.columns, self.sum_keys, self.aggregate_keys = flat, columns, sum_keys, aggregate_keys
        self.n_credited, self.n_outputs, self.divisor = len(places), len(model.baseline), model.divisor
        self.places = <const int64_t*>self.scratch.hold(places, "i8")
        self.sums, self.shares = table_of(self.scratch, model.trees.sums), table_of(self.scratch, shares)
        self.slopes = table_of(self.scratch, model.trees.slopes)
        self.latest = <int32_t*>self.scratch.zeros(flat.n_keys, sizeof(int32_t))
        self.held = <int32_t*>self.scratch.zeros(flat.width, sizeof(int32_t))
        self.totals = <double*>self.scratch.zeros(self.n_outputs * self.n_credited * LANES, sizeof(double))

        cdef Py_ssize_t tree, level, lane, points, most = 1
        self.rules = <const double**>self.scratch.zeros(flat.depth + 2, sizeof(double*))
        for tree in range(flat.n_trees):
            points = self.points_for(tree)
            most = max(most, points)
            if self.rules[points] == NULL:
                self.rules[points] = <const double*>self.scratch.hold(quadrature(points), "f8")
        self.path = <Step*>self.scratch.zeros(flat.depth + 1, sizeof(Step))
        cdef double* room = <double*>self.scratch.zeros(2 * (flat.depth + 1) * most * LANES, sizeof(double))
        cdef double* inverses = <double*>self.scratch.zeros((flat.depth + 1) * most, sizeof(double))
        for level in range(flat.depth + 1):
            self.path[level].inverse = inverses + level * most
            self.path[level].product = room + 2 * level * most * LANES
            self.path[level].below = self.path[level].product + most * LANES
        self.path[0].cover = 1
        for lane in range(LANES):
            self.path[0].follows[lane] = 1
        for points in range(most):
            inverses[points] = 1
        for lane in range(most * LANES):
            self.path[0].product[lane] = 1

    def explain(self, Py_ssize_t first, double[:, :, ::1] out, check_stop):
        """Write the attributions of the rows from `first` on to `out` (rows, columns, outputs).

        `check_stop()` is called now and then, and may raise.
        """
        cdef Py_ssize_t lane, tree, j, k, done = 0, visits = 0
        with nogil:
            while done < out.shape[0]:
                self.n_rows = min(out.shape[0] - done, LANES)
                for lane in range(self.n_rows):
                    self.rows[lane] = first + done + lane
                memset(self.totals, 0, self.n_outputs * self.n_credited * LANES * sizeof(double))
                for tree in range(self.flat.n_trees):
                    if avx2():
                        walk_avx2(self, tree)
                    else:
                        walk_portable(self, tree)
                    visits += (self.flat.start[tree + 1] - self.flat.start[tree]) * self.flat.width
                    if visits > VISITS_PER_CHECK:
                        visits = 0
                        with gil:
                            check_stop()
                for lane in range(self.n_rows):
                    for j in range(self.n_credited):
                        for k in range(self.n_outputs):
                            out[done + lane, self.places[j], k] = (
                                self.totals[(k * self.n_credited + j) * LANES + lane] / self.divisor
                            )
                done += self.n_rows

    cdef inline Py_ssize_t points_for(self, Py_ssize_t tree) noexcept nogil:
        """n points integrate degree 2n - 1. A linear leaf's term acts as one more key."""
        return max(1, (self.flat.most_keys[tree] + (self.slopes.start != NULL) + 1) // 2)

    cdef inline void walk_outputs(self, Py_ssize_t tree) noexcept nogil:
        cdef Py_ssize_t k, first = 0, last = self.flat.width
        self.n_points = self.points_for(tree)
        self.rule = self.rules[self.n_points]
        if last >= MANY_OUTPUTS and self.flat.n_sums == 0:  # a sum's credit is too dear to divide at each leaf
            first, last = EVERY_OUTPUT, EVERY_OUTPUT + 1
        for k in range(first, last):
            if self.n_rows == 1:  # constant lane counts let the compiler unroll every loop
                self.walk(tree, k, 1)
            elif self.n_rows <= FEW_LANES:
                self.walk(tree, k, FEW_LANES)
            else:
                self.walk(tree, k, LANES)

    cdef inline void walk(self, Py_ssize_t tree, Py_ssize_t k, Py_ssize_t lanes) noexcept nogil:
        cdef Step* step = self.path
        step.node = self.flat.start[tree]
        self.choose_output(self.flat.output[tree] + max(k, 0))
        while True:
            while self.flat.kind[step.node] != LEAF:
                self.route(step, lanes)
                step += 1
                self.enter(step, self.flat.left[(step - 1).node], lanes)
            if k == EVERY_OUTPUT:
                self.pay_path(step, self.flat.output[tree], lanes)
            else:
                self.value_leaf(step, k, lanes)
            while True:
                if step == self.path:
                    return
                if k != EVERY_OUTPUT:
                    self.pay_edge(step, lanes)
                self.latest[self.flat.key((step - 1).node)] = step.earlier
                if step.node == self.flat.left[(step - 1).node]:
                    break
                step -= 1
            self.enter(step, step.node + 1, lanes)

    cdef inline void choose_output(self, Py_ssize_t output) noexcept nogil:
        self.credits = self.totals + output * self.n_credited * LANES

    cdef inline void route(self, Step* step, Py_ssize_t lanes) noexcept nogil:
        cdef Py_ssize_t lane, kind = self.flat.kind[step.node], rule = self.flat.feature[step.node]
        cdef double keys[LANES]
        cdef double threshold = self.flat.threshold[step.node], gap = self.flat.gaps[step.node] & 1
        memset(keys, 0, lanes * sizeof(double))
        if kind == OBLIQUE:
            self.sum_keys.fill(rule, self.rows, self.n_rows, keys)
        elif kind == AGGREGATE:
            self.aggregate_keys.fill(rule, self.rows, self.n_rows, keys)
        else:
            self.columns.fill(rule, self.rows, self.n_rows, keys)
        if kind == THRESHOLD and self.flat.codes.start[rule] == self.flat.codes.start[rule + 1]:
            for lane in range(lanes):  # the usual case needs no lookup, and is vectorised
                step.left[lane] = gap if keys[lane] != keys[lane] else 1.0 if keys[lane] <= threshold else 0.0
        else:
            for lane in range(lanes):
                step.left[lane] = self.flat.takes_left(step.node, keys[lane])

    cdef inline void enter(self, Step* step, Py_ssize_t node, Py_ssize_t lanes) noexcept nogil:
        """Go down the edge into `node`: replace its key's factor in the product."""
        cdef Step* parent = step - 1
        cdef Py_ssize_t q, lane, key = self.flat.key(parent.node)
        cdef Step* earlier = self.path + self.latest[key]
        cdef double t, unknown, inverse, if_following, if_leaving
        cdef double fraction = self.flat.fraction(parent.node, node), cover = earlier.cover * fraction
        cdef double side = node == self.flat.left[parent.node]
        cdef double follows[LANES]
        cdef double leaves[LANES]
        cdef const double* before = parent.product
        cdef double* after = step.product
        step.node, step.earlier, step.cover = node, self.latest[key], cover
        self.latest[key] = step - self.path
        for lane in range(lanes):
            follows[lane] = earlier.follows[lane] if parent.left[lane] == side else 0.0
            leaves[lane] = earlier.follows[lane] - follows[lane]
            step.follows[lane] = follows[lane]
        for q in range(self.n_points):
            t = self.rule[q]
            unknown, inverse = cover * (1 - t), earlier.inverse[q]
            step.inverse[q] = 1 / (unknown + t)
            if_following = (unknown + t) * inverse - fraction
            if_leaving = unknown * inverse - fraction
            for lane in range(lanes):
                after[lane] = before[lane] * (
                    fraction + follows[lane] * if_following + leaves[lane] * if_leaving
                )
            before += lanes
            after += lanes

    cdef inline void integrate(
        self, const Step* earlier, const Step* step, const double* leaves_sum, double* out, Py_ssize_t lanes
    ) noexcept nogil:
        """The integral of `leaves_sum` times the change in (s - z) / f(t) between two steps on one key."""
        cdef Py_ssize_t q, lane
        cdef double before, if_following, if_leaving
        cdef double credit[LANES]
        cdef double leaves[LANES]
        for lane in range(lanes):
            credit[lane] = 0
            leaves[lane] = earlier.follows[lane] - step.follows[lane]
        for q in range(self.n_points):
            before = slope(earlier, q)
            if_following = self.rule[self.n_points + q] * (slope(step, q) - before)
            if_leaving = self.rule[self.n_points + q] * (self.rule[2 * self.n_points + q] - before)
            for lane in range(lanes):
                credit[lane] += leaves_sum[q * lanes + lane] * (
                    step.follows[lane] * if_following + leaves[lane] * if_leaving
                )
        for lane in range(lanes):
            out[lane] = credit[lane]

    cdef inline void pay_edge(self, Step* step, Py_ssize_t lanes) noexcept nogil:
        """On the way back up an edge: credit its key, and pass the leaves' sum to the parent."""
        cdef Step* parent = step - 1
        cdef Py_ssize_t i
        cdef double credit[LANES]
        self.integrate(self.path + step.earlier, step, step.below, credit, lanes)
        if step.node == self.flat.left[parent.node]:
            parent.below, step.below = step.below, parent.below
        else:
            for i in range(self.n_points * lanes):
                parent.below[i] += step.below[i]
        self.pay(parent, credit, lanes)

    cdef inline void pay_path(self, Step* leaf, Py_ssize_t first_output, Py_ssize_t lanes) noexcept nogil:
        """Credit each key on the way to a leaf, at its last step, with the leaf's terms for every output."""
        cdef const double* values = self.flat.values + self.flat.feature[leaf.node] * self.flat.width
        cdef Py_ssize_t level, k, i, lane, n_held = 0
        cdef double term[LANES]
        cdef double credit[LANES]
        for k in range(self.flat.width):
            self.held[n_held] = k
            n_held += values[k] != 0
        for level in range(1, leaf - self.path + 1):
            if self.latest[self.flat.key(self.path[level - 1].node)] == level:
                self.integrate(self.path, self.path + level, leaf.product, term, lanes)
                for i in range(n_held):
                    for lane in range(lanes):
                        credit[lane] = term[lane] * values[self.held[i]]
                    self.choose_output(first_output + self.held[i])
                    self.pay(self.path + level - 1, credit, lanes)

    cdef inline void value_leaf(self, Step* step, Py_ssize_t k, Py_ssize_t lanes) noexcept nogil:
        cdef Py_ssize_t i, term, row = self.flat.feature[step.node]
        cdef double value = self.flat.values[row * self.flat.width + k]
        if self.slopes.start != NULL:
            for term in range(self.slopes.start[row], self.slopes.start[row + 1]):
                value += self.slopes.weight[term] * self.slopes.fill[term]
        for i in range(self.n_points * lanes):
            step.below[i] = value * step.product[i]
        if self.slopes.start != NULL:
            for term in range(self.slopes.start[row], self.slopes.start[row + 1]):
                self.value_term(step, term, lanes)

    cdef inline void value_term(self, Step* step, Py_ssize_t term, Py_ssize_t lanes) noexcept nogil:
        """A linear leaf's term counts only when its column is known: it lies below an edge of cover 0."""
        cdef Py_ssize_t q, lane, column = self.slopes.column[term]
        cdef Step* earlier = self.path + self.latest[column]
        cdef double t, ratio, change, part
        cdef double push[LANES]
        self.push(&self.slopes, term, push)
        for q in range(self.n_points):
            t = self.rule[q]
            ratio = t * earlier.inverse[q]
            change = self.rule[self.n_points + q] * (1 / t - slope(earlier, q))
            for lane in range(self.n_rows):
                if earlier.follows[lane]:
                    part = step.product[q * lanes + lane] * ratio * push[lane]
                    step.below[q * lanes + lane] += part
                    self.credits[column * LANES + lane] += part * change

    cdef inline void push(self, const Table* table, Py_ssize_t term, double* out) noexcept nogil:
        """How far each row's value moves a term from where a gap would leave it."""
        cdef Py_ssize_t lane, column = table.column[term]
        self.columns.fill(column, self.rows, self.n_rows, out)
        for lane in range(self.n_rows):
            if gap_of(&self.flat.codes, column, out[lane]) < 0:
                out[lane] = table.weight[term] * (out[lane] - table.fill[term])
            else:
                out[lane] = 0

    cdef inline void pay(self, const Step* split, const double* credit, Py_ssize_t lanes) noexcept nogil:
        """Hand a split's credit to the columns behind its key."""
        cdef Py_ssize_t lane, term, rule = self.flat.feature[split.node]
        if self.flat.kind[split.node] == OBLIQUE:
            self.pay_sum(split, credit)
        elif self.flat.kind[split.node] == AGGREGATE:
            for term in range(self.shares.start[rule], self.shares.start[rule + 1]):
                for lane in range(lanes):
                    self.credits[self.shares.column[term] * LANES + lane] += (
                        credit[lane] * self.shares.weight[term]
                    )
        else:
            for lane in range(lanes):
                self.credits[rule * LANES + lane] += credit[lane]

    cdef inline void pay_sum(self, const Step* split, const double* credit) noexcept nogil:
        """In proportion to each term's push towards the row's side; equally where none pushes that way."""
        cdef Py_ssize_t lane, term, rule = self.flat.feature[split.node]
        cdef Py_ssize_t first = self.sums.start[rule], last = self.sums.start[rule + 1]
        cdef double total[LANES]
        cdef double push[LANES]
        memset(total, 0, sizeof(total))
        for term in range(first, last):
            self.push(&self.sums, term, push)
            for lane in range(self.n_rows):
                total[lane] += towards(push[lane], split.left[lane])
        for term in range(first, last):
            self.push(&self.sums, term, push)
            for lane in range(self.n_rows):
                self.credits[self.sums.column[term] * LANES + lane] += credit[lane] * (
                    towards(push[lane], split.left[lane]) / total[lane] if total[lane] > 0
                    else 1.0 / (last - first)
                )


cdef inline double slope(const Step* step, Py_ssize_t q) noexcept nogil:
    """(s - z) / f(t) for a row that follows the step's key."""
    return (1 - step.cover) * step.inverse[q]


cdef inline double towards(double push, double left) noexcept nogil:
    push = -push if left else push
    return min(push, LARGEST_PUSH) if push > 0 else 0


cdef AVX2 walk_avx2(Shapley shapley, Py_ssize_t tree) noexcept nogil:
    shapley.walk_outputs(tree)


cdef PORTABLE walk_portable(Shapley shapley, Py_ssize_t tree) noexcept nogil:
    shapley.walk_outputs(tree)
