"""The one warning for fits that fall short of the promise."""

from __future__ import annotations

import inspect
import warnings
from contextvars import ContextVar
from typing import Any

import numpy as np

from riata._engine.base import Outcome
from riata._engine.record import SUMMARY
from riata._inputs.options import Options
from riata._kernels.types import Floats

COMPLETE, GAP = SUMMARY.index("complete"), SUMMARY.index("gap")

NO_MINIMISER = (
    "No minimiser exists: the loss falls for ever along features that have no penalty, as when "
    "they make the classes separable or pick out counts that are all zero. The coefficients are "
    "large but arbitrary. Use alpha > 0, and a penalty_factor above 0 for those features."
)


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
    summaries = every[0] if len(every) == 1 else np.concatenate(every)
    check_summaries(summaries, outcome.alphas, options, outcome.stopped, outcome.unbounded)


def check_summaries(
    summaries: Floats, alphas: Any, options: Options, stopped: bool = False, unbounded: bool = False
) -> None:
    """`check_outcome`, given the summaries of each problem's `alphas` in turn."""
    if all(summaries[:, COMPLETE].tolist()):
        return
    if has_overflowed(summaries):
        raise ValueError("the fit overflowed float64: bring X, y, alpha and bounds nearer to 1")
    if stopped:
        return
    if unbounded:
        warn(NO_MINIMISER)
        return
    short = np.flatnonzero(summaries[:, COMPLETE] == 0)
    fields = dict(zip(SUMMARY, summaries[short].T, strict=True))
    targets = 2 * options.tol * fields["null_objective"]
    worst = np.argmax(fields["gap"] - targets)
    alpha = alphas[short[worst] % len(alphas)]
    subject = "The fit" if len(summaries) == 1 else f"{len(short)} of {len(summaries)} fits"
    state = (
        "which is met, but the coefficients have not settled"
        if fields["converged"][worst]
        else "which is not met"
    )
    gap = fields["gap"][worst]
    finding = f"the duality gap is {gap:.3g} and its target is {targets[worst]:.3g}, {state}"
    warn(
        f"{subject} stopped early. At alpha={alpha:.4g} "
        f"{'the coefficients are not stationary' if np.isnan(gap) else finding}. "
        + _advice(int(fields["n_iter"][worst]), options)
    )


def _advice(n_iter: int, options: Options) -> str:
    if n_iter < options.max_iter:
        return "Rounding errors prevent further progress: raise tol or alpha."
    other = "" if options.solver in ("auto", "cd") else ', or use solver="auto"'
    return f"Raise max_iter (now {options.max_iter}) or tol{other}."
