"""What the bridge penalty needs beyond the reweighting loop: a gap if q > 1, jumps if q < 1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from riata._engine.tolerance import gap_share, gap_target
from riata._kernels.types import Floats, Integers
from riata._solvers.forms.inner import Inner
from riata._solvers.forms.penalties import Bridge
from riata._solvers.forms.point import Point
from riata._solvers.forms.reweighting import Reweighting, Step

NEARLY_NULL = 0.01  # the first fit of a path for q > 1, as a share of an unpenalised coefficient
ROUNDING = 2.5e-14  # the error in the lower bound's own sums, as a share of the null objective
FINER = 1e-4  # the factor on tol in a second try at the lower bound
GAIN = 1e-10  # the least fall that justifies a jump, likewise


def largest_alpha(inner: Inner, bridge: Bridge) -> float:
    """Where a path starts: for q < 1 the first jump from zero, and otherwise a nearly null fit."""
    q = bridge.q
    if q < 1:
        return float(inner.alpha_max(bridge.jump(inner.factor, inner.curvature)[1]) ** (2 - q))
    score = inner.alpha_max()
    return score and score / q / (NEARLY_NULL * _typical_size(inner, score)) ** (q - 1)


def _typical_size(inner: Inner, score: float) -> float:
    """The size of an unpenalised coefficient that has this score at zero."""
    curvature = inner.curvature[inner.curvature > 0]
    return score / float(np.median(curvature)) if len(curvature) and score else 1.0


def convex(inner: Inner, bridge: Bridge, alpha: float, start: Point | None) -> Point:
    """The minimiser for q > 1, with its gap."""
    loop, q = Reweighting(inner, bridge, alpha), bridge.q
    sizes: Any = np.zeros(1) if start is None else inner.sizes(start.coef)
    if not sizes.any():
        score = inner.alpha_max() if q != 2 else 1.0
        with np.errstate(over="ignore"):  # the size at which the penalty alone balances the score
            held = np.float64(score / alpha / q) ** (1 / (q - 1))
        sizes = np.clip(held, 1e-100, _typical_size(inner, score) if q != 2 else 1.0)
    sizes = np.broadcast_to(np.maximum(sizes, 1e-3 * sizes.max()), inner.factor.shape)
    step = loop.settle(loop.step(sizes, start))
    null, tol = step.point.null_objective, inner.options.tol
    bound = _lower_bound(loop, step, q)
    if step.point.objective - bound > gap_share(tol) * null and loop.is_stationary(step):
        # With more features than rows, the bound's error is of first order in the slopes' errors.
        finer = Reweighting(inner.with_tol(FINER * tol), bridge, alpha)
        closer = finer.settle(finer.evaluate(step.point, step.weights))
        inner.n_iter = finer.inner.n_iter
        bound = max(bound, _lower_bound(loop, closer, q))
    point = step.point
    gap = max(point.objective - bound, point.gap)
    rounding = max(point.gap * point.converged, ROUNDING * null)
    converged = gap <= gap_target(tol, null, point.objective, rounding) and not inner.unbounded
    point = point._replace(gap=min(gap, point.objective), converged=converged)
    return inner.judged(point, converged and loop.is_stationary(step))


def with_df(inner: Inner, bridge: Bridge, alpha: float, point: Point) -> Point:
    """For q > 1, the degrees of freedom are those of ridge with the penalty's curvature."""
    weights = Reweighting(inner, bridge, alpha).ridge_weights(inner.sizes(point.coef))
    factor = (bridge.q - 1) * weights / alpha
    return point._replace(df=inner.solve(alpha, 0.0, factor, point.coef, wants_df=True).df)


def _lower_bound(loop: Reweighting, step: Step, q: float) -> float:
    """For r <= q, level t^q is convex in t^r, so it lies above each tangent weight t^r / r - c.

    The optimum of that lasso (r = 1) or ridge (r = 2), less the constants c, is then a bound.
    """
    inner, point, weights, r = loop.inner, step.point, step.weights, min(int(q), 2)
    if q < 2:  # with the slopes that the ridge terms have at this point, it solves the lasso too
        weights = weights * step.sizes
        weights = np.maximum(weights, 1e-12 * weights.max(initial=0) * (loop.level > 0))
        point = inner.solve(loop.alpha, 1.0, weights / loop.alpha, point.coef)
    optimum = point.loss + weights @ inner.sizes(point.coef) ** r / r - point.gap
    if q == 2:
        return float(optimum)
    level, weights = loop.level[loop.level > 0], weights[loop.level > 0]
    with np.errstate(over="ignore"):
        constants = level * (q / r - 1) * (weights / (q * level)) ** (q / (q - r))
    return max(float(optimum - constants.sum()), 0.0)


def concave(inner: Inner, bridge: Bridge, alpha: float) -> Point:
    """For q < 1 every support has a local minimum, so the loop alone would never change one.

    Features jump to or from zero where that would pay if they moved alone, and a jump is kept if
    the loop then ends lower.
    """
    loop = Reweighting(inner, bridge, alpha)
    least, threshold = bridge.jump(loop.level, inner.curvature)
    best = loop.step(np.zeros_like(least), None)
    while inner.n_iter < inner.options.max_iter and not inner.unbounded:
        goal = best.point.objective - GAIN * best.point.null_objective
        trials = (_descend(loop, each, best.point) for each in _jumps(loop, best, least, threshold))
        better = next((each for each in trials if each.point.objective < goal), None)
        if better is None:
            best = loop.settle(best)
            return inner.judged(best.point, loop.is_stationary(best))
        best = better
    return inner.judged(best.point, False)


def _jumps(loop: Reweighting, at: Step, least: Floats, threshold: Floats) -> Iterator[Floats]:
    """Sizes to start from: with the features that are too small left out, or with new ones."""
    inner, sizes = loop.inner, at.sizes
    used = np.flatnonzero((sizes > 0) & (least > 0))
    weakest = used[np.argsort(sizes[used] / least[used], kind="stable")]
    n_small = int(np.count_nonzero(sizes[used] < least[used]))
    yield from (_with(sizes, chosen, 0) for chosen in _halvings(weakest[:n_small]))
    # A lasso with the thresholds as weights names those that would jump, and few that are alike.
    weights = np.where(sizes > 0, loop.penalty.weight(sizes, loop.level), threshold)
    probe = inner.sizes(inner.solve(loop.alpha, 1.0, weights / loop.alpha, at.point.coef).coef)
    new = np.flatnonzero((probe > 0) & (sizes == 0) & (least > 0))
    strongest = new[np.argsort(-probe[new] / least[new], kind="stable")]
    yield from (_with(sizes, chosen, (least + probe)[chosen]) for chosen in _halvings(strongest))
    if len(weakest) and not n_small:  # others may take over its work, if they are correlated
        yield _with(sizes, weakest[:1], 0)


def _descend(loop: Reweighting, sizes: Floats, start: Point) -> Step:
    inner = loop.inner
    forced = np.zeros(len(sizes), bool) if inner.options.lower is None else start.used
    narrow = inner.narrowed((sizes > 0) | (loop.level == 0) | forced)
    if narrow is None:
        return loop.settle(loop.step(sizes, start))
    part = Reweighting(narrow, loop.penalty, loop.alpha)
    step = part.settle(part.step(sizes[narrow.features], narrow.narrow(start)))
    weights = _with(np.full(len(sizes), np.inf), narrow.features, step.weights)
    return loop.evaluate(narrow.widen(step.point), weights)


def _halvings(features: Integers) -> list[Integers]:
    """All of them, the first half, and so on down to the first."""
    return [features[: len(features) >> k] for k in range(len(features).bit_length())]


def _with(array: Floats, places: Integers, values: Floats | float) -> Floats:
    array = array.copy()
    array[places] = values
    return array
