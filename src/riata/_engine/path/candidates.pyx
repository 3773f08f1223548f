"""A list of distinct units, each with the strength of its claim to enter the working set."""

from libc.math cimport sqrt
from libc.stdlib cimport qsort

from riata._kernels.memory cimport extend, reserve


cdef class Candidates(Workspace):
    def __init__(self, Py_ssize_t n_units):
        extend(self, &self.listed, 0, n_units)

    cdef int add(self, Py_ssize_t unit, double strength) except -1 nogil:
        if self.listed[unit]:
            return 0
        if self.count % 1024 == 0:
            reserve(self, &self.units, self.count + 1024)
            reserve(self, &self.strengths, self.count + 1024)
        self.units[self.count], self.strengths[self.count], self.listed[unit] = unit, strength, True
        self.count += 1
        return 0

    cdef void clear(self) noexcept nogil:
        for i in range(self.count):
            self.listed[self.units[i]] = False
        self.count = 0

    cdef Py_ssize_t count_above(self, double strength) noexcept nogil:
        cdef Py_ssize_t count = 0
        for i in range(self.count):
            count += self.strengths[i] > strength
        return count

    cdef double strongest(self) noexcept nogil:
        cdef double most = 0
        for i in range(self.count):
            most = max(most, self.strengths[i])
        return most

    cdef int sort_by_entries(self, Design design) except -1 nogil:
        """Put units that are single columns in order, shortest first. Their strengths are lost."""
        reserve(self, &self.keys, self.count)
        for i in range(self.count):
            self.keys[i] = <int64_t>design.column_entries(self.units[i]) << 32 | self.units[i]
        qsort(self.keys, self.count, sizeof(int64_t), compare_keys)
        for i in range(self.count):
            self.units[i] = <int32_t>self.keys[i]
        return 0

    cdef void keep_strongest(self, Py_ssize_t most) noexcept nogil:
        """Keep about `most`, in their order: a few more, or all that tie."""
        cdef double low = 1e308, high = self.strongest()
        cdef Py_ssize_t count = self.count
        if count <= most:
            return
        for i in range(count):
            low = min(low, self.strengths[i])
        low /= 2
        for _ in range(40):
            middle = sqrt(low) * sqrt(high)
            above = self.count_above(middle)
            low, high = (middle, high) if above >= most else (low, middle)
            if most <= above <= most + most // 16:
                break
        self.count = 0
        for i in range(count):
            self.listed[self.units[i]] = self.strengths[i] > low
            self.units[self.count], self.strengths[self.count] = self.units[i], self.strengths[i]
            self.count += self.strengths[i] > low


cdef int compare_keys(const void* a, const void* b) noexcept nogil:
    return ((<int64_t*>a)[0] > (<int64_t*>b)[0]) - ((<int64_t*>a)[0] < (<int64_t*>b)[0])
