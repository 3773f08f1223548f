"""Each penalty's proximal point and value, against closed forms and the oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from problems import random_bounds
from scipy import integrate, optimize

from riata._inputs.objective import Groups
from riata._penalties import PenaltySpec
from riata._penalties.concave import concave_slope, concave_value

P = 12
each = pytest.mark.parametrize


def test_the_lasso_soft_thresholds():
    point, value = PenaltySpec(5).make(1).proximal_point(1, [-3, -1, 0, 0.5, 2], np.ones(5))
    assert_array_equal(point, [-2, 0, 0, 0, 1])
    assert value == 3


@each("l1_ratio", [1, 0.4, 0])
@each("seed", range(6))
def test_the_elastic_net_minimises_each_coordinate(seed, l1_ratio):
    rng = np.random.default_rng(seed)
    start, (metric, scale) = rng.normal(0, 0.7, P), rng.uniform(0.3, 3, (2, P))
    factor = rng.uniform(0.3, 3, P) * (np.arange(P) > 1)
    lower, upper = (np.full(P, side, float) for side in random_bounds(rng, P))
    penalty = PenaltySpec(P, factor, lower, upper).make(l1_ratio, 1, scale)
    point, value = penalty.proximal_point(0.2, start, metric)

    def term(w, j):
        t = abs(scale[j] * w)
        return 0.2 * factor[j] * (l1_ratio * t + (1 - l1_ratio) * t**2 / 2)

    for j in range(P):
        best = optimize.minimize_scalar(
            lambda w, j=j: metric[j] * (w - start[j]) ** 2 / 2 + term(w, j),
            bounds=(max(lower[j], -9), min(upper[j], 9)),
            options={"xatol": 1e-9},
        )
        assert point[j] == pytest.approx(best.x, abs=1e-6)
    assert value == pytest.approx(term(point, np.arange(P)).sum())


@each("unit", [1, 1e-100, 1e100])
def test_a_group_shrinks_along_itself(unit):
    spec = PenaltySpec(5, groups=Groups.read([7, 1, 7, 1, 4], 5))
    start, alpha = unit * np.array([3, 0.3, -4, 0.4, -2]), unit / np.sqrt(2)
    point, _ = spec.make(1).proximal_point(alpha, start, np.ones(5))
    assert_allclose(point / unit, [2.4, 0, -3.2, 0, np.sqrt(0.5) - 2])


@each("unit", [1, 1e-100, 1e100])
def test_a_sparse_group_is_soft_thresholded_and_then_shrunk(unit):
    spec = PenaltySpec(4, groups=Groups.read([0] * 4, 4), within_groups=0.5)
    point, value = spec.make(1).proximal_point(
        2 * unit, unit * np.array([4, -5, 1, 0.3]), np.ones(4)
    )
    assert_allclose(point / unit, [1.8, -2.4, 0, 0])
    assert value / unit**2 == pytest.approx(4.2 + 2 * 3)


@each("within", [0, 0.3, 0.95])
@each("outputs", [1, 3])
@each("l1_ratio", [1, 0.4])
@each("seed", range(4))
def test_groups_in_an_uneven_metric(seed, l1_ratio, outputs, within):
    """A proximal point is the fit to a diagonal X."""
    rng = np.random.default_rng(seed)
    start, metric = rng.normal(size=(P, outputs)), 10 ** rng.uniform(-1, 1, P)
    labels, factors = rng.permutation(np.arange(P) % 5), np.array([0, 0.5, 1, 3, 30])
    signs = np.array([(-np.inf, np.inf), (0, np.inf), (-np.inf, 0)])[rng.integers(3, size=P)]
    lower, upper = signs.T.copy() if seed % 2 else np.outer([-np.inf, np.inf], np.ones(P))
    spec = PenaltySpec(P, factors[labels], lower, upper, groups=Groups.read(labels, P))
    penalty = spec._replace(within_groups=within).make(l1_ratio, outputs)
    point, value = penalty.proximal_point(0.4, start, metric.repeat(outputs))

    X = np.diag(np.sqrt(P * metric))
    options = {"penalty_factor": factors, "bounds": (lower, upper), "feature_groups": labels}
    options["within_groups"] = within
    oracle = Oracle(X, X @ start, 0.4, l1_ratio=l1_ratio, fit_intercept=False, **options)
    assert_allclose(point.T, oracle.solution[0], atol=1e-6)
    assert oracle.violations(point.T, 0).max() < 1e-10
    assert value == pytest.approx(oracle.penalty(point.T))


def mcp_slope(t, level, gamma):
    return np.maximum(level - t / gamma, 0)


def scad_slope(t, level, gamma):
    return np.where(t <= level, level, np.maximum(gamma * level - t, 0) / (gamma - 1))


@each("level", [0, 0.3, 2])
@each(("slope", "gamma", "knee"), [(mcp_slope, 3, 0), (mcp_slope, 1.1, 0), (scad_slope, 3.7, 1)])
def test_mcp_and_scad_are_the_integrals_of_their_slopes(slope, gamma, knee, level):
    kinks = [level, gamma * level]
    t = np.append(np.linspace(0, 9, 19), kinks)
    values = [integrate.quad(slope, 0, end, (level, gamma), points=kinks)[0] for end in t]
    assert_allclose(concave_slope(t, level, gamma, knee), slope(t, level, gamma), atol=1e-15)
    assert_allclose(concave_value(t, level, gamma, knee), values, atol=1e-12)

    # The compiled penalty takes a lasso step until it is reweighted, but has the concave value.
    penalty = PenaltySpec(len(t), concave=(gamma, knee)).make(1)
    point, value = penalty.proximal_point(level, -t - level, np.ones(len(t)))
    assert_allclose(point, -t, atol=1e-14)
    assert value == pytest.approx(sum(values))
