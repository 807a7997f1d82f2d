"""An allocator for NumPy (NEP 49) that keeps large arrays in mapped scratch files once a budget is spent.

A file loses its name as soon as it is made, so it goes with its array or with the process, however that ends.
"""

from numpy._core import _multiarray_umath

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.errno cimport errno
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, strcpy
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, MAP_SHARED, PROT_READ, PROT_WRITE, mmap, munmap
from posix.stdlib cimport mkstemp
from posix.unistd cimport close, unlink

from treecore.cpu cimport atomic_add


cdef extern from * nogil:
    """
    #include <fcntl.h>
    #include <sys/mman.h>
    #ifdef __APPLE__
    #define tc_reserve(file, size) (ftruncate(file, size) ? errno : 0)
    #define tc_use_huge_pages(data, size) ((void)0)
    #else
    #define tc_reserve(file, size) posix_fallocate(file, 0, size)
    #define tc_use_huge_pages(data, size) madvise(data, size, MADV_HUGEPAGE)
    #endif
    """
    int reserve "tc_reserve"(int file, int64_t size)
    void use_huge_pages "tc_use_huge_pages"(void* data, size_t size)


cdef enum:
    SET_HANDLER = 304     # this and the next are places in the table of NumPy's C interface, and never move
    DEFAULT_HANDLER = 306
    LONGEST_PATH = 4096
    SMALL = 1 << 16       # bytes; a smaller array is neither counted nor worth a file
    HEADROOM = 1 << 27    # that a capped heap keeps for everything else


cdef struct Allocator:
    void* context
    void* (*malloc)(void* context, size_t size) noexcept nogil
    void* (*calloc)(void* context, size_t count, size_t itemsize) noexcept nogil
    void* (*realloc)(void* context, void* data, size_t size) noexcept nogil
    void (*free)(void* context, void* data, size_t size) noexcept nogil


cdef struct Handler:
    # PyDataMem_Handler, and then our own fields.
    char name[127]
    uint8_t version
    Allocator allocator
    int64_t unspent
    int failure
    char pattern[LONGEST_PATH]


cdef struct Header:
    # Stands before each array's data.
    int64_t size, mapped
    int64_t padding[6]


ctypedef object (*SetHandler)(object)

cdef void** numpy_table = <void**>PyCapsule_GetPointer(_multiarray_umath._ARRAY_API, NULL)
cdef Allocator heap = (
    <Handler*>PyCapsule_GetPointer(<object>(<void**>numpy_table[DEFAULT_HANDLER])[0], "mem_handler")
).allocator


cdef Header* map_file(Handler* handler, size_t size) noexcept nogil:
    """The disk space is reserved first: a write to a mapping on a full disk would kill the process."""
    cdef char path[LONGEST_PATH]
    cdef void* data = MAP_FAILED
    cdef int file = mkstemp(strcpy(path, handler.pattern)), failure = errno
    if file >= 0:
        unlink(path)
        failure = reserve(file, size)
        if not failure:
            data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
            failure = errno
        close(file)
    if data == MAP_FAILED:
        handler.failure = failure
        return NULL
    use_huge_pages(data, size)  # or each small page faults again whenever it has been written back
    return <Header*>data


cdef bint heap_has_room(size_t size) noexcept nogil:
    cdef void* trial = mmap(NULL, size + HEADROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
    return trial != MAP_FAILED and munmap(trial, size + HEADROOM) == 0


cdef void* take(Handler* handler, size_t size, bint zeroed) noexcept nogil:
    cdef Header* header
    cdef bint mapped = False
    size += sizeof(Header)
    if size >= SMALL:
        mapped = atomic_add(&handler.unspent, -<int64_t>size) < <int64_t>size or not heap_has_room(size)
    if mapped:
        header = map_file(handler, size)
    else:
        header = <Header*>(heap.calloc(heap.context, size, 1) if zeroed else heap.malloc(heap.context, size))
    if size >= SMALL and (mapped or header == NULL):
        atomic_add(&handler.unspent, size)
    if header == NULL:
        return NULL
    header.size, header.mapped = size, mapped
    return header + 1


cdef void* take_any(void* handler, size_t size) noexcept nogil:
    return take(<Handler*>handler, size, False)


cdef void* take_zeros(void* handler, size_t count, size_t itemsize) noexcept nogil:
    return take(<Handler*>handler, count * itemsize, True)


cdef void give_back(void* handler, void* data, size_t size) noexcept nogil:
    if data == NULL:
        return
    cdef Header* header = <Header*>data - 1
    if header.mapped:
        munmap(header, header.size)
        return
    if header.size >= SMALL:
        atomic_add(&(<Handler*>handler).unspent, header.size)
    heap.free(heap.context, header, header.size)


cdef void* resize(void* handler, void* data, size_t size) noexcept with gil:
    """NumPy calls this one without the GIL too, and its own `malloc` and `free` need it."""
    cdef void* moved = take_any(handler, size)
    if moved != NULL and data != NULL:
        memcpy(moved, data, min(size, <size_t>(<Header*>data - 1).size - sizeof(Header)))
        give_back(handler, data, 0)
    return moved


cdef void destroy(object capsule) noexcept:
    free(PyCapsule_GetPointer(capsule, "mem_handler"))


cdef class Spill:
    """While it is entered, this context's new arrays share `budget` bytes of heap.

    `pattern` is a path that ends in XXXXXX. Each array keeps the allocator that made it alive.
    """

    cdef Handler* handler
    cdef object capsule, outer

    def __cinit__(self, int64_t budget, bytes pattern):
        if len(pattern) >= LONGEST_PATH:
            raise ValueError("the path of the scratch folder is too long")
        self.handler = <Handler*>calloc(1, sizeof(Handler))
        if self.handler == NULL:
            raise MemoryError()
        self.capsule = PyCapsule_New(self.handler, "mem_handler", destroy)
        strcpy(self.handler.name, "treecore_spill")
        strcpy(self.handler.pattern, pattern)
        self.handler.version, self.handler.unspent = 1, budget
        self.handler.allocator = Allocator(self.handler, take_any, take_zeros, resize, give_back)

    @property
    def failure(self):
        """The error number of the last scratch file that could not be made, or 0."""
        return self.handler.failure

    def __enter__(self):
        self.outer = (<SetHandler>numpy_table[SET_HANDLER])(self.capsule)
        return self

    def __exit__(self, *_):
        (<SetHandler>numpy_table[SET_HANDLER])(self.outer)
