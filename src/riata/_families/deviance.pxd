"""Pieces of the deviances of exponential families, written so that nothing cancels near y = mu."""

from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp, fabs, log

from riata._families.family cimport AT_ONCE, Local, Locals, Rows, log_one_plus, put
from riata._kernels.simd cimport kernels


cdef inline double past_tangent(double z, double exponential) noexcept nogil:
    """exp(z) - 1 - z, given exp(z). Near 0 it is Taylor's series."""
    cdef double series = 1 / 720.0 + z * (
        1 / 5040.0 + z * (1 / 40320.0 + z * (1 / 362880.0 + z * (1 / 3628800.0)))
    )
    series = 1 / 2.0 + z * (1 / 6.0 + z * (1 / 24.0 + z * (1 / 120.0 + z * series)))
    return z * z * series if fabs(z) < 0.125 else exponential - 1 - z


cdef inline double past_one(double z, double exponential) noexcept nogil:
    """expm1(z), given exp(z)."""
    return z + past_tangent(z, exponential) if fabs(z) < 0.125 else exponential - 1


cdef inline void take_logarithms(Py_ssize_t count, const double* y, double* out) noexcept nogil:
    """log(y), or 0 where y is 0. The kernel takes only normal numbers."""
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = y[i] if y[i] >= DBL_MIN else 1
    kernels.log(count, out)
    for i in range(count):
        if (y[i] > 0) & (y[i] < DBL_MIN):
            out[i] = log(y[i])


cdef inline double log_mean_exp(
    Rows rows, Py_ssize_t k, double rate, const double* factors,
) noexcept nogil:
    """The logarithm of the weighted mean of factor * exp(rate * eta), summed so that nothing
    overflows. NULL factors are ones.
    """
    cdef double highest = -INFINITY, total = 0, weight
    cdef const double* eta = rows.eta + k * rows.count
    cdef Py_ssize_t i
    for i in range(rows.count):
        if rows.weights[i] > 0 and (factors == NULL or factors[i] > 0):
            highest = max(highest, rate * eta[i])
    for i in range(rows.count):
        weight = rows.weights[i] * factors[i] if factors else rows.weights[i]
        total += weight * exp(rate * eta[i] - highest) if weight > 0 else 0
    return log(total) + highest if total > 0 else log(1e-20)


cdef inline double cell_deviance(double count, double miss, double log_ratio) noexcept nogil:
    """miss - count log_ratio, where an expected count is count + miss = count exp(log_ratio).

    For a small miss it is the series of Loader (2000).
    """
    cdef double v = miss / (2 * count + miss), w = v * v
    cdef double series = 1 / 3.0 + w * (1 / 5.0 + w * (1 / 7.0 + w * (1 / 9.0 + w * (1 / 11.0))))
    return v * (miss - 2 * count * w * series) if fabs(v) < 0.05 else miss - count * log_ratio


cdef struct Trials:  # counts that need not be whole, and the logarithm of each one's share
    double hits, misses, log_hits, log_misses


cdef inline Local trials_given(Trials t, double z, double small, double logarithm) noexcept nogil:
    """`trials_at`, given small = exp(-|z|) and log(1 + small)."""
    cdef double likelier = 1 / (1 + small), lift = log_one_plus(small, logarithm)
    cdef double residual = likelier * (
        t.hits * small - t.misses if z > 0 else t.hits - t.misses * small
    )
    cdef double value = cell_deviance(t.hits, -residual, min(z, 0.0) - lift - t.log_hits)
    value += cell_deviance(t.misses, residual, min(-z, 0.0) - lift - t.log_misses)
    return Local(value, residual, (t.hits + t.misses) * small * likelier * likelier)


cdef inline double share(double part, double rest) noexcept nogil:
    return max(part / (part + rest), DBL_MIN)


cdef inline Local trials_at(double hits, double misses, double z) noexcept nogil:
    """Half the binomial deviance of these counts, where z is the log odds of a hit."""
    cdef double small = exp(-fabs(z))
    cdef Trials trials = Trials(hits, misses, log(share(hits, misses)), log(share(misses, hits)))
    return trials_given(trials, z, small, log(1 + small))


cdef inline double trials_gap(double hits, double misses, double z, double u) noexcept nogil:
    """The Fenchel-Young gap, which is the loss once u of the hits have become misses."""
    return trials_at(max(hits - u, 0.0), max(misses + u, 0.0), z).value


cdef inline void trials_at_each(
    Py_ssize_t count, const double* hits, const double* misses, const double* z, Locals* out,
) noexcept nogil:
    cdef double small[AT_ONCE]
    cdef double logs[3 * AT_ONCE]
    cdef Trials trials
    cdef Py_ssize_t i
    for i in range(count):
        small[i] = -fabs(z[i])
    kernels.exp(count, small)
    for i in range(count):
        logs[i], logs[count + i] = share(hits[i], misses[i]), share(misses[i], hits[i])
        logs[2 * count + i] = 1 + small[i]
    kernels.log(3 * count, logs)
    for i in range(count):
        trials = Trials(hits[i], misses[i], logs[i], logs[count + i])
        put(out, i, trials_given(trials, z[i], small[i], logs[2 * count + i]))
