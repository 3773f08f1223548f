"""The updates of a Cholesky factor, against NumPy's factor of the same matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from problems import pick, random_matrix


def gram(seed, n, p):
    X = random_matrix(np.random.default_rng(seed), n, p)
    return X.T @ X / n


@pytest.mark.parametrize("ridge", [0, 0.3])
@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_updates_gives_the_factor(probe, seed, ridge):
    rng, H = np.random.default_rng(seed), gram(seed, 400, 200)
    l2 = ridge * rng.random(200) * (rng.random(200) < 0.8)
    factor, held = probe.Cholesky(H, l2), []
    for _ in range(8):
        count = pick(rng, [1, 3, 4, 5, 48, 49, 110])  # around the sizes at which the method changes
        new = rng.permutation(np.setdiff1d(range(200), held))[:count].tolist()
        factor.append(new)
        held += new
        for _ in range(rng.integers(len(held))):
            position = pick(rng, [0, len(held) - 1, rng.integers(len(held))])
            factor.remove(position)
            del held[position]
        part, vector = H[np.ix_(held, held)], rng.normal(size=len(held))
        matrix = part + np.diag(l2[held])
        assert factor.coordinates() == held
        assert_allclose(factor.lower(), np.linalg.cholesky(matrix), atol=1e-9)
        assert_allclose(factor.solve(vector), np.linalg.solve(matrix, vector), atol=1e-8)
        assert factor.trace() == pytest.approx(np.trace(np.linalg.solve(matrix, part)))


def test_an_emptied_factor_starts_again(probe):
    H = gram(0, 20, 4)
    factor = probe.Cholesky(H, np.zeros(4))
    factor.append([3])
    factor.remove(0)
    assert factor.trace() == 0
    factor.append([0, 1])
    assert_allclose(factor.lower(), np.linalg.cholesky(H[:2, :2]))


def test_dependent_columns_give_the_rank_and_solve_what_can_be_solved(probe):
    H = gram(0, 6, 10)
    factor, vector = probe.Cholesky(H, np.zeros(10)), H @ np.arange(10)
    factor.append(range(10))
    assert factor.trace() == 6
    assert_allclose(H @ factor.solve(vector), vector, atol=1e-8)


def test_removing_a_twin_restores_the_other(probe):
    H = gram(0, 20, 4)[np.ix_([0, 1, 0, 2], [0, 1, 0, 2])]
    factor = probe.Cholesky(H, np.zeros(4))
    factor.append(range(4))
    factor.remove(0)
    assert_allclose(factor.lower(), np.linalg.cholesky(H[1:, 1:]), atol=1e-9)
