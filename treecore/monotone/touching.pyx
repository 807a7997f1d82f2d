"""The pairs of leaves that touch across a constrained column and overlap in every other."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX
from libc.string cimport memcpy, memset

from treecore.cpu cimport rarely
from treecore.draws cimport draw_below
from treecore.monotone.cut cimport Pair
from treecore.monotone.room cimport room
from treecore.rule cimport SUBSET, THRESHOLD


cdef inline int64_t rank(double number) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &number, 8)
    return -(bits & INT64_MAX) if bits < 0 else bits


cdef inline bint intervals_meet(const Extent* a, const Extent* b) noexcept nogil:
    return max(a.low, b.low) <= min(a.high, b.high)


cdef class Touching:
    """Lists in `pairs`, sorted by their lower leaf, enough pairs to imply all. For one thread at a time.

    While it walks a tree, `holder[column]` is the part whose extent in that column is the current node's.
    """

    def __cinit__(self, n_codes, n_levels):
        if len(n_codes) != len(n_levels):
            raise ValueError("n_codes and n_levels need one entry for each column")
        self.scratch = Scratch()
        self.n_columns = len(n_codes)
        self.n_codes = <const int32_t*>self.scratch.hold(n_codes, np.int32)
        self.n_levels = <const int32_t*>self.scratch.hold(n_levels, np.int32)
        self.pairs = Growing((np.void, sizeof(Pair)))
        self.level_sets = Growing(np.uint64)
        self.holder_room = Growing(np.int32)
        self.key_room = Growing(np.int64)
        self.queue_room = Growing(np.int32)

    cdef int find(self, Part* parts, Py_ssize_t size, Lists subsets) except -1 nogil:
        """The parts come with `node`, `parent`, `second` and `leaf`, and with room for one more."""
        cdef int32_t part, below, split
        self.parts, self.hollow = parts, False
        self.pairs.size = self.level_sets.size = 0
        self.queue = <int32_t*>room(self.queue_room, size + 1)
        self._number_columns(size)
        parts[0].extent = Extent(rank(-INFINITY), rank(INFINITY), -1, 0xFFFF)
        for part in range(1, size):
            self._enter(part)
            self._narrow(part, &subsets)
        for part in range(size):
            self.holder[parts[part].column] = 0
        for part in range(1, size):
            self._enter(part)
            below = 0 if parts[part].second else part
            while below:
                split = parts[below].parent
                if (below == split + 1) & (parts[split].node.direction != 0):
                    self._look_across(part, split, size)
                below = split
        return 0

    cdef int _number_columns(self, Py_ssize_t size) except -1 nogil:
        """Give each derived key a column of its own, its place in a hash table, and clear the holders."""
        cdef int64_t* keys = <int64_t*>memset(room(self.key_room, size), 0, size * sizeof(int64_t))
        cdef const Node* node
        cdef int64_t key
        cdef Py_ssize_t part, at
        self.holder = <int32_t*>room(self.holder_room, self.n_columns + size)
        for part in range(size):
            node = self.parts[part].node
            if not self.parts[part].second:
                self.parts[part].column = 0
            elif node.kind == THRESHOLD or node.kind == SUBSET:
                self.parts[part].column = node.feature
            else:
                key = <int64_t>node.kind << 32 | <uint32_t>node.feature
                at = draw_below(0, key, size)
                while keys[at] and keys[at] != key:
                    at = (at + 1) % size
                keys[at], self.parts[part].column = key, self.n_columns + at
            self.holder[self.parts[part].column] = 0
        return 0

    cdef void _enter(self, int32_t part) noexcept nogil:
        """Move the holders from the part before to this one."""
        cdef Part* parts = self.parts
        cdef int32_t done = part - 1, parent = parts[part].parent
        while done != parent:
            self.holder[parts[parts[done].parent].column] = parts[done].outer
            done = parts[done].parent
        parts[part].outer = self.holder[parts[parent].column]
        self.holder[parts[parent].column] = part

    cdef int _narrow(self, int32_t part, const Lists* subsets) except -1 nogil:
        cdef Part* own = &self.parts[part]
        cdef const Node* split = self.parts[own.parent].node
        cdef bint left = (part == own.parent + 1) == (split.direction >= 0)
        cdef int n_gaps = 1 + (self.n_codes[split.feature] if split.kind == THRESHOLD else 0)
        own.extent = self.parts[own.outer].extent
        own.extent.gaps &= (split.gaps if left else ~split.gaps) & ((1 << n_gaps) - 1)
        if split.kind == SUBSET:
            self._narrow_levels(&own.extent, split, left, subsets)
        elif left:
            own.extent.high = min(own.extent.high, rank(split.threshold))
        else:
            own.extent.low = max(own.extent.low, rank(split.threshold) + 1)
        self.hollow |= own.extent.low > own.extent.high
        return 0

    cdef int _narrow_levels(
        self, Extent* extent, const Node* split, bint left, const Lists* subsets
    ) except -1 nogil:
        cdef Py_ssize_t i, level, n_levels = self.n_levels[split.feature], words = n_levels // 64 + 1
        cdef Py_ssize_t subset = <Py_ssize_t>split.threshold
        cdef uint64_t* own = <uint64_t*>memset(self.level_sets.extend(words), 0 if left else 255, 8 * words)
        for i in range(subsets.start[subset], subsets.start[subset + 1]):
            if 0 <= subsets.items[i] < n_levels:
                level = <Py_ssize_t>subsets.items[i]
                own[level // 64] ^= 1ULL << level % 64
        own[words - 1] &= (1ULL << n_levels % 64) - 1
        if extent.levels >= 0:
            for i in range(words):
                own[i] &= (<uint64_t*>self.level_sets.data)[extent.levels + i]
        extent.levels = self.level_sets.size - words
        return 0

    cdef int _look_across(self, int32_t leaf, int32_t split, Py_ssize_t size) except -1 nogil:
        """Pair `leaf`, on the lower side of `split`, with the leaves that it touches on the upper side."""
        cdef Part* parts = self.parts
        cdef int32_t column = parts[split].column, held = self.holder[column]
        cdef int direction = parts[split].node.direction
        cdef int64_t face = rank(parts[split].node.threshold) + (direction < 0)
        if not parts[held].extent.low <= face <= parts[held].extent.high:
            return 0
        parts[size].extent = Extent(face + direction, face + direction, -1, 0)
        if not intervals_meet(&parts[size].extent, &parts[parts[split].second].extent):
            return 0
        self.holder[column] = size
        self._pair_with(parts[leaf].leaf, parts[split].second, size // 2 + 2)
        self.holder[column] = held
        return 0

    cdef int _pair_with(self, int32_t leaf, int32_t top, Py_ssize_t most) except -1 nogil:
        """Pair `leaf` with the leaves under `top` that overlap the held box, unless other pairs imply it.

        They do on the upper side of a constrained split, if every point there that is in the box can slide
        down to the lower side without leaving the box. A point at a gap cannot, unless it can first move to
        a number.
        """
        cdef const Part* parts = self.parts
        cdef int32_t* queue = self.queue
        cdef Pair* found = <Pair*>self.pairs.extend(most)
        cdef const Extent* box
        cdef int32_t side, child, here, held, head = 0, tail = parts[top].second != 0, n_found = 1 - tail
        cdef bint meets, at_gap, slides
        queue[0], found[0] = top, Pair(leaf, parts[top].leaf)
        while head < tail:
            here = queue[head]
            head += 1
            held = self.holder[parts[here].column]
            box, slides = &parts[held].extent, False
            for side in range(2):
                child = parts[here].second if side else here + 1
                meets = intervals_meet(box, &parts[child].extent)
                if rarely((box.levels | parts[child].extent.levels) >= 0):
                    meets &= self._share_level(box, &parts[child].extent, parts[here].column)
                at_gap = ((box.gaps & parts[child].extent.gaps) != 0) & ((held != 0) | self.hollow)
                meets, slides = (meets & (not slides)) | at_gap, meets & (parts[here].node.direction != 0)
                queue[tail], found[n_found] = child, Pair(leaf, parts[child].leaf)
                tail += meets & (parts[child].second != 0)
                n_found += meets & (parts[child].second == 0)
        self.pairs.size += n_found - most
        return 0

    cdef bint _share_level(self, const Extent* a, const Extent* b, int32_t column) noexcept nogil:
        cdef const uint64_t* sets = <const uint64_t*>self.level_sets.data
        cdef Py_ssize_t i
        for i in range(self.n_levels[column] // 64 + 1):
            if sets[a.levels + i] & sets[b.levels + i]:
                return True
        return False
