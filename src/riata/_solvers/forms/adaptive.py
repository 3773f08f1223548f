"""The adaptive lasso (Zou, 2006): a first fit's small coefficients get large penalty factors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riata._engine.tasks import Outcome, Request, Task
from riata._inputs.arrays import floats
from riata._inputs.options import Options, refuse
from riata._inputs.session import Session
from riata._kernels.types import Floats
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.choice import Router
from riata._solvers.forms.form import refuse_l2_methods
from riata._solvers.forms.inner import Inner


@dataclass(frozen=True, eq=False)
class Adaptive:
    gamma: float
    initial: Any = None

    def check(self, options: Options) -> None:
        unsupported = {"l1_ratio=0": options.l1_ratio == 0, "within_groups": options.within_groups}
        refuse("penalty='adaptive'", unsupported)
        refuse_l2_methods("penalty='adaptive'", options)

    def label(self, model: Model) -> Model:
        return model._replace(penalty="adaptive lasso")

    def solve(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        inners = [Inner(router, task, session) for task in tasks]
        pilots = map(_first_stage, inners) if self.initial is None else self._given(inners)
        pairs = [(each, self._factor(each, w)) for each, w in zip(inners, pilots, strict=True)]
        alphas = request.alphas
        if callable(alphas):
            whole = [pair for pair, task in zip(pairs, tasks, strict=True) if task.fold == 0]
            alphas = alphas(max(inner.alpha_max(factor) for inner, factor in whole))
        solutions = []
        for (inner, factor), task in zip(pairs, tasks, strict=True):
            own = Request(alphas, wants_df=request.wants_df and task.fold == 0)
            solutions.append(inner.path(own, task.l1_ratio, factor, task.coef_init))
            session.report(len(solutions) / len(tasks))
        return Outcome(alphas, solutions)

    def _factor(self, inner: Inner, pilot: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            weights = inner.sizes(pilot) ** -self.gamma
        return np.asarray(inner.factor * np.where(inner.factor > 0, weights, 0))

    def _given(self, inners: list[Inner]) -> list[Floats]:
        p, outputs = inners[0].options.n_features, len(inners[0].task.target)
        given = self.initial.coef if isinstance(self.initial, Fit) else self.initial
        coef, rows = floats(given, "initial"), len(inners)
        if np.atleast_2d(coef).shape != (rows * outputs, p):
            expected = (rows * outputs, p) if rows * outputs > 1 else (p,)
            raise ValueError(f"initial must have shape {expected}, not {coef.shape}")
        return list(coef.reshape(rows, outputs, p).swapaxes(1, 2))


def _first_stage(inner: Inner) -> Floats:
    """Least squares if there are twice as many rows as features, or else standardised ridge.

    Its alpha, p / n, is that of a prior under which the features explain as much as the noise.
    """
    options, rows = inner.options, inner.sample_size
    if options.family.is_quadratic and rows >= 2 * options.n_features:
        return inner.solve(0.0).coef
    deviations = np.where(inner.moments[1] > 0, inner.moments[1], 1)
    factor = (inner.factor > 0) * (deviations / inner.scale) ** 2
    return inner.solve(options.n_features / rows, 0.0, factor).coef
