"""Accepted solutions, kept as sparse rows."""

from numpy cimport NPY_FLOAT64, NPY_INT64

from riata._kernels.memory cimport extend, reserve, to_array

cdef Py_ssize_t WIDTH = sizeof(Summary) // sizeof(double)


cdef class Record(Workspace):
    def __init__(self, Py_ssize_t outputs):
        self.outputs = outputs
        extend(self, &self.start, 0, 1)

    cdef int append(
        self, Py_ssize_t size, WorkingSet held, const double* point, Summary summary,
    ) except -1 nogil:
        """`point` is the intercepts, then the coefficients of the first `size` columns held."""
        cdef Py_ssize_t q = self.outputs, entry = self.start[self.count]
        reserve(self, &self.start, self.count + 2)
        reserve(self, &self.indices, entry + size * q)
        reserve(self, &self.values, entry + size * q)
        reserve(self, &self.intercepts, (self.count + 1) * q)
        reserve(self, &self.summaries, (self.count + 1) * WIDTH)
        for k in range(q):
            shifted = 0.0
            for slot in range(size):
                w = point[q + slot * q + k]
                self.indices[entry], self.values[entry] = held.features[slot] * q + k, w
                shifted += held.shifts[slot] * w if held.shifts else 0
                entry += w != 0
            self.intercepts[self.count * q + k] = point[k] - shifted
        (<Summary*>self.summaries)[self.count] = summary
        self.count += 1
        self.start[self.count] = entry
        return 0

    def arrays(self):
        """(values, indices, start) of unsorted CSR rows, the intercepts, and the summaries.

        An index is feature * outputs + output.
        """
        entries = self.start[self.count]
        return (
            to_array(self.values, entries, NPY_FLOAT64),
            to_array(self.indices, entries, NPY_INT64),
            to_array(self.start, self.count + 1, NPY_INT64),
            to_array(self.intercepts, self.count * self.outputs, NPY_FLOAT64),
            to_array(self.summaries, self.count * WIDTH, NPY_FLOAT64).reshape(self.count, WIDTH),
        )
