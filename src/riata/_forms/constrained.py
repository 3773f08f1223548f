"""The loss over a ball, by finding the alpha whose lasso or ridge fit has the ball's radius.

With R(w) the penalty at alpha = 1 and R* its value on the sphere, each alpha bounds the constrained
optimum from below, by min (loss + alpha R) - alpha R*. A mix of two fits, one on each side of the
sphere, is feasible and bounds it from above.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from riata._arrays import number
from riata._forms.form import UNPENALISED, finish, refuse_keywords
from riata._forms.inner import Inner
from riata._forms.point import Point, as_solutions
from riata._response import read_response
from riata._results import Fit
from riata._routes.base import Outcome, Solutions
from riata._session import Session
from riata._solver import _prepared
from riata._types import Floats, Matrix

EXACT = 1e-10  # the share of the radius by which a fit on the sphere may miss it
STRIDE, OVERSHOOT = 0.25, 0.95  # the least and the most of an alpha over the one before
STRIDES = STRIDE ** np.arange(5)
DEEP = 1e-4  # of the first alpha: below it, the unpenalised fit is worth a try
MOST_STEPS = 100
FEW_COLUMNS = 200  # of a sparse X: on more, the sweeps cost more than the scans


def solve_constrained(X: Matrix, y: Any, radius: float, *, norm: int = 1, **options: Any) -> Fit:
    """Minimise the mean loss subject to `norm(w) <= radius`.

    `Fit.alpha` is the lasso or ridge alpha that gives the same coefficients, `Fit.objective` is the
    loss, and `Fit.dual_gap` bounds its excess over the least loss in the ball. If the ball holds
    the unpenalised fit, that is returned with an alpha of 0.

    Args:
        norm: 1 for `sum(v * abs(w))`, or 2 for `sqrt(sum(v * w**2))`, where v is `penalty_factor`.
            `standardize`, `feature_groups` and `multi_task` change it as they do the penalty.
        **options: See `Solver`. `norm` takes the place of `l1_ratio`.
    """
    radius = number(radius, "radius")
    if isinstance(norm, bool) or not np.isscalar(norm) or norm not in (1, 2):
        raise ValueError(f"norm must be 1 or 2, not {norm!r}")
    refuse_keywords("solve_constrained", options, "l1_ratio")
    solver, y = _prepared(X, y, options | {"l1_ratio": 2 - norm}, UNPENALISED)
    response = read_response(y, solver._options)
    task, *others = solver._tasks(response)
    if others:
        raise ValueError("each column of y has its own alpha: pass one, or use multi_task=True")
    with Session(solver._options) as session:
        inner = Inner(solver._router, task, session)
        alpha, point = Ball(inner, radius, int(norm)).minimise()
        session.report(1.0)
    solutions = as_solutions([point._replace(n_iter=inner.n_iter)])
    outcome = Outcome(np.array([alpha]), [solutions], unbounded=inner.unbounded and alpha == 0)
    return finish(outcome, solver._options, solver._model(response), response)


class Trial(NamedTuple):
    alpha: float
    norm: float
    point: Point


class Ball:
    """`inside` and `outside` are the nearest fits so far on each side of the sphere."""

    def __init__(self, inner: Inner, radius: float, order: int) -> None:
        self.inner, self.radius, self.order, self.tol = inner, radius, order, inner.options.tol
        self.inside: Trial | None = None
        self.outside: Trial | None = None
        self.recent: list[Trial] = []  # the last two
        self.lower_bound = 0.0

    def minimise(self) -> tuple[float, Point]:
        options = self.inner.options
        rest = np.zeros(options.n_features)
        if options.lower is not None:
            rest = np.clip(rest, options.lower, options.upper)
        least = self.norm(np.repeat(rest[:, None], len(self.inner.task.target), axis=1))
        if least > self.radius * (1 + EXACT):
            raise ValueError(f"bounds allow no norm under {least:.6g}, which is more than radius")
        if least >= self.radius * (1 - EXACT):
            point = self._at_rest()
            alpha = self.inner.alpha_max() if self.order == 1 else np.inf
            return alpha, point._replace(objective=point.loss)
        unpenalised = self._walk_down() if self.order == 1 else self._leap_down()
        if unpenalised is not None:
            return 0.0, unpenalised
        if self.order == 1 and self.outside is not None and not self._is_settled():
            self._guess_on_support()
        self._close_in()
        return self._answer()

    def norm(self, coef: Floats) -> float:
        inner = self.inner
        if self.order == 1:
            return float(inner.factor @ inner.sizes(coef))
        scaled = coef * (inner.scale * np.sqrt(inner.factor))[:, None]
        return float(linalg.norm(scaled.ravel(), check_finite=False))  # whose squares cannot vanish

    def note(self, alpha: float, point: Point) -> Trial:
        trial = Trial(alpha, self.norm(point.coef), point)
        if trial.norm <= self.radius:
            self.inside = trial
        else:
            self.outside = trial
        self.recent = [*self.recent[-1:], trial]
        self.lower_bound = max(self.lower_bound, self._lagrangian(trial) - point.gap)
        return trial

    def attempt(self, alpha: float, start: Point | None) -> Trial:
        coef = None if start is None else start.coef
        return self.note(alpha, self.inner.solve(alpha, 2.0 - self.order, start=coef))

    def _at_rest(self) -> Point:
        """The fit of only the intercept and the unpenalised features."""
        return self.inner.solve(1.0, factor=np.where(self.inner.factor > 0, np.inf, 0))

    def _walk_down(self) -> Point | None:
        """Follow the lasso's path out of the ball, or to its end, which is then returned."""
        first = self.inner.alpha_max() or 1.0
        self._walk(first * STRIDES, None)
        tried_zero = False
        while self.outside is None:
            last = self.recent[-1]
            if not tried_zero and (last.alpha < DEEP * first or self._is_far()):
                tried_zero = True
                if (unpenalised := self._unpenalised()) is not None:
                    return unpenalised
            if self._is_on_sphere(last) or (tried_zero and self._is_slack(last)):
                break
            self._walk(self._next_alpha() * STRIDES, last.point.coef)
        return None

    def _walk(self, alphas: Floats, start: Floats | None) -> None:
        """One short path, which keeps the engine's working set, steered to end just outside."""
        p, n_noted = self.inner.options.n_features, 0

        def has_left(solutions: Solutions) -> bool:
            nonlocal n_noted
            if n_noted < len(solutions.summaries):
                while n_noted < len(solutions.summaries) and self.outside is None:
                    self.note(float(alphas[n_noted]), Point.of(solutions, n_noted, p))
                    n_noted += 1
                alphas[n_noted:] = self._next_alpha() * STRIDES[: len(alphas) - n_noted]
            return self.outside is not None

        self.inner.path(alphas, start=start, until=has_left)

    def _next_alpha(self) -> float:
        """A little past the sphere, if the norm is linear in the logarithm of alpha."""
        a, b = self.recent[0], self.recent[-1]
        steps = (self.radius - b.norm) / (b.norm - a.norm) if b.norm > a.norm else np.inf
        return b.alpha * max(OVERSHOOT * (b.alpha / a.alpha) ** steps * (a is not b), STRIDE)

    def _is_far(self) -> bool:
        return 4 * self.recent[-1].norm < self.radius

    def _leap_down(self) -> Point | None:
        """The same for ridge, along secants of 1 / norm, which is nearly linear in alpha."""
        inner = self.inner
        # The loss at rest is no less than alpha r^2 / 2, and for the squared loss 2 alpha r^2.
        null = self._null_objective()
        with np.errstate(over="ignore", divide="ignore"):
            first = float(np.clip(null / np.square(self.radius) / 2, 1e-300, 1e300))
        trace = float(inner.curvature.sum()) or 1.0
        last, tried_zero = self.attempt(min(first, trace), None), False
        while self.inside is None and last.alpha < 1e300:
            last = self.attempt(max(self._secant(), 2 * last.alpha), last.point)
        while self.outside is None and not self._is_on_sphere(last):
            alpha = self._secant()
            if not tried_zero and (alpha <= 0 or (alpha < last.alpha / 2 and self._is_slack(last))):
                tried_zero = True
                if (unpenalised := self._unpenalised()) is not None:
                    return unpenalised
            if self._is_slack(last):
                break
            last = self.attempt(alpha if 0 < alpha < last.alpha else last.alpha / 30, last.point)
        return None

    def _null_objective(self) -> float:
        inner = self.inner
        if inner.task.loss is not None:
            return self._at_rest().null_objective
        y = inner.task.target
        centred = y - inner.options.fit_intercept * (y @ inner.weights)[:, None]
        return float((centred**2 @ inner.weights).sum() / 2)

    def _unpenalised(self) -> Point | None:
        point = self.inner.solve(0.0)
        return point if self.norm(point.coef) <= self.radius and point.converged else None

    def _guess_on_support(self) -> None:
        """Close in on a copy of the columns in use, so that only the last solve scans X."""
        assert self.outside is not None
        ends = [each for each in (self.inside, self.outside) if each is not None]
        wanted = np.any([each.point.used for each in ends], axis=0) | (self.inner.factor == 0)
        is_heavy = self.inner.options.data.design.sparse and wanted.sum() > FEW_COLUMNS
        narrow = None if is_heavy else self.inner.narrowed(wanted)
        if narrow is not None:
            ball = Ball(narrow, self.radius, self.order)
            for each in ends:
                ball.note(each.alpha, narrow.narrow(each.point))
            ball._close_in()
            self.attempt(ball.recent[-1].alpha, narrow.widen(ball.recent[-1].point))

    def _close_in(self) -> None:
        """Secant steps, or bisection of the logarithm when those leave the bracket or crawl."""
        misses = [np.inf] * 3
        for _ in range(MOST_STEPS):
            if self.inside is None or self.outside is None or self._is_settled():
                return
            low, high, alpha = self.outside.alpha, self.inside.alpha, self._secant()
            misses.append(abs(self.recent[-1].norm - self.radius))
            if not low < alpha < high or misses[-1] > misses[-4] / 2:
                alpha = float(np.sqrt(low) * np.sqrt(high))
            self.attempt(alpha, self.outside.point.towards(self.inside.point, self._share()))

    def _secant(self) -> float:
        """The lasso's norm is linear in alpha between kinks."""
        a, b = self.recent[0], self.recent[-1]
        if self.order == 1:
            to_go, step = self.radius - b.norm, b.norm - a.norm
        elif a is b:  # as if the norm were inversely proportional to alpha
            return b.alpha * b.norm / self.radius
        else:
            to_go, step = (1 - b.norm / self.radius) * a.norm, b.norm - a.norm
        return b.alpha + (b.alpha - a.alpha) * (to_go / step) if step else 0.0

    def _share(self) -> float:
        """Of the way from `outside` to `inside`, after which the triangle inequality is in."""
        assert self.inside is not None
        assert self.outside is not None
        return (self.outside.norm - self.radius) / (self.outside.norm - self.inside.norm)

    def _lagrangian(self, trial: Trial) -> float:
        excess = trial.norm - self.radius
        return trial.point.loss + trial.alpha * excess * (
            1 if self.order == 1 else (trial.norm + self.radius) / 2
        )

    def _is_on_sphere(self, trial: Trial) -> bool:
        return abs(trial.norm - self.radius) <= EXACT * self.radius

    def _is_slack(self, trial: Trial) -> bool:
        """Whether the room that is left in the ball could gain nothing that matters."""
        point = trial.point
        gain = min(point.loss - self._lagrangian(trial), point.loss)
        negligible = max(self.tol / 100, 1e-14) * point.null_objective
        return not gain > negligible or self._is_spent()

    def _is_spent(self) -> bool:
        return self.inner.n_iter >= self.inner.options.max_iter * MOST_STEPS

    def _is_settled(self) -> bool:
        """Exact fits go on to the sphere. The norm of any other is too rough for that."""
        last, inside, outside = self.recent[-1], self.inside, self.outside
        if inside is None or outside is None or self._is_on_sphere(last):
            return True
        if inside.alpha - outside.alpha <= EXACT * inside.alpha:
            return True
        is_exact = self.order == 1 and last.point.gap <= 1e-9 * last.point.null_objective
        allowed = self.tol * (1 if self.order == 2 else 10)
        if is_exact or abs(last.norm - self.radius) > allowed * self.radius:
            return False
        mixed = outside.point.loss + self._share() * (inside.point.loss - outside.point.loss)
        excess = mixed - max(self._lagrangian(inside), self._lagrangian(outside))
        return excess <= self.tol / 100 * last.point.null_objective

    def _answer(self) -> tuple[float, Point]:
        last, inside, outside = self.recent[-1], self.inside, self.outside
        alpha, point = last.alpha, last.point
        if outside is not None and self._is_on_sphere(last):
            if last is outside:  # by rounding, which a mix would pay for with new non-zeros
                point = self._pulled_in(last)
        elif inside is not None and outside is not None:
            share = self._share()
            alpha = outside.alpha + share * (inside.alpha - outside.alpha)
            mix = outside.point.towards(inside.point, share)
            loss = self.inner.loss(mix.coef, mix.intercepts)
            point = point._replace(coef=mix.coef, intercepts=mix.intercepts, loss=loss)
        gap = max(point.loss - self.lower_bound, min(last.point.gap, point.loss))
        converged = gap <= max(2 * self.tol * point.null_objective, 2 * point.gap * point.converged)
        complete = converged and point.complete
        return alpha, point._replace(
            objective=point.loss, gap=gap, converged=converged, complete=complete
        )

    def _pulled_in(self, trial: Trial) -> Point:
        options, point = self.inner.options, trial.point
        shrink = np.where(self.inner.factor > 0, self.radius / trial.norm, 1)[:, None]
        coef = point.coef * shrink
        if options.lower is not None and options.upper is not None:
            coef = np.clip(coef, options.lower[:, None], options.upper[:, None])
        return point._replace(coef=coef, loss=self.inner.loss(coef, point.intercepts))
