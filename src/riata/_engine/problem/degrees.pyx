"""The degrees of freedom of a solution: trace H (H + P)^-1 on the coordinates that can move.

H is the loss's Hessian and P the penalty's (Zou, Hastie and Tibshirani, 2007). A small active set
is factorised. For a large one, the trace is its size less the mean of b' (H + P)^-1 b over probes
b = P^1/2 z with random signs z (Hutchinson, 1990). Those are measured at a few alphas of a path,
and a formula for independent columns carries them to the others.
"""

from libc.math cimport INFINITY, copysign, exp, fabs, log, sqrt

from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport clear, extend, reserve
from riata._engine.problem.projection cimport random_number
from riata._engine.quadratic.quadratic cimport has_entries
from riata._penalties.penalty cimport clip

cdef enum:
    LARGEST_FACTOR = 192
    MOST_PROBES = 32

cdef double ERROR_SHARE = 0.04, LEAST_ERROR = 0.5  # the standard error that the probes aim for
cdef double VANISHED = 1e3  # the curvature of a group's norm, over all other, as the group nears 0
cdef double LEAST_SPACING = 0.25, MOST_SPACING = 1  # between measurements, in log(alpha)


cdef class Degrees(Workspace):
    def __init__(self, Method method):
        self.method, self.factor, self.system = method, Factor(), Projection(1e-14)
        self.model, self.penalty = method.model, method.penalty

    cdef double at_solution(self) except -1 nogil:
        known = self.method.factored_degrees()
        if known >= 0:
            return known
        diagonal = (<Hessian>self.model.form).diagonal
        reserve(self, &self.active, self.model.size)
        self.n_active = self.penalty.list_active(self.model.coef, diagonal, self.active)
        cdef bint is_small = self.n_active <= LARGEST_FACTOR
        if self.penalty.is_separable and is_small and has_entries(self.model):
            return from_factor(self, <Hessian>self.model.form)
        if self.n_active == 0 or (self.penalty.is_separable and not self.penalty.has_l2):
            return min(<double>self.n_active, largest_rank(self.model))
        return min(along_path(self), largest_rank(self.model), <double>self.n_active)


cdef double largest_rank(Quadratic model) noexcept nogil:
    if model.columns is None:
        return 1e300
    return (model.columns.n_rows - model.columns.centred) * model.outputs


cdef double from_factor(Degrees degrees, Hessian hessian) except -1 nogil:
    cdef int32_t own[LARGEST_FACTOR]
    cdef double total = 0
    q, l2 = degrees.model.outputs, degrees.penalty.l2
    for k in range(q):  # outputs do not interact
        count = 0
        for c in degrees.active[:degrees.n_active]:
            if c % q == k:
                own[count], count = c, count + 1
        degrees.factor.size = 0
        degrees.factor.append(count, own, hessian, l2, degrees.model.batch.runner)
        total += degrees.factor.trace(hessian, l2)
    return total


cdef double along_path(Degrees degrees) except -1 nogil:
    """Measure again once alpha or the active set has moved far, or further if forecasts hold."""
    alpha, rough = degrees.penalty.alpha, for_independent_columns(degrees)
    if rough == 0:
        return 0
    distance = log(degrees.alpha / alpha) if 0 < alpha <= degrees.alpha else INFINITY
    if distance == INFINITY:
        degrees.ratio, degrees.slope, degrees.spacing = 1, 0, LEAST_SPACING
    forecast = rough * degrees.ratio * exp(degrees.slope * min(distance, MOST_SPACING))
    travelled = max(distance, fabs(log(rough / degrees.rough)) / 2)
    if travelled < degrees.spacing and degrees.n_active > MOST_PROBES:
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


cdef double for_independent_columns(Degrees degrees) noexcept nogil:
    """Solves df = sum_j h_j / (h_j + p_j n / (n - df)), the limit for many such columns."""
    cdef double low = 0, n = largest_rank(degrees.model)
    coef, diagonal = degrees.model.coef, (<Hessian>degrees.model.form).diagonal
    high = min(degrees.penalty.shrunk_count(coef, diagonal, 1), n)
    for _ in range(4):  # the right side falls as df rises, so the two bracket the answer
        middle = (low + high) / 2
        trial = degrees.penalty.shrunk_count(coef, diagonal, n / (n - middle))
        low, high = max(low, min(trial, middle)), min(high, max(trial, middle))
    return clip(degrees.penalty.shrunk_count(coef, diagonal, n / (n - (low + high) / 2)), low, high)


cdef int set_up_system(Degrees degrees) except -1 nogil:
    """A group that has nearly vanished counts as inactive: conjugate gradients stall on it."""
    diagonal, l2 = (<Hessian>degrees.model.form).diagonal, degrees.penalty.l2
    degrees.system.size = 0
    extend(degrees, &degrees.vector, 0, degrees.model.size)
    degrees.penalty.add_curvatures(degrees.model.coef, degrees.vector)
    for c in degrees.active[:degrees.n_active]:
        if degrees.vector[c] <= VANISHED * (diagonal[c] + l2[c]):
            i = degrees.system.size
            degrees.system.add(c, 0)
            degrees.active[i], degrees.system.tolerances[i] = c, 0
            degrees.system.norms[i] = sqrt(diagonal[c] + degrees.vector[c])
    degrees.n_active = degrees.system.size
    return 0


cdef double from_probes(Degrees degrees, double guess) except -1 nogil:
    """An active set with no more coordinates than probes takes its unit vectors, and is exact."""
    cdef double total = 0, squares = 0, mean = 0
    set_up_system(degrees)
    size = degrees.n_active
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
    q, z = degrees.model.outputs, degrees.vector
    clear(degrees.model.size, z)
    for i in range(degrees.n_active):
        c = degrees.active[i]
        key = (degrees.penalty.features[c // q] * q + c % q) * (MOST_PROBES + 1) + number
        z[c] = <double>(i == number) if is_unit else copysign(1, random_number(key))
    degrees.penalty.curve(degrees.model.coef, True, z)
    for i in range(degrees.n_active):
        degrees.system.residual[i] = z[degrees.active[i]]
    degrees.system.solve(times, <void*>degrees, degrees.model.batch.runner)
    return degrees.system.energy


cdef int times(
    void* degrees, Py_ssize_t count, const int32_t* active, const double* vector, double* out,
) except -1 nogil:
    """out = (H + P) vector."""
    model, spread = <void*>(<Degrees>degrees).model, (<Degrees>degrees).vector
    (<Hessian>(<Quadratic>model).form).times(count, active, vector, count, active, out)
    clear((<Quadratic>model).size, spread)
    for i in range(count):
        spread[active[i]] = vector[i]
    (<Degrees>degrees).penalty.curve((<Quadratic>model).coef, False, spread)
    for i in range(count):
        out[i] += spread[active[i]]
    return 0
