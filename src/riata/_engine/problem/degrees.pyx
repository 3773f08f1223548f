"""The degrees of freedom of a solution: trace H (H + P)^-1 on the coordinates that can move.

H is the loss's Hessian and P the penalty's (Zou, Hastie and Tibshirani, 2007). A small face is
factorised. For a large one, the trace is its size less the mean of b' (H + P)^-1 b over probes
b = P^1/2 z with random signs z (Hutchinson, 1990). Those are measured at a few alphas of a path,
and a formula for independent columns carries them to the others.
"""

from libc.math cimport INFINITY, copysign, exp, fabs, log, sqrt

from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport clear, extend, reserve
from riata._engine.problem.projection cimport random_number
from riata._penalties.restricted cimport clip

cdef enum:
    LARGEST_FACTOR = 192
    MOST_PROBES = 32

cdef double ERROR_SHARE = 0.04, LEAST_ERROR = 0.5  # the standard error that the probes aim for
cdef double LEAST_SPACING = 0.25, MOST_SPACING = 1  # between measurements, in log(alpha)


cdef class Degrees(Workspace):
    def __init__(self, Subproblem sub):
        self.sub, self.factor, self.system = sub, Factor(), Projection(1e-14)

    cdef double at_solution(self) except -1 nogil:
        known = self.sub.factored_degrees()
        if known >= 0:
            return known
        diagonal = (<Hessian>self.sub.form).diagonal
        reserve(self, &self.face, self.sub.size)
        self.face_size = self.sub.terms.list_face(self.sub.coef, diagonal, self.face)
        if self.sub.terms.separable and self.face_size <= LARGEST_FACTOR and has_entries(self.sub):
            return from_factor(self, <Hessian>self.sub.form)
        if self.face_size == 0 or (self.sub.terms.separable and not self.sub.terms.has_l2):
            return min(<double>self.face_size, largest_rank(self.sub))
        return min(along_path(self), largest_rank(self.sub), <double>self.face_size)


cdef inline bint has_entries(Subproblem sub) noexcept nogil:
    return sub.columns is None or sub.columns.working_set.columns is not None


cdef double largest_rank(Subproblem sub) noexcept nogil:
    if sub.columns is None:
        return 1e300
    return (sub.columns.n_rows - sub.columns.centred) * sub.outputs


cdef double from_factor(Degrees degrees, Hessian hessian) except -1 nogil:
    cdef int32_t own[LARGEST_FACTOR]
    cdef double total = 0
    q, l2 = degrees.sub.outputs, degrees.sub.terms.l2
    for k in range(q):  # outputs do not interact
        count = 0
        for c in degrees.face[:degrees.face_size]:
            if c % q == k:
                own[count], count = c, count + 1
        degrees.factor.size = 0
        degrees.factor.append(count, own, hessian, l2, degrees.sub.batch.runner)
        total += degrees.factor.trace(hessian, l2)
    return total


cdef double along_path(Degrees degrees) except -1 nogil:
    """Measure again once alpha or the face has moved far; further, while the forecasts hold."""
    alpha, rough = degrees.sub.terms.alpha, for_independent_columns(degrees.sub)
    if rough == 0:
        return 0
    distance = log(degrees.alpha / alpha) if 0 < alpha <= degrees.alpha else INFINITY
    if distance == INFINITY:
        degrees.ratio, degrees.slope, degrees.spacing = 1, 0, LEAST_SPACING
    forecast = rough * degrees.ratio * exp(degrees.slope * min(distance, MOST_SPACING))
    travelled = max(distance, fabs(log(rough / degrees.rough)) / 2)
    if travelled < degrees.spacing and degrees.face_size > MOST_PROBES:
        return forecast
    measured = from_probes(degrees, forecast)
    ratio = max(measured / rough, 1e-6)
    if 0.1 * LEAST_SPACING < distance < INFINITY:
        degrees.slope = clip(log(ratio / degrees.ratio) / distance, -1, 1)
        if fabs(measured - forecast) <= ERROR_SHARE * measured:
            degrees.spacing = min(2 * degrees.spacing, MOST_SPACING)
        else:
            degrees.spacing = LEAST_SPACING
    degrees.alpha, degrees.rough, degrees.ratio = alpha, rough, ratio
    return measured


cdef double for_independent_columns(Subproblem sub) noexcept nogil:
    """Solves df = sum_j h_j / (h_j + p_j n / (n - df)), the limit for many such columns."""
    cdef double low = 0, n = largest_rank(sub)
    diagonal = (<Hessian>sub.form).diagonal
    high = min(sub.terms.shrunk_count(sub.coef, diagonal, 1), n)
    for _ in range(4):  # the right side falls as df rises, so the two bracket the answer
        middle = (low + high) / 2
        trial = sub.terms.shrunk_count(sub.coef, diagonal, n / (n - middle))
        low, high = max(low, min(trial, middle)), min(high, max(trial, middle))
    return clip(sub.terms.shrunk_count(sub.coef, diagonal, n / (n - (low + high) / 2)), low, high)


cdef double from_probes(Degrees degrees, double guess) except -1 nogil:
    """A face with no more coordinates than probes takes its unit vectors, and is exact."""
    cdef double total = 0, squares = 0, mean = 0
    size, diagonal = degrees.face_size, (<Hessian>degrees.sub.form).diagonal
    degrees.system.size = 0
    extend(degrees, &degrees.vector, 0, degrees.sub.size)
    degrees.sub.terms.add_curvatures(degrees.sub.coef, degrees.vector)
    for i in range(size):
        c = degrees.face[i]
        degrees.system.add(c, 0)
        degrees.system.norms[i] = sqrt(diagonal[c] + degrees.vector[c])
        degrees.system.tolerances[i] = 0
    if size <= MOST_PROBES:
        degrees.system.least_gain = 1e-5
        for i in range(size):
            total += probe(degrees, i, True)
        return max(size - total, 0.0)
    for count in range(1, MOST_PROBES + 1):
        degrees.system.least_gain = 0.002 * (min(guess, max(mean, 1.0)) if count > 1 else guess / 4)
        value = size - probe(degrees, count, False)
        total, squares = total + value, squares + value * value
        mean = total / count
        variance = 2 * min(mean, size - mean)  # at most
        if count >= 4:
            variance = min(variance, 2 * (squares - total * mean) / (count - 1))
        if mean > 0 and variance <= count * max(ERROR_SHARE * mean, LEAST_ERROR) ** 2:
            break
    return max(mean, 0.0)


cdef double probe(Degrees degrees, Py_ssize_t number, bint is_unit) except -1 nogil:
    """b' (H + P)^-1 b. A feature's sign is the same at every alpha, which keeps the path smooth."""
    q, z = degrees.sub.outputs, degrees.vector
    clear(degrees.sub.size, z)
    for i in range(degrees.face_size):
        c = degrees.face[i]
        key = (degrees.sub.terms.features[c // q] * q + c % q) * (MOST_PROBES + 1) + number
        z[c] = <double>(i == number) if is_unit else copysign(1, random_number(key))
    degrees.sub.terms.curve(degrees.sub.coef, True, z)
    for i in range(degrees.face_size):
        degrees.system.residual[i] = z[degrees.face[i]]
    degrees.system.solve(times, <void*>degrees, degrees.sub.batch.runner)
    return degrees.system.energy


cdef int times(
    void* degrees, Py_ssize_t count, const int32_t* face, const double* vector, double* out,
) except -1 nogil:
    """out = (H + P) vector."""
    sub, spread = <void*>(<Degrees>degrees).sub, (<Degrees>degrees).vector
    (<Hessian>(<Subproblem>sub).form).times(count, face, vector, count, face, out)
    clear((<Subproblem>sub).size, spread)
    for i in range(count):
        spread[face[i]] = vector[i]
    (<Subproblem>sub).terms.curve((<Subproblem>sub).coef, False, spread)
    for i in range(count):
        out[i] += spread[face[i]]
    return 0
