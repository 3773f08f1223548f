"""Least squares from X' X and X' y, with no X."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg

from riata._design.statistics import Gram
from riata._engine import BatchPool, BatchSolver
from riata._families import PARAMETERS, losses_where
from riata._inputs.arrays import by_target, floats, number, vector
from riata._inputs.data import BY_ROW, VALUE_RANGE, Data, read_data
from riata._inputs.frames import as_frame, column_names, row_index
from riata._inputs.options import Options, refuse
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Callback, Floats
from riata._kernels.values import extremes, largest_magnitude
from riata._results.assembly import gather_fits
from riata._results.convergence import check_summaries
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.choice import Router

EPSILON = float(np.finfo(float).eps)
ROUGH = 1e-5  # the error in a correlation that float32 sums leave


class GivenGram:
    """A checked Gram matrix, with a factor: `matrix` is `factor.T @ factor`."""

    def __init__(self, gram: Any, keywords: dict[str, Any]) -> None:
        _refuse_rows(keywords)
        self.matrix = self.as_given = floats(gram, "gram")
        shape = self.matrix.shape
        if len(shape) != 2 or not 0 < shape[0] == shape[1]:
            raise ValueError(f"gram must be square (features x features), not of shape {shape}")
        self.deviations = np.sqrt(np.abs(self.matrix.diagonal()))
        self.scale = np.where(self.deviations > 0, self.deviations, 1)
        self.keywords: dict[str, Any] = keywords | {"fit_intercept": False}
        frame = as_frame(gram)
        self.names = None if frame is None else column_names(frame)
        self.options = Options(self.named(self.matrix), **self.keywords)  # the matrix stands for X
        self.router = Router(self.options, [self.options.weights])
        with Session(self.options):
            self._factorise()

    def named(self, X: Floats) -> Data:
        return read_data(X)._replace(feature_names=self.names)

    def _factorise(self) -> None:
        """Pivoted Cholesky of the correlations, which leaves zero if they are semidefinite."""
        correlations = self.matrix / self.scale
        correlations /= self.scale[:, None]
        is_symmetric = linalg.issymmetric(self.matrix)
        if not (is_symmetric or np.abs(correlations - correlations.T).max() <= ROUGH):
            raise ValueError("gram must be symmetric")
        for noise in (4 * EPSILON * len(correlations), ROUGH):
            self.noise = noise
            lower, pivots, rank, _ = linalg.lapack.dpstrf(correlations.T, tol=self.noise, lower=1)
            self.pivots, self.upper = pivots - 1, lower.T[:rank]  # only its upper triangle is valid
            rest, tail = self.pivots[rank:], self.upper[:, rank:]
            left = correlations.take(rest, axis=0).take(rest, axis=1)
            left -= tail.T @ tail
            if largest_magnitude(left) <= 10 * self.noise:
                break
        else:
            raise ValueError("gram must be positive semidefinite, as X'X / n is")
        self.triangle = np.asfortranarray(lower[:rank, :rank])
        self.pivot_scale = self.scale[self.pivots, None]
        if self.noise == ROUGH:  # take the semidefinite matrix that it is a rounding of
            self.matrix = self.factor.T @ self.factor
        elif not is_symmetric:
            self.matrix = (self.matrix + self.matrix.T) / 2

    @cached_property
    def factor(self) -> Floats:
        return np.asarray(np.triu(self.upper)[:, np.argsort(self.pivots)] * self.scale)

    def explain(self, xy: Floats, yy: Any) -> tuple[Floats, Floats]:
        """The z for which `xy` is `factor.T @ z`, and the checked `yy`."""
        rank, scaled = len(self.upper), xy.take(self.pivots, axis=0)
        scaled /= self.pivot_scale
        if (largest := largest_magnitude(scaled)) > 1e150 or 0 < largest < 1e-150:
            raise ValueError(f"xy has squares that float64 cannot hold: {VALUE_RANGE}")
        z = scaled[:rank]
        if rank:  # BLAS itself, since `solve_triangular` takes longer than a small fit
            z = linalg.blas.dtrsm(1, self.triangle, z.T, side=1, lower=1, trans_a=1).T
        squares = explained = np.vecdot(z.T, z.T)
        if yy is not None:
            given = vector(yy, "yy", xy.shape[1], "column of xy")
            squares = np.maximum(given, explained)
        if rank < len(xy):
            missed = np.abs(scaled[rank:] - self.upper[:, rank:].T @ z).max(axis=0)
            if (missed**2 > max(100 * self.noise, ROUGH**2) * squares).any():
                raise ValueError("xy is not in the range of gram, so no X and y give them both")
        if yy is not None and extremes(given - 0.99 * explained)[0] < 0:
            raise ValueError("yy is less than xy' pinv(gram) xy, so no y gives it")
        return z, squares

    def batch_solver(self, runner: Runner) -> BatchSolver:
        scale = self.deviations if self.options.standardize else None
        gram = Gram(self.matrix, np.zeros(len(self.matrix)), scale)
        assembler = self.router.engine.assembler(self.router.plan(on_gram=True), runner)
        return assembler.gram_batch_solver(self.options.l1_ratio, gram)

    def as_rows(self) -> Data:
        """An X that has this matrix. Each row has its negative, so all means are zero."""
        return self.named(_mirrored(self.factor, np.zeros(len(self.matrix))))


class GramSolver:
    """What `Solver.from_gram` returns: a checked Gram matrix, for one `xy` after another."""

    def __init__(self, kind: Any, gram: Any, keywords: dict[str, Any]) -> None:
        """`kind` is `Solver`, which takes the problems that need rows."""
        self._kind, self._arguments = kind, (gram, keywords)
        self._given = given = GivenGram(gram, keywords)
        self._pool = BatchPool(given.batch_solver, len(given.matrix))
        scales = given.scale if given.options.standardize else None
        self._model = Model.of(given.options, scales=scales)

    def __reduce__(self) -> tuple[Any, ...]:
        gram, keywords = self._arguments
        return partial(self._kind.from_gram, **keywords), (gram,)

    def __repr__(self) -> str:
        return f"Solver.from_gram({self._model}, {self._model.n_features:,} features)"

    def solve(
        self,
        xy: Any,
        alpha: float,
        coef_init: Any = None,
        *,
        yy: Any = None,
        callback: Callback | None = None,
        penalty_factor: Any = None,
    ) -> Fit:
        """See `riata.solve_gram`. A `penalty_factor` is for this call, as in `Solver.solve`."""
        alpha, given = number(alpha, "alpha"), self._given
        options, scores = given.options, _read_scores(xy, given)
        columns, is_2d = scores.reshape(len(scores), -1), scores.ndim == 2
        shape = columns.shape[::-1]
        with Session(options, shape[0]) as session:
            z, squares = given.explain(columns, yy)
            if callback is not None or not self._suits_batches(alpha, penalty_factor):
                y = _mirrored(z, np.sqrt(np.maximum(squares - np.vecdot(z.T, z.T), 0)))
                own = {"callback": callback, "penalty_factor": penalty_factor}
                fit: Fit = self._on_rows.solve(y if is_2d else y[:, 0], alpha, coef_init, **own)
                return fit
            starts = None if coef_init is None else by_target(coef_init, "coef_init", shape)
            factors = options.factor_rows(penalty_factor, shape[0])
            targets = np.ascontiguousarray(columns.T)
            fits = self._pool.solve(alpha, targets, squares, starts, session, factors)
        check_summaries(fits.summaries, [alpha], options)
        return gather_fits(alpha, fits, self._model, is_2d)

    def _suits_batches(self, alpha: float, penalty_factor: Any) -> bool:
        options = self._given.options
        is_plain = options.groups is None and options.l1_ratio > 0 and self._given.noise < ROUGH
        return is_plain and options.allows_batch(alpha, penalty_factor)

    @cached_property
    def _on_rows(self) -> Any:
        return self._kind(self._given.as_rows(), **self._given.keywords)


def _mirrored(rows: Floats, last_row: Floats) -> Floats:
    """These rows and their negatives, scaled so that their mean products are the rows' sums."""
    half = np.vstack([rows, last_row]) * np.sqrt(len(rows) + 1)
    return np.vstack([half, -half])


def _refuse_rows(options: dict[str, Any]) -> None:
    given = {name: options.get(name) is not None for name in (*BY_ROW, *PARAMETERS)}
    given["fit_intercept"] = options.get("fit_intercept") not in (None, False)
    loss = options.get("loss")
    given[f"loss={loss!r}"] = loss not in (None, *losses_where("is_quadratic"))
    refuse("a Gram matrix, which has no rows of X,", given)


def _read_scores(xy: Any, given: GivenGram) -> Floats:
    scores, p, labels = floats(xy, "xy"), len(given.matrix), row_index(xy)
    if scores.ndim not in (1, 2) or len(scores) != p or scores.size == 0:
        raise ValueError(
            f"xy needs one value or row per feature ({p}), but has shape {scores.shape}"
        )
    if labels is not None and given.names is not None and tuple(labels) != given.names:
        raise ValueError("xy has a pandas index that differs from the columns of gram")
    return scores
