"""Checks what `cython_api` is given, and says how to build the problem behind each handle."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from riata._api.given_gram import GivenGram
from riata._engine.base import Task
from riata._engine.repeater import Repeater, Retrying, RowRepeater
from riata._engine.repeats import ONE_ALPHA, dense_source
from riata._families.family import Loss, Squared
from riata._inputs.data import read_data
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.choice import Router

EXPECTED_FITS = 1000  # on one handle, which decides if a Gram matrix is worth its cost
SILENT: dict[str, Any] = {"n_threads": 1, "progress": False}


class Unattended(Session):
    """A session whose runner never looks for signals, which would need the GIL."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.runner = Runner(1, False)


def matrix_source(X: Any, keywords: dict[str, Any]) -> Callable[[], Repeater]:
    options = Options(read_data(X), **keywords | SILENT)
    router, task = Router(options, [options.weights]), Task(np.zeros((1, options.n_rows)), 1.0)
    task = task._replace(l1_ratio=options.l1_ratio)

    def on_rows(loss: Loss | None) -> Repeater:
        return RowRepeater(router.rows.teams([task._replace(loss=loss)], ONE_ALPHA, session)[0][0])

    with Unattended(options) as session:
        router.rows.alpha_max([task._replace(l1_ratio=1.0)], session)  # measures and checks X
        if router.has_repeats_for(EXPECTED_FITS):
            source = dense_source(router.gram, session.runner)
            return lambda: Retrying(source(session.runner), on_rows(Squared()))
    return lambda: Retrying(on_rows(None), on_rows(Squared()))


def gram_source(gram: Floats, keywords: dict[str, Any]) -> Callable[[], Repeater]:
    given = GivenGram(gram, keywords | SILENT | {"fit_intercept": False})
    return lambda: given.repeater(Runner(1, False))
