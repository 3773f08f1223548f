"""The Moreau envelope of a `PiecewiseLinear` loss, centred on a dual point.

At a distance r from its kink, a row's loss is the largest u r over the dual domain. Its envelope is
the largest u r - width (u - centre)^2 / 2, which u = clip(centre + r / width) attains. So it is a
parabola in the *band* of r where nothing is clipped, and straight beyond, like Huber's loss.

Steps update r itself. Found from eta, it would lose the digits that a narrow band needs.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, exp, fabs, log

from riata._families.piecewise cimport PiecewiseLinear
from riata._kernels.memory cimport reserve
from riata._kernels.simd cimport axpy
from riata._penalties.penalty cimport clip

cdef enum:
    MAX_STEPS = 200


cdef struct Ray:  # eta + t * change, for the outputs from `first` up to `last`
    Py_ssize_t first, last
    const double* change  # NULL stands for ones
    double rise           # of the penalty, per unit of t


cdef struct Slope:  # along a ray: minus the derivative, the size of its terms, and the curvature
    double force, size, curvature


cdef class Envelope(Workspace):
    def __init__(self, Predictor predictor):
        self.predictor = predictor
        reserve(self, &self.distance, predictor.length)
        reserve(self, &self.low, predictor.length)
        reserve(self, &self.high, predictor.length)
        reserve(self, &self.centre, predictor.length)
        reserve(self, &self.forecast, predictor.length)

    cdef void locate(self) noexcept nogil:
        """Take the distances from the predictor's eta."""
        rows, family = self.predictor.rows, <void*>self.predictor.family
        for at in range(self.predictor.length):
            domain = (<PiecewiseLinear>family).dual_domain(rows.target[at])
            self.low[at], self.high[at] = domain.low, domain.high
            self.distance[at] = (<PiecewiseLinear>family).kink(rows.target[at]) - rows.eta[at]

    cdef double typical_distance(self) noexcept nogil:
        """Of the rows that are off their kinks: the geometric mean, which outliers hardly move."""
        cdef double total = 0, mass = 0
        rows = self.predictor.rows
        for at in range(self.predictor.length):
            distance, weight = fabs(self.distance[at]), rows.weights[at % rows.count]
            if distance > 16 * DBL_EPSILON * fabs(rows.eta[at]) and weight > 0:
                total, mass = total + weight * log(distance), mass + weight
        return exp(total / mass) if mass > 0 else 1

    cdef double mean_centre(self) noexcept nogil:
        """The mean size of the dual values, summed over the outputs."""
        cdef double total = 0
        rows = self.predictor.rows
        for k in range(rows.outputs):
            for i in range(rows.count):
                total += rows.weights[i] * fabs(self.centre[k * rows.count + i])
        return total

    cdef void centre_on(self, const double* theta) noexcept nogil:
        """`theta` has the rows' weights in it."""
        n, inverse = self.predictor.rows.count, self.predictor.inverse_weights
        for k in range(self.predictor.rows.outputs):
            for at in range(k * n, k * n + n):
                u = clip(theta[at] * inverse[at - k * n], self.low[at], self.high[at])
                self.centre[at] = self.forecast[at] = u

    cdef double evaluate(self) noexcept nogil:
        """Set the rows' residuals and curvatures. Returns the mean of width (u - centre)^2 / 2."""
        cdef double total = 0
        rows, steepness = self.predictor.rows, 1 / self.width
        for k in range(rows.outputs):
            for i in range(rows.count):
                at, weight = k * rows.count + i, rows.weights[i]
                free = self.centre[at] + self.distance[at] * steepness
                u = clip(free, self.low[at], self.high[at])
                rows.residual[at] = weight * u
                rows.curvature[at] = weight * steepness if u == free else 0
                total += weight * (u - self.centre[at]) * (u - self.centre[at])
        return self.width * total / 2

    cdef void find_weights(self, double damping, double* out) noexcept nogil:
        """The curvatures of the primal-dual Newton method (Chan, Golub and Mulet, 1999).

        A row beyond the band keeps a curvature in proportion to how far its forecast is from the
        end of the domain, so it is not forgotten as soon as a step takes it out. With a `damping`
        of 1, the least weights are those of reweighted least squares, which never overshoots.
        """
        rows, steepness, half = self.predictor.rows, 1 / self.width, self.unit / 2
        for k in range(rows.outputs):
            for i in range(rows.count):
                at = k * rows.count + i
                low, high, forecast = self.low[at], self.high[at], self.forecast[at]
                free = self.centre[at] + self.distance[at] * steepness
                beyond = max(free - high, low - free)
                doubt = max(high - forecast if free > high else forecast - low, damping * half)
                share = min(doubt / (beyond + half), 2.0) if beyond > 0 else 1
                out[at] = rows.weights[i] * steepness * share

    cdef double advance(
        self, const double* change, const double* weights, double rise,
    ) noexcept nogil:
        """Take the best share of a step that changes eta and the penalty so, and return it.

        `weights` are the curvatures of the model that chose the step.
        """
        rows, inverse = self.predictor.rows, self.predictor.inverse_weights
        for k in range(rows.outputs):
            for i in range(rows.count):
                at = k * rows.count + i
                u = (rows.residual[at] - weights[at] * change[at]) * inverse[i]
                self.forecast[at] = clip(u, self.low[at], self.high[at])
        length = minimise(self, Ray(0, rows.outputs, change, rise), 1, 0, 1, 1e-3)
        axpy(self.predictor.length, -length, change, self.distance)
        return length

    cdef double balance(self, Py_ssize_t k) noexcept nogil:
        """Move one output's intercept until its residuals sum to zero, and return that step."""
        n = self.predictor.rows.count
        step = minimise(self, Ray(k, k + 1, NULL, 0), 0, -INFINITY, INFINITY, 0)
        for at in range(k * n, k * n + n):
            self.distance[at] -= step
        return step


cdef double minimise(
    Envelope envelope, Ray ray, double t, double low, double high, double precision,
) noexcept nogil:
    """Newton's method from t, kept in a bracket, to within a share `precision` of the answer."""
    for _ in range(MAX_STEPS):
        slope = slope_at(envelope, ray, t)
        low, high = (t, high) if slope.force > 0 else (low, t)
        if not fabs(slope.force) > 4 * DBL_EPSILON * slope.size:
            break
        step = slope.force / slope.curvature
        if fabs(step) <= precision * t or t + step == t:
            break
        if not low < t + step < high:
            outwards = copysign(envelope.width + 4 * fabs(t), slope.force)
            step = (low + high) / 2 - t if high - low < INFINITY else outwards
        if not low < t + step < high:
            break
        t += step
    return t


cdef Slope slope_at(Envelope envelope, Ray ray, double t) noexcept nogil:
    cdef double force = -ray.rise, lost = 0, size = 0, curvature = 0
    rows, steepness = envelope.predictor.rows, 1 / envelope.width
    for k in range(ray.first, ray.last):
        for i in range(rows.count):
            at = k * rows.count + i
            change = ray.change[at] if ray.change else 1
            free = envelope.centre[at] + (envelope.distance[at] - t * change) * steepness
            u, share = clip(free, envelope.low[at], envelope.high[at]), rows.weights[i] * change
            term = share * u - lost  # Kahan's summation, since the terms are to cancel
            lost, force = (force + term) - force - term, force + term
            size += fabs(term)
            curvature += share * change * (u == free)
    return Slope(force, size, curvature * steepness)
