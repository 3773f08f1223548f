"""The loop of proximal stochastic gradient descent, for every update rule and layout.

A step estimates the score (minus the gradient) of each feature that its batch lists as

    n_batches * sum over the batch of x_ij (r_i - a_i)  +  share_j * (X' a)_j,

where r holds the weighted residuals now, and a those at the *anchor*: zeros for the textbook
estimate, or those at the start of the epoch, whose noise vanishes at the optimum (SVRG, by
Johnson and Zhang, 2013; its proximal form is by Xiao and Zhang, 2014).
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

from riata._solvers.stochastic.batches cimport BatchSums
from riata._families.family cimport Family, Rows
from riata._kernels.memory cimport Workspace, address, copy, extend, reserve
from riata._penalties.penalty cimport Penalty
from riata._solvers.stochastic.rules cimport Memory, Proposal, Rule
from riata._kernels.runner cimport Runner
from riata._kernels.simd cimport dot, line_dot

import numpy as np

cdef enum:
    POLL_ENTRIES = 1 << 16
    ROW_COST = 64


cdef class RowLoss:
    """The loss of some rows. Its methods take their linear predictors, without the offset."""

    cdef Family family
    cdef Rows rows
    cdef const double* offset
    cdef object owner
    cdef readonly object residuals  # weighted, as of the last `mean_loss`

    def __init__(self, Family family, target, weights, offset=None):
        if not family.is_smooth:
            raise ValueError(f"stochastic fits need a smooth loss: use solve for {family.name!r}")
        self.family = family
        self.residuals, eta, curvature = np.zeros((3, len(target)))
        self.owner, self.offset = (target, weights, offset, eta), <double*>address(offset)
        self.rows = Rows(
            len(target), 1, <double*>address(target), <double*>address(weights),
            <double*>address(eta), <double*>address(self.residuals), <double*>address(curvature),
            NULL,
        )

    cdef Rows at(self, linear):
        linear = np.ascontiguousarray(linear, float)
        eta = <double*>address(linear)
        for i in range(self.rows.count):
            self.rows.eta[i] = eta[i] + (self.offset[i] if self.offset else 0)
        return self.rows

    def mean_loss(self, eta):
        return self.family.evaluate(self.at(eta))

    def first_intercept(self, eta):
        """The best number to add to `eta`, or one near it."""
        return self.family.first_intercept(self.at(eta), 0)


@cython.final
cdef class Epochs(Workspace):
    """The rule sees a problem with no units: predictors over `length`, residuals over `force`."""

    cdef BatchSums batch
    cdef RowLoss row_loss
    cdef Rule rule
    cdef Runner runner
    cdef Penalty listed, whole  # the penalty of the listed features, and of all
    cdef double alpha, length, force, rate
    cdef double sleeping_level   # what the centred features that are not listed add to each row
    cdef Py_ssize_t work
    cdef const double* paces
    cdef double* point
    cdef Memory* memory
    cdef double* anchor_residuals
    cdef double* anchor_scores
    cdef double* metric
    cdef double* trial

    def __init__(
        self, BatchSums batch, RowLoss row_loss, make_penalty, double alpha, Rule rule,
        double length, double force, Runner runner,
    ):
        self.batch, self.row_loss, self.rule, self.runner = batch, row_loss, rule, runner
        self.alpha, self.length, self.force = alpha, length, force
        self.listed, self.whole = make_penalty(), make_penalty()
        cdef int32_t* features = NULL
        p = batch.n_features
        reserve(self, &features, p)
        for j in range(p):
            features[j] = j
        self.whole.restrict_to(p, features)
        self.whole.set_alpha(alpha)
        extend(self, &self.anchor_residuals, 0, row_loss.rows.count)
        extend(self, &self.anchor_scores, 0, p + 1)
        reserve(self, &self.metric, p)
        reserve(self, &self.trial, p)

    def penalty(self, point):
        return self.whole.value(<double*>address(point))

    def anchor(self, point, scores):
        """Anchor at `point`, where the loss was just measured and X' residuals is `scores`.

        A feature that the full gradient would leave where it is, as at 0, sits the epoch out.
        """
        p, n, w = self.batch.n_features, self.row_loss.rows.count, <double*>address(point)
        raw = <double*>address(scores)
        copy(n, self.row_loss.rows.residual, self.anchor_residuals)
        self.anchor_scores[p] = self.row_loss.residuals.sum()
        for j in range(p):
            self.anchor_scores[j] = raw[j] - self.batch.shifts[j] * self.anchor_scores[p]
            self.metric[j] = self.batch.scales[j] ** 2 * self.force / self.length
            self.trial[j] = w[j] + self.anchor_scores[j] / self.metric[j] if self.metric[j] else 0
        self.whole.prox(self.metric, self.trial)
        self.batch.wake(w, self.trial)

    def run(self, point, memory, order, Py_ssize_t n_batches, double rate, paces=None):
        """Update `point` and `memory` by a step for each of the even batches that `order` makes.

        `paces` has a factor on the rate for each coordinate.
        """
        self.paces = <double*>address(paces)
        self.point, self.memory = <double*>address(point), <Memory*>address(memory)
        order, self.rate = np.ascontiguousarray(order, np.int64), rate
        rows, n, p = <int64_t*>address(order), <Py_ssize_t>len(order), self.batch.n_features
        with nogil:
            level = self.point[p] - dot(p, self.batch.shifts, self.point)
            self.sleeping_level = level - self.batch.level(self.point)
            for b in range(n_batches):
                first, last = n * b // n_batches, n * (b + 1) // n_batches
                self.read_batch(last - first, rows + first, n_batches)
                self.step()
                self.batch.finish()

    cdef int read_batch(self, Py_ssize_t size, const int64_t* rows, double boost) except -1 nogil:
        level, known = self.sleeping_level + self.batch.level(self.point), self.row_loss.rows
        for i in rows[:size]:
            x = self.batch.row(i)
            eta = level + line_dot(x, self.point)
            if self.row_loss.offset:
                eta += self.row_loss.offset[i]
            residual = known.weights[i] * self.row_loss.family.at(known.target[i], eta).residual
            self.batch.add(x, boost * (residual - self.anchor_residuals[i]))
            self.work += x.count + ROW_COST
            if self.work > POLL_ENTRIES:
                self.work = 0
                self.runner.poll()
        return 0

    cdef int step(self) except -1 nogil:
        p, count, listed = self.batch.n_features, self.batch.count, self.batch.listed
        scales, shares = self.batch.scales, self.batch.shares
        for slot in range(count):  # in a loop this short, cache misses overlap
            j = listed[slot]
            self.trial[slot] = self.batch.take(j) + shares[j] * self.anchor_scores[j]
        for slot in range(count):
            j = listed[slot]
            proposal = self.propose(j, self.trial[slot])
            self.trial[slot] = self.point[j] + proposal.move
            self.metric[slot] = 1 / (proposal.step * shares[j])
        self.listed.restrict_to(count, listed)
        self.listed.set_alpha(self.alpha)
        self.listed.prox(self.metric, self.trial)
        for slot in range(count):
            self.move(listed[slot], self.trial[slot])
        if scales[p] > 0:
            proposal = self.propose(p, self.batch.sums[p] + self.anchor_scores[p])
            self.move(p, self.point[p] + proposal.move)
        return 0

    cdef inline double rate_of(self, Py_ssize_t j) noexcept nogil:
        return self.rate * self.paces[j] if self.paces else self.rate

    cdef Proposal propose(self, Py_ssize_t j, double score) noexcept nogil:
        """The rule's proposal, in the coefficient's own units."""
        inverse = 1 / (self.batch.scales[j] * self.force)
        unit = self.length * self.force * inverse
        proposal = self.rule.propose(self.memory + j, -score * inverse, self.rate_of(j))
        return Proposal(proposal.move * unit, proposal.step * unit * inverse)

    cdef void move(self, Py_ssize_t j, double value) noexcept nogil:
        move = (value - self.point[j]) * self.batch.scales[j] / self.length
        self.rule.learn(self.memory + j, move, self.rate_of(j))
        self.point[j] = value
