from riata._design.design cimport Design


cdef class CallbackDesign(Design):
    cdef object counts_owner
    cdef const double* counts  # of each column's entries; NULL if all are full


cdef class Selection(Design):
    cdef CallbackDesign whole
    cdef object features, shifts
