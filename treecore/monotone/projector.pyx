"""Make trees monotone by moving their leaf values as little as possible."""

import numpy as np

from libc.math cimport INFINITY, pow
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from treecore.memory cimport Growing
from treecore.monotone.cut cimport Pair
from treecore.monotone.isotonic cimport Isotonic, find_steps, keep_steps
from treecore.monotone.ranks cimport from_ranks, to_ranks
from treecore.monotone.room cimport clamp, room
from treecore.monotone.touching cimport Part, Touching
from treecore.nodes cimport Node, Nodes


cdef struct Branch:
    # A node in preorder, the side that must be lower first. Its subtree is the next 2 * n_leaves - 1.
    int32_t node
    int32_t first_leaf
    int32_t n_leaves
    int32_t directed    # is any split in its subtree constrained?


cdef struct Piece:
    # The top of a subtree: its nodes with more than `cutoff` leaves, and their children, the blocks.
    int32_t branch
    int32_t cutoff


cdef struct Block:
    int32_t first_leaf
    int32_t stop_leaf
    double least        # of its leaves' values
    double most
    double floor        # that its neighbours allow
    double ceiling


cdef class Projector:
    """Projects leaf values onto the order of their tree. For one thread at a time.

    `n_codes` and `n_levels` give each column's number of missing-value codes and of unordered levels.
    A tree of up to `exact_leaves` leaves gets its weighted isotonic regression. A larger one is cut into
    blocks, which are projected first and then clipped into the order of their own projected means.
    `by_rank` projects the values' ranks, which suits medians: one far-off leaf then drags no other.
    """

    cdef Touching touching
    cdef Isotonic isotonic
    cdef Growing branch_room, stack_room, piece_room, part_room, block_room, tally_room
    cdef Growing leaf_room, fit_room, pair_room, step_room
    cdef Nodes nodes
    cdef Py_ssize_t exact_leaves, width, n_leaves
    cdef bint by_rank
    cdef Branch* branches
    cdef double* weights    # (n_leaves,)
    cdef double* table      # (width, n_leaves), and as much again for its values in ascending order

    def __cinit__(self, n_codes, n_levels, Py_ssize_t exact_leaves=512, bint by_rank=False):
        self.touching = Touching(n_codes, n_levels)
        self.isotonic = Isotonic()
        self.exact_leaves, self.by_rank = max(2, exact_leaves), by_rank
        self.branch_room = Growing((np.void, sizeof(Branch)))
        self.piece_room = Growing((np.void, sizeof(Piece)))
        self.part_room = Growing((np.void, sizeof(Part)))
        self.block_room = Growing((np.void, sizeof(Block)))
        self.stack_room, self.tally_room = Growing(np.int32), Growing(np.int32)
        self.leaf_room, self.fit_room = Growing(np.float64), Growing(np.float64)
        self.pair_room = Growing((np.void, sizeof(Pair)))
        self.step_room = Growing(np.int8)

    def project(
        self, Nodes nodes not None, const int64_t[::1] roots, double[:, :] values, const double[:] weights
    ):
        """Replace the rows of `values` (nodes, width) that belong to the leaves under `roots`.

        `weights` (nodes,) may be None for the nodes' own. Columns of `values` that are in order stay so.
        """
        cdef Py_ssize_t tree, size = nodes.table.size
        if values.shape[0] != size or (weights is not None and weights.shape[0] != size):
            raise ValueError("values and weights need one row for each node")
        for tree in range(roots.shape[0]):
            if not 0 <= roots[tree] < size:
                raise ValueError(f"root {roots[tree]} is not a node")
        self.nodes, self.width = nodes, values.shape[1]
        with nogil:
            for tree in range(roots.shape[0]):
                self._flatten(roots[tree])
                if self.branches[0].directed:
                    self._gather(values, weights)
                    self._project_tree()
                    self._scatter(values)
        self.nodes = None

    cdef int _flatten(self, Py_ssize_t root) except -1 nogil:
        cdef const Node* node
        cdef Branch* branch
        cdef Branch* second
        cdef int32_t* waiting
        cdef Py_ssize_t i, at
        self.branch_room.size = self.n_leaves = 0
        (<int32_t*>room(self.stack_room, 1))[0] = root
        while self.stack_room.size:
            self.stack_room.size -= 1
            at = (<int32_t*>self.stack_room.data)[self.stack_room.size]
            node = self.nodes.at(at)
            while node.child:
                (<Branch*>self.branch_room.extend(1))[0] = Branch(at, self.n_leaves, 0, node.direction != 0)
                waiting = <int32_t*>self.stack_room.extend(1)
                waiting[0], at = node.child + (node.direction >= 0), node.child + (node.direction < 0)
                node = self.nodes.at(at)
            (<Branch*>self.branch_room.extend(1))[0] = Branch(at, self.n_leaves, 1, False)
            self.n_leaves += 1
        self.branches = <Branch*>self.branch_room.data
        for i in range(self.branch_room.size - 1, -1, -1):
            branch = &self.branches[i]
            if branch.n_leaves == 0:
                second = branch + 2 * branch[1].n_leaves
                branch.n_leaves = branch[1].n_leaves + second.n_leaves
                branch.directed |= branch[1].directed | second.directed
        return 0

    cdef int _gather(self, double[:, :] values, const double[:] weights) except -1 nogil:
        cdef Py_ssize_t i, k, leaf, node
        self.weights = <double*>room(self.leaf_room, (1 + 2 * self.width) * self.n_leaves)
        self.table = self.weights + self.n_leaves
        for i in range(2 * self.n_leaves - 1):
            if self.branches[i].n_leaves == 1:
                leaf, node = self.branches[i].first_leaf, self.branches[i].node
                self.weights[leaf] = self.nodes.at(node).weight if weights is None else weights[node]
                for k in range(self.width):
                    self.table[k * self.n_leaves + leaf] = values[node, k]
        return 0

    cdef void _scatter(self, double[:, :] values) noexcept nogil:
        cdef Py_ssize_t i, k, leaf, node
        for i in range(2 * self.n_leaves - 1):
            if self.branches[i].n_leaves == 1:
                leaf, node = self.branches[i].first_leaf, self.branches[i].node
                for k in range(self.width):
                    values[node, k] = self.table[k * self.n_leaves + leaf]

    cdef int _project_tree(self) except -1 nogil:
        cdef signed char* steps = <signed char*>room(self.step_room, self.width)
        cdef Py_ssize_t i, k, size = self.width * self.n_leaves
        cdef bint in_order = self.width > 2
        if self.by_rank:
            to_ranks(self.table, size, self.table + size)
        find_steps(self.table, self.width, self.n_leaves, steps)
        for k in range(1, self.width):
            in_order &= steps[k] != 0
        self._cut_into_pieces()
        for i in range(self.piece_room.size - 1, -1, -1):
            self._lay_out((<Piece*>self.piece_room.data)[i])
            self.touching.find(<Part*>self.part_room.data, self.part_room.size, self.nodes.subsets())
            room(self.fit_room, (self.width + 2) * self.block_room.size)
            for k in range(self.width):
                if not in_order or k == 0 or k == self.width - 1:
                    self._order_blocks(k, 0, 0)
            if in_order:
                self._order_between(0, self.width - 1)
        keep_steps(self.table, self.width, self.n_leaves, steps)
        if self.by_rank:
            from_ranks(self.table, size, self.table + size)
        return 0

    cdef int _cut_into_pieces(self) except -1 nogil:
        """List the pieces that hold a constraint, each before the pieces of its blocks."""
        cdef Py_ssize_t at, stop, cutoff, done = 0
        cdef Piece* piece
        (<Piece*>room(self.piece_room, 1)).branch = 0
        while done < self.piece_room.size:
            piece = <Piece*>self.piece_room.data + done
            at = piece.branch
            piece.cutoff = cutoff = self._cutoff(at)
            stop = at + 2 * self.branches[at].n_leaves - 1 if cutoff > 1 else at
            while at < stop:
                if self.branches[at].n_leaves > cutoff:
                    at += 1
                    continue
                if self.branches[at].directed:
                    (<Piece*>self.piece_room.extend(1)).branch = at
                at += 2 * self.branches[at].n_leaves - 1
            done += 1
        return 0

    cdef Py_ssize_t _cutoff(self, Py_ssize_t branch) except -1 nogil:
        """Touching pairs grow about as blocks ** 1.6, and must stay in step with the leaves."""
        cdef Py_ssize_t i, size = self.branches[branch].n_leaves, cutoff = size, n_blocks = 1
        if size <= self.exact_leaves:
            return 1
        cdef double most = self.exact_leaves * max(1.0, pow(size / (16.0 * self.exact_leaves), 0.625))
        cdef int32_t* tally = <int32_t*>memset(room(self.tally_room, size + 1), 0, 4 * (size + 1))
        for i in range(branch, branch + 2 * size - 1):
            tally[self.branches[i].n_leaves] += 1
        while cutoff > 1 and n_blocks + tally[cutoff] <= most:
            n_blocks += tally[cutoff]
            cutoff -= 1
        return cutoff

    cdef int _lay_out(self, Piece piece) except -1 nogil:
        """Write the piece as a tree of its own, whose leaves are its blocks."""
        cdef const Branch* branch = &self.branches[piece.branch]
        cdef Part* parts = <Part*>room(self.part_room, 2 * branch.n_leaves)
        cdef Block* blocks = <Block*>room(self.block_room, branch.n_leaves)
        cdef int32_t size = 0, n_blocks = 0, parent = -1
        while True:
            parts[size].node, parts[size].parent = self.nodes.at(branch.node), parent
            parts[size].second, parts[size].leaf = 0, n_blocks
            size += 1
            if branch.n_leaves > piece.cutoff:
                parent = size - 1
                branch += 1
                continue
            blocks[n_blocks].first_leaf = branch.first_leaf
            blocks[n_blocks].stop_leaf = branch.first_leaf + branch.n_leaves
            n_blocks += 1
            branch += 2 * branch.n_leaves - 1
            while parent >= 0 and parts[parent].second:
                parent = parts[parent].parent
            if parent < 0:
                self.part_room.size, self.block_room.size = size, n_blocks
                return 0
            parts[parent].second = size

    cdef int _order_between(self, Py_ssize_t before, Py_ssize_t after) except -1 nogil:
        cdef Py_ssize_t middle = (before + after) // 2
        if middle > before:
            self._order_blocks(middle, before, after)
            self._order_between(before, middle)
            self._order_between(middle, after)
        return 0

    cdef int _order_blocks(self, Py_ssize_t k, Py_ssize_t before, Py_ssize_t after) except -1 nogil:
        """Column k. Unless `before` is `after`, those two columns are done, and this one lies between them."""
        cdef Block* blocks = <Block*>self.block_room.data
        cdef const Pair* pairs = <const Pair*>self.touching.pairs.data
        cdef Py_ssize_t i, leaf, size = self.block_room.size, n_pairs = self.touching.pairs.size
        cdef Py_ssize_t first = blocks[0].first_leaf
        cdef double* values = self.table + k * self.n_leaves
        cdef double* fit = self._fit(k)
        cdef const double* means = values + first
        cdef const double* masses = self.weights + first
        cdef bint single = blocks[size - 1].stop_leaf - first == size
        if not single:
            means, masses = self._fit(self.width), self._fit(self.width + 1)
            for i in range(size):
                self._fit(self.width + 1)[i] = summarise(&blocks[i], values, self.weights, self._fit(self.width) + i)
        memcpy(fit, means, size * sizeof(double))
        if before == after or not self._solve_between(fit, masses, self._fit(before), self._fit(after)):
            memcpy(fit, means, size * sizeof(double))
            self.isotonic.solve(fit, masses, size, pairs, n_pairs)
        if single:
            memcpy(values + first, fit, size * sizeof(double))
            return 0
        for i in range(n_pairs):
            separate(blocks, fit, pairs[i])
        for i in range(size):
            for leaf in range(blocks[i].first_leaf, blocks[i].stop_leaf):
                values[leaf] = clamp(values[leaf], blocks[i].floor, blocks[i].ceiling)
        return 0

    cdef inline double* _fit(self, Py_ssize_t k) noexcept nogil:
        """The projected means of the blocks in column k. Two spare rows follow the last column's."""
        return <double*>self.fit_room.data + k * self.block_room.size

    cdef bint _solve_between(self, double* fit, const double* masses, const double* a, const double* b) except -1 nogil:
        """Projection keeps columns in order, so a pair that the fits `a` and `b` hold apart cannot bind.

        Solves without such pairs, and says whether the result obeys them, as it does but for rounding and clipping.
        """
        cdef const Pair* pairs = <const Pair*>self.touching.pairs.data
        cdef Py_ssize_t i, n_close = 0, n_pairs = self.touching.pairs.size
        cdef Pair* close = <Pair*>room(self.pair_room, n_pairs)
        cdef bint obeyed = True
        cdef Pair pair
        for i in range(n_pairs):
            pair = close[n_close] = pairs[i]
            n_close += max(a[pair.below], b[pair.below]) >= min(a[pair.above], b[pair.above])
        self.isotonic.solve(fit, masses, self.block_room.size, close, n_close)
        for i in range(n_pairs):
            obeyed &= fit[pairs[i].below] <= fit[pairs[i].above]
        return obeyed


cdef inline double summarise(
    Block* block, const double* values, const double* weights, double* mean
) noexcept nogil:
    """The block's weight. Finds its range and mean, and lifts its limits."""
    cdef double total = 0, weight = 0, least = INFINITY, most = -INFINITY
    cdef Py_ssize_t leaf
    for leaf in range(block.first_leaf, block.stop_leaf):
        total += weights[leaf] * values[leaf]
        weight += weights[leaf]
        least, most = min(least, values[leaf]), max(most, values[leaf])
    block.least, block.most, block.floor, block.ceiling = least, most, -INFINITY, INFINITY
    mean[0] = clamp(total / weight, least, most)
    return weight


cdef inline void separate(Block* blocks, const double* means, Pair pair) noexcept nogil:
    """Put a limit between the projected means of two blocks, where it clips neither if that can be done."""
    cdef Block* below = &blocks[pair.below]
    cdef Block* above = &blocks[pair.above]
    cdef double low = means[pair.below], high = means[pair.above], limit = low / 2 + high / 2
    limit = clamp(clamp(limit, min(below.most, above.least), max(below.most, above.least)), low, high)
    below.ceiling, above.floor = min(below.ceiling, limit), max(above.floor, limit)
