# What both splitters need around the scan: its scratch memory, and turning a winner into a node's rule.
from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from treecore.bins cimport Axis
from treecore.codes cimport Codes
from treecore.draws cimport draw_below
from treecore.memory cimport Scratch
from treecore.nodes cimport Node, Nodes
from treecore.rule cimport SUBSET, THRESHOLD, Lists
from treecore.split.scan cimport NO_CODE, PAD, Buckets, Levels, Split, Sum, Tag


cdef inline int make_room(Scratch memory, Buckets* buckets, Levels* levels, Py_ssize_t size) except -1:
    size += PAD
    buckets.count = <double*>memory.zeros(4 * size, sizeof(double))
    buckets.weight, buckets.total = buckets.count + size, buckets.count + 2 * size
    buckets.gain = buckets.count + 3 * size
    buckets.tag = <Tag*>memory.zeros(2 * size, sizeof(Tag))
    levels.tag = buckets.tag + size
    levels.sum = <Sum*>memory.zeros(size, sizeof(Sum))
    levels.key = <double*>memory.zeros(size, sizeof(double))
    levels.codes = <uint32_t*>memory.zeros(size, sizeof(uint32_t))
    levels.items = <uint64_t*>memory.zeros(2 * size, sizeof(uint64_t))
    levels.spare = levels.items + size
    return 0


cdef inline int set_rule(
    Nodes nodes, Node* node, const Split* split, Codes codes, const uint32_t* subset
) except -1 nogil:
    """Give `node` the split's rule. A derived key's threshold is left to the caller."""
    node.gain, node.kind, node.feature = split.gain, split.kind, split.feature
    node.direction, node.threshold = split.direction, INFINITY
    node.gaps = split.gaps & 1
    if split.kind == SUBSET:
        node.threshold = nodes.add_subset(subset, split.n_levels)
    elif split.kind == THRESHOLD:
        node.gaps = split.gaps & ((1 << codes.bins.axes[split.feature].n_gaps) - 1)
        node.code = codes.bins.axes[split.feature].n_values - 1
        if split.above != NO_CODE:
            node.threshold = codes.threshold(split.feature, split.below, split.above, &node.code)
    return 0


cdef inline int64_t mark_left(
    const Node* node, const Axis* axis, Lists subsets, uint8_t* marks, uint8_t mark
) noexcept nogil:
    """A code goes left if it is marked, or at most the number returned. Call with 0 to clear the marks."""
    cdef Py_ssize_t i, subset
    for i in range(axis.n_gaps):
        marks[axis.n_values + i] = mark & (node.gaps >> i)
    if node.kind == THRESHOLD:
        return node.code
    subset = <Py_ssize_t>node.threshold
    for i in range(subsets.start[subset], subsets.start[subset + 1]):
        marks[<Py_ssize_t>subsets.items[i]] = mark
    return -1


# Columns in a random order, drawn one at a time. `order` is the identity before, and again after `put_back`.
cdef inline uint32_t draw_column(uint32_t* order, uint32_t size, uint64_t seed, uint32_t turn) noexcept nogil:
    cdef uint32_t other = turn + draw_below(seed, turn, size - turn)
    order[turn], order[other] = order[other], order[turn]
    return order[turn]


cdef inline void put_back(uint32_t* order, uint32_t drawn) noexcept nogil:
    cdef uint32_t turn
    for turn in range(drawn):
        if order[turn] >= drawn:
            order[order[turn]] = order[turn]
        order[turn] = turn
