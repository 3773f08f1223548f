"""Checks what `cython_api` is given, and says how to build the problem behind each handle."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from riata._api.given_gram import GivenGram
from riata._engine import BatchSolver
from riata._engine.tasks import Task
from riata._inputs.data import read_data
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.choice import Router

EXPECTED_FITS = 1000  # on one handle, which decides if a Gram matrix is worth its cost
SILENT: dict[str, Any] = {"n_threads": 1, "progress": False}


def matrix_source(X: Any, keywords: dict[str, Any]) -> Callable[[], BatchSolver]:
    options = Options(read_data(X), **keywords | SILENT)
    router = Router(options, [options.weights])
    task = Task(options.family, np.zeros((1, options.n_rows)), options.l1_ratio)
    runner = Runner(1, False)  # it never looks for signals, which would need the GIL

    def on_rows(keeps_residuals: bool) -> BatchSolver:
        plan = router.plan(keeps_residuals=keeps_residuals)
        return router.engine.assembler(plan, runner).row_batch_solver(task)

    with Session(options):
        router.measurements.moments().arrays(runner)  # which checks X
        if router.suits_batches(EXPECTED_FITS):
            source = router.batch_source(runner)
            return lambda: source(runner).with_fallback(on_rows(True))
    return lambda: on_rows(False).with_fallback(on_rows(True))


def gram_source(gram: Floats, keywords: dict[str, Any]) -> Callable[[], BatchSolver]:
    given = GivenGram(gram, keywords | SILENT | {"fit_intercept": False})
    return lambda: given.batch_solver(Runner(1, False))
