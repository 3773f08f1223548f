from riata._engine.quadratic.hessian cimport ColumnHessian


cdef class ProductHessian(ColumnHessian):
    cdef double* whole
