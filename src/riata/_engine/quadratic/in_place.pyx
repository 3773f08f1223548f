"""A Hessian that needs only products with X, and never a copy of a column."""

from libc.stdint cimport int32_t

from riata._design.design cimport MULTIPLY, SCAN
from riata._kernels.memory cimport extend, reserve


cdef class ProductHessian(ColumnHessian):
    """Serves gradient methods, which work on all coordinates at once."""

    cdef int times(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector,
        Py_ssize_t n_wanted, const int32_t* wanted, double* out,
    ) except -1 nogil:
        extend(self, &self.whole, 0, self.size * self.outputs)
        reserve(self, &self.spare, self.stride * self.outputs)
        for i in range(count):
            self.whole[coordinates[i]] = vector[i]
        self.cache, self.spare = self.spare, self.cache
        self.queue_cache(self.whole, self.working_set.batch)
        self.working_set.matrix.apply(MULTIPLY, self.working_set.batch)
        self.finish_cache(self.whole)
        self.queue_products(self.whole, self.working_set.batch)
        self.working_set.matrix.apply(SCAN, self.working_set.batch)
        self.finish_products(self.whole)
        self.cache, self.spare = self.spare, self.cache
        for i in range(n_wanted):
            out[i] = self.whole[wanted[i] if wanted else i]
        return 0
