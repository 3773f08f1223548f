from riata._penalties.penalty cimport Penalty


cdef class ElasticNet(Penalty):
    cdef void fit_parabolas(self, const double* coef, const double* scores) noexcept nogil
