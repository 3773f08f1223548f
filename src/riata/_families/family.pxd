cdef struct Rows:  # arrays are outputs x count
    Py_ssize_t count, outputs
    const double* target
    const double* weights  # one set, summing to 1
    double* eta            # the linear predictor
    double* residual       # weight * minus the loss's derivative
    double* curvature      # weight * its second derivative, or what a coupled loss prefers
    double* losses         # one set, to which each row's unweighted loss is added; or NULL


cdef struct Local:
    double value, residual, curvature


cdef struct Interval:
    double low, high


cdef enum:
    AT_ONCE = 256


cdef struct Locals:  # the `Local` of each of some rows
    double value[AT_ONCE]
    double residual[AT_ONCE]
    double curvature[AT_ONCE]


cdef class Loss:
    cdef bint has_asymptote  # it can fall for ever, so a minimiser need not exist
    cdef bint is_shift_invariant  # adding one number to all outputs changes nothing

    cdef Local at(self, double y, double eta) noexcept nogil
    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil
    cdef double gap_at(self, double y, double eta, double u) noexcept nogil
    cdef Interval dual_domain(self, double y) noexcept nogil
    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil

    cdef double evaluate(self, Rows rows) noexcept nogil
    cdef double gap(self, Rows rows, const double* dual, double shrink) noexcept nogil
    cdef void curve(self, Rows rows, double* vector) noexcept nogil
    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil
    cdef void intercept_step(self, Rows rows, double* sums, double* scratch) noexcept nogil
    cdef Py_ssize_t confine_dual(self, Rows rows, double* dual) noexcept nogil
