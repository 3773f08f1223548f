"""Who is at risk at each event, as a graph in which every set is a union of earlier ones.

The first nodes are the rows. An edge puts its child's rows into its parent, and no row reaches a
set twice. So a sum over each risk set is one pass along the edges, with no subtraction, which would
lose all digits once a row of high risk had left.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata._kernels.types import Floats, Integers


class Timeline(NamedTuple):
    """Times as *moments*: integers in the order of the stratum, and within it of the time.

    A row is at risk after its `entry`, up to and at its `exit`.
    """

    entry: Integers
    exit: Integers
    event: NDArray[np.bool_]
    times: Floats  # moment m is at times[m % len(times)]; the first is minus infinity
    ties: str

    @classmethod
    def of(cls, start: Any, stop: Floats, event: Any, strata: Any, ties: str) -> Timeline:
        """`start` may be None, and `strata` numbers them from 0."""
        times = np.append(-np.inf, np.unique(stop))
        entry = 0 if start is None else np.searchsorted(times, start, "right") - 1
        origin = np.zeros(len(stop), np.int64) + np.asarray(strata, np.int64) * len(times)
        return cls(origin + entry, origin + np.searchsorted(times, stop), event, times, ties)

    def take(self, rows: Integers) -> Timeline:
        return self._replace(entry=self.entry[rows], exit=self.exit[rows], event=self.event[rows])


class Edges(NamedTuple):
    child: Any
    parent: Any
    factor: Any = 1.0  # on the child's part of the parent's sum
    saturated: Any = 0.0  # the flow along the edge, where the loss is at its infimum


class RiskSets:
    """The graph for some row weights. A row of weight zero is in no set.

    Each event has a *term* of the loss: `masses` times the logarithm of the sum at one of `terms`.
    The k-th of d tied events counts only 1 - k / d of those events' own risk (Efron, 1977).
    """

    def __init__(self, timeline: Timeline, weights: Floats) -> None:
        self.weights, self.n_nodes, self._edges = weights, len(weights), list[Edges]()
        events = np.flatnonzero(timeline.event & (weights > 0))
        self.events = events[np.argsort(timeline.exit[events], kind="stable")]
        self.moments, self.firsts, sizes = np.unique(
            timeline.exit[self.events], return_index=True, return_counts=True
        )
        group = np.repeat(np.arange(len(sizes)), sizes)
        self.masses = weights[self.events]
        self.totals = np.add.reduceat(self.masses, self.firsts)[group]  # of each event's ties
        is_split = (sizes[group] > 1) & (timeline.ties == "efron")
        self.terms = self._add_risk_sets(timeline, is_split)[group]
        self.factors = np.ones(len(group))
        if is_split.any():
            self._split_ties(np.flatnonzero(is_split), group[is_split], sizes[group[is_split]])
        self._edges.insert(0, self._own_edges(is_split))
        self.n_own_edges = len(self._edges[0].child)
        columns = zip(*(np.broadcast_arrays(*each) for each in self._edges), strict=True)
        child, parent, self.factor, self.saturated = map(np.concatenate, columns)
        if self.n_nodes >= 2**31:
            raise ValueError("y has too many events for loss='cox'")
        self.child, self.parent = child.astype(np.int32), parent.astype(np.int32)
        self.sources = np.bincount(self.terms, self.masses, self.n_nodes)
        self._edges.clear()

    def _new_nodes(self, count: int) -> Integers:
        self.n_nodes += count
        return np.arange(self.n_nodes - count, self.n_nodes)

    def _own_edges(self, is_split: Any) -> Edges:
        """Each event that Efron's rule leaves alone lies directly in its own risk set."""
        events = self.events[~is_split]
        return Edges(events, self.terms[~is_split], saturated=self.weights[events])

    def _add_risk_sets(self, timeline: Timeline, is_split: Any) -> Integers:
        """A node for each of `moments`. It holds the rows at risk, but for the events just then."""
        first = np.searchsorted(self.moments, timeline.entry, "right")
        end = np.searchsorted(self.moments, timeline.exit, "right")
        end[self.events] -= 1
        is_member = (first < end) & (self.weights > 0)
        strata = self.moments // len(timeline.times)
        continues = np.append(False, strata[1:] == strata[:-1])
        if continues[first[is_member]].any() or continues[first[self.events]].any():
            rows = np.flatnonzero(is_member)
            return self._add_tree(rows, first[rows], end[rows])
        # With no late entry, each risk set lies within the one before it.
        nodes, later = self._new_nodes(len(strata)), np.flatnonzero(continues)[::-1]
        is_member[self.events[~is_split]] = False  # which reach the earlier sets from their own
        rows = np.flatnonzero(is_member)
        self._edges += [Edges(rows, nodes[end[rows] - 1]), Edges(nodes[later], nodes[later - 1])]
        return nodes

    def _add_tree(self, rows: Integers, first: Integers, end: Integers) -> Integers:
        """A segment tree: a row joins the O(log n) nodes whose leaves make up its time at risk."""
        size = len(self.moments)
        nodes, low, high = self._new_nodes(2 * size), first + size, end + size
        while len(rows):
            left, right = low % 2 == 1, high % 2 == 1
            self._edges.append(Edges(rows[left], nodes[low[left]]))
            self._edges.append(Edges(rows[right], nodes[high[right] - 1]))
            low, high = (low + 1) // 2, high // 2
            rows, low, high = (each[low < high] for each in (rows, low, high))
        self._edges.append(Edges(nodes[np.arange(2, 2 * size) // 2], nodes[2:]))
        return nodes[size:]

    def _split_ties(self, places: Integers, group: Integers, sizes: Integers) -> None:
        """Give these events terms of their own: the others at risk, and a share of the ties."""
        events, order = self.events[places], places - self.firsts[group]
        ties = self._new_nodes(int(np.sum(order == 0)))[np.cumsum(order == 0) - 1]
        terms = self._new_nodes(len(places))
        self.masses[places], self.factors[places] = self.totals[places] / sizes, 1 - order / sizes
        self._edges += [
            Edges(events, ties, saturated=self.weights[events]),
            Edges(self.terms[places], terms),
            Edges(ties, terms, self.factors[places], self.masses[places]),
        ]
        self.terms[places] = terms
