"""Hessians held as a matrix. The cache of d is H d itself, so a product is one load."""

from libc.math cimport sqrt

from riata._design.centring cimport variance_of
from riata._design.design cimport Batch
from riata._kernels.blas cimport gemm, symv
from riata._kernels.memory cimport address, clear
from riata._kernels.simd cimport axpy, dot, line, line_axpy

import numpy as np

cdef double CACHE_ENTRIES = 2e6


cdef class GramHessian(Hessian):
    """Borrows a whole symmetric matrix, or starts empty for its owner to fill."""

    def __init__(self, Py_ssize_t outputs, matrix=None):
        Hessian.__init__(self, outputs)
        self.owner, self.matrix = matrix, <double*>address(matrix)
        if matrix is not None:
            self.ld = len(matrix)
            self.resize(self.ld, self.ld)
            for c in range(self.size * outputs):
                self.diagonal[c] = self.matrix[c // outputs * (self.ld + 1)]
                self.norms[c] = sqrt(self.diagonal[c])

    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
        return self.cache[k * self.stride + slot]

    cdef void add(self, Py_ssize_t slot, Py_ssize_t k, double amount) noexcept nogil:
        column = self.matrix + k * self.matrix_step + slot * self.ld
        axpy(self.size, amount, column, self.cache + k * self.stride)

    cdef double energy(self, const double* step) noexcept nogil:
        return dot(self.size, step, self.cache) if self.outputs == 1 else Hessian.energy(self, step)

    cdef int queue_cache(self, const double* step, Batch batch) except -1 nogil:
        cdef Py_ssize_t n_moved = 0, q = self.outputs
        for c in range(self.size * q):
            n_moved += step[c] != 0
        enough = self.size // 2 if q == 1 else self.size  # for BLAS to beat a column at a time
        if self.matrix_step or n_moved <= enough:
            return Hessian.queue_cache(self, step, batch)
        clear(self.stride * q, self.cache)
        if q == 1:
            symv(self.size, self.matrix, self.ld, step, self.cache)
        else:
            gemm("N", "T", self.size, q, self.size, 1, self.matrix, self.ld, step, q, self.cache,
                 self.stride)
        return 0

    cdef int entries(
        self, int32_t coordinate, Py_ssize_t count, const int32_t* others, double* out,
    ) except -1 nogil:
        cdef int32_t q = self.outputs
        column = self.matrix + coordinate % q * self.matrix_step + coordinate // q * self.ld
        for i in range(count):
            out[i] = column[others[i] if q == 1 else others[i] // q]
        return 0

    cdef double sweep_cost(self, Py_ssize_t n_moved) noexcept nogil:
        slowdown = 1 + min(<double>self.size * n_moved / self.outputs / CACHE_ENTRIES, 1.5)
        return (slowdown * n_moved + 10.0 * self.outputs) * self.size


cdef class SparseGramHessian(Hessian):
    """H = matrix - means means', for a symmetric CSC matrix. The cache ends with means . d."""

    def __init__(self, Py_ssize_t outputs, matrix, means):
        start, rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        Hessian.__init__(self, outputs)
        self.owner = start, rows, matrix.data, means
        self.start, self.rows = <int64_t*>address(start), <int32_t*>address(rows)
        self.values, self.means = <double*>address(matrix.data), <double*>address(means)
        self.resize(len(means), len(means) + 1)
        squares = matrix.diagonal()
        square = <double*>address(squares)
        for c in range(self.size * outputs):
            j = c // outputs
            self.diagonal[c] = variance_of(square[j], square[j] - self.means[j] * self.means[j])
            self.norms[c] = sqrt(square[j])

    cdef double product(self, Py_ssize_t slot, Py_ssize_t k) noexcept nogil:
        cache = self.cache + k * self.stride
        return cache[slot] - self.means[slot] * cache[self.size]

    cdef void add(self, Py_ssize_t slot, Py_ssize_t k, double amount) noexcept nogil:
        cache, first = self.cache + k * self.stride, self.start[slot]
        column = line(self.start[slot + 1] - first, self.rows + first, self.values + first)
        line_axpy(column, amount, NULL, cache)
        cache[self.size] += amount * self.means[slot]

    cdef double energy(self, const double* step) noexcept nogil:
        if self.outputs > 1:
            return Hessian.energy(self, step)
        return dot(self.size, step, self.cache) - self.cache[self.size] * self.cache[self.size]

    cdef double sweep_cost(self, Py_ssize_t n_moved) noexcept nogil:
        return 4.0 * self.start[self.size] * n_moved / self.size + 20.0 * self.size * self.outputs

    cdef double entry_cost(self) noexcept nogil:
        return 30
