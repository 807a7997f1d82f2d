"""Base classes of derived keys. An instance owns its scratch memory, so each thread needs its own."""

import numpy as np


cdef class Judge:
    """What a search may ask of the splitter about the node being split."""

    cdef Sample sample(self, Py_ssize_t most) noexcept nogil:
        """Up to `most` of the node's rows. The sample stays valid until the next call."""

    cdef double score(self, const double* keys, int direction) noexcept nogil:
        """The best gain of a split of the last sample on `keys` (NaN is a gap), or 0 if there is none."""


cdef class Keys:
    """Evaluates stored rules, in fitting and prediction alike."""

    cdef void fill(self, Py_ssize_t rule, const uint32_t* rows, Py_ssize_t size, double* out) noexcept nogil:
        """Write the key of `rows[i]` under `rule` to `out[i]`."""

    def evaluate(self, Py_ssize_t rule, Py_ssize_t n_rows):
        """The key of every row."""
        keys = np.empty(n_rows + 1)
        cdef double[::1] out = keys
        cdef uint32_t[::1] rows = np.arange(n_rows + 1, dtype=np.uint32)
        with nogil:
            self.fill(rule, &rows[0], n_rows, &out[0])
        return keys[:n_rows]


cdef class KeySearch(Keys):
    """Invents rules. For each node the splitter calls `propose`, scans each candidate, then calls `keep`."""

    cdef int propose(self, Judge judge) except -1 nogil:
        """Find candidate rules for the judge's node and return their number."""

    cdef Py_ssize_t candidate(self, int which, int* direction) noexcept nogil:
        """The rule number to give `fill` for a candidate. Writes its key's direction: -1, 0 or +1."""

    cdef Py_ssize_t keep(self, int which) except -2 nogil:
        """Store one candidate and return its lasting rule number; with -1, store none."""
