"""MCP and SCAD under the squared loss: the lasso's descent, reweighted after every iteration.

With t = scale |w| and level = alpha factor, the penalty's slope in t is the level up to
knee * level, and falls linearly to 0 at gamma * level. The knee is 0 for MCP and 1 for SCAD. At
zero the slope is the lasso's, so the search for the working set needs no change.
"""

from libc.math cimport INFINITY, fabs, isinf

from riata._engine.methods.descent cimport Descent
from riata._engine.quadratic.hessian cimport Hessian
from riata._kernels.memory cimport copy, reserve
from riata._penalties.penalty cimport Penalty, factor_of, l1_weight, scale_of
from riata._kernels.simd cimport axpy
from riata._penalties.restricted cimport Terms, clip, coordinate_subgradient

cdef double SCOUTING_DRIFT = 0.3


cdef class ConcaveTerms(Terms):
    """`l1` holds the slopes. There is no dual, so the gap only measures stationarity."""

    cdef double gamma, knee, goal, slack

    def __init__(self, Penalty penalty, double gamma, double knee, double goal):
        Terms.__init__(self, penalty)
        self.gamma, self.knee, self.goal, self.has_dual = gamma, knee, goal, False

    cdef void set_alpha(self, double alpha) noexcept nogil:
        Terms.set_alpha(self, alpha)
        self.has_free &= isinf(alpha)  # only the fit for alpha_max has a dual point to project

    cdef double value(self, const double* coef) noexcept nogil:
        cdef double total = 0
        for c in range(self.size):
            total += term(self, c, coef[c]) if coef[c] != 0 else 0
        return total

    cdef double change(self, const double* before, const double* after) noexcept nogil:
        return self.value(after) - self.value(before)

    cdef double nearest_subgradient(
        self, const double* coef, const double* scores, const double* norms, double noise,
        double* out,
    ) noexcept nogil:
        """A slope may vanish, so a violation is a share of the slope at zero."""
        cdef double violation = 0
        self.slack = 0
        for c in range(self.size):
            out[c] = coordinate_subgradient(self, c, coef[c], scores[c])
            miss = fabs(scores[c] - out[c]) - noise * norms[c]
            steepest = self.alpha * l1_weight(self.penalty, self.features[c])
            self.slack += max(miss, 0.0) * fabs(coef[c])
            if miss > violation * steepest and steepest > 0:
                violation = miss / steepest
        return violation

    cdef double shrink(self, const double* coef, const double* scores, bint strict) noexcept nogil:
        return 1

    cdef double gap(self, const double* coef, const double* scores, double shrink) noexcept nogil:
        return self.slack


cdef inline double term(ConcaveTerms terms, Py_ssize_t c, double w) noexcept nogil:
    level = terms.alpha * factor_of(terms.penalty, terms.features[c])
    t = min(scale_of(terms.penalty, terms.features[c]) * fabs(w), terms.gamma * level)
    bend = max(t - terms.knee * level, 0.0)
    return t * level - bend * bend / (2 * (terms.gamma - terms.knee))


cdef double reweigh(ConcaveTerms terms, const double* coef) noexcept nogil:
    """Take the slopes at `coef`, and return their largest change as a share of the level."""
    cdef double drift = 0
    for c in range(terms.size):
        j = terms.features[c]
        level, scale = terms.alpha * factor_of(terms.penalty, j), scale_of(terms.penalty, j)
        slope = (terms.gamma * level - scale * fabs(coef[c])) / (terms.gamma - terms.knee)
        l1 = scale * (clip(slope, 0, level) if coef[c] != 0 else level)
        if l1 != terms.l1[c]:
            drift, terms.l1[c] = max(drift, fabs(l1 - terms.l1[c]) / (scale * level)), l1
    return drift


cdef class ConcaveDescent(Descent):
    """Reweighting creeps along flat valleys and away from saddles, so each iteration is followed
    by a search along the way travelled in the last two: the method of parallel tangents.
    """

    cdef double* trail[2]  # the coefficients and then the image, one and two iterations ago
    cdef Py_ssize_t n_trails

    cdef int begin(self) except -1 nogil:
        reweigh(<ConcaveTerms>self.terms, self.coef)
        self.n_trails = 0
        return Descent.begin(self)

    cdef int iterate(self) except -1 nogil:
        form = self.form
        Descent.iterate(self)
        if self.form != form:
            self.n_trails = 0
        follow_trail(self, <Hessian>self.form)
        goal = SCOUTING_DRIFT if self.goal_share > 0 else (<ConcaveTerms>self.terms).goal
        if reweigh(<ConcaveTerms>self.terms, self.coef) > goal:
            self.settled = self.is_exact = False
        return 0


cdef int follow_trail(ConcaveDescent descent, Hessian hessian) except -1 nogil:
    size, older = descent.size, &descent.trail[descent.n_trails % 2]
    reserve(descent, older, size + hessian.stride)
    if descent.n_trails >= 2:
        axpy(size, -1, descent.coef, older[0])
        axpy(hessian.stride, -1, hessian.image, older[0] + size)
        go_on(descent, hessian, older[0])
    copy(size, descent.coef, older[0])
    copy(hessian.stride, hessian.image, older[0] + size)
    descent.n_trails += 1
    return 0


cdef void go_on(ConcaveDescent descent, Hessian hessian, const double* back) noexcept nogil:
    """Move against `back` in doubling steps while the objective falls, short of any kink."""
    cdef double room = INFINITY, step = 0.25
    for c in range(descent.size):
        w = descent.coef[c]
        if back[c] != 0:
            edge = descent.terms.lower[c] if back[c] > 0 else descent.terms.upper[c]
            room = min(room, (w - edge) / back[c], w / back[c] if w * back[c] >= 0 else INFINITY)
    value = objective(descent)
    while step < room:
        shift(descent, hessian, back, -step)
        last, value = value, objective(descent)
        if not value < last - 1e-14 * fabs(last):
            shift(descent, hessian, back, step)
            break
        descent.progress += last - value
        room, step = room - step, 2 * step


cdef inline double objective(ConcaveDescent descent) noexcept nogil:
    return descent.model_change() + descent.terms.value(descent.coef)


cdef inline void shift(
    ConcaveDescent descent, Hessian hessian, const double* vector, double amount,
) noexcept nogil:
    axpy(descent.size, amount, vector, descent.coef)
    axpy(hessian.stride, amount, vector + descent.size, hessian.image)
