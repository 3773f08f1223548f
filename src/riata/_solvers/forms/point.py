"""One solution in full, for the arithmetic between solves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from operator import attrgetter, itemgetter
from typing import NamedTuple

import numpy as np

from riata._engine.tasks import CONVERGED, SUMMARY, Solutions
from riata._kernels.types import Floats


class Point(NamedTuple):
    """The coefficients and intercepts, and each field of the engine's `SUMMARY`."""

    coef: Floats  # features x outputs
    intercepts: Floats
    objective: float
    loss: float
    gap: float
    null_objective: float
    df: float
    n_iter: float
    converged: float
    reason: float
    method: float

    @classmethod
    def of(cls, solutions: Solutions, i: int, n_features: int) -> Point:
        intercepts = solutions.intercepts.reshape(len(solutions.summaries), -1)[i]
        coef, entries = np.zeros(n_features * len(intercepts)), slice(*solutions.start[i : i + 2])
        coef[solutions.indices[entries]] = solutions.values[entries]
        return cls.summarised(coef.reshape(n_features, -1), intercepts, solutions.summaries[i])

    @classmethod
    def summarised(cls, coef: Floats, intercepts: Floats, summary: Floats) -> Point:
        return cls(coef, intercepts, *_in_field_order(summary.tolist()))

    @property
    def keeps_promise(self) -> bool:
        return self.reason == CONVERGED

    @property
    def used(self) -> Floats:
        """A mask of the features in the support."""
        return np.asarray(self.coef.any(axis=1))

    def towards(self, other: Point, share: float) -> Point:
        """With the coefficients and intercepts moved part of the way to another's."""
        coef = self.coef + share * (other.coef - self.coef)
        intercepts = self.intercepts + share * (other.intercepts - self.intercepts)
        return self._replace(coef=coef, intercepts=intercepts)


_in_field_order = itemgetter(*map(SUMMARY.index, Point._fields[2:]))
_as_summary = attrgetter(*SUMMARY)


def each_point(solutions: Solutions, n_features: int) -> Iterator[Point]:
    return (Point.of(solutions, i, n_features) for i in range(len(solutions.summaries)))


def as_solutions(points: Iterable[Point]) -> Solutions:
    """Each point is made sparse as it comes."""
    rows = []
    for point in points:
        used = np.flatnonzero(point.coef)
        rows.append((point.coef.ravel()[used], used, point.intercepts, [_as_summary(point)]))
    values, indices, intercepts, summaries = map(np.concatenate, zip(*rows, strict=True))
    start = np.cumsum([0, *(len(row[0]) for row in rows)])
    return Solutions(values, indices, start, intercepts, summaries.astype(float))
