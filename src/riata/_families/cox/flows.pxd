# Passes along the graph of risk_sets.py. Each edge has a *share* of its parent's sum of risks.
# The terms' masses *flow* down to the rows by those shares, and arrive as their expected events.

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from riata._kernels.memory cimport clear, copy


cdef struct Graph:  # children come before their parents, in the order of the edges
    Py_ssize_t n_rows, n_nodes, n_edges
    const int32_t* child
    const int32_t* parent
    const double* sources  # the mass that enters at each node
    double* first          # scratch, by node
    double* second


cdef struct Flow:
    double* share  # by edge
    double* along  # by edge
    double* into   # by node


cdef inline void pour(Graph graph, Flow flow) noexcept nogil:
    """Set the flow from its shares."""
    cdef Py_ssize_t e
    copy(graph.n_nodes, graph.sources, flow.into)
    for e in reversed(range(graph.n_edges)):
        flow.along[e] = flow.share[e] * flow.into[graph.parent[e]]
        flow.into[graph.child[e]] += flow.along[e]


cdef inline void tilt(Graph graph, Flow flow, double* vector, double* along) noexcept nogil:
    """Turn a change of eta into that of the flow into the rows, which is the Hessian's product.

    The change on each edge is added to `along`, unless that is NULL.
    """
    cdef Py_ssize_t e
    cdef double change
    cdef double* means = graph.first
    cdef double* changes = graph.second
    copy(graph.n_rows, vector, means)
    clear(graph.n_nodes - graph.n_rows, means + graph.n_rows)
    clear(graph.n_nodes, changes)
    for e in range(graph.n_edges):
        means[graph.parent[e]] += flow.share[e] * means[graph.child[e]]
    for e in reversed(range(graph.n_edges)):
        change = flow.along[e] * (means[graph.child[e]] - means[graph.parent[e]])
        change += flow.share[e] * changes[graph.parent[e]]
        changes[graph.child[e]] += change
        if along:
            along[e] += change
    copy(graph.n_rows, changes, vector)


cdef inline void sum_by_parent(Graph graph, const double* along, double* out) noexcept nogil:
    cdef Py_ssize_t e
    clear(graph.n_nodes, out)
    for e in range(graph.n_edges):
        out[graph.parent[e]] += along[e]


cdef inline void add_exactly(Graph graph, Py_ssize_t node, double term) noexcept nogil:
    """Knuth's two-sum, into `first`, with what that loses in `second`."""
    cdef double before = graph.first[node], total = before + term, taken = total - before
    graph.first[node] = total
    graph.second[node] += (before - (total - taken)) + (term - taken)


cdef inline void subtract_arrivals(Graph graph, Flow flow, double* out) noexcept nogil:
    """Take the flow into each row off `out`, with all that rounding has spilt on the way."""
    cdef Py_ssize_t e, i
    cdef double spilt
    copy(graph.n_nodes, graph.sources, graph.first)
    clear(graph.n_nodes, graph.second)
    for e in range(graph.n_edges):
        add_exactly(graph, graph.parent[e], -flow.along[e])
        add_exactly(graph, graph.child[e], flow.along[e])
    for e in reversed(range(graph.n_edges)):
        spilt = graph.first[graph.parent[e]] + graph.second[graph.parent[e]]
        graph.second[graph.child[e]] += flow.share[e] * spilt
    for i in range(graph.n_rows):
        out[i] = (out[i] - graph.first[i]) - graph.second[i]


cdef inline double divergence(Graph graph, const double* along, const double* share) noexcept nogil:
    """At least the Kullback-Leibler divergence of how a flow splits at each node, from `share`."""
    cdef Py_ssize_t e
    cdef double total = 0, due, miss
    sum_by_parent(graph, along, graph.first)
    for e in range(graph.n_edges):
        due = share[e] * graph.first[graph.parent[e]]
        miss = along[e] - due
        if abs(miss) < due / 4:
            total += miss * (miss / (2 * min(due, along[e])))
        elif along[e] > 0:
            total += along[e] * log(along[e] / due) - miss if due > 0 else INFINITY
        else:
            total += due
    return total
