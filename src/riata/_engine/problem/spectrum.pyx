"""The degrees of freedom under an L2 penalty, where only products with X are at hand.

They are sum(lambda / (lambda + alpha)) over the eigenvalues of the Hessian, in the penalty's units.
Stochastic Lanczos quadrature (Ubaru, Chen and Saad, 2017) estimates that for every alpha at once,
so its probes serve along a path until the rows' curvatures have changed.
"""

from libc.math cimport copysign, fabs, sqrt

from riata._engine.problem.projection cimport random_number
from riata._kernels.memory cimport clear, copy, reserve
from riata._kernels.simd cimport axpy, dot
from riata._kernels.summation cimport total_of
from riata._penalties.penalty cimport is_free

cdef double ERROR_SHARE = 0.04, LEAST_ERROR = 0.7  # the standard error that the probes aim for
cdef double BRACKET = 0.07      # between a converged quadrature's two bounds, as a share of it
cdef double LOOKAHEAD = 10      # a probe converges at an alpha so many times smaller than this one
cdef double MOST_DRIFT = 0.3    # of the rows' shares of the curvature, in the L1 norm
cdef double LEAST_GROWTH = 0.6  # of a multiclass loss's curvature, for probes that are kept


cdef class Spectrum(Workspace):
    def __init__(self, Predictor predictor, Penalty penalty):
        self.predictor, self.penalty = predictor, penalty

    cdef double degrees(self) except -1 nogil:
        """Probes are added until the standard error is small enough."""
        cdef double total = 0, squares = 0
        cdef Py_ssize_t n_free = 0, count = 0
        outputs = self.penalty.outputs - self.predictor.family.is_multiclass
        n_probed = find_roots(self, &n_free) * outputs
        alpha = self.penalty.alpha / curvature_growth(self)
        while n_probed and count < sizeof(self.probes) // sizeof(Tridiagonal):
            probe = &self.probes[count]
            if count == self.n_probes or not has_converged(probe, alpha):
                if count < self.n_probes:  # all are taken again, at the curvature as it is now
                    self.n_probes = 0
                    return self.degrees()
                take_probe(self, probe, count, alpha / LOOKAHEAD)
                self.n_probes += 1
            share = shrunk_share(probe, alpha, 0)
            # The mean of (lambda / (lambda + alpha))^2, from the derivative in alpha.
            square = share - (share - shrunk_share(probe, 1.01 * alpha, 0)) * 100
            total, squares, count = total + share, squares + square, count + 1
            mean = total / count
            variance = 2 * n_probed * (squares / count - mean * mean)
            if variance <= count * max(ERROR_SHARE * n_probed * mean, LEAST_ERROR) ** 2:
                break
        rank = (self.predictor.rows.count - self.predictor.working_set.moments.centred) * outputs
        return min(n_free * outputs + n_probed * total / max(count, 1), <double>rank)


cdef Py_ssize_t find_roots(Spectrum spectrum, Py_ssize_t* n_free) except -1 nogil:
    """Returns how many features are probed. Unpenalised ones go to `n_free`."""
    cdef Py_ssize_t count = 0
    q, l2 = spectrum.penalty.outputs, spectrum.penalty.l2
    reserve(spectrum, &spectrum.roots, spectrum.penalty.size)
    for j in range(spectrum.penalty.n_features):
        root, c = 0.0, j * q
        if spectrum.predictor.working_set.moments.reach[j] > 0:
            n_free[0] += is_free(spectrum.penalty, c)
            if l2[c] > 0 and spectrum.penalty.lower[c] < spectrum.penalty.upper[c]:
                root, count = sqrt(spectrum.penalty.alpha / l2[c]), count + 1
        for k in range(q):
            spectrum.roots[c + k] = root
    return count


cdef double curvature_growth(Spectrum spectrum) except -1 nogil:
    """The factor on the Hessian since the probes. They are dropped if its shape has changed."""
    cdef double drift = 0
    rows, length = spectrum.predictor.rows, spectrum.predictor.length
    reserve(spectrum, &spectrum.change, length)
    spectrum.predictor.family.diagonal(rows, 0, spectrum.change)
    total = total_of(length, spectrum.change) or 1
    if spectrum.n_probes:
        for at in range(length):
            drift += fabs(spectrum.change[at] / total - spectrum.curvature[at] / spectrum.total)
    # As rows become sure, the curvature between their unlikely classes falls unseen in the drift.
    cdef bint has_fallen = total < LEAST_GROWTH * spectrum.total
    has_fallen &= spectrum.predictor.family.is_multiclass
    if drift > MOST_DRIFT or has_fallen or spectrum.n_probes == 0:
        reserve(spectrum, &spectrum.curvature, length)
        copy(length, spectrum.change, spectrum.curvature)
        spectrum.n_probes, spectrum.total = 0, total
    spectrum.growth = total / spectrum.total
    return spectrum.growth


cdef double shrunk_share(const Tridiagonal* t, double alpha, double rest) noexcept nogil:
    """Quadrature of lambda / (lambda + alpha), by a continued fraction of T's entries.

    `rest` ends the fraction. With 0 this is Gauss's rule, which is an upper bound.
    """
    for i in reversed(range(1, t.size)):
        rest = t.squares[i - 1] / max(t.diagonal[i] + alpha - rest, alpha)
    first = max(t.diagonal[0] - rest, 0.0)
    return first / (first + alpha)


cdef bint has_converged(const Tridiagonal* t, double alpha) noexcept nogil:
    """The Gauss-Radau rule with a node at 0 is a lower bound (Golub and Meurant, 1994)."""
    if t.is_whole or t.size == 0:
        return t.is_whole
    pivot, last = t.diagonal[0], t.squares[t.size - 1]
    for i in range(1, t.size):
        pivot = t.diagonal[i] - t.squares[i - 1] / pivot
    if not pivot > 0:  # T has found the node at 0 itself
        return True
    lower = shrunk_share(t, alpha, last / (last / pivot + alpha))
    return lower >= (1 - BRACKET) * shrunk_share(t, alpha, 0)


cdef int take_probe(
    Spectrum spectrum, Tridiagonal* t, Py_ssize_t number, double alpha,
) except -1 nogil:
    """Lanczos's recurrence from a vector of random signs.

    Only the differences between classes have curvature, so the rest is kept out of the vector.
    """
    size = spectrum.penalty.size
    reserve(spectrum, &spectrum.vectors, 3 * size)
    last, vector, product = spectrum.vectors, spectrum.vectors + size, spectrum.vectors + 2 * size
    clear(size, last)
    for c in range(size):
        vector[c] = copysign(spectrum.roots[c] > 0, random_number(number * size + c))
    if spectrum.predictor.family.is_multiclass:
        for c in range(size):  # equal signs would leave nothing
            vector[c] *= 1 + 0.01 * (c % spectrum.penalty.outputs)
        spectrum.penalty.centre_outputs(vector)
    length = sqrt(dot(size, vector, vector))
    t.size, t.is_whole = 0, False
    while not has_converged(t, alpha):
        for c in range(size):
            vector[c] *= 1 / length
        multiply(spectrum, vector, product)
        axpy(size, -length, last, product)
        t.diagonal[t.size] = dot(size, vector, product)
        axpy(size, -t.diagonal[t.size], vector, product)
        t.squares[t.size] = dot(size, product, product)
        length, t.size = sqrt(t.squares[t.size]), t.size + 1
        t.is_whole = t.size == MOST_STEPS or not length > 1e-10 * t.diagonal[0]
        last, vector, product = vector, product, last
    return 0


cdef int multiply(Spectrum spectrum, const double* vector, double* out) except -1 nogil:
    """By the Hessian with the intercepts eliminated, at its size for the first probe."""
    for c in range(spectrum.penalty.size):
        out[c] = vector[c] * spectrum.roots[c]
    spectrum.predictor.multiply(NULL, out, spectrum.change)
    spectrum.predictor.family.curve(spectrum.predictor.rows, spectrum.change)
    spectrum.predictor.project(spectrum.change)
    spectrum.predictor.scan(spectrum.change, NULL, out)
    for c in range(spectrum.penalty.size):
        out[c] *= spectrum.roots[c] * (1 / spectrum.growth)
    return 0
