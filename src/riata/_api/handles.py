"""Checks what `cython_api` is given, and says how to build the problem behind each handle."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riata._api.gram_solver import GivenGram
from riata._engine import BatchSolver
from riata._engine.tasks import Task
from riata._families import FAMILIES, LOSSES, Family
from riata._inputs.arrays import choice, vector
from riata._inputs.data import read_stored
from riata._inputs.options import Options, refuse
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.choice import Router

EXPECTED_FITS = 1000  # on one handle, which decides if a Gram matrix is worth its cost
SILENT: dict[str, Any] = {"n_threads": 1, "progress": False}


class Source(NamedTuple):
    """What makes a handle's solvers, and what the handle needs in order to check a target."""

    make: Callable[[], BatchSolver]
    family: Family
    weights: Floats | None = None
    fits_intercept: bool = False
    gram: Floats | None = None  # if that is what was given


def loss_keywords(name: str, parameter: float) -> dict[str, Any]:
    """The options of `Solver` that a `Loss` struct stands for."""
    option = FAMILIES[choice(name, "loss", LOSSES)].parameter_name
    return {"loss": name, option: parameter} if option else {"loss": name}


def matrix_source(X: Any, keywords: dict[str, Any]) -> Source:
    options = Options(read_stored(X, "a Handle"), **keywords | SILENT)
    router, task = Router(options, [options.weights]), _task(options)
    runner = Runner(1, False)  # it never looks for signals, which would need the GIL

    def on_rows(keeps_residuals: bool = True) -> BatchSolver:
        plan = router.plan(keeps_residuals=keeps_residuals)
        return router.engine.assembler(plan, runner).row_batch_solver(task)

    with Session(options):
        router.measurements.moments().arrays(runner)  # which checks X
        has_sums = task.family.is_quadratic and task.offset is None
        on_gram = None
        if has_sums and router.suits_batches(EXPECTED_FITS):
            on_gram = router.batch_source(runner)

    def make() -> BatchSolver:
        if not has_sums:
            return on_rows()
        return (on_rows(False) if on_gram is None else on_gram(runner)).with_fallback(on_rows())

    return Source(make, task.family, options.weights, options.fit_intercept)


def gram_source(gram: Any, keywords: dict[str, Any]) -> Source:
    given = GivenGram(gram, keywords | SILENT)
    _refuse_groups(given.options)
    make = partial(given.batch_solver, Runner(1, False))
    return Source(make, given.options.family, gram=given.as_given)


def _task(options: Options) -> Task:
    """For a target that each fit will replace."""
    family, name, offset = options.family, options.family.parameter_name, options.offset
    _refuse_groups(options)
    is_coupled = family.is_multiclass or family.compares_rows
    is_2d = offset is not None and offset.ndim > 1
    refuse("a Handle", {f"loss={options.loss!r}": is_coupled, "a 2-D offset": is_2d})
    if name:
        value = family.parameter if options.parameter is None else options.parameter
        if np.isnan(value).any():
            raise ValueError(f"a Handle needs {name}, since it has no y to estimate that from")
        family = family.with_parameter(vector(value, name, 1, "target")[0])
    offset = None if offset is None else offset[None]
    return Task(family, np.zeros((1, options.n_rows)), options.l1_ratio, offset=offset)


def _refuse_groups(options: Options) -> None:
    refuse("a Handle", {"feature_groups or multi_task": options.groups is not None})
