"""The elastic-net problems that a form solves one after another, on one X and one y."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any

import numpy as np

from riata._design.design import LARGEST_GRAM
from riata._engine.tasks import (
    CONVERGED,
    MAX_ITER,
    NO_MINIMISER,
    ROUNDING,
    Request,
    Solutions,
    Task,
)
from riata._inputs.session import Opening, Session
from riata._kernels.types import Floats, Integers
from riata._solvers import costs
from riata._solvers.choice import L2_METHODS, Router
from riata._solvers.forms.point import Point


class Inner:
    """One task, whose solves share moments and Gram matrices whatever their penalty.

    A *unit* is a feature, or a group of them. Its *size* is the norm that the lasso penalises,
    with the standardising scale but without the penalty factor.
    """

    def __init__(self, router: Router, task: Task, session: Session) -> None:
        self.options, self.weights = router.options, router.weightings[task.fold]
        self.all_weights = self.options.weights
        if task.fold and not router.measurements.has_gram:  # then the folds have nothing to share
            self.options = router.options.with_weights(self.weights)
            router, task = Router(self.options, [self.weights]), task._replace(fold=0)
        self.router, self.task, self.session = router, task, Opening(session, 0)
        self.n_iter, self.unbounded = 0, False

    @cached_property
    def factor(self) -> Floats:
        """The user's penalty factors, by feature."""
        given = self.options.factor
        return np.ones(self.options.n_features) if given is None else given

    @property
    def sample_size(self) -> float:
        """The rows in the task's fold."""
        return round(self.options.sample.rows * float(self.all_weights @ (self.weights > 0)), 6)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The means and standard deviations of the columns."""
        return self.router.measurements.moments(self.task.fold).arrays(self.session.runner)

    @cached_property
    def scale(self) -> Floats:
        if not self.options.standardize:
            return np.ones(self.options.n_features)
        return np.where(self.moments[1] > 0, self.moments[1], 1)

    @cached_property
    def curvature(self) -> Floats:
        """About the loss's second derivative in each scaled coefficient, with no features."""
        means, deviations = self.moments
        lengths = deviations if self.options.fit_intercept else np.hypot(means, deviations)
        mean = float(self.task.target[0] @ self.weights)
        typical = self.task.family.typical_curvature(mean) or 1.0
        return np.asarray(typical * (lengths / self.scale) ** 2)

    def with_tol(self, tol: float) -> Inner:
        """The same problem, with the work that has been done on it."""
        other = copy.copy(self)
        other.options = self.options.with_method(tol=tol)
        return other

    def sizes(self, coef: Floats) -> Floats:
        """Of each feature's unit, over the root of its width, so that they add up to the lasso."""
        groups = self.options.groups
        if groups is None:
            return np.asarray(np.abs(coef).sum(axis=1) * self.scale)
        squares = np.bincount(groups.of_feature, (coef * coef).sum(axis=1) * self.scale**2)
        return np.asarray(np.sqrt(squares / np.diff(groups.start))[groups.of_feature])

    def solve(
        self,
        alpha: float,
        l1_ratio: float = 1.0,
        factor: Floats | None = None,
        start: Floats | None = None,
        wants_df: bool = False,
    ) -> Point:
        """`factor` replaces the user's. Where it is infinite, a feature rests at or nearest 0."""
        request = Request(np.array([alpha]), wants_df=wants_df, prefers_exact=True)
        return Point.of(self.path(request, l1_ratio, factor, start), 0, self.options.n_features)

    def solve_as_given(self, alpha: float, start: Floats | None) -> Point:
        """With the user's own penalty. On a small X, a batch solver saves building a problem."""
        router, task = self._router(None, self.task.l1_ratio == 0), self.task
        is_small = self.options.data.design.entries <= costs.NEW_PROBLEM
        if not (is_small and alpha > 0 and task.fold == 0 and router.suits_batches(1)):
            return self.solve(alpha, task.l1_ratio, start=start)
        starts = None if start is None else np.ascontiguousarray(start.T)
        fits = router.batch_pool(self.session).solve(alpha, task.target, None, starts, self.session)
        point = Point.summarised(fits.coefs.T, fits.intercepts, fits.summaries[0])
        self.n_iter += int(point.n_iter)
        return point

    def path(
        self, request: Request, l1_ratio: float, factor: Floats | None, start: Floats | None
    ) -> Solutions:
        task = self.task._replace(l1_ratio=l1_ratio, coef_init=start)
        is_l2 = l1_ratio == 0 and (callable(request.alphas) or request.alphas[-1] > 0)
        (solutions,) = self._router(factor, is_l2).solve([task], request, self.session).solutions
        self.unbounded |= NO_MINIMISER in solutions.summary("reason")
        self.n_iter += int(solutions.summary("n_iter").sum())
        return solutions

    def alpha_max(self, factor: Floats | None = None) -> float:
        task = self.task._replace(l1_ratio=self.task.l1_ratio or 1.0)
        return self._router(factor, False).alpha_max([task], self.session)

    def loss(self, coef: Floats, intercepts: Floats) -> float:
        used, task = np.flatnonzero(coef.any(axis=1)), self.task
        design = self.options.data.design
        if 0 < len(used) <= design.n_columns // 16:
            eta = (design.take(used) @ coef[used]).T + intercepts[:, None]
        else:
            eta = design.multiply(coef.T, self.session.runner) + intercepts[:, None]
        eta += 0 if task.offset is None else task.offset
        return task.family.mean_loss(task.target, eta, self.weights)

    def judged(self, point: Point, is_done: bool) -> Point:
        """With the reason why the solves have ended."""
        obstacle = MAX_ITER if self.n_iter >= self.options.max_iter else ROUNDING
        obstacle = NO_MINIMISER if self.unbounded else obstacle
        return point._replace(reason=CONVERGED if is_done else obstacle)

    def narrowed(self, wanted: Any) -> Narrow | None:
        """The problem on the units that a mask of features touches, if that saves work."""
        groups = self.options.groups
        if groups is not None:
            wanted = np.bincount(groups.of_feature, wanted)[groups.of_feature]
        features = np.flatnonzero(wanted)
        is_few = 0 < len(features) <= 0.75 * self.options.n_features
        return Narrow(self, features) if is_few and not self.router.measurements.has_gram else None

    def _router(self, factor: Floats | None, is_l2: bool) -> Router:
        """A method for L2 penalties serves those, and not the other fits that a form needs."""
        options = self.options if factor is None else self.options.with_factor(factor)
        if options.solver in L2_METHODS and not is_l2:
            options = options.with_method(solver="auto")
        if options is not self.router.options:
            self.router = self.router.repenalised(options)
        return self.router


class Narrow(Inner):
    """A problem on a copy of some columns, whose solves make no pass over the rest of X."""

    def __init__(self, whole: Inner, features: Integers) -> None:
        options, narrow = whole.options, whole.options.with_features(features)
        super().__init__(Router(narrow, [whole.weights]), whole.task, whole.session)
        self.router.passes = costs.NARROW_PASSES
        is_tall = len(features) <= min(options.n_rows, LARGEST_GRAM)
        if options.family.is_quadratic and is_tall and narrow.data.design.has_dense_rows:
            self.router.measurements.statistics.whole(whole.session.runner)  # for ridge too
        self.whole, self.features, self.scale = whole, features, whole.scale[features]

    def narrow(self, point: Point) -> Point:
        return point._replace(coef=point.coef[self.features])

    def widen(self, point: Point) -> Point:
        """A point of the whole problem, which is also handed the work done here."""
        coef = np.zeros((self.whole.options.n_features, point.coef.shape[1]))
        coef[self.features] = point.coef
        self.whole.n_iter, self.n_iter = self.whole.n_iter + self.n_iter, 0
        self.whole.unbounded |= self.unbounded
        return point._replace(coef=coef)
