"""`path` and `alpha_max` against the oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import SHAPES, SOLVERS, random_case, random_signal
from promise import assert_gap_is_a_bound, assert_promise
from scipy import sparse

import riata

pytestmark = pytest.mark.parametrize("shape", SHAPES)


def around_zero(case):
    """Without the bounds that force a coefficient away from 0."""
    lower, upper = case.options.get("bounds", (-np.inf, np.inf))
    bounds = np.minimum(lower, 0), np.maximum(upper, 0)
    return case._replace(options=case.options | {"bounds": bounds})


@pytest.mark.parametrize("seed", range(200, 208))
def test_every_fit_on_a_path_keeps_the_promise(shape, seed):
    X, y, _, options = case = random_case(shape, seed)
    path = riata.path(X, y, alphas=20, eps=0.02, solver=SOLVERS[seed % 4], **options)
    assert path.converged.all()
    for fit in path:
        oracle = case.oracle(fit.alpha)
        violations = oracle.violations(fit.coef, fit.intercept)
        assert np.all((violations <= 0.02 * oracle.l1)[oracle.l1 > 0])
    for i in (0, 8, 19):
        assert_promise(path[i], case.oracle(path.alphas[i]))


@pytest.mark.parametrize("seed", range(210, 214))
def test_gaps_bound_a_path_that_was_cut_short(shape, seed):
    X, y, _, options = case = random_case(shape, seed)
    with pytest.warns(riata.ConvergenceWarning, match="gap is .* target is .*max_iter") as caught:
        path = riata.path(X, y, alphas=12, eps=0.01, solver="fista", max_iter=1, **options)
    assert [each.filename for each in caught] == [__file__]
    for i in (1, 6, 11):
        assert_gap_is_a_bound(path[i], case.oracle(path.alphas[i]))


@pytest.mark.parametrize("seed", range(220, 230))
def test_alpha_max_is_where_the_first_penalised_feature_enters(shape, seed):
    X, y, _, options = around_zero(random_case(shape, seed))
    penalised = options.get("penalty_factor", np.ones(X.shape[1])) > 0
    largest = riata.alpha_max(X, y, **options)
    if largest > 0:  # else the bounds hold every feature at 0
        assert riata.solve(X, y, largest * (1 - 1e-4), tol=1e-9, **options).coef[penalised].any()
        assert riata.path(X, y, alphas=2, eps=0.5, **options).alphas[0] == pytest.approx(largest)
    assert not riata.solve(X, y, largest or 1e-3, **options).coef[penalised].any()
    assert not riata.path(X, y, alphas=2, eps=0.5, **options)[0].coef[penalised].any()


def test_the_default_grid(shape):
    X, y, *_ = random_case(shape, 230)
    values = sparse.csr_array(X).toarray()
    largest = np.abs((y - y.mean()) @ values).max() / len(y)
    depth = 1e-2 if X.shape[1] > X.shape[0] else 1e-4
    path = riata.path(X, y)
    assert_allclose(path.alphas, np.geomspace(largest, depth * largest, 100))
    assert isinstance(path.coefs, sparse.csr_array)
    assert path.coefs.shape == (100, X.shape[1])
    assert path.coefs.has_canonical_format
    assert path.coefs.data.all()


def test_given_alphas_are_all_solved_in_decreasing_order(shape):
    X, y, alpha, options = case = random_case(shape, 240)
    alphas = alpha * np.array([1, 1e9, 3, 3, 0.5, 1e3])
    path = riata.path(X, y, alphas=alphas, **options)
    assert_array_equal(path.alphas, np.sort(alphas)[::-1])
    for i in (2, 3, 5):
        assert_promise(path[i], case.oracle(path.alphas[i]))


@pytest.mark.parametrize("limit", [0, 1, 6])
def test_max_features_ends_a_path_at_its_last_small_fit(shape, limit):
    X, y, *_ = random_case(shape, 250)
    whole = riata.path(X, y, alphas=40)
    sizes = np.diff(whole.coefs.indptr)
    expected = np.append(sizes > limit, True).argmax()
    short = riata.path(X, y, alphas=40, max_features=limit)
    assert_array_equal(short.alphas, whole.alphas[:expected])
    assert_allclose(short.objectives, whole.objectives[:expected])


@pytest.mark.parametrize("seed", range(260, 266))
def test_df_is_the_trace_of_the_hat_matrix_on_the_free_support(shape, seed):
    X, y, _, options = case = random_case(shape, seed)
    path = riata.path(X, y, alphas=8, eps=0.1, **options)
    for fit, df in zip(path, path.df, strict=True):
        oracle = case.oracle(fit.alpha)
        free = (oracle.lower[0] < fit.coef) & (fit.coef < oracle.upper[0]) & (fit.coef != 0)
        columns = (oracle.centred / oracle.units)[:, free]
        gram = columns.T * oracle.weights @ columns
        shrunk = np.linalg.pinv(gram + np.diag(oracle.l2[free]), 1e-10) @ gram
        assert df == pytest.approx(np.trace(shrunk), abs=1e-6)


@pytest.mark.parametrize("seed", range(270, 273))
def test_a_path_for_many_targets_is_a_path_for_each(shape, seed):
    X, _, _, options = case = random_case(shape, seed)
    Y = random_signal(np.random.default_rng(seed), case.oracle().X, 9)
    path = riata.path(X, Y, alphas=10, eps=0.05, **options)
    assert path.alphas[0] == pytest.approx(max(riata.alpha_max(X, y, **options) for y in Y.T))
    for k in (0, 4, 8):
        own = riata.path(X, Y[:, k], alphas=path.alphas, **options)
        assert_allclose(path.objectives[:, k], own.objectives, atol=2e-6 * own.null_objective)
        last = path[-1]
        objective = case.oracle(last.alpha, Y[:, k]).objective(last.coef[k], last.intercept[k])
        assert objective == pytest.approx(last.objective[k])
