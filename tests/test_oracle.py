"""The other tests are only as strict as the oracle is accurate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import LOSSES, Oracle
from problems import random_model
from scipy import linalg


@pytest.mark.parametrize("grouped", [False, True])
def test_orthonormal_columns_give_the_closed_form(grouped):
    X, y = linalg.hadamard(8)[:, 1:7], np.random.default_rng(0).normal(size=8)
    size = 2 if grouped else 1
    scores = (y @ X / 8).reshape(-1, size)
    norms = np.linalg.norm(scores, axis=1, keepdims=True)
    expected = scores * np.maximum(1 - 0.25 * np.sqrt(size) / norms, 0) / 1.25
    groups = np.arange(6) // size
    coef, intercept = Oracle(X, y, 0.5, l1_ratio=0.5, feature_groups=groups).solution
    assert 0 < np.count_nonzero(expected) < 6
    assert_allclose(coef.ravel(), expected.ravel(), atol=1e-6)
    assert_allclose(intercept, y.mean())


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("blocks", ["", "groups and tasks"])
@pytest.mark.parametrize("loss", LOSSES)
def test_its_solution_meets_its_optimality_conditions(loss, blocks, shape):
    case = random_model(shape, 0, loss, blocks)
    oracle = case.oracle()
    assert oracle.violations(*oracle.solution).max() < 1e-4 * case.alpha
