"""What a solver is asked, and what it answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from riata._families import Family
from riata._kernels.runner import Runner
from riata._kernels.types import Callback, Floats, Integers

WAVE = 8  # problems in memory at once, which is as many as share one pass over X

# A summary is a row of numbers. Its reason and its method are positions in these lists.
NUMBERS = ("objective", "loss", "gap", "null_objective", "df", "n_iter", "converged")
SUMMARY = (*NUMBERS, "reason", "method")
REASONS = ("converged", "max_iter", "callback", "rounding", "stalled", "no_minimiser")
METHODS = ("cd", "gram", "fista", "ista", "lbfgs", "dual", "kernel", "cholesky", "svd", "cg")
CONVERGED, MAX_ITER, CALLBACK, ROUNDING, STALLED, NO_MINIMISER = range(len(REASONS))
REASON = SUMMARY.index("reason")


class Task(NamedTuple):
    """One independent problem."""

    family: Family
    target: Floats  # outputs x rows
    l1_ratio: float
    fold: int = 0  # which of the weightings it uses
    coef_init: Floats | None = None  # features x outputs
    offset: Floats | None = None  # outputs x rows; a quadratic loss has it in the target instead


class Grid(NamedTuple):
    """Alphas that are yet to be placed. Called with alpha_max, it gives them."""

    size: int
    eps: float | None
    depth: float  # what stands in for an `eps` of None

    def __call__(self, largest: float) -> Floats:
        if largest == np.inf:
            raise ValueError("alpha_max overflows float64: l1_ratio or penalty_factor is too small")
        # With nothing to explain, every alpha gives the same fit.
        alphas: Floats = (largest or 1.0) * (self.eps or self.depth) ** np.linspace(0, 1, self.size)
        return alphas

    def spanning(self, largest: float, smallest: float) -> Floats:
        """For ridge, which has no alpha_max but knows both ends from the spectrum of X."""
        return self(largest) if self.eps else np.geomspace(largest, smallest, self.size)


class Request(NamedTuple):
    """What is wanted of every task."""

    alphas: Floats | Grid  # decreasing
    callback: Callback | None = None
    max_features: int | None = None  # for the tasks of fold 0; the others end with them
    wants_df: bool = False
    prefers_exact: bool = False  # to quick: the answer is one step of an outer loop
    # Sees a lone task's path grow, and may end it, or lower the alphas that are not yet begun.
    until: Callable[[Solutions], bool] | None = None

    @property
    def is_path(self) -> bool:
        return isinstance(self.alphas, Grid) or len(self.alphas) > 1


class Plan(NamedTuple):
    """How the engine is to solve some tasks."""

    method: str = "cd"
    on_gram: bool = False  # from the Gram matrix of all of X, and never a row again
    in_place: bool = False  # on all features at once, with no column copied
    limit: int | None = None  # on a working set of copies, past which `Crowded` is raised
    patience: float = np.inf  # the iterations at one alpha past which `TooSlow` is raised
    easy_alpha: float = np.inf  # above it, a path that will go on by dual ascent takes L-BFGS
    keeps_residuals: bool = False  # even for a quadratic loss, which then keeps twice the digits


class Workers(Protocol):
    """The threads of one call, and where it reports the share of its work that is done."""

    runner: Runner

    def report(self, done: float) -> None: ...


class Solutions(NamedTuple):
    """One task's answers, as unsorted CSR rows whose index is feature * outputs + output."""

    values: Floats
    indices: Integers
    start: Integers
    intercepts: Floats  # alphas * outputs
    summaries: Floats  # alphas x SUMMARY

    def summary(self, name: str) -> Floats:
        return self.summaries[:, SUMMARY.index(name)]

    def head(self, count: int) -> Solutions:
        """Of the first `count` alphas."""
        if count == len(self.summaries):
            return self
        end, outputs = self.start[count], len(self.intercepts) // len(self.summaries)
        return Solutions(
            self.values[:end],
            self.indices[:end],
            self.start[: count + 1],
            self.intercepts[: count * outputs],
            self.summaries[:count],
        )

    def followed_by(self, other: Solutions) -> Solutions:
        other = other._replace(start=other.start[1:] + self.start[-1])
        return Solutions._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class Outcome(NamedTuple):
    alphas: Floats  # those that were solved, for every task
    solutions: list[Solutions]


class Fits(NamedTuple):
    """The answers for many targets at one alpha. Each array has a row for each target."""

    coefs: Floats
    intercepts: Floats
    summaries: Floats


def by_kind(
    tasks: Sequence[Task], kinds: Sequence[int], solve: Callable[[Sequence[Task]], Outcome]
) -> Outcome:
    """Solve the tasks of each kind apart, and put their answers back in order."""
    pairs = list(zip(tasks, kinds, strict=True))
    outcomes = {kind: solve([t for t, k in pairs if k == kind]) for kind in sorted(set(kinds))}
    alphas = min((each.alphas for each in outcomes.values()), key=len)
    solutions = {kind: iter(each.solutions) for kind, each in outcomes.items()}
    return Outcome(alphas, [next(solutions[kind]).head(len(alphas)) for kind in kinds])
