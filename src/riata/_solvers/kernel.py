"""The kernel form of an L2 problem with few rows, for any loss.

The answer lies in the span of the rows (Kimeldorf and Wahba, 1971). So with X X' = L L', it is that
of the same problem on the square matrix L, whose coefficients u give w = X' L'^-1 u. The engine
solves that, and then certifies each w on X itself, with further steps if rounding has left a need.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import linalg

from riata._design.dense import DenseDesign
from riata._engine import Engine, Measurements
from riata._engine.tasks import Outcome, Plan, Request, Solutions, Task
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats
from riata._penalties import PenaltySpec
from riata._solvers.ridge.kernel import kernel_matrix
from riata._solvers.ridge.standard import Scales, StandardForm

JITTER = 1e-13  # of each diagonal entry, and of their mean: X X' is singular once X is centred


class KernelForm:
    """X X' for the columns in the penalty's units. Folds share it, unless they standardise."""

    def __init__(self, options: Options, weights: Floats, session: Session) -> None:
        scales = Scales.measure(options, weights, session.runner)
        self.form = StandardForm(options, weights, scales, session.runner)
        matrix = kernel_matrix(self.form, session.runner)
        diagonal = matrix.diagonal()
        np.fill_diagonal(matrix, diagonal + JITTER * (diagonal + (diagonal.mean() or 1)))
        self.factor = linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)

    def solve(
        self, engine: Engine, plan: Plan, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        """`engine` holds X itself, and certifies the answers."""
        known, n = engine.measurements, len(self.factor)
        square = Measurements(DenseDesign(self.factor), known.weightings, known.centred, False)
        inner = Engine(square, PenaltySpec(n), engine.tol / 2, engine.max_iter)
        cold = [task._replace(coef_init=None) for task in tasks]
        small = inner.solve(plan, cold, request._replace(max_features=None), session).solutions
        pairs = zip(tasks, small, strict=True)
        warm = [t._replace(coef_init=self._starts(s, len(t.target), session)) for t, s in pairs]
        outcome = engine.solve(plan, warm, request._replace(wants_df=False), session)
        for whole, part in zip(outcome.solutions, small, strict=True):
            part = part.head(len(outcome.alphas))
            whole.summary("df")[:] = part.summary("df")
            whole.summary("n_iter")[:] = np.maximum(whole.summary("n_iter"), part.summary("n_iter"))
        return outcome

    def _starts(self, solutions: Solutions, outputs: int, session: Session) -> Floats:
        """w, as alphas x features x outputs."""
        form, n, count = self.form, len(self.factor), len(solutions.summaries)
        u = np.zeros((count, n * outputs))
        u[np.repeat(np.arange(count), np.diff(solutions.start)), solutions.indices] = (
            solutions.values
        )
        u = u.reshape(count, n, outputs).swapaxes(1, 2).reshape(-1, n)
        duals = linalg.solve_triangular(self.factor, u.T, "T", lower=True, check_finite=False).T
        coefs = form.design.scan(duals, session.runner)
        coefs -= duals.sum(axis=1, keepdims=True) * form.means
        coefs *= form.scale**2
        return np.ascontiguousarray(coefs.reshape(count, outputs, -1).swapaxes(1, 2))
