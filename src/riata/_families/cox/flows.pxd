# Passes along the graph of risk_sets.py. Each edge has a *share* of its parent's sum of risks.
# The terms' masses *flow* down to the rows by those shares, and arrive as their expected events.

from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t

from riata._families.family cimport Rows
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


cdef inline double* find_means(Graph graph, Flow flow, const double* vector) noexcept nogil:
    """Of a vector on the rows, in each set. They are in `first`, and `second` is cleared."""
    cdef Py_ssize_t e
    copy(graph.n_rows, vector, graph.first)
    clear(graph.n_nodes - graph.n_rows, graph.first + graph.n_rows)
    clear(graph.n_nodes, graph.second)
    for e in range(graph.n_edges):
        graph.first[graph.parent[e]] += flow.share[e] * graph.first[graph.child[e]]
    return graph.first


cdef inline void tilt(Graph graph, Flow flow, double* vector) noexcept nogil:
    """Turn a change of eta into that of the flow into the rows, which is the Hessian's product."""
    cdef Py_ssize_t e
    cdef double change
    cdef double* means = find_means(graph, flow, vector)
    cdef double* changes = graph.second
    for e in reversed(range(graph.n_edges)):
        change = flow.along[e] * (means[graph.child[e]] - means[graph.parent[e]])
        changes[graph.child[e]] += change + flow.share[e] * changes[graph.parent[e]]
    copy(graph.n_rows, changes, vector)


cdef inline void tilt_exactly(Graph graph, Flow flow, double* vector, double* out) noexcept nogil:
    """`tilt`, with each edge's change in `out`. It keeps the digits of a share that is nearly 1."""
    cdef Py_ssize_t e
    cdef double* means = find_means(graph, flow, vector)
    cdef double* errors = graph.second  # of the means
    cdef double* changes = graph.first
    for e in range(graph.n_edges):
        out[e] = means[graph.child[e]] - means[graph.parent[e]] + errors[graph.child[e]]
        errors[graph.parent[e]] += flow.share[e] * out[e]
    clear(graph.n_nodes, changes)
    for e in reversed(range(graph.n_edges)):
        out[e] = flow.along[e] * (out[e] - errors[graph.parent[e]])
        out[e] += flow.share[e] * changes[graph.parent[e]]
        changes[graph.child[e]] += out[e]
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


cdef inline void exact_residuals(Graph graph, Flow flow, Rows rows, double* out) noexcept nogil:
    """Each row's event less the flow into it, with all that rounding has spilt on the way."""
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
        out[i] = (rows.weights[i] * rows.target[i] - graph.first[i]) - graph.second[i]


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
