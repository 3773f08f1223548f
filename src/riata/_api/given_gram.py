"""`solve_gram`: least squares from X' X and X' y, with no X."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from riata._api.solver import Solver
from riata._design.statistics import Gram
from riata._engine import BatchPool, BatchSolver
from riata._families import PARAMETERS, losses_where
from riata._inputs.arrays import floats, number, vector
from riata._inputs.data import BY_ROW, VALUE_RANGE, read_data
from riata._inputs.frames import as_frame, column_names, row_index
from riata._inputs.options import refuse
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Callback, Floats
from riata._kernels.values import largest_magnitude
from riata._results.assembly import gather_fits
from riata._results.convergence import check_summaries
from riata._results.fits import Fit
from riata._results.prediction import Model

EPSILON = float(np.finfo(float).eps)
ROUGH = 1e-5  # the error in a correlation that float32 sums leave


class GivenGram:
    """A checked Gram matrix, with a factor: `matrix` is `factor.T @ factor`."""

    def __init__(self, gram: Any, options: dict[str, Any]) -> None:
        _refuse_rows(options)
        self.matrix = floats(gram, "gram")
        shape = self.matrix.shape
        if len(shape) != 2 or not 0 < shape[0] == shape[1]:
            raise ValueError(f"gram must be square (features x features), not of shape {shape}")
        self.deviations = np.sqrt(np.abs(self.matrix.diagonal()))
        self.scale = np.where(self.deviations > 0, self.deviations, 1)
        self.options = options | {"fit_intercept": False}
        frame = as_frame(gram)
        self.names = None if frame is None else column_names(frame)
        self.solver = self.solver_on(self.matrix)  # it checks the options, and solves nothing
        with Session(self.solver._options):
            self._factorise()

    def solver_on(self, X: Floats) -> Solver:
        return Solver(read_data(X)._replace(feature_names=self.names), **self.options)

    def _factorise(self) -> None:
        """Pivoted Cholesky of the correlations, which leaves zero if they are semidefinite."""
        correlations = self.matrix / self.scale
        correlations /= self.scale[:, None]
        is_symmetric = linalg.issymmetric(self.matrix)
        if not (is_symmetric or np.abs(correlations - correlations.T).max() <= ROUGH):
            raise ValueError("gram must be symmetric")
        for self.noise in (4 * EPSILON * len(correlations), ROUGH):
            lower, pivots, rank, _ = linalg.lapack.dpstrf(correlations.T, tol=self.noise, lower=1)
            self.pivots, self.upper = pivots - 1, lower.T[:rank]  # only its upper triangle is valid
            rest, tail = self.pivots[rank:], self.upper[:, rank:]
            left = correlations.take(rest, axis=0).take(rest, axis=1)
            left -= tail.T @ tail
            if largest_magnitude(left) <= 10 * self.noise:
                break
        else:
            raise ValueError("gram must be positive semidefinite, as X'X / n is")
        if self.noise == ROUGH:  # take the semidefinite matrix that it is a rounding of
            self.matrix = self.factor.T @ self.factor
        elif not is_symmetric:
            self.matrix = (self.matrix + self.matrix.T) / 2

    @cached_property
    def factor(self) -> Floats:
        return np.asarray(np.triu(self.upper)[:, np.argsort(self.pivots)] * self.scale)

    def explain(self, xy: Floats, yy: Any) -> tuple[Floats, Floats]:
        """The z for which `xy` is `factor.T @ z`, and the checked `yy`."""
        rank, scaled = len(self.upper), (xy / self.scale[:, None])[self.pivots]
        if (largest := np.abs(scaled).max()) > 1e150 or 0 < largest < 1e-150:
            raise ValueError(f"xy has squares that float64 cannot hold: {VALUE_RANGE}")
        z = scaled[:rank]
        if rank:
            z = linalg.solve_triangular(self.upper[:, :rank], z, "T", check_finite=False)
        squares = explained = np.einsum("ik,ik->k", z, z)
        if yy is not None:
            squares = vector(yy, "yy", xy.shape[1], "column of xy")
        missed = np.abs(scaled[rank:] - self.upper[:, rank:].T @ z).max(axis=0, initial=0)
        if (missed**2 > max(100 * self.noise, ROUGH**2) * np.maximum(squares, explained)).any():
            raise ValueError("xy is not in the range of gram, so no X and y give them both")
        if (squares < 0.99 * explained).any():
            raise ValueError("yy is less than xy' pinv(gram) xy, so no y gives it")
        return z, np.maximum(squares, explained)

    def batch_solver(self, runner: Runner) -> BatchSolver:
        options, router = self.solver._options, self.solver._router
        scale = self.deviations if options.standardize else None
        gram = Gram(self.matrix, np.zeros(len(self.matrix)), scale)
        assembler = router.engine.assembler(router.plan(on_gram=True), runner)
        return assembler.gram_batch_solver(options.l1_ratio, gram)

    def rows(self, z: Floats, squares: Floats) -> tuple[Floats, Floats]:
        """An X and a y that have these sums. Each row has its negative, so all means are zero."""
        unexplained = np.maximum(squares - np.einsum("ik,ik->k", z, z), 0)
        X = np.vstack([self.factor, np.zeros(len(self.matrix))]) * np.sqrt(len(z) + 1)
        y = np.vstack([z, np.sqrt(unexplained)]) * np.sqrt(len(z) + 1)
        return np.vstack([X, -X]), np.vstack([y, -y])


def solve_gram(
    gram: Any,
    xy: Any,
    alpha: float,
    *,
    yy: Any = None,
    coef_init: Any = None,
    callback: Callback | None = None,
    **options: Any,
) -> Fit:
    """Fit one penalty strength from sums: the loss is yy / 2 - xy . w + w' gram w / 2.

    There is no intercept: centre X and y before taking the sums, if one is wanted.

    Args:
        gram: X'X / n, which must be positive semidefinite.
        xy: X'y / n, with one value or row per feature, and a column for each of several targets.
        yy: y'y / n, for each target. It sets the scale of `tol`, and adds a constant to the
            objective. The default is the least that is possible, xy' pinv(gram) xy.
        coef_init, callback: As for `solve`.
        **options: Those of `Solver` that need no rows. `standardize` uses the diagonal of `gram`.
    """
    alpha, given = number(alpha, "alpha"), GivenGram(gram, options)
    solver, scores = given.solver, _read_scores(xy, given)
    checked, columns = solver._options, scores.reshape(len(scores), -1)
    count, is_2d = columns.shape[1], scores.ndim == 2
    plain = checked.groups is None and callback is None and given.noise < ROUGH
    with Session(checked, count) as session:
        z, squares = given.explain(columns, yy)
        if not (plain and alpha * checked.l1_ratio > 0):
            X, y = given.rows(z, squares)
            y = y if is_2d else y[:, 0]
            return given.solver_on(X).solve(y, alpha, coef_init, callback=callback)
        starts = None if coef_init is None else solver._coef_init(coef_init, count)
        pool = BatchPool(given.batch_solver, len(scores))
        fits = pool.solve(alpha, np.ascontiguousarray(columns.T), squares, starts, session)
    check_summaries(fits.summaries, [alpha], checked)
    model = Model.of(checked, scales=given.scale if checked.standardize else None)
    return gather_fits(alpha, fits, model, is_2d)


def _refuse_rows(options: dict[str, Any]) -> None:
    given = {name: options.get(name) is not None for name in (*BY_ROW, *PARAMETERS)}
    given["fit_intercept"] = options.get("fit_intercept") not in (None, False)
    loss = options.get("loss")
    given[f"loss={loss!r}"] = loss not in (None, *losses_where("is_quadratic"))
    refuse("solve_gram, which has no rows of X,", given)


def _read_scores(xy: Any, given: GivenGram) -> Floats:
    scores, p, labels = floats(xy, "xy"), len(given.matrix), row_index(xy)
    if scores.ndim not in (1, 2) or len(scores) != p or scores.size == 0:
        raise ValueError(
            f"xy needs one value or row per feature ({p}), but has shape {scores.shape}"
        )
    if labels is not None and given.names is not None and tuple(labels) != given.names:
        raise ValueError("xy has a pandas index that differs from the columns of gram")
    return scores
