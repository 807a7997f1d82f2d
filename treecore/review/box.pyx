"""The set of inputs that a run of splits leaves possible."""

import numpy as np


cdef class Box:
    """Starts as all of `space` (see treecore_py/review/proof/space.py). For one thread at a time.

    It has room for the splits of two whole paths.
    """

    def __cinit__(self, space):
        self.scratch = Scratch()
        self.flat = space.flat
        self.below = <const double*>self.scratch.hold(space.below, "f8")
        self.above = <const double*>self.scratch.hold(space.above, "f8")
        self.trail = <Change*>self.scratch.zeros(2 * self.flat.depth + 2, sizeof(Change))
        self.extents = <Extent*>self.scratch.zeros(self.flat.n_keys, sizeof(Extent))

        counts = space.n_levels
        first = np.cumsum(counts) - counts
        levels = np.arange(counts.sum()) - np.repeat(first, counts)
        self.level_start = <const int64_t*>self.scratch.hold(first, "i8")
        self.levels = <int32_t*>self.scratch.hold(levels.astype(np.int32), "i4")
        self.places = <int32_t*>self.scratch.hold(levels.astype(np.int32), "i4")

        cdef const double[::1] lowest = space.lowest, highest = space.highest
        cdef const int64_t[::1] n_gaps = space.n_gaps, n_levels = space.n_levels
        cdef Py_ssize_t key
        for key in range(self.flat.n_keys):
            self.extents[key] = Extent(lowest[key], highest[key], (1 << n_gaps[key]) - 1, n_levels[key])

    cdef void keep_levels(self, Py_ssize_t node, bint left) noexcept nogil:
        """Swap the subset's levels to the front to keep them, or to the back to drop them.

        Only the possible levels change places, so restoring their number undoes it.
        """
        cdef Py_ssize_t i, column = self.flat.feature[node], subset = <Py_ssize_t>self.flat.threshold[node]
        cdef int32_t* levels = self.levels + self.level_start[column]
        cdef int32_t* places = self.places + self.level_start[column]
        cdef int32_t level, place, moved = 0, possible = self.extents[column].n_levels
        for i in range(self.flat.subsets.start[subset], self.flat.subsets.start[subset + 1]):
            level = <int32_t>self.flat.subsets.items[i]
            if places[level] < possible:
                place = moved if left else possible - 1 - moved
                levels[places[level]], places[levels[place]] = levels[place], places[level]
                levels[place], places[level] = level, place
                moved += 1
        self.extents[column].n_levels = moved if left else possible - moved

    def after(self, splits):
        """For each key of some (node, goes left) pairs, what they leave of it: (low, high, gaps, levels)."""
        cdef Extent extent
        cdef Py_ssize_t change, key, i
        for node, left in splits:
            self.narrow(node, left)
        found = {}
        for change in range(self.n_changes):
            key = self.trail[change].key
            if key in found:
                continue
            extent = self.extents[key]
            levels = [self.levels[self.level_start[key] + i] for i in range(extent.n_levels)]
            found[key] = extent.low, extent.high, extent.gaps, sorted(levels)
        self.undo(0)
        return found
