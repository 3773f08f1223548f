"""The loss over a ball, by finding the alpha whose lasso or ridge fit has the ball's radius.

With R(w) the penalty at alpha = 1 and R* its value on the sphere, each alpha bounds the constrained
optimum from below, by min (loss + alpha R) - alpha R*. A mix of two fits, one on each side of the
sphere, is feasible and bounds it from above.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from riata._design.centring import centred_targets
from riata._engine.tasks import Request, Solutions
from riata._engine.tolerance import estimate_share, gap_target
from riata._kernels.types import Floats
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.point import Point

EXACT = 1e-10  # the share of the radius by which a fit on the sphere may miss it
MOST_STEPS = 100
STRIDE, OVERSHOOT = 0.25, 0.95  # the least and the greatest ratio of an alpha to the one before
STRIDES = STRIDE ** np.arange(5)
DEEP = 1e-4  # below this share of the first alpha, the unpenalised fit is worth a try
FEW_COLUMNS = 200  # on more sparse columns than this, the sweeps cost more than the scans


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

    def norm(self, coef: Floats) -> float:
        inner = self.inner
        if self.order == 1:
            return float(inner.factor @ inner.sizes(coef))
        scaled = coef * (inner.scale * np.sqrt(inner.factor))[:, None]
        return float(linalg.norm(scaled.ravel(), check_finite=False))  # which cannot underflow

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
        return self.note(alpha, self.inner.solve_as_given(alpha, coef))

    def close_in(self) -> None:
        """Secant steps, or bisection of the logarithm when those leave the bracket or crawl."""
        misses = [np.inf] * 3
        for _ in range(MOST_STEPS):
            if self.inside is None or self.outside is None or self.is_settled():
                return
            low, high, alpha = self.outside.alpha, self.inside.alpha, self.secant()
            misses.append(abs(self.recent[-1].norm - self.radius))
            if not low < alpha < high or misses[-1] > misses[-4] / 2:
                alpha = float(np.sqrt(low) * np.sqrt(high))
            self.attempt(alpha, self.outside.point.towards(self.inside.point, self._share()))

    def secant(self) -> float:
        """The next alpha, taking the lasso's norm, or the inverse of ridge's, as linear in it."""
        a, b = self.recent[0], self.recent[-1]
        if self.order == 1:
            to_go, step = self.radius - b.norm, b.norm - a.norm
        elif a is b:  # as if the norm were inversely proportional to alpha
            return b.alpha * b.norm / self.radius
        else:
            to_go, step = (1 - b.norm / self.radius) * a.norm, b.norm - a.norm
        return b.alpha + (b.alpha - a.alpha) * (to_go / step) if step else 0.0

    def is_on_sphere(self, trial: Trial) -> bool:
        return abs(trial.norm - self.radius) <= EXACT * self.radius

    def is_slack(self, trial: Trial) -> bool:
        """Whether the room that is left in the ball could gain nothing that matters."""
        point = trial.point
        gain = min(point.loss - self._lagrangian(trial), point.loss)
        negligible = max(estimate_share(self.tol), 1e-14) * point.null_objective
        is_spent = self.inner.n_iter >= self.inner.options.max_iter * MOST_STEPS
        return is_spent or not gain > negligible

    def is_settled(self) -> bool:
        """Exact fits go on to the sphere. The norm of any other is too rough for that."""
        last, inside, outside = self.recent[-1], self.inside, self.outside
        if inside is None or outside is None or self.is_on_sphere(last):
            return True
        if inside.alpha - outside.alpha <= EXACT * inside.alpha:
            return True
        is_exact = self.order == 1 and last.point.gap <= 1e-9 * last.point.null_objective
        allowed = self.tol * (1 if self.order == 2 else 10)
        if is_exact or abs(last.norm - self.radius) > allowed * self.radius:
            return False
        mixed = outside.point.loss + self._share() * (inside.point.loss - outside.point.loss)
        excess = mixed - max(self._lagrangian(inside), self._lagrangian(outside))
        return excess <= estimate_share(self.tol) * last.point.null_objective

    def answer(self) -> tuple[float, Point]:
        last, inside, outside = self.recent[-1], self.inside, self.outside
        alpha, point = last.alpha, last.point
        if outside is not None and self.is_on_sphere(last):
            if last is outside:  # by rounding, which a mix would pay for with new non-zeros
                point = self._pulled_in(last)
        elif inside is not None and outside is not None:
            share = self._share()
            alpha = outside.alpha + share * (inside.alpha - outside.alpha)
            mix = outside.point.towards(inside.point, share)
            loss = self.inner.loss(mix.coef, mix.intercepts)
            point = point._replace(coef=mix.coef, intercepts=mix.intercepts, loss=loss)
        gap = max(point.loss - self.lower_bound, min(last.point.gap, point.loss))
        rounding = point.gap * point.converged
        converged = gap <= gap_target(self.tol, point.null_objective, point.loss, rounding)
        point = point._replace(objective=point.loss, gap=gap, converged=converged)
        self.inner.unbounded &= alpha == 0  # any other answer lies on the sphere
        return alpha, self.inner.judged(point, converged and point.keeps_promise)

    def _share(self) -> float:
        """How far from `outside` to `inside` a mix must go to be sure of lying in the ball."""
        assert self.inside is not None
        assert self.outside is not None
        return (self.outside.norm - self.radius) / (self.outside.norm - self.inside.norm)

    def _lagrangian(self, trial: Trial) -> float:
        excess = trial.norm - self.radius
        mean = 1 if self.order == 1 else (trial.norm + self.radius) / 2
        return trial.point.loss + trial.alpha * excess * mean

    def _pulled_in(self, trial: Trial) -> Point:
        options, point = self.inner.options, trial.point
        shrink = np.where(self.inner.factor > 0, self.radius / trial.norm, 1)[:, None]
        coef = point.coef * shrink
        if options.lower is not None and options.upper is not None:
            coef = np.clip(coef, options.lower[:, None], options.upper[:, None])
        return point._replace(coef=coef, loss=self.inner.loss(coef, point.intercepts))


def minimise_in_ball(ball: Ball) -> tuple[float, Point]:
    """The equivalent alpha, and the solution."""
    options = ball.inner.options
    rest = np.zeros(options.n_features)
    if options.lower is not None:
        rest = np.clip(rest, options.lower, options.upper)
    least = ball.norm(np.repeat(rest[:, None], len(ball.inner.task.target), axis=1))
    if least > ball.radius * (1 + EXACT):
        raise ValueError(f"bounds allow no norm under {least:.6g}, which is more than radius")
    if least >= ball.radius * (1 - EXACT):
        point = _at_rest(ball.inner)
        alpha = ball.inner.alpha_max() if ball.order == 1 else np.inf
        return alpha, point._replace(objective=point.loss)
    unpenalised = _walk_down(ball) if ball.order == 1 else _leap_down(ball)
    if unpenalised is not None:
        return 0.0, unpenalised
    if ball.order == 1 and ball.outside is not None and not ball.is_settled():
        _guess_on_support(ball)
    ball.close_in()
    return ball.answer()


def _at_rest(inner: Inner) -> Point:
    """The fit of only the intercept and the unpenalised features."""
    return inner.solve(1.0, factor=np.where(inner.factor > 0, np.inf, 0))


def _walk_down(ball: Ball) -> Point | None:
    """Follow the lasso's path out of the ball, or to its end, which is then returned."""
    first = ball.inner.alpha_max() or 1.0
    _walk(ball, first * STRIDES, None)
    tried_zero = False
    while ball.outside is None:
        last = ball.recent[-1]
        if not tried_zero and (last.alpha < DEEP * first or 4 * last.norm < ball.radius):
            tried_zero = True
            if (unpenalised := _unpenalised(ball)) is not None:
                return unpenalised
        if ball.is_on_sphere(last) or (tried_zero and ball.is_slack(last)):
            break
        _walk(ball, _next_alpha(ball) * STRIDES, last.point.coef)
    return None


def _walk(ball: Ball, alphas: Floats, start: Floats | None) -> None:
    """One short path, which keeps the engine's working set, steered to end just outside."""
    p, n_noted = ball.inner.options.n_features, 0

    def has_left(solutions: Solutions) -> bool:
        nonlocal n_noted
        if n_noted < len(solutions.summaries):
            while n_noted < len(solutions.summaries) and ball.outside is None:
                ball.note(float(alphas[n_noted]), Point.of(solutions, n_noted, p))
                n_noted += 1
            alphas[n_noted:] = _next_alpha(ball) * STRIDES[: len(alphas) - n_noted]
        return ball.outside is not None

    ball.inner.path(Request(alphas, until=has_left), ball.inner.task.l1_ratio, None, start)


def _next_alpha(ball: Ball) -> float:
    """A little past the sphere, if the norm is linear in the logarithm of alpha."""
    a, b = ball.recent[0], ball.recent[-1]
    if a is b:
        return b.alpha * STRIDE
    steps = (ball.radius - b.norm) / (b.norm - a.norm) if b.norm > a.norm else np.inf
    return b.alpha * max(OVERSHOOT * (b.alpha / a.alpha) ** steps, STRIDE)


def _leap_down(ball: Ball) -> Point | None:
    """As `_walk_down` for ridge, along secants of 1 / norm, which is nearly linear in alpha."""
    inner = ball.inner
    # The loss at rest is no less than alpha r^2 / 2, and for the squared loss 2 alpha r^2.
    null = _null_objective(inner)
    first = min(max(null / ball.radius / ball.radius / 2, 1e-300), 1e300)
    trace = float(inner.curvature.sum()) or 1.0
    last, tried_zero = ball.attempt(min(first, trace), None), False
    while ball.inside is None and last.alpha < 1e300:
        last = ball.attempt(max(ball.secant(), 2 * last.alpha), last.point)
    while ball.outside is None and not ball.is_on_sphere(last):
        alpha = ball.secant()
        if not tried_zero and (alpha <= 0 or (alpha < last.alpha / 2 and ball.is_slack(last))):
            tried_zero = True
            if (unpenalised := _unpenalised(ball)) is not None:
                return unpenalised
        if ball.is_slack(last):
            break
        last = ball.attempt(alpha if 0 < alpha < last.alpha else last.alpha / 30, last.point)
    return None


def _null_objective(inner: Inner) -> float:
    if not inner.task.family.is_quadratic:
        return _at_rest(inner).null_objective
    centred, _ = centred_targets(inner.task.target, inner.weights, inner.options.fit_intercept)
    return float((centred**2 @ inner.weights).sum() / 2)


def _unpenalised(ball: Ball) -> Point | None:
    point = ball.inner.solve(0.0)
    return point if ball.norm(point.coef) <= ball.radius and point.converged else None


def _guess_on_support(ball: Ball) -> None:
    """Close in on a copy of the columns in use, so that only the last solve scans X."""
    assert ball.outside is not None
    ends = [each for each in (ball.inside, ball.outside) if each is not None]
    wanted = np.any([each.point.used for each in ends], axis=0) | (ball.inner.factor == 0)
    is_heavy = ball.inner.options.data.design.sparse and wanted.sum() > FEW_COLUMNS
    narrow = None if is_heavy else ball.inner.narrowed(wanted)
    if narrow is not None:
        part = Ball(narrow, ball.radius, ball.order)
        for each in ends:
            part.note(each.alpha, narrow.narrow(each.point))
        part.close_in()
        ball.attempt(part.recent[-1].alpha, narrow.widen(part.recent[-1].point))
