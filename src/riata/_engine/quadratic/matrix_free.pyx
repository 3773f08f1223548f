"""A working set and a Hessian that need only products with X, and never a column of it."""

from libc.stdint cimport int32_t

from riata._design.design cimport MULTIPLY, SCAN, Design
from riata._engine.quadratic.hessian cimport ColumnHessian
from riata._kernels.memory cimport extend, reserve
from riata._design.moments cimport Moments
from riata._penalties.penalty cimport Penalty
from riata._kernels.runner cimport Runner
from riata._engine.quadratic.working_set cimport WorkingSet


cdef class AllFeatures(WorkingSet):
    """Each feature is in the slot of its own number, and `matrix` stands for the copies."""

    def __init__(self, Penalty penalty, Moments moments, Design matrix, Runner runner):
        WorkingSet.__init__(self, penalty, None, runner)
        self.moments, self.design, self.matrix = moments, moments.design, matrix

    cdef int reset(self) except -1 nogil:
        return WorkingSet.reset(self) if self.design is None else 0

    cdef int admit(self, Py_ssize_t count, const int32_t* units) except -1 nogil:
        return 0


cdef class ProductHessian(ColumnHessian):
    """Serves gradient methods, which work on all coordinates at once."""

    cdef double* whole

    cdef int times(
        self, Py_ssize_t count, const int32_t* coordinates, const double* vector,
        Py_ssize_t n_wanted, const int32_t* wanted, double* out,
    ) except -1 nogil:
        extend(self, &self.whole, 0, self.size * self.outputs)
        reserve(self, &self.spare, self.stride * self.outputs)
        for i in range(count):
            self.whole[coordinates[i]] = vector[i]
        self.image, self.spare = self.spare, self.image
        self.queue_image(self.whole, self.working_set.batch)
        self.working_set.matrix.apply(MULTIPLY, self.working_set.batch)
        self.finish_image(self.whole)
        self.queue_products(self.whole, self.working_set.batch)
        self.working_set.matrix.apply(SCAN, self.working_set.batch)
        self.finish_products(self.whole)
        self.image, self.spare = self.spare, self.image
        for i in range(n_wanted):
            out[i] = self.whole[wanted[i] if wanted else i]
        return 0
