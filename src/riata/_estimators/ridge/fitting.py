"""How ridge's estimators fit and tune alpha, which multiplies the summed squares."""

from __future__ import annotations

from dataclasses import field, replace
from typing import Any

import numpy as np

from riata._api.solver import Solver, solve
from riata._design.design import slices
from riata._engine.tasks import Task
from riata._estimators.base import LinearModel, parameters, row_weights, with_solver
from riata._estimators.regressor import keep_targets
from riata._estimators.tuning import Metadata, ScoredFolds, best_index, read_grid, scored_folds
from riata._inputs.arrays import flag, floats, number
from riata._inputs.session import Session
from riata._kernels.types import Floats, Matrix
from riata._results.fits import Fit
from riata._solvers.ridge.route import BLOCK

RIDGE_SOLVERS = ("svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
LEAST_BLOCK = 2**18  # numbers that are worth one call of the solver
PER_TARGET = ("coef", "intercept", "objective", "null_objective", "dual_gap", "converged", "n_iter")


class RidgeModel(LinearModel):
    def _options(self) -> dict[str, Any]:
        return with_solver(super()._options(), RIDGE_SOLVERS)

    def _keep(self, fit: Fit, dtype: type) -> None:
        keep_targets(self, fit, dtype)
        self.n_iter_: Any = np.atleast_1d(np.maximum(fit.n_iter, 1))  # a direct solve is one step
        self.solver_ = fit.method if isinstance(fit.method, str) else str(fit.method[0])


@parameters
class GivenRidge(RidgeModel):
    alpha: Any = field(default=1.0, kw_only=False)
    positive: bool = False
    copy_X: bool = True
    random_state: Any = None

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        total = row_weights(y, options).sum()
        if isinstance(self.alpha, list | tuple) or getattr(self.alpha, "ndim", 0) > 0:
            solver, rest = _solver_for_each(X, y, options)
            return _solve_each(solver, rest, read_grid(self.alpha, "alpha") / total)
        return solve(X, y, number(self.alpha, "alpha") / total, **options)


@parameters
class TunedRidge(RidgeModel, ScoredFolds):
    alphas: Any = field(default=(0.1, 1.0, 10.0), kw_only=False)
    scoring: Any = None
    store_cv_results: bool = False

    alpha_per_target = False  # a parameter of the regressor only

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        for name in ("store_cv_results", "alpha_per_target"):
            if flag(getattr(self, name), name) and self.cv is not None:
                raise ValueError(f"{name}=True needs leave-one-out, which is cv=None")
        metadata, alphas = options.pop("metadata"), read_grid(self.alphas, "alphas")
        (solver, rest), weights = _solver_for_each(X, y, options), row_weights(y, options)
        if self.cv is None:
            scores = self._score_left_out(solver, y, rest, alphas, weights, metadata)
        else:
            scores = self._score_folds(X, y, options, alphas, metadata)
        best = best_index(scores)
        self.alpha_ = alphas[best]
        self.best_score_ = np.take_along_axis(scores, best[None], axis=0)[0]
        return _solve_each(solver, rest, np.atleast_1d(self.alpha_) / weights.sum())

    def _score_folds(
        self, X: Matrix, y: Any, options: dict[str, Any], alphas: Floats, metadata: Metadata
    ) -> Floats:
        folds = self._folds(X, y, metadata)
        judge = self._judge(folds, row_weights(y, options))
        scores = np.empty((len(folds), len(alphas)))
        for k, _, own in judge._trials(X, y, options, alphas, folds, metadata):
            scores[k] = own
        return np.asarray(scores[scored_folds(scores)].mean(axis=0))

    def _judge(self, folds: Any, weights: Floats) -> TunedRidge:
        """The estimator whose `scoring` the folds are scored by."""
        return self

    def _score_left_out(
        self, solver: Solver, y: Any, rest: Any, alphas: Floats, weights: Floats, metadata: Metadata
    ) -> Floats:
        """`rest` is y less its offsets. Unless all residuals are needed, few are held at once."""
        alphas = alphas / weights.sum()
        if y.size == len(y) or self.scoring is not None or self.store_cv_results:
            return self._score_rows(y, _left_out_residuals(solver, rest, alphas), weights, metadata)
        # Each block reads the singular vectors again, so it has no fewer columns than they do.
        side = min(len(y), solver._options.n_features)
        width = 1 + max(y.shape[1], side, LEAST_BLOCK // len(y)) // len(alphas)
        scores, falling = np.empty((len(alphas), y.shape[1])), np.argsort(-alphas, kind="stable")
        for some in slices(y.shape[1], width):
            residuals = _left_out_residuals(solver, rest[:, some], alphas[falling]).swapaxes(1, 2)
            scores[falling, some] = np.square(residuals, out=residuals) @ weights / -len(y)
            del residuals
        return scores if self.alpha_per_target else scores.mean(axis=1)

    def _score_rows(self, y: Any, residuals: Floats, weights: Floats, metadata: Metadata) -> Floats:
        """A score for each alpha, or alpha and target. `residuals` is (alphas, *y.shape)."""
        separate = self.alpha_per_target and y.size > len(y)
        if self.scoring is None:
            results = residuals**2 * (weights if y.ndim == 1 else weights[:, None])
            scores = (
                -results.mean(axis=1) if separate else -results.reshape(-1, y.size).mean(axis=1)
            )
        else:
            results = y - residuals
            rows, keywords = metadata.held_out(np.arange(len(y)), len(y))
            parts = [(rows, k) for k in range(y.shape[1])] if separate else [(rows,)]
            table = [self._score_linear(results[:, *k], y[k], keywords) for k in parts]
            scores = np.transpose(table) if separate else table[0]
        if self.store_cv_results:
            self.cv_results_ = np.moveaxis(results, 0, -1)
        return np.asarray(scores)


def _solver_for_each(X: Matrix, y: Any, options: dict[str, Any]) -> tuple[Solver, Any]:
    """A solver that can take the targets one at a time, and y less any offsets of their own."""
    if y.ndim == 2 and np.shape(options.get("offset", 0)) == y.shape:
        y, options = y - floats(options["offset"], "offset"), options | {"offset": 0}
    return Solver(X, **options), y


def _solve_each(solver: Solver, y: Any, alphas: Floats) -> Fit:
    """The fit with one alpha for all targets, or with one for each."""
    if len(alphas) == 1:
        return solver.solve(y, float(alphas[0]))
    if y.shape[1:] != alphas.shape:
        raise ValueError(
            f"alpha has {len(alphas)} values, one per target, but y has shape {y.shape}"
        )
    stacked: dict[str, Any] = {}
    for alpha in np.unique(alphas):  # the targets of one alpha share its factor
        (alike,) = np.nonzero(alphas == alpha)
        for some in slices(len(alike), BLOCK):
            fit = solver.solve(y.take(alike[some], axis=1), alpha)
            for name in PER_TARGET:
                part = getattr(fit, name)
                if name not in stacked:
                    stacked[name] = np.empty((len(alphas), *part.shape[1:]), part.dtype)
                stacked[name][alike[some]] = part
    return replace(fit, **stacked)


def _left_out_residuals(solver: Solver, y: Any, alphas: Floats) -> Floats:
    """(alphas, *y.shape): each row's residual under the fit to all the others."""
    if not solver._router.is_linear:
        raise ValueError(
            "leave-one-out needs the closed form, which these options rule out: set cv"
        )
    targets = solver._targets(y, as_view=True).values
    task = Task(solver._options.family, targets, 0.0)
    with Session(solver._options, len(targets)) as session:
        residuals = solver._router.leave_one_out([task], alphas, session)
    return residuals.swapaxes(1, 2).reshape(len(alphas), *y.shape)
