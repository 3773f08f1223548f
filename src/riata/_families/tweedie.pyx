"""Half the unit deviance of amounts whose variance goes as mu^power, where mu = exp(eta).

With a = 2 - power, b = power - 1 and x = log(mu / y), it is y^a (expm1(a x) / a + expm1(-b x) / b),
or mu^a / a where y is 0. The powers 1 and 2 are the Poisson and gamma losses.
"""

from libc.math cimport INFINITY, copysign, exp, expm1, fabs, log, log1p

from riata._families.deviance cimport log_mean_exp, past_one, past_tangent, take_logarithms
from riata._families.family cimport (
    AT_ONCE, MOST_ROW_STEPS, Family, Interval, Local, Locals, Rows, put, x_log_x,
)
from riata._kernels.simd cimport kernels

from riata._families import gamma, poisson


cdef inline Local tweedie(
    double y, double x, double a, double b, double scale, double up, double down,
) noexcept nogil:
    """Given scale = y^a, up = exp(a x) and down = exp(-b x). Where y is 0, these take it as 1."""
    value = past_tangent(a * x, up) * (1 / a) + past_tangent(-b * x, down) * (1 / b)
    residual = past_one(-b * x, down) - past_one(a * x, up)
    return Local(
        scale * value if y > 0 else up * (1 / a),
        scale * residual if y > 0 else -up,
        scale * (a * up + b * down) if y > 0 else a * up,
    )


cdef double invert_residual(double v, double a, double b) noexcept nogil:
    """The x at which exp(-b x) - exp(a x) = v.

    With t = |x|, that is rate t + log(1 - exp(-t)) = log|v|. The left side is concave, so Newton's
    method rises steadily to the root from log(1 + |v|), which is below it.
    """
    rate, t = b if v > 0 else a, log1p(fabs(v))
    for _ in range(MOST_ROW_STEPS):
        step = (log(fabs(v) / -expm1(-t)) - rate * t) / (rate + 1 / expm1(t))
        if not step > 1e-9 * t:
            break
        t += step
    return copysign(t, -v)


cdef class Tweedie(Family):
    def __cinit__(self):
        self.parameter_name = "power"
        self.has_log_link = self.is_likelihood = self.has_free_scale = self.is_exponential = True

    def check_parameter(self, values):
        if values.min() < 1 or values.max() > 2:
            raise ValueError("power must be in [1, 2]")

    def with_parameter(self, double power):
        return {1: poisson.FAMILY, 2: gamma.FAMILY}.get(power) or Tweedie(power)

    def check(self, target):
        if target.min() < 0:
            raise ValueError("y must not be negative for loss='tweedie'")

    def typical_curvature(self, double mean):
        return exp((2 - self.parameter) * log(mean))

    cdef Local at(self, double y, double eta) noexcept nogil:
        a, b, log_y = 2 - self.parameter, self.parameter - 1, log(y) if y > 0 else 0
        x = eta - log_y
        return tweedie(y, x, a, b, exp(a * log_y), exp(a * x), exp(-b * x))

    cdef void at_each(
        self, Py_ssize_t count, const double* y, const double* eta, Locals* out,
    ) noexcept nogil:
        cdef double log_y[AT_ONCE]
        cdef double powers[3 * AT_ONCE]
        a, b = 2 - self.parameter, self.parameter - 1
        scale, up, down = &powers[0], &powers[count], &powers[2 * count]
        take_logarithms(count, y, log_y)
        for i in range(count):
            x = eta[i] - log_y[i]
            scale[i], up[i], down[i] = a * log_y[i], a * x, -b * x
        kernels.exp(3 * count, powers)
        for i in range(count):
            put(out, i, tweedie(y[i], eta[i] - log_y[i], a, b, scale[i], up[i], down[i]))

    cdef double gap_at(self, double y, double eta, double u) noexcept nogil:
        """For y > 0 the conjugate has no closed form. The gap at eta is that at any z plus
        loss(eta) - loss(z) + u (eta - z), and chi-squared bounds it where the residual is near u.
        """
        a, b, here = 2 - self.parameter, self.parameter - 1, self.at(y, eta).value
        if not y > 0:
            return here + (u + x_log_x(-u)) / a + u * eta
        z = log(y) + invert_residual(u * exp(-a * log(y)), a, b)
        there = self.at(y, z)
        miss = u - there.residual
        if not fabs(miss) < there.curvature < INFINITY:
            return INFINITY
        return here - there.value + u * (eta - z) + miss * (miss / there.curvature)

    cdef Interval dual_domain(self, double y) noexcept nogil:
        return Interval(-INFINITY, INFINITY if y > 0 else 0)

    cdef double first_intercept(self, Rows rows, Py_ssize_t k) noexcept nogil:
        a, b, y = 2 - self.parameter, self.parameter - 1, rows.target + k * rows.count
        return log_mean_exp(rows, k, -b, y) - log_mean_exp(rows, k, a, NULL)


FAMILY = Tweedie(1.5)
