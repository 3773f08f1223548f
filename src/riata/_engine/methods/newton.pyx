"""The exact step on one output's active set, as in Osborne, Presnell and Turlach (2000).

There the objective is a quadratic, with minimum at (H + diag(l2)) d = score - l1 sign(w) - l2 w.
"""

from libc.math cimport INFINITY, copysign, fabs

from riata._kernels.memory cimport copy, extend, reserve
from riata._kernels.simd cimport dot
from riata._penalties.coordinate cimport is_smooth
from riata._penalties.penalty cimport Penalty, clip

cdef double GEMM_SPEED = 5
cdef double NEGLIGIBLE = 1e-11  # a violation, as a share of the L1 weight


cdef class Newton(Workspace):
    def __init__(self, Py_ssize_t output):
        self.output, self.factor = output, Factor()

    cdef double plan(self, Method method, Hessian hessian) except -1 nogil:
        """Compare the factor with the active set, and return the cost of a step."""
        cdef Py_ssize_t n_left = 0, n_new = 0, first_left = self.factor.size
        cdef bint is_new
        if method.penalty.has_l2 and method.penalty.alpha != self.alpha:
            self.factor.size = first_left = 0
        extend(self, &self.factored, 0, method.model.size)
        reserve(self, &self.new, hessian.size)
        for position in range(self.factor.size):
            c = self.factor.coordinates[position]
            self.factored[c] = True
            if not is_smooth(method.penalty, c, method.model.coef[c]):
                n_left, first_left = n_left + 1, min(first_left, position)
        for slot in range(hessian.size):
            self.new[n_new] = c = slot * method.model.outputs + self.output
            is_new = (self.factored[c] == 0) & (hessian.diagonal[c] > 0)
            n_new += is_new & is_smooth(method.penalty, c, method.model.coef[c])
        self.n_new = n_new
        self.n_active = self.factor.size - n_left + self.n_new
        if self.n_active > LARGEST_ACTIVE_SET:
            return INFINITY
        # Either remove each coordinate that has left, or go back to the first and append again.
        size = <double>self.n_active
        update = n_left * size * size + append_cost(size - self.n_new, size, hessian)
        redo = append_cost(first_left, size, hessian)
        self.n_kept = self.factor.size if update < redo else first_left
        return min(update, redo) + size * size + hessian.sweep_cost(self.n_active)

    cdef int update_factor(self, Method method, Hessian hessian) except -1 nogil:
        """Make the factor that of the active set, as `plan` has just found it."""
        for position in range(self.n_kept, self.factor.size):
            c = self.factor.coordinates[position]
            if is_smooth(method.penalty, c, method.model.coef[c]):
                self.new[self.n_new], self.n_new = c, self.n_new + 1
        self.factor.size, self.alpha = self.n_kept, method.penalty.alpha
        for position in reversed(range(self.factor.size)):
            c = self.factor.coordinates[position]
            if not is_smooth(method.penalty, c, method.model.coef[c]):
                self.factor.remove(position)
        return self.factor.append(
            self.n_new, self.new, hessian, method.penalty.l2, method.model.batch.runner
        )

    cdef double step(self, Method method, Hessian hessian) except -1 nogil:
        """Go to the minimum, dropping each coordinate that meets a kink or bound on the way.

        Returns the decrease of the objective. Call `plan` first.
        """
        cdef double decrease = 0
        cdef bint is_there = method.n_iter == 0  # as a prediction is, between two kinks of a path
        coef, start, q = method.model.coef, method.model.step, method.model.outputs
        self.update_factor(method, hessian)
        reserve(self, &self.residual, self.factor.size)
        reserve(self, &self.direction, self.factor.size)
        for i in range(self.factor.size):
            c = self.factor.coordinates[i]
            w = coef[c]
            score = method.model.slope[c] - hessian.product(c // q, self.output)
            self.residual[i] = score - copysign(method.penalty.l1[c], w) - method.penalty.l2[c] * w
            is_there &= fabs(self.residual[i]) <= NEGLIGIBLE * method.penalty.l1[c]
        if is_there:
            return 0
        copy(method.model.size, coef, start)
        while self.factor.size and advance(self, method.penalty, coef, &decrease):
            method.model.batch.runner.poll()
        for slot in range(hessian.size):
            c = slot * q + self.output
            if coef[c] != start[c]:
                hessian.add(slot, self.output, coef[c] - start[c])
        return decrease


cdef double append_cost(double first, double size, Hessian hessian) noexcept nogil:
    entries = (size * size - first * first) / 2 * hessian.entry_cost()
    return entries + (size * size * size - first * first * first) / (6 * GEMM_SPEED)


cdef bint advance(Newton newton, Penalty penalty, double* coef, double* decrease) noexcept nogil:
    """Move along the Newton direction. If a coordinate stops it short, drop that and say so."""
    cdef Py_ssize_t blocker = -1, size = newton.factor.size
    cdef double length = 1, stop = 0
    cdef bint meets_zero
    direction, coordinates = newton.direction, newton.factor.coordinates
    copy(size, newton.residual, direction)
    newton.factor.solve(direction)
    decrement = dot(size, newton.residual, direction)
    if not 0 < decrement < INFINITY:
        return False
    for i in range(size):
        c = coordinates[i]
        w = coef[c] + direction[i]
        if w * coef[c] > 0 and penalty.lower[c] < w < penalty.upper[c]:  # as nearly all do
            continue
        edge = penalty.upper[c] if direction[i] > 0 else penalty.lower[c]
        meets_zero = coef[c] <= 0 < edge if direction[i] > 0 else edge < 0 <= coef[c]
        if meets_zero and penalty.l1[c] > 0:
            edge = 0
        if direction[i] != 0 and (edge - coef[c]) / direction[i] < length:
            length, blocker, stop = (edge - coef[c]) / direction[i], i, edge
    for i in range(size):
        c = coordinates[i]
        w = clip(coef[c] + length * direction[i], penalty.lower[c], penalty.upper[c])
        coef[c] = 0 if (w > 0) != (coef[c] > 0) and penalty.l1[c] > 0 else w
        newton.residual[i] *= 1 - length
    decrease[0] += decrement * length * (1 - length / 2)
    if blocker < 0:
        return False
    coef[coordinates[blocker]] = stop
    copy(size - blocker - 1, newton.residual + blocker + 1, newton.residual + blocker)
    newton.factor.remove(blocker)
    return True
