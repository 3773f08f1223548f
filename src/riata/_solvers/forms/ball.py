"""What the fits at some alphas say about the least loss over a ball.

With R(w) the penalty at alpha = 1 and R* its value on the sphere, each alpha bounds the constrained
optimum from below, by min (loss + alpha R) - alpha R*. A mix of two fits, one on each side of the
sphere, is feasible and bounds it from above.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg

from riata._engine.problem.problem import gap_target
from riata._kernels.types import Floats
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.point import Point

EXACT = 1e-10  # the share of the radius by which a fit on the sphere may miss it
MOST_STEPS = 100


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
        negligible = max(self.tol / 100, 1e-14) * point.null_objective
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
        return excess <= self.tol / 100 * last.point.null_objective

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
        complete = converged and point.complete
        return alpha, point._replace(
            objective=point.loss, gap=gap, converged=converged, complete=complete
        )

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
