"""Threads that claim tasks inside a kernel, where handing work over through Python would cost too much."""

from posix.unistd cimport usleep

from treecore.cpu cimport atomic_add, atomic_load, atomic_store, pause

cdef enum:
    SPINS = 6000         # about 150 microseconds
    LONGEST_NAP = 1000   # microseconds


cdef class Team:
    """The thread that calls `run`, and `size - 1` others that wait in `serve`.

    The caller takes whatever no other thread has claimed, so a helper that is asleep, or that has no core
    to run on, holds nothing up.
    """

    def __init__(self, int size=1):
        self.size, self.memory = size, Scratch()
        self.shares = <Share*>self.memory.zeros(size + 1, sizeof(Share))
        self.finished = &self.shares[size].waiting

    cdef void run(self, Task task, void* context, Py_ssize_t n_tasks, bint together) noexcept nogil:
        """Run tasks 0..n_tasks and wait for them. Unless `together`, this thread does them all."""
        cdef Py_ssize_t i, spins = 0
        if self.size == 1 or n_tasks < 2 or not together:
            for i in range(n_tasks):
                task(context, i, 0)
            return
        self.task, self.context = task, context
        atomic_store(self.finished, 0)
        for i in range(self.size):  # a thread gets the same part each time, and finds it in its cache
            self.shares[i].first = i * n_tasks // self.size
            atomic_store(&self.shares[i].waiting, (i + 1) * n_tasks // self.size - self.shares[i].first)
        self.claim(0)
        while atomic_load(self.finished) < n_tasks:
            spins += 1
            pause()
            if spins > 4 * SPINS:
                usleep(20)

    cdef void claim(self, int thread) noexcept nogil:
        cdef Share* share
        cdef int64_t waiting
        cdef int i
        for i in range(self.size):
            share = &self.shares[(thread + i) % self.size]
            while atomic_load(&share.waiting) > 0:
                waiting = atomic_add(&share.waiting, -1)
                if waiting > 0:
                    self.task(self.context, share.first + waiting - 1, thread)
                    atomic_add(self.finished, 1)

    def serve(self, int thread):
        """Work as thread number `thread` until `close`."""
        cdef int64_t idle = 0
        with nogil:
            while not atomic_load(&self.closed):
                idle += 1
                if atomic_load(&self.shares[thread].waiting) > 0:
                    self.claim(thread)
                    idle = 0
                elif idle < SPINS:
                    pause()
                else:
                    usleep(min(10 * (idle - SPINS + 1), <int64_t>LONGEST_NAP))

    def close(self):
        atomic_store(&self.closed, 1)
