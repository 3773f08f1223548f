from riata._penalties.penalty cimport Penalty


cdef class ElasticNet(Penalty):
    pass
