"""Checks of the contents of arrays from outside. treecore_py/model/checks.py has checked their shapes."""

from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from treecore.cpu cimport AVX2, PORTABLE, avx2, lowest_bit
from treecore.rule cimport AGGREGATE, LEAF, OBLIQUE, SUBSET, THRESHOLD

# The first that applies is reported. Each has the bit of its position.
FAULTS = (
    "a node has an unknown kind",
    "a child does not come after its parent, which allows a cycle",
    "a child index is out of range",
    "a node does not have exactly one parent",
    "a threshold is NaN",
    "a node's column, rule or row of values is out of range",
    "a category is split at a threshold",
    "a column without levels is split by a subset",
    "a node's subset is out of range",
    "a node's subset is not a whole number",
    "a level of a subset is out of range",
)


cdef enum:
    UNKNOWN_KIND, CYCLE, FAR_CHILD, PARENTS, NAN_THRESHOLD, FAR_FEATURE
    CUT_CATEGORY, NO_LEVELS, FAR_SUBSET, BROKEN_SUBSET, FAR_LEVEL


cdef struct Tree:
    const uint8_t* kind
    const int32_t* feature
    const int32_t* child
    const double* threshold
    int32_t size
    uint32_t n_values, n_columns, n_sums, n_aggregates  # what `feature` may point to


def rises(const int64_t[:] start, int64_t total):
    """Whether `start` goes from 0 to `total` and never falls."""
    cdef Py_ssize_t i, n = start.shape[0]
    for i in range(1, n):
        if start[i] < start[i - 1]:
            return False
    return n > 0 and start[0] == 0 and start[n - 1] == total


def each_ascends(const int64_t[:] start, const double[:] items):
    """Whether the items of each list rise strictly, and none is NaN. `start` must be sound."""
    cdef Py_ssize_t i, at
    for i in range(start.shape[0] - 1):
        for at in range(start[i], start[i + 1]):
            if items[at] != items[at] or (at > start[i] and items[at] <= items[at - 1]):
                return False
    return True


def within(const int8_t[:] numbers, int low, int high):
    """Whether all the numbers are from `low` to `high`."""
    cdef Py_ssize_t i
    cdef bint outside = False
    for i in range(numbers.shape[0]):
        outside |= (numbers[i] < low) | (numbers[i] > high)
    return not outside


cdef inline void check_tree(Tree tree, uint8_t* reached, uint32_t* faults) noexcept nogil:
    """No loop has a branch, because no processor can foresee which nodes are leaves."""
    cdef uint32_t found = 0, kind, split, room, n_splits = 0, n_reached = 0
    cdef int32_t i, child
    cdef Py_ssize_t node, at
    for i in range(tree.size):
        kind, child = tree.kind[i], tree.child[i]
        split = kind != LEAF
        room = tree.n_columns if split else tree.n_values
        room = tree.n_sums if kind == OBLIQUE else room
        room = tree.n_aggregates if kind == AGGREGATE else room
        n_splits += split
        found |= <uint32_t>(kind > AGGREGATE) << UNKNOWN_KIND
        found |= (split & (child <= i)) << CYCLE
        found |= (split & (child >= tree.size - 1)) << FAR_CHILD
        found |= (split & (tree.threshold[i] != tree.threshold[i])) << NAN_THRESHOLD
        found |= <uint32_t>(<uint32_t>tree.feature[i] >= room) << FAR_FEATURE
    if not found & (1 << CYCLE | 1 << FAR_CHILD):
        memset(reached, 0, <uint32_t>tree.size)
        for node in range(tree.size):  # a leaf marks the root and the place before it
            at = ((tree.child[node] + <Py_ssize_t>1) & -<Py_ssize_t>(tree.kind[node] != LEAF)) - 1
            reached[at] = reached[at + 1] = 1
        for node in range(tree.size):
            n_reached += reached[node]
        # With as many links as nodes below the root, reaching every node means that none is reached twice.
        found |= <uint32_t>(2 * n_splits + 1 != <uint32_t>tree.size or n_reached != <uint32_t>tree.size) << PARENTS
    faults[0] |= found


cdef AVX2 check_tree_avx2(const Tree* tree, uint8_t* reached, uint32_t* faults) noexcept nogil:
    check_tree(tree[0], reached, faults)


cdef PORTABLE check_tree_portable(const Tree* tree, uint8_t* reached, uint32_t* faults) noexcept nogil:
    check_tree(tree[0], reached, faults)


def check_nodes(trees, Py_ssize_t n_columns, Py_ssize_t n_outputs):
    """Raise ValueError unless each tree is one, and all that it points to exists. Subsets are left out."""
    cdef const int64_t[::1] start = trees.start
    cdef const uint8_t[::1] kind = trees.kind
    cdef const int32_t[::1] feature = trees.feature, child = trees.child, output = trees.output
    cdef const double[::1] threshold = trees.threshold
    cdef Py_ssize_t t, first, largest = 0, last_output = n_outputs - trees.values.shape[1]
    cdef uint32_t faults = 0
    cdef Tree tree
    tree.n_values, tree.n_sums = reach(len(trees.values)), reach(len(trees.sums))
    tree.n_columns, tree.n_aggregates = reach(n_columns), reach(len(trees.aggregates or ()))
    for t in range(output.shape[0]):
        largest = max(largest, start[t + 1] - start[t])
        if start[t + 1] == start[t] or largest >= 2**31:
            raise ValueError("a tree has no nodes, or too many")
        if not 0 <= output[t] <= last_output:
            raise ValueError("a tree's output is out of range")
    cdef uint8_t[::1] reached = bytearray(largest + 1)
    with nogil:
        for t in range(output.shape[0]):
            first, tree.size = start[t], start[t + 1] - start[t]
            tree.kind, tree.feature = &kind[first], &feature[first]
            tree.child, tree.threshold = &child[first], &threshold[first]
            if avx2():
                check_tree_avx2(&tree, &reached[1], &faults)
            else:
                check_tree_portable(&tree, &reached[1], &faults)
    report(faults)


def check_levels(trees, const int64_t[::1] n_levels, const uint8_t[::1] unordered):
    """Raise ValueError unless each split of nodes that passed `check_nodes` suits the levels of its column."""
    cdef const uint8_t[::1] kind = trees.kind
    cdef const int32_t[::1] feature = trees.feature
    cdef const double[::1] threshold = trees.threshold, items = trees.subsets.items
    cdef const int64_t[::1] start = trees.subsets.start
    cdef Py_ssize_t node, subset
    cdef uint32_t faults = 0, cut
    with nogil:
        for node in range(kind.shape[0] if n_levels.shape[0] else 0):
            if kind[node] != SUBSET:
                cut = (kind[node] == THRESHOLD) & (threshold[node] != INFINITY)
                faults |= (cut & unordered[<uint32_t>feature[node] & -cut]) << CUT_CATEGORY
            elif not n_levels[feature[node]]:
                faults |= 1 << NO_LEVELS
            elif not 0 <= threshold[node] < start.shape[0] - 1:
                faults |= 1 << FAR_SUBSET
            else:
                subset = <Py_ssize_t>threshold[node]
                faults |= <uint32_t>(subset != threshold[node]) << BROKEN_SUBSET
                if start[subset] < start[subset + 1] and items[start[subset + 1] - 1] >= n_levels[feature[node]]:
                    faults |= 1 << FAR_LEVEL
    report(faults)


cdef uint32_t reach(Py_ssize_t size) noexcept:
    """How many items of a table an int32 can point to."""
    return min(size, 2147483648)


cdef int report(uint32_t faults) except -1:
    if faults:
        raise ValueError(FAULTS[lowest_bit(faults)])
    return 0
