from treecore.memory cimport Growing


cdef inline void* room(Growing scratch, Py_ssize_t count) except NULL nogil:
    """Reuse `scratch` for `count` items, not initialised."""
    scratch.size = 0
    return scratch.extend(count)


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    """Never falls when an argument rises. NaN gives `low`."""
    value = value if value > low else low
    return value if value < high else high
