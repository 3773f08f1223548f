"""The loss over a ball, by finding the alpha whose lasso or ridge fit has the ball's radius."""

from __future__ import annotations

import numpy as np

from riata._design.centring import centred_targets
from riata._engine.base import Solutions
from riata._kernels.types import Floats
from riata._solvers.forms.ball import EXACT, Ball
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.point import Point

STRIDE, OVERSHOOT = 0.25, 0.95  # the least and the greatest ratio of an alpha to the one before
STRIDES = STRIDE ** np.arange(5)
DEEP = 1e-4  # below this share of the first alpha, the unpenalised fit is worth a try
FEW_COLUMNS = 200  # on more sparse columns than this, the sweeps cost more than the scans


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

    ball.inner.path(alphas, start=start, until=has_left)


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
    if inner.task.loss is not None:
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
