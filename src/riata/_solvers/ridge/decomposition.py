"""The base class of the direct methods, which know Z's singular values and vectors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from riata._engine.tolerance import gap_target
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.numerics import NOISE, PESSIMISM, allowed_excess
from riata._solvers.ridge.standard import Answer, StandardForm, StandardTargets
from riata._solvers.ridge.symmetric import IllConditioned


class Decomposition:
    """Stands for Z = U diag(sqrt(eigenvalues)) V'. Any method may raise `IllConditioned`."""

    name: str  # as `solver=` takes it
    form: StandardForm
    residual_rounding = NOISE  # the error in a least-squares residual, per unit of its target

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        raise NotImplementedError

    def eigenvalues(self, alpha: float) -> Floats:
        """The positive ones of Z' Z, falling, and accurate beside `alpha`."""
        raise NotImplementedError

    def left_vectors(self, alpha: float) -> Iterator[tuple[Any, Floats]]:
        """Copies of U's rows in bands, and which they are. Those without weight may be left out."""
        raise NotImplementedError

    def right_vectors(self, alpha: float, runner: Runner) -> Floats:
        """V', with a column for every feature."""
        values = self.eigenvalues(alpha)
        left = np.zeros((len(values), len(self.form.roots)))
        for rows, band in self.left_vectors(alpha):
            left[:, rows] = band.T
        return self.form.scan(left / np.sqrt(values)[:, None], runner)

    def components(self, targets: StandardTargets, alpha: float, runner: Runner) -> Floats:
        """U' t."""
        parts = (targets.t[:, rows] @ left for rows, left in self.left_vectors(alpha))
        return sum(parts, np.zeros(1))

    def leverage_error(self, alpha: float) -> float:
        """The rounding error in a row of U's square, if it is more than a stable method's."""
        return 0.0

    def df(self, alphas: Floats) -> Floats:
        """The trace of Z (Z' Z + alpha I)^-1 Z'."""
        values = self.eigenvalues(alphas[-1])
        return np.asarray((values / (values + alphas[:, None])).sum(axis=1))

    def accept(self, answer: Answer, targets: StandardTargets) -> Answer:
        """Refuse an answer that is too blurred by rounding to keep the promise."""
        tol, gap, rounding = self.form.options.tol, answer.gap, answer.rounding
        is_met = gap + rounding <= gap_target(tol / 2, targets.null, 0, rounding)
        is_close = gap + rounding / PESSIMISM <= allowed_excess(tol, targets.null, rounding)
        if not (is_met & is_close).all():
            raise IllConditioned
        return answer

    def spread(self, live: Floats) -> Floats:
        """u for all features, from its live part."""
        if live.shape[-1] == len(self.form.scale):
            return live
        u = np.zeros((*live.shape[:-1], len(self.form.scale)))
        u[..., self.form.live] = live
        return u
