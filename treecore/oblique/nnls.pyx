"""Least squares with signed and free weights and an L1 term, by Lawson and Hanson's active set method.

It works on the Gram matrix, and computes only the rows of the columns that enter: k terms out of p columns
cost rows * p * k, and not rows * p * p.
"""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from treecore.cpu cimport AVX2, PORTABLE, avx2
from treecore.oblique.block cimport LANES, Lanes, column_of, gram_diagonal, gram_row, panels

# A column in the span of the terms is given this much novelty. Under an L1 term it can still be the cheaper
# way to the same fit, and the long step that it then takes pushes another term out.
cdef double LEAST_NOVELTY = 1e-12
# Smaller squared correlations with the residual, relative to the response, are rounding error.
cdef double LEAST_PULL = 1e-19


cdef class Nnls:
    """Room for problems up to the given size. Fill `block` and `signs`, call `solve`, and read `terms`."""

    def __cinit__(self, Py_ssize_t most_rows, Py_ssize_t most_columns, Py_ssize_t most_terms):
        cdef Py_ssize_t t
        self.scratch = Scratch()
        self.most_terms = most_terms
        self.stride = LANES * panels(most_columns + 1)
        self.block.cells = <double*>self.scratch.zeros(most_rows * self.stride, sizeof(double))
        self.signs = <int8_t*>self.scratch.zeros(most_columns, sizeof(int8_t))
        self.terms = <Term*>self.scratch.zeros(most_terms, sizeof(Term))
        self.squares = <double*>self.scratch.zeros((5 + 2 * most_terms) * self.stride, sizeof(double))
        self.products = self.squares + self.stride
        self.penalty = self.products + self.stride
        self.slope = self.penalty + self.stride
        self.novelty = self.slope + self.stride
        self.factor = self.novelty + self.stride
        for t in range(most_terms):
            self.terms[t].gram = self.factor + (most_terms + t) * self.stride

    cdef void solve(self, double l1, double noise) noexcept nogil:
        """Minimise |Xw - y|^2 / 2 + l1 * c * sum(|w_j| |X_j|), where c is the least factor that gives w = 0.

        A column enters only if it removes more than the share `noise` of the squared residual.
        """
        if avx2():
            solve_avx2(self, l1, noise)
        else:
            solve_portable(self, l1, noise)

    cdef double explained(self) noexcept nogil:
        """The squared length of Xw, which is also how far twice the objective has fallen."""
        cdef double total = 0
        cdef Py_ssize_t t
        for t in range(self.n_terms):
            total += self.terms[t].reduced * self.terms[t].reduced
        return total


cdef AVX2 solve_avx2(Nnls self, double l1, double noise) noexcept nogil:
    descend(self, l1, noise)


cdef PORTABLE solve_portable(Nnls self, double l1, double noise) noexcept nogil:
    descend(self, l1, noise)


cdef inline void descend(Nnls self, double l1, double noise) noexcept nogil:
    cdef Py_ssize_t _, column, response = self.block.n_columns - 1
    gram_diagonal(&self.block, self.squares)
    gram_row(&self.block, response, self.products)
    self.n_terms = 0
    refactor(self)
    set_penalty(self, l1)
    for _ in range(10 * self.most_terms):  # every round lowers the objective; the bound is for rounding error
        column = best_column(self, noise * max(self.squares[response] - self.explained(), 0.0))
        if column < 0 or self.n_terms == self.most_terms:
            return
        enter(self, column)
        while not step(self):
            refactor(self)


cdef inline double pull(Nnls self, Py_ssize_t column) noexcept nogil:
    """How fast the squared residual falls as the column's weight leaves zero on a side that it may take."""
    return self.slope[column] * self.signs[column] if self.signs[column] else fabs(self.slope[column])


cdef inline void set_penalty(Nnls self, double l1) noexcept nogil:
    cdef double strongest = 0
    cdef Py_ssize_t j
    if l1 == 0:
        for j in range(self.block.n_columns - 1):
            self.penalty[j] = 0
        return
    for j in range(self.block.n_columns - 1):
        self.penalty[j] = sqrt(self.squares[j])
        if pull(self, j) > strongest * self.penalty[j] and self.penalty[j] > 0:
            strongest = pull(self, j) / self.penalty[j]
    for j in range(self.block.n_columns - 1):
        self.penalty[j] *= l1 * strongest


cdef inline double novelty_of(Nnls self, Py_ssize_t column) noexcept nogil:
    return max(self.novelty[column], LEAST_NOVELTY * self.squares[column])


cdef inline Py_ssize_t best_column(Nnls self, double least_gain) noexcept nogil:
    """The column whose entry lowers the objective most, or -1."""
    cdef Py_ssize_t j, best = -1
    cdef double excess, least_pull = LEAST_PULL * self.squares[self.block.n_columns - 1]
    for j in range(self.block.n_columns - 1):
        excess = max(pull(self, j) - self.penalty[j], 0.0)
        if excess * excess > max(least_gain * novelty_of(self, j), least_pull * self.squares[j]):
            best, least_gain = j, excess * excess / novelty_of(self, j)
    return best


cdef inline void enter(Nnls self, Py_ssize_t column) noexcept nogil:
    cdef Term* term = self.terms + self.n_terms
    term.column, term.sign, term.weight = column, 1 if self.slope[column] > 0 else -1, 0
    gram_row(&self.block, column, term.gram)
    extend_factor(self, self.n_terms)
    self.n_terms += 1


cdef inline void extend_factor(Nnls self, Py_ssize_t t) noexcept nogil:
    """Add term t's row to the Cholesky factor, across all columns, and update their slope and novelty."""
    cdef Term* term = self.terms + t
    cdef double pivot = sqrt(novelty_of(self, term.column)), inverse = 1 / pivot
    cdef double reduced = (self.slope[term.column] - term.sign * self.penalty[term.column]) * inverse
    cdef const double* earlier
    cdef Lanes row
    cdef Py_ssize_t u, number
    for number in range(panels(self.block.n_columns)):
        row = (<Lanes*>term.gram)[number]
        for u in range(t):
            earlier = self.factor + u * self.stride
            row -= (<const Lanes*>earlier)[number] * earlier[term.column]
        row *= inverse
        (<Lanes*>(self.factor + t * self.stride))[number] = row
        (<Lanes*>self.slope)[number] -= row * reduced
        (<Lanes*>self.novelty)[number] -= row * row
    self.factor[t * self.stride + term.column] = pivot
    self.novelty[term.column] = INFINITY  # it cannot enter twice
    term.reduced = reduced


cdef inline void refactor(Nnls self) noexcept nogil:
    cdef Py_ssize_t t, size = LANES * panels(self.block.n_columns) * sizeof(double)
    memcpy(self.slope, self.products, size)
    memcpy(self.novelty, self.squares, size)
    for t in range(self.n_terms):
        extend_factor(self, t)


cdef inline bint step(Nnls self) noexcept nogil:
    """Move the weights to their targets. If one reaches zero first, stop there, drop it and return False."""
    cdef Term* term
    cdef Term dropped
    cdef const double* row
    cdef double target, length = 1
    cdef Py_ssize_t t, u, blocking = -1
    for t in range(self.n_terms - 1, -1, -1):
        term, row = self.terms + t, self.factor + t * self.stride
        target = term.reduced
        for u in range(self.n_terms - 1, t, -1):
            target -= row[self.terms[u].column] * self.terms[u].target
        target /= row[term.column]
        term.target = target
        if target * term.sign < 0 and term.weight / (term.weight - target) <= length:
            blocking, length = t, term.weight / (term.weight - target)
    for t in range(self.n_terms):
        term = self.terms + t
        term.weight = term.target if blocking < 0 else term.weight + length * (term.target - term.weight)
    if blocking < 0:
        return True
    self.n_terms -= 1
    dropped = self.terms[blocking]  # the spare terms keep their room for a Gram row
    self.terms[blocking] = self.terms[self.n_terms]
    self.terms[self.n_terms] = dropped
    return False


def nnls(const double[:, :] X, const double[:] y, const int8_t[:] signs, double l1=0):
    """The weights that `Nnls.solve` finds for X (rows, columns) and y (rows,), with no limit on terms."""
    cdef Py_ssize_t i, j, n_rows = X.shape[0], n_columns = X.shape[1]
    if y.shape[0] != n_rows or signs.shape[0] != n_columns:
        raise ValueError("y needs one value per row, and signs one per column")
    cdef Nnls solver = Nnls(n_rows, n_columns, n_columns)
    solver.block.n_rows, solver.block.n_columns = n_rows, n_columns + 1
    for j in range(n_columns + 1):
        for i in range(n_rows):
            column_of(&solver.block, j)[LANES * i] = X[i, j] if j < n_columns else y[i]
    for j in range(n_columns):
        solver.signs[j] = signs[j]
    solver.solve(l1, 0)
    weights = np.zeros(n_columns)
    for j in range(solver.n_terms):
        weights[solver.terms[j].column] = solver.terms[j].weight
    return weights
