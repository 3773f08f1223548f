from libc.stdint cimport int32_t, int64_t

from riata._design.stored cimport StoredDesign


cdef class SparseDesign(StoredDesign):
    cdef readonly bint has_duplicates
    cdef const int64_t* start
    cdef const void* indices
    cdef bint wide_indices
    cdef const int32_t* column_counts  # only when stored by rows
