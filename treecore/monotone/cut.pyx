"""The minimum cut that divides ordered points into those that belong below a level and the rest."""

import numpy as np

from libc.math cimport INFINITY

from treecore.monotone.room cimport clamp, room


cdef class Network:
    """Excess flows without limit from the lower point of a pair to the upper one. For one thread at a time.

    Call `reserve`, fill in each vertex's `excess` and `slack`, and call `cut`.
    """

    def __cinit__(self):
        self.vertex_room = Growing((np.void, sizeof(Vertex)))
        self.arc_room = Growing((np.void, sizeof(Arc)))
        self.spare_room = Growing(np.float64)
        self.queue_room = Growing(np.int32)

    cdef int reserve(self, Py_ssize_t size, Py_ssize_t n_pairs) except -1 nogil:
        self.vertices = <Vertex*>room(self.vertex_room, size)
        self.arcs = <Arc*>room(self.arc_room, 2 * n_pairs)
        self.spare = <double*>room(self.spare_room, 2 * n_pairs)
        self.queue = <int32_t*>room(self.queue_room, 2 * size + 2)
        self.path = self.queue + size + 1
        return 0

    cdef void cut(self, Py_ssize_t size, const Pair* pairs, Py_ssize_t n_pairs) noexcept nogil:
        """Dinic's maximum flow. The vertices left with a distance are the lower set of least total excess."""
        cdef Py_ssize_t i, reached
        cdef bint moved = True
        self._link(size, pairs, n_pairs)
        while moved:
            moved = False
            reached = self._measure(size)
            for i in range(reached):
                if self.vertices[self.queue[i]].excess > 0:
                    self._drain(self.queue[i])
                    moved = True

    cdef void _link(self, Py_ssize_t size, const Pair* pairs, Py_ssize_t n_pairs) noexcept nogil:
        cdef Vertex* vertices = self.vertices
        cdef int32_t i, below, above, total = 0
        cdef double direct
        for i in range(size):
            vertices[i].stop = 0
        for i in range(n_pairs):
            vertices[pairs[i].below].stop += 1
            vertices[pairs[i].above].stop += 1
        for i in range(size):
            vertices[i].first = total
            total += vertices[i].stop
            vertices[i].stop = vertices[i].first
        for i in range(n_pairs):
            below, above = pairs[i].below, pairs[i].above
            self.arcs[vertices[below].stop] = Arc(above, 2 * i)
            self.arcs[vertices[above].stop] = Arc(below, 2 * i + 1)
            vertices[below].stop += 1
            vertices[above].stop += 1
            direct = clamp(-vertices[above].excess, 0, max(vertices[below].excess, 0.0))
            vertices[below].excess -= direct
            vertices[above].excess += direct
            self.spare[2 * i], self.spare[2 * i + 1] = INFINITY, direct

    cdef Py_ssize_t _measure(self, Py_ssize_t size) noexcept nogil:
        """Set the distances, list in `queue` the vertices that have one, and count them."""
        cdef Vertex* vertices = self.vertices
        cdef int32_t* queue = self.queue
        cdef int32_t i, further, head = 0, tail = 0
        cdef bint found
        cdef Arc arc
        for i in range(size):
            found = vertices[i].excess < -vertices[i].slack
            vertices[i].distance, vertices[i].next = found - 1, vertices[i].first
            queue[tail] = i
            tail += found
        while head < tail:
            further = vertices[queue[head]].distance + 1
            for i in range(vertices[queue[head]].first, vertices[queue[head]].stop):
                arc = self.arcs[i]
                found = (vertices[arc.to].distance < 0) & (self.spare[arc.slot ^ 1] > 0)
                vertices[arc.to].distance += -found & (further + 1)
                queue[tail] = arc.to
                tail += found
            head += 1
        return tail

    cdef void _drain(self, int32_t source) noexcept nogil:
        """Send the excess of `source` to deficits, along paths whose distance falls at every step."""
        cdef Vertex* vertices = self.vertices
        cdef Vertex* here
        cdef const Arc* arcs = self.arcs
        cdef double* spare = self.spare
        cdef int32_t* path = self.path
        cdef int32_t i, steps = 0
        cdef double amount
        while steps >= 0 and vertices[source].excess > 0:
            here = &vertices[arcs[path[steps - 1]].to if steps else source]
            if here.excess < -here.slack:
                amount = min(vertices[source].excess, -here.excess)
                for i in range(steps):
                    amount = min(amount, spare[arcs[path[i]].slot])
                for i in range(steps):
                    spare[arcs[path[i]].slot] -= amount
                    spare[arcs[path[i]].slot ^ 1] += amount
                vertices[source].excess -= amount
                here.excess += amount
                steps = 0
                continue
            i = here.next if here.distance > 0 else here.stop
            while i < here.stop and not (
                (vertices[arcs[i].to].distance == here.distance - 1) & (spare[arcs[i].slot] > 0)
            ):
                i += 1
            here.next = i
            if i < here.stop:
                path[steps] = i
                steps += 1
            else:
                here.distance = -2  # a dead end until the next phase
                steps -= 1
