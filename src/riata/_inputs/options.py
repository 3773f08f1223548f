"""The options that every way of fitting shares, checked once and reduced to arrays.

They are split by job. `Rows` is the data, `Objective` defines what is minimised on them, and
`Options` adds how. Each constructor's keywords are the list of its options, besides the losses'
own `PARAMETERS`.
"""

from __future__ import annotations

import copy
from collections.abc import Container
from difflib import get_close_matches
from typing import Any, Self

import numpy as np

from riata._engine.tasks import METHODS, Grid
from riata._families import PARAMETERS
from riata._inputs.arrays import choice, count, flag, floats, number
from riata._inputs.data import Data
from riata._inputs.objective import Objective
from riata._inputs.raw.survey import Recipe
from riata._inputs.rows import Rows
from riata._kernels.types import Floats

SOLVERS = ("auto", *METHODS)
DEFAULT_MAX_ITER = dict.fromkeys(SOLVERS, 100_000) | {"fista": 1_000_000, "ista": 1_000_000}
SYNONYMS = {  # from other libraries
    "alpha": "l1_ratio (glmnet's alpha), or alphas (its lambda)",
    "family": "loss",
    "n_jobs": "n_threads",
    "normalize": "standardize",
    "positive": "bounds=(0, np.inf)",
    "verbose": "progress",
    "weights": "sample_weight",
}


class Options(Objective):
    """An objective, and the settings of the solver. `riata.Solver` documents the keywords."""

    def __init__(
        self,
        data: Data,
        /,
        *,
        solver: str = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        n_threads: int | None = None,
        progress: bool | None = None,
        **objective: Any,
    ) -> None:
        if not objective.keys() <= NAMES.keys():
            raise _unknown_option(next(name for name in objective if name not in NAMES))
        super().__init__(data, **objective)
        self._set_method(solver, tol)
        self.max_iter = (
            DEFAULT_MAX_ITER[solver] if max_iter is None else count(max_iter, "max_iter")
        )
        self.n_threads = None if n_threads is None else count(n_threads, "n_threads")
        self.progress = None if progress is None else flag(progress, "progress")
        if data.design.calls_user_code:  # which need not be safe in threads
            self.n_threads = 1

    def with_method(
        self, *, solver: str | None = None, tol: float | None = None, max_iter: int | None = None
    ) -> Self:
        """A copy that is solved otherwise. With `max_iter=0` descent only certifies its start."""
        other = copy.copy(self)
        other._set_method(solver or self.solver, self.tol if tol is None else tol)
        other.max_iter = self.max_iter if max_iter is None else count(max_iter, "max_iter", 0)
        return other

    def _set_method(self, solver: str, tol: float) -> None:
        self.solver, self.tol = choice(solver, "solver", SOLVERS), number(tol, "tol")
        if solver == "cd" and not self.data.design.can_gather:
            raise ValueError("solver='cd' needs the columns of X, so it cannot take an operator")


def _keywords(kind: Any) -> tuple[str, ...]:
    return tuple(kind.__init__.__kwdefaults__)


ROW_OPTIONS = _keywords(Rows)
NAMES = dict.fromkeys((*_keywords(Objective), *PARAMETERS, *ROW_OPTIONS, *_keywords(Options)))


def read_alphas(alphas: Any, eps: Any, options: Options) -> Floats | Grid:
    """The given values in decreasing order, or the function that makes a grid from alpha_max."""
    if eps is not None and not number(eps, "eps", 0, 1) > 0:
        raise ValueError("eps must be greater than 0")
    if isinstance(alphas, int | np.integer):
        depth = 1e-2 if options.n_features > options.n_rows else 1e-4
        return Grid(count(alphas, "alphas"), eps, depth)
    values = floats(alphas, "alphas")
    if values.ndim != 1 or len(values) == 0:
        raise ValueError("alphas must be a count, or a list of one or more values")
    values = np.sort(values)[::-1].copy()
    if values[-1] < 0:
        raise ValueError("alphas must not be negative")
    return values


def refuse(what: str, given: dict[str, Any]) -> None:
    """`given` says, for each option that `what` cannot take, whether it was asked for."""
    for name, is_given in given.items():
        if is_given:
            raise ValueError(f"{what} does not support {name}")


def refuse_keywords(what: str, keywords: dict[str, Any], *names: str) -> None:
    refuse(what, {name: keywords.get(name) is not None for name in names})


def refuse_others(what: str, keywords: dict[str, Any], supported: Container[str]) -> None:
    refuse(what, {name: name not in supported for name in keywords})


def _unknown_option(name: str) -> TypeError:
    # These are read before the shared options are.
    others = {"alphas", "eps", "max_features", "scoring", *Recipe._fields} - {name}
    if close := SYNONYMS.get(name) or "".join(get_close_matches(name, [*NAMES, *others], 1, 0.75)):
        return TypeError(f"unknown option {name!r}: did you mean {close}?")
    shared = ", ".join([*NAMES, *Recipe._fields])
    return TypeError(f"unknown option {name!r}: the shared options are {shared}")
