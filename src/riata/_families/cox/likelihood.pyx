# cython: boundscheck=False, wraparound=False
"""Minus the log partial likelihood (Cox, 1972), less its infimum.

With a row's risk as weight * exp(eta), it is a sum of terms mass * log(sum of risks), less the
events' weights * eta. `Rows.curvature` holds each row's expected events, and the Hessian is their
diagonal less a part that couples the rows.

Any flow from the terms to the rows gives a dual point: the events less the flow that arrives. Its
Fenchel-Young gap is at most the flow's `divergence` from the shares of the risks.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from riata._families.cox.flows cimport (
    Flow, Graph, divergence, exact_residuals, pour, sum_by_parent, tilt, tilt_exactly,
)
from riata._families.family cimport Family, Rows
from riata._kernels.memory cimport address, copy
from riata._kernels.simd cimport axpy, dot, kernels

import numpy as np

from riata._families.cox.concordance import concordances
from riata._families.cox.risk_sets import RiskSets, Timeline

cdef double EMPTY = -1e300  # the highest level in a set with no rows
# An event that outweighs its risk set has a tiny residual, whose digits the duality gap needs if
# that row of X is huge. Under this share of the expected events, they are recovered.
cdef double LEAST_RESIDUAL = 1e-7


cdef class Cox(Family):
    """`FAMILY` has no rows. One with a timeline holds the state of one problem on it."""

    cdef object timeline, sets
    cdef list arrays
    cdef Graph graph
    cdef Py_ssize_t n_events, n_own_edges
    cdef const int32_t* events  # these six are by event
    cdef const int32_t* terms
    cdef const double* event_weights
    cdef const double* masses
    cdef const double* factors
    cdef const double* log_parts  # of its weight, in that of all the events that it ties with
    cdef const double* log_weights
    cdef const double* factor     # these two are by edge
    cdef const double* saturated
    cdef double* scratch
    cdef double value
    cdef Flow fitted, clipped   # the dual point moves in the curvature of one of these
    cdef double* moved          # its flow along each edge, once it `is_moved`
    cdef bint is_moved, is_clipped

    def __cinit__(self):
        self.compares_rows = self.is_likelihood = self.is_exponential = True

    @property
    def name(self):
        return "cox"

    @property
    def tie_rules(self):
        return "efron", "breslow"

    def with_times(self, start, stop, event, strata, ties, weights):
        timeline = Timeline.of(start, stop, event, strata, ties)
        return make(timeline, RiskSets(timeline, weights))

    def with_weights(self, weights):
        is_same = weights is self.sets.weights
        return make(self.timeline, self.sets if is_same else RiskSets(self.timeline, weights))

    def predict(self, eta, classes):
        return np.exp(eta)

    def by_row(self, target, eta):
        raise NotImplementedError("the partial likelihood is not a sum over the rows")

    def mean_loss(self, target, eta, weights):
        return losses(self.with_weights(weights), eta).item()

    def residuals(self, target, eta):
        losses(self, eta)
        weights = self.sets.weights
        expected = np.array(<double[:len(weights)]>self.fitted.into)
        return target * (weights > 0) - expected / np.where(weights > 0, weights, 1)

    def losses_among(self, rows, weights, etas):
        timeline = self.timeline.take(rows)
        return losses(make(timeline, RiskSets(timeline, weights)), etas)

    def concordances_among(self, rows, weights, etas):
        return concordances(self.timeline.take(rows), etas, weights)

    def baseline(self, etas):
        """Breslow's (1972) estimate, or with Efron's ties that of R's `survfit`."""
        cdef const double[:, ::1] eta = np.ascontiguousarray(etas, float)
        cdef const Py_ssize_t[::1] firsts = np.append(self.sets.firsts, self.n_events)
        cdef double[:, ::1] out = np.zeros((len(eta), len(firsts) - 1))
        tops, sums = self.graph.first, self.graph.second
        with nogil:
            for k in range(eta.shape[0]):
                sum_risks(self, &eta[k, 0])
                for moment in range(out.shape[1]):
                    for t in range(firsts[moment], firsts[moment + 1]):
                        out[k, moment] += self.masses[t] / sums[self.terms[t]]
                kernels.log(out.shape[1], &out[k, 0])
                for moment in range(out.shape[1]):
                    out[k, moment] -= tops[self.terms[firsts[moment]]]
        strata, places = np.divmod(self.sets.moments, len(self.timeline.times))
        return strata, self.timeline.times[places], np.asarray(out)

    cdef double evaluate(self, Rows rows) noexcept nogil:
        cdef bint cancels = False
        self.value = share_risks(self, rows.eta)
        pour(self.graph, self.fitted)
        for i in range(rows.count):
            rows.curvature[i] = self.fitted.into[i]
            rows.residual[i] = rows.weights[i] * rows.target[i] - rows.curvature[i]
            cancels |= fabs(rows.residual[i]) < LEAST_RESIDUAL * rows.curvature[i]
        if cancels:
            exact_residuals(self.graph, self.fitted, rows, rows.residual)
        return self.value

    cdef void diagonal(self, Rows rows, double damping, double* out) noexcept nogil:
        """With no `damping`, less the coupling of each event with itself, which can be all."""
        copy(rows.count, rows.curvature, out)
        if damping == 0:
            for e in range(self.n_own_edges):
                i, share = self.graph.child[e], self.fitted.share[e]
                own = self.graph.sources[self.graph.parent[e]] * share * share
                out[i] = max(out[i] - own, min(out[i], fabs(rows.residual[i])))

    cdef void curve(self, Rows rows, double* vector) noexcept nogil:
        tilt(self.graph, self.fitted, vector)

    cdef void intercept_step(self, Rows rows, double* sums, double* scratch) noexcept nogil:
        sums[0] = 0

    cdef double gap(self, Rows rows, const double* dual, double scaling) noexcept nogil:
        """Scaling the dual point mixes its flow with the saturated one, whose dual point is 0."""
        along = self.moved if self.is_moved else self.fitted.along
        if scaling == 1:
            return divergence(self.graph, along, self.fitted.share) if self.is_moved else 0
        for e in range(self.graph.n_edges):
            self.scratch[e] = scaling * along[e] + (1 - scaling) * self.saturated[e]
        total = divergence(self.graph, self.scratch, self.fitted.share)
        if total < INFINITY:
            return total
        # An event's share has underflowed, but the gap is convex in the scaling.
        return scaling * self.gap(rows, dual, 1) + (1 - scaling) * self.value

    cdef void reset_dual(self) noexcept nogil:
        self.is_moved = self.is_clipped = False

    cdef Py_ssize_t clip_dual(self, Rows rows, double* dual) noexcept nogil:
        """Make it exactly that of its flow, so that no score is left where the loss is flat."""
        flow = self.clipped if self.is_clipped else self.fitted
        exact_residuals(self.graph, flow, rows, dual)
        copy(rows.count, flow.into, rows.curvature)
        copy(self.graph.n_edges, flow.along, self.moved)
        self.is_moved = True
        return 0

    cdef void curve_dual(self, Rows rows, double* vector) noexcept nogil:
        flow = self.clipped if self.is_clipped else self.fitted
        tilt_exactly(self.graph, flow, vector, self.scratch)

    cdef Py_ssize_t move_dual(self, Rows rows, double* change, double* dual) noexcept nogil:
        flow = self.clipped if self.is_clipped else self.fitted
        tilt_exactly(self.graph, flow, change, self.scratch)
        axpy(self.graph.n_edges, 1, self.scratch, self.moved)
        axpy(rows.count, -1, change, dual)
        n_escaping = close_edges(self, flow.share)
        if n_escaping:
            self.is_clipped = True
            self.clip_dual(rows, dual)
        return n_escaping


cdef void* kept(Cox cox, array, dtype=float) except? NULL:
    cox.arrays.append(np.ascontiguousarray(array, dtype))
    return address(cox.arrays[len(cox.arrays) - 1])


cdef double* room(Cox cox, Py_ssize_t count) except? NULL:
    return <double*>kept(cox, np.empty(count))


cdef Cox make(timeline, sets):
    cdef Cox cox = Cox()
    cox.timeline, cox.sets, cox.arrays, cox.n_events = timeline, sets, [], len(sets.events)
    weights, n_nodes, n_edges = sets.weights, sets.n_nodes, len(sets.child)
    cox.graph = Graph(
        len(weights), n_nodes, n_edges, <int32_t*>address(sets.child),
        <int32_t*>address(sets.parent), <double*>address(sets.sources), room(cox, n_nodes),
        room(cox, n_nodes),
    )
    cox.n_own_edges = sets.n_own_edges
    cox.events = <int32_t*>kept(cox, sets.events, np.int32)
    cox.terms = <int32_t*>kept(cox, sets.terms, np.int32)
    cox.masses, cox.factors = <double*>address(sets.masses), <double*>address(sets.factors)
    cox.factor, cox.saturated = <double*>address(sets.factor), <double*>address(sets.saturated)
    cox.log_parts = <double*>kept(cox, np.log(weights[sets.events] / sets.totals))
    cox.log_weights = <double*>kept(cox, np.log(np.where(weights > 0, weights, 1)))
    cox.event_weights = <double*>kept(cox, weights[sets.events])
    cox.fitted = Flow(room(cox, n_edges), room(cox, n_edges), room(cox, n_nodes))
    cox.clipped = Flow(room(cox, n_edges), room(cox, n_edges), room(cox, n_nodes))
    cox.moved, cox.scratch = room(cox, n_edges), room(cox, n_edges)
    return cox


cdef object losses(Cox cox, etas):
    """The loss at each of fits x rows."""
    cdef const double[:, ::1] eta = np.ascontiguousarray(etas, float)
    cdef double[::1] out = np.empty(len(eta))
    with nogil:
        for k in range(eta.shape[0]):
            out[k] = share_risks(cox, &eta[k, 0])
        pour(cox.graph, cox.fitted)
    return np.asarray(out)


cdef void sum_risks(Cox cox, const double* eta) noexcept nogil:
    """Each set's highest log risk, in `first`, and its sum of risks over that one, in `second`.

    So no range of eta overflows. Each edge's part of that sum is left in its share.
    """
    graph, share = cox.graph, cox.fitted.share
    tops, sums = graph.first, graph.second
    for i in range(graph.n_rows):
        tops[i], sums[i] = eta[i] + cox.log_weights[i], 1
    for node in range(graph.n_rows, graph.n_nodes):
        tops[node], sums[node] = EMPTY, 0
    for e in range(graph.n_edges):
        tops[graph.parent[e]] = max(tops[graph.parent[e]], tops[graph.child[e]])
    for e in range(graph.n_edges):
        share[e] = tops[graph.child[e]] - tops[graph.parent[e]]
    kernels.exp(graph.n_edges, share)
    for e in range(graph.n_edges):
        share[e] = share[e] * cox.factor[e] * sums[graph.child[e]]
        sums[graph.parent[e]] += share[e]


cdef double share_risks(Cox cox, const double* eta) noexcept nogil:
    """Set the fitted shares, and return the loss."""
    graph, logs = cox.graph, cox.scratch
    tops, sums = graph.first, graph.second
    sum_risks(cox, eta)
    for e in range(graph.n_edges):
        cox.fitted.share[e] /= max(sums[graph.parent[e]], 1e-300)
    for t in range(cox.n_events):
        logs[t] = sums[cox.terms[t]] / cox.factors[t]
    kernels.log(cox.n_events, logs)
    total = dot(cox.n_events, cox.masses, logs)
    for t in range(cox.n_events):
        logs[t] = tops[cox.terms[t]] - tops[cox.events[t]] + cox.log_parts[t]
    total += dot(cox.n_events, cox.event_weights, logs)
    return 0 if total < 0 else total


cdef Py_ssize_t close_edges(Cox cox, const double* share) noexcept nogil:
    """Count the edges that have lost most of their `share` of the moved flow, on their way to an
    asymptote. If there are any, `clipped` becomes that flow without them.
    """
    cdef Py_ssize_t count = 0
    cdef bint is_closed
    graph, left, totals = cox.graph, cox.scratch, cox.graph.first
    sum_by_parent(graph, cox.moved, totals)
    for e in range(graph.n_edges):
        is_closed = cox.moved[e] < max(share[e] * totals[graph.parent[e]] / 2, 0.0)
        left[e], count = 0 if is_closed else cox.moved[e], count + is_closed
    if count:
        sum_by_parent(graph, left, totals)
        for e in range(graph.n_edges):
            total = totals[graph.parent[e]]
            cox.clipped.share[e] = left[e] / total if total > 0 else share[e]
        pour(graph, cox.clipped)
    return count
