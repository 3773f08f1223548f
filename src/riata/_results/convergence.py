"""The one warning for fits that fall short of the promise."""

from __future__ import annotations

import inspect
import warnings
from contextvars import ContextVar
from typing import Any

import numpy as np

from riata._engine.tasks import CALLBACK, NO_MINIMISER, REASON, REASONS, SUMMARY, Outcome
from riata._engine.tolerance import gap_share
from riata._inputs.options import Options
from riata._kernels.types import Floats

GAP = SUMMARY.index("gap")

ADVICE = {  # for each stop reason
    "max_iter": "Raise max_iter (now {max_iter}) or tol{other_solver}.",
    "rounding": "Rounding errors prevent further progress: raise tol or alpha.",
    "stalled": (
        "The method has stopped making progress: bring the columns of X to like sizes, "
        "or raise tol or alpha{other_solver}."
    ),
    "no_minimiser": (
        "No minimiser exists: the loss falls for ever along features that have no penalty, as when "
        "they make the classes separable or pick out counts that are all zero. The coefficients "
        "are large but arbitrary. Use alpha > 0, and a penalty_factor above 0 for those features."
    ),
}


class ConvergenceWarning(UserWarning):
    """A fit ended before it kept the promise. Its `dual_gap` is still a true bound."""


# The estimators set this to a subclass that is scikit-learn's warning too.
category: ContextVar[type[Warning]] = ContextVar("category", default=ConvergenceWarning)


def warn(message: str) -> None:
    """Warn at the line outside riata that led here."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "riata":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category.get(), stacklevel=level)


def has_overflowed(summaries: Floats) -> bool:
    """A gap of NaN only says that the problem is not convex."""
    is_sound = np.isfinite(summaries)
    is_sound[:, GAP] |= np.isnan(summaries[:, GAP])
    return not is_sound.all()


def check_outcome(outcome: Outcome, options: Options) -> None:
    """Refuse a result that overflowed, and warn once about all that fall short."""
    every = [solutions.summaries for solutions in outcome.solutions]
    check_summaries(every[0] if len(every) == 1 else np.concatenate(every), outcome.alphas, options)


def check_summaries(summaries: Floats, alphas: Any, options: Options) -> None:
    """`check_outcome`, given the summaries of each problem's `alphas` in turn."""
    reasons = summaries[:, REASON].tolist()
    if not any(reasons):
        return
    if has_overflowed(summaries):
        raise ValueError("the fit overflowed float64: bring X, y, alpha and bounds nearer to 1")
    if CALLBACK not in reasons:
        is_unbounded = NO_MINIMISER in reasons
        warn(ADVICE["no_minimiser"] if is_unbounded else _shortfall(summaries, alphas, options))


def _shortfall(summaries: Floats, alphas: Any, options: Options) -> str:
    """How the worst of the fits falls short, and what to change."""
    short = np.flatnonzero(summaries[:, REASON])
    fields = dict(zip(SUMMARY, summaries[short].T, strict=True))
    targets = gap_share(options.tol) * fields["null_objective"]
    worst = np.argmax(fields["gap"] - targets)
    gap, alpha = fields["gap"][worst], alphas[short[worst] % len(alphas)]
    subject = "The fit" if len(summaries) == 1 else f"{len(short)} of {len(summaries)} fits"
    is_met = fields["converged"][worst]
    state = "is met, but the coefficients have not settled" if is_met else "is not met"
    finding = f"the duality gap is {gap:.3g} and its target is {targets[worst]:.3g}, which {state}"
    if np.isnan(gap):
        finding = "the coefficients are not stationary"
    other_solver = "" if options.solver in ("auto", "cd") else ', or use solver="auto"'
    advice = ADVICE[REASONS[int(fields["reason"][worst])]]
    advice = advice.format(max_iter=options.max_iter, other_solver=other_solver)
    return f"{subject} stopped early. At alpha={alpha:.4g} {finding}. {advice}"
