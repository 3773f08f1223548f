from libc.math cimport INFINITY, fabs, log

from riata._kernels.simd cimport dot
from riata._kernels.summation cimport total_of


cdef struct Rows:  # arrays are outputs x count
    Py_ssize_t count, outputs
    const double* target
    const double* weights  # one set for all outputs, summing to 1
    double* eta            # the linear predictor
    double* residual       # weight * minus the loss's derivative
    double* curvature      # weight * its second derivative, or what a coupled loss prefers
    double* losses         # NULL, or one set, to which each row's unweighted loss is added


cdef struct Local:  # one row's loss, minus its derivative in eta, and its second derivative
    double value, residual, curvature


cdef struct Interval:
    double low, high


cdef struct DualRow:  # one row's state in dual ascent; each array has an entry for each output
    Py_ssize_t outputs
    const double* y
    double* z          # the linear predictor whose residual was last taken for u
    double* u          # the dual values
    double* curvature  # at z
    bint is_new        # u is 0, and z is only a guess


cdef enum:
    AT_ONCE = 256
    MOST_ROW_STEPS = 60


cdef struct Locals:  # the `Local` of each of some rows
    double value[AT_ONCE]
    double residual[AT_ONCE]
    double curvature[AT_ONCE]


cdef class Family:
    cdef readonly str parameter_name        # the option that sets `parameter`, if there is one
    cdef readonly double parameter          # in `FAMILY`, its default, or NaN to estimate it
    cdef readonly bint is_quadratic         # it is (y - eta)^2 / 2, so sums can replace the rows
    cdef readonly bint is_robust            # it grows linearly, so y may hold wild outliers
    cdef readonly bint is_likelihood        # it is minus a log likelihood, up to a constant
    cdef readonly bint has_free_scale       # that likelihood has a dispersion to estimate
    cdef readonly bint has_log_link         # the mean of y is exp(eta)
    cdef readonly bint is_classifier        # y is labels, which reach the loss as 0 or 1
    cdef readonly bint is_multiclass        # each class is an output, and only differences count
    cdef readonly bint compares_rows        # y is times, and only differences between rows count
    cdef readonly str multiclass_name       # the loss that extends this one to more classes
    # A step changes the curvature by a factor of at most exp(|step|). Newton's steps are then kept
    # short, and `chi_squared` bounds the Fenchel-Young gap.
    cdef readonly bint is_exponential

    # A loss of one output must define these.
    cdef Local at(self, double y, double eta) noexcept nogil
    cdef double gap_at(self, double y, double eta, double u) noexcept nogil
    cdef Interval dual_domain(self, double y) noexcept nogil

    # These have defaults that are built on those. A loss that couples outputs defines them instead.
    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil
    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil
    cdef double evaluate(self, Rows rows) noexcept nogil
    cdef double evaluate_some(self, Rows rows, Py_ssize_t first) noexcept nogil
    cdef double gap(self, Rows rows, const double* dual, double scaling) noexcept nogil
    cdef void curve(self, Rows rows, double* vector) noexcept nogil
    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil
    cdef void intercept_step(self, Rows rows, double* sums, double* scratch) noexcept nogil
    cdef Py_ssize_t clip_dual(self, Rows rows, double* dual) noexcept nogil
    cdef void reset_dual(self) noexcept nogil
    cdef void curve_dual(self, Rows rows, double* vector) noexcept nogil
    cdef Py_ssize_t move_dual(self, Rows rows, double* change, double* dual) noexcept nogil
    cdef double solve_row(
        self, DualRow row, const double* eta, double square, double* scratch,
    ) noexcept nogil


cdef inline double edge_share() noexcept nogil:
    """How far, as a share of itself, rounding may put a dual value outside its domain."""
    return 1e-15


cdef inline double row_tolerance() noexcept nogil:
    """The error that `solve_row` may leave in u, as a share of its change."""
    return 0.1


cdef inline double row_gap(double change, double square, double curvature) noexcept nogil:
    """The Fenchel-Young gap of a parabola, from the change of u that `solve_row` has made."""
    cdef double miss = change * (1 + square * curvature)
    return miss * miss / (2 * max(curvature, fabs(miss) / 10)) if miss != 0 else 0


cdef inline void put(Locals* out, Py_ssize_t i, Local local) noexcept nogil:
    out.value[i], out.residual[i] = local.value, local.residual
    out.curvature[i] = local.curvature


# The gap is the integral of (u - t) / curvature over the residuals t up to u. On the way, the
# curvature falls by no more than t moves, so the integrand is at most |miss| / its first value.
cdef inline double chi_squared(
    Py_ssize_t count, double scaling, const double* dual, const double* residual,
    const double* curvature, double* bounds,
) noexcept nogil:
    """Bounds on an exponential loss's gaps, with no logarithm, and their sum. They are infinite
    where the dual value is too far from the residual.
    """
    cdef Py_ssize_t i
    cdef double miss, bound
    for i in range(count):
        miss = scaling * dual[i] - residual[i]
        bound = miss * (miss / curvature[i]) if fabs(miss) < curvature[i] else INFINITY
        bounds[i] = 0 if miss == 0 else bound
    return total_of(count, bounds)


cdef inline double mean_target(Rows rows, Py_ssize_t k) noexcept nogil:
    return dot(rows.count, rows.weights, rows.target + k * rows.count)


cdef inline double mean_eta(Rows rows, Py_ssize_t k) noexcept nogil:
    return dot(rows.count, rows.weights, rows.eta + k * rows.count)


cdef inline bint is_escaping(Rows rows, Py_ssize_t at, double dual) noexcept nogil:
    """Whether a Newton step has taken this entry's dual value most of the way to an asymptote."""
    return rows.curvature[at] > 0 and fabs(dual) < fabs(rows.residual[at]) / 2


cdef inline double log_one_plus(double x, double rounded) noexcept nogil:
    """As accurate as log1p, given `rounded` = log(1 + x): the second term undoes the rounding."""
    cdef double total = 1 + x
    return rounded - (total - 1 - x) * (1 / total)


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if x > 0 else 0
