"""The reweighting loop: replace the penalty by the lasso or ridge term that has its slope, solve,
and repeat until the weights stop changing. The point is then stationary for the penalty itself.

A concave penalty lies under its tangent, so each step lowers the objective (the local linear
approximation of Zou and Li, 2008). Steps are extrapolated (Anderson, 1965) if that does no harm.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from riata._engine import extrapolate
from riata._engine.tolerance import kkt_share
from riata._kernels.types import Floats
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.penalties import Bridge, Penalty
from riata._solvers.forms.point import Point

MEMORY = 5  # steps that an extrapolation combines
PATIENCE = 30  # steps with no progress, after which rounding is to blame
LEAST_DRIFT = 1e-11
WEIGHT_RANGE = 1e30  # the factor by which a ridge term may differ from the largest coefficient's


class Step(NamedTuple):
    """A weighted solve. The point's `objective` is that of the real penalty."""

    point: Point
    weights: Floats  # of the lasso or ridge terms that were solved for
    sizes: Floats  # of the solution's coefficients
    drift: float  # the largest error in a slope, as a share of its scale


class Reweighting:
    def __init__(self, inner: Inner, penalty: Penalty, alpha: float) -> None:
        self.inner, self.penalty, self.alpha = inner, penalty, alpha
        self.level, self.is_smooth = alpha * inner.factor, penalty.l1_ratio == 0
        self.goal = max(inner.options.tol, LEAST_DRIFT)

    def minimise(self, first: Point, weights: Floats) -> Step:
        """From the solution for some weights. Most steps are taken on a copy of the support."""
        step, seen = self.evaluate(first, weights), first.used | (self.level == 0)
        while not self._is_over(step):
            narrow = None if self.is_smooth else self.inner.narrowed(seen)
            if narrow is None:
                return self.settle(step)
            part = Reweighting(narrow, self.penalty, self.alpha)
            near = part.evaluate(narrow.narrow(step.point), step.weights[narrow.features])
            point = narrow.widen(part.settle(near).point)
            step = self.step(self.inner.sizes(point.coef), point)
            if not (step.point.used & ~seen).any():
                return self.settle(step)
            seen = seen | step.point.used
        return step

    def settle(self, step: Step) -> Step:
        history: list[tuple[Floats, Floats]] = []
        state, idle, least_drift = self._state(step.sizes), 0, step.drift
        while not self._is_over(step) and idle < PATIENCE:
            trial = self.step(self._sizes(state), step.point)
            fall, noise = step.point.objective - trial.point.objective, 1e-14 * step.point.objective
            idle = 0 if fall > noise or trial.drift < least_drift else idle + 1
            least_drift = min(least_drift, trial.drift)
            if len(history) > 1 and not fall >= -noise:
                state, history = history[-1][1], []  # the plain step that was passed over
                continue
            step, result = trial, self._next_state(state, trial.sizes)
            history = [*history[-MEMORY:], (state, result)]
            state = extrapolate(*np.array(history).swapaxes(0, 1))
        return step

    def step(self, sizes: Floats, start: Point | None) -> Step:
        weights = self.penalty.weight(sizes, self.level)
        coef = None if start is None else start.coef
        point = self.inner.solve(self.alpha, self.penalty.l1_ratio, weights / self.alpha, coef)
        return self.evaluate(point, weights)

    def evaluate(self, point: Point, weights: Floats) -> Step:
        sizes = self.inner.sizes(point.coef)
        objective = point.loss + float(self.penalty.value(sizes, self.level).sum())
        drift = self._drift(weights, sizes)
        return Step(point._replace(objective=objective), weights, sizes, drift)

    def is_stationary(self, step: Step) -> bool:
        return step.point.keeps_promise and step.drift <= kkt_share(self.goal)

    def ridge_weights(self, sizes: Floats) -> Floats:
        """A smooth penalty's weights, kept finite where a size is 0."""
        return np.asarray(self.penalty.weight(self._sizes(self._state(sizes)), self.level))

    def _is_over(self, step: Step) -> bool:
        inner = self.inner
        is_spent = inner.n_iter >= inner.options.max_iter or inner.unbounded
        return is_spent or not step.drift > self.goal

    def _drift(self, weights: Floats, sizes: Floats) -> float:
        used = (sizes > 0) & (self.level > 0)
        if not used.any():
            return 0.0
        if self.is_smooth:
            true = self.ridge_weights(sizes)
            return float((np.abs(true - weights) * sizes).max() / (weights * sizes).max())
        true, weights = self.penalty.weight(sizes[used], self.level[used]), weights[used]
        scale = true if isinstance(self.penalty, Bridge) else self.level[used]
        return float((np.abs(true - weights) / np.where(scale > 0, scale, self.level[used])).max())

    # Under ridge terms, a step is nearly linear in the logarithms of the sizes.

    def _state(self, sizes: Floats) -> Floats:
        return self._floored(np.log(np.maximum(sizes, 1e-300))) if self.is_smooth else sizes

    def _sizes(self, state: Floats) -> Floats:
        return np.exp(self._floored(state)) if self.is_smooth else np.maximum(state, 0)

    def _floored(self, logs: Floats) -> Floats:
        assert isinstance(self.penalty, Bridge)
        depth = np.log(WEIGHT_RANGE) / max(abs(self.penalty.q - 2), 1)
        return np.asarray(np.maximum(logs, logs[self.level > 0].max() - depth))

    def _next_state(self, state: Floats, sizes: Floats) -> Floats:
        """The next state. In logarithms a step's slopes lie between 0 and 2 - q, so the relaxation
        2 / q makes it a contraction, also where q > 2 and ridge terms bound nothing.
        """
        if not (self.is_smooth and isinstance(self.penalty, Bridge)):
            return sizes
        state = self._floored(state)
        return state + 2 / self.penalty.q * (self._state(sizes) - state)
