# cython: boundscheck=False, wraparound=False
"""Harrell's C (Harrell et al., 1982), from one sweep through time with a Fenwick tree of risks."""

import numpy as np


def concordances(timeline, etas, weights):
    """For each of fits x rows, the chance that an event has a higher eta than a row that is at risk
    then and outlasts it. Pairs count by the product of their weights, and equal etas as a half.
    """
    n, event = len(weights), timeline.event
    # At one moment: the events leave, are compared, and only then others leave or enter.
    leaves = 3 * timeline.exit + 2 * ~event
    moments = np.concatenate([3 * timeline.entry + 2, leaves, leaves[event] + 1])
    rows = np.concatenate([np.arange(n), np.arange(n), np.flatnonzero(event)])
    order = np.argsort(moments, kind="stable")
    rows, signs = rows[order], np.repeat([1.0, -1.0, 0.0], [n, n, event.sum()])[order]
    is_event, amounts = signs == 0, weights[rows]
    if not np.cumsum(signs * (amounts > 0))[is_event & (amounts > 0)].any():
        raise ValueError(
            "concordance needs an event that another row outlasts, but there is none: "
            "in cross-validation each fold needs one, so use fewer folds or scoring='deviance'"
        )
    pairs = amounts[is_event] @ np.cumsum(signs * amounts)[is_event]
    ranks = (np.unique(eta, return_inverse=True)[1][rows] for eta in etas)
    return np.array([count_lower(each, signs, amounts, np.zeros(n + 1)) for each in ranks]) / pairs


cdef double count_lower(
    const Py_ssize_t[::1] ranks, const double[::1] signs, const double[::1] weights,
    double[::1] tree,
) noexcept:
    """A sign of 1 enters a row, -1 removes it, and 0 compares it with those that are in."""
    cdef double total = 0
    with nogil:
        for i in range(ranks.shape[0]):
            if signs[i] == 0:
                total += weights[i] * (below(tree, ranks[i]) + below(tree, ranks[i] + 1)) / 2
                continue
            node = ranks[i] + 1
            while node < tree.shape[0]:
                tree[node] += signs[i] * weights[i]
                node += node & -node
    return total


cdef inline double below(double[::1] tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank:
        total, rank = total + tree[rank], rank & (rank - 1)
    return total
