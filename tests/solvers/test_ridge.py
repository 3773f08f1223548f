"""Ridge and least squares, by each of their methods, against dense closed forms."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import riata
from riata._engine.tasks import Request, Task
from riata._families import FAMILIES
from riata._inputs.session import Session
from riata._solvers import costs
from riata._solvers.choice import Router
from riata._solvers.ridge import methods, standard, symmetric, systems

pytestmark = pytest.mark.filterwarnings("error")
each = pytest.mark.parametrize
SHAPES = {"tall": (60, 12), "wide": (20, 45)}
STORES = {"C": np.array, "F": np.asfortranarray, "csc": sparse.csc_array, "csr": sparse.csr_array}


def refuse(*_):
    raise symmetric.IllConditioned


@pytest.fixture(params=["cholesky", "svd", "svd in blocks", "cg"])
def method(request, monkeypatch):
    """A value for `solver`."""
    if request.param == "svd in blocks":
        monkeypatch.setattr(methods, "LARGEST_COPY", 0)
        monkeypatch.setattr(standard, "BLOCK_ENTRIES", 128)
    return request.param.split()[0]


@pytest.fixture
def each_default_method(method, monkeypatch):
    """For calls that mix ridge with other problems, so that `solver` cannot name its method."""
    if method == "svd":
        monkeypatch.setattr(symmetric.Symmetric, "solve", refuse)
        monkeypatch.setattr(symmetric, "LARGEST_CONDITION", 0.5)
    if method == "cg":
        monkeypatch.setattr(methods, "GRAM_BUDGET", 0)


def data(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((n, p)) + 0.5) * (rng.random((n, p)) < 0.6) * rng.uniform(0.5, 2, p)
    return X, X[:, :3].sum(axis=1) + rng.standard_normal(n) + 2


def random_options(n, p, seed):
    rng = np.random.default_rng(seed)
    options = {"fit_intercept": bool(seed & 1), "standardize": bool(seed & 2)}
    if seed & 4:
        options["sample_weight"] = rng.permutation(np.r_[0, 0, rng.uniform(0.2, 3, n - 2)])
    if seed & 8:
        options["penalty_factor"] = np.r_[0, np.inf, 0, rng.uniform(0.3, 3, p - 3)]
    return options


def exact(
    X, y, alpha, fit_intercept=True, standardize=False, sample_weight=None, penalty_factor=None
):
    """The coefficients, intercept, objective and degrees of freedom."""
    n, p = X.shape
    s = np.full(n, 1 / n) if sample_weight is None else sample_weight / sample_weight.sum()
    v = np.ones(p) if penalty_factor is None else penalty_factor
    v = v * (s @ (X - s @ X) ** 2 if standardize else 1)
    kept = np.isfinite(v)
    A = np.sqrt(s)[:, None] * (X - fit_intercept * s @ X)[:, kept]
    t, root = np.sqrt(s) * (y - fit_intercept * s @ y), np.sqrt(v[kept])
    inverse = np.linalg.pinv(np.r_[A, np.diag(np.sqrt(alpha or 1e-13) * root)], 1e-14)[:, :n]
    w = np.zeros(p)
    w[kept] = inverse @ t
    objective = (np.sum((t - A @ w[kept]) ** 2) + alpha * np.sum((root * w[kept]) ** 2)) / 2
    return w, fit_intercept * s @ (y - X @ w), objective, np.trace(A @ inverse)


def leave_one_out(X, y, alphas, **options):
    solver = riata.Solver(X, l1_ratio=0, **options)
    with Session(solver._options) as session:
        tasks = [
            Task(FAMILIES["squared"], target[None].copy(), 0.0) for target in np.atleast_2d(y.T)
        ]
        return solver._router.leave_one_out(tasks, np.array(alphas), session)


@each("shape", SHAPES)
@each("seed", range(16))
def test_every_mix_of_options(method, shape, seed):
    X, y = data(*SHAPES[shape], seed)
    options = random_options(*X.shape, seed)
    stored = list(STORES.values())[seed % 7 % 4](X)
    alphas = [*np.geomspace(100, 1e-3, 12 if seed % 3 else 2), 0]
    path = riata.path(stored, y, alphas=alphas, l1_ratio=0, solver=method, tol=1e-9, **options)
    for fit, df in zip(path, path.df, strict=True):
        w, b, objective, true_df = exact(X, y, fit.alpha, **options)
        assert_allclose(np.r_[fit.coef, fit.intercept], np.r_[w, b], atol=1e-6)
        assert_allclose(fit.objective, objective, atol=1e-10)
        assert_allclose(df, true_df, rtol=0.35 if method == "cg" else 1e-6)
        assert fit.converged


@each("shape", SHAPES)
def test_targets_folds_and_ratios_in_one_call(each_default_method, shape):
    X, y = data(*SHAPES[shape])
    Y = np.array([y, np.ones_like(y), *(y[:, None] + X[:, :8]).T])
    options = riata.Solver(X, tol=1e-10, standardize=shape == "tall")._options
    folds = [np.arange(len(y)) % 3 != k for k in (-1, 0, 1)]
    folds = [fold / fold.sum() for fold in folds]
    tasks = [
        Task(FAMILIES["squared"], Y[k : k + 1], float(k == 3), fold)
        for k in range(10)
        for fold in range(3)
    ]
    with Session(options) as session:
        outcome = Router(options, folds).solve(tasks, Request(np.array([0.3, 0.1])), session)
    for task, solved in zip(tasks, outcome.solutions, strict=True):
        shared = {"sample_weight": folds[task.fold], "standardize": options.standardize}
        expected = (
            riata.solve(X, task.target[0], 0.1, tol=1e-10, **shared).coef
            if task.l1_ratio
            else exact(X, task.target[0], 0.1, **shared)[0]
        )
        assert_allclose(
            sparse.csr_array(solved[:3], (2, X.shape[1])).toarray()[1], expected, atol=1e-6
        )


@each("store", ["C", "csr"])
@each("shape", SHAPES)
@each("options", [{}, {"l1_ratio": 0.5, "solver": "fista"}])
def test_alpha_zero_has_the_least_norm(each_default_method, shape, store, options):
    X, y = data(*SHAPES[shape])
    X = np.c_[X, 3 * X[:, 0], np.ones(len(y)), np.eye(4)[np.arange(len(y)) % 4]]
    X[1] = X[5]
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y
    assert_allclose(riata.solve(STORES[store](X), y, 0, **options).coef, expected, atol=1e-7)
    path = riata.path(STORES[store](X), y, alphas=[0.3, 0], **options)
    assert_allclose(path[1].coef, expected, atol=1e-7)
    assert len(path[0].support) < len(path[1].support)


def rational_ridge(X, y, alpha):
    """The normal equations, with no rounding at all."""
    A = np.array([[Fraction(float(x)) for x in row] for row in np.c_[X, y]])
    A = A - A.sum(axis=0) / len(A)
    p = X.shape[1]
    M = A[:, :p].T @ A / len(A) + np.eye(p, p + 1, dtype=int) * Fraction(alpha)
    for j in range(p):
        pivot = M[j] / M[j, j]
        M = M - np.outer(M[:, j], pivot)
        M[j] = pivot
    return M[:, p].astype(float)


def test_polynomial_of_degree_twelve():
    x = np.linspace(0, 1, 25)
    X = x[:, None] ** np.arange(1, 13)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), np.sin(6 * x) + np.cos(90 * x) / 5
    fit = riata.solve(X, y, 1e-12 / 25, l1_ratio=0)
    assert_allclose(fit.coef, rational_ridge(X, y, 1e-12 / 25), rtol=1e-6)


@each("nearness", [1e-3, 3e-5, 1e-7])
@each("tol", [1e-4, 1e-9])
def test_nearly_equal_columns_are_certified(nearness, tol):
    X, y = data(30, 6)
    X[:, 0] = X[:, 5] + nearness * X[:, 0]
    fit = riata.solve(X, y, 0, tol=max(tol, 1e-13 / nearness))
    assert fit.converged
    assert_allclose(fit.coef, rational_ridge(X, y, 0), rtol=1e-5)


@each("shape", [(30, 6), (7, 10)])
@each("spread", [1e6, 1e12, 1e40])
@each("count", [1, 12])
def test_uneven_column_scales(shape, spread, count):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal(shape), rng.standard_normal(shape[0])
    X *= rng.permutation(np.r_[spread, spread**0.5, np.ones(shape[1] - 2)])
    fit = riata.path(X, y, alphas=np.geomspace(0.01, 10, count), l1_ratio=0)[-1]
    assert_allclose(fit.coef, rational_ridge(X, y, 0.01), rtol=1e-5)


@each("shape", SHAPES)
@each("store", ["C", "csc"])
@each("dtype,mean", [("float64", 1.7e9), ("float32", 2e3), ("int8", 100)])
def test_large_means_and_narrow_types(method, shape, store, dtype, mean):
    X, y = data(*SHAPES[shape])
    X = (2 * X + mean * (np.arange(X.shape[1]) < 2)).astype(dtype)
    fit = riata.solve(STORES[store](X), y, 0.01, l1_ratio=0, solver=method, tol=1e-10)
    assert_allclose(fit.coef, exact(X - X[0].astype(float), y, 0.01)[0], atol=1e-7)
    assert_allclose(fit.predict(X).mean(), y.mean(), atol=1e-5)


@each("shape", SHAPES)
@each("x_unit,y_unit", [(1e140, 1e140), (1e-140, 1e-140), (1e70, 1e-70), (1e-70, 1e70)])
def test_units_do_not_matter(method, shape, x_unit, y_unit):
    X, y = data(*SHAPES[shape])
    plain = riata.path(X, y, alphas=12, l1_ratio=0, solver=method, tol=1e-9)
    path = riata.path(X * x_unit, y * y_unit, alphas=12, l1_ratio=0, solver=method, tol=1e-9)
    assert_allclose(path.alphas / x_unit**2, plain.alphas)
    assert_allclose(path.coefs.toarray() * x_unit / y_unit, plain.coefs.toarray(), atol=1e-6)


@each("X", [np.ones((5, 3)), np.ones((3, 5)), np.arange(4.0)[None], np.ones((1, 1))])
@each("store", ["C", "csc"])
def test_nothing_to_fit(method, X, store):
    X, y = STORES[store](X), np.arange(X.shape[0]) + 1.0
    for fit in [
        *riata.path(X, y, alphas=3, l1_ratio=0, solver=method),
        riata.solve(X, y, 0, solver=method),
    ]:
        assert not fit.coef.any()
        assert fit.intercept == pytest.approx(y.mean())


@each("shape", SHAPES)
def test_no_feature_is_penalised(method, shape):
    X, y = data(*SHAPES[shape])
    fit = riata.solve(X, y, 1, l1_ratio=0, solver=method, penalty_factor=np.zeros(X.shape[1]))
    assert_allclose(fit.coef, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y, atol=1e-9)


@each("shape", SHAPES)
@each("options", [{}, {"bounds": (-9, 9)}, {"solver": "cd"}])
def test_grid_runs_from_null_to_unpenalised(shape, options):
    X, y = data(*SHAPES[shape])
    path = riata.path(X, y, alphas=20, l1_ratio=0, **options)
    assert exact(X, y, path.alphas[0])[3] < 0.1
    assert exact(X, y, path.alphas[-1])[3] > 0.97 * min(len(X) - 1, X.shape[1])
    alphas = riata.path(X, y, alphas=5, eps=0.01, l1_ratio=0, **options).alphas
    assert_allclose(alphas[[0, -1]], path.alphas[0] * np.array([1, 0.01]))


def test_max_features():
    X, y = data(60, 12)
    assert len(riata.path(X, y, alphas=[1, 1e-3, 0], max_features=12)) == 3
    assert riata.path(X, y, alphas=[1, 0], max_features=11).alphas.tolist() == [1]
    with pytest.raises(ValueError, match="max_features"):
        riata.path(X, y, l1_ratio=0, max_features=11)


@each("shape", SHAPES)
@each("alpha", [0, 1e-3, 1])
@each("max_iter", [1, 4])
def test_gap_bounds_a_fit_that_was_cut_short(shape, alpha, max_iter):
    X, y = data(*SHAPES[shape])
    options = random_options(*X.shape, 13)
    with pytest.warns(riata.ConvergenceWarning, match="max_iter"):
        fit = riata.solve(
            X, y, alpha, l1_ratio=0, max_iter=max_iter, tol=1e-8, solver="cg", **options
        )
    assert 0 < fit.objective - exact(X, y, alpha, **options)[2] <= fit.dual_gap


@each("shape", SHAPES)
def test_a_solver_serves_new_targets_and_alphas(method, shape):
    X, y = data(*SHAPES[shape])
    solver = riata.Solver(X, l1_ratio=0, solver=method, tol=1e-10)
    for k, alpha in enumerate(np.geomspace(1e-3, 1, 14).repeat(2)):
        target = y + k * X[:, 5] ** 2 / 10
        assert_allclose(solver.solve(target, alpha).coef, exact(X, target, alpha)[0], atol=1e-6)


@each("method", ["cholesky", "svd", "svd in blocks"], indirect=True)
@each("shape", SHAPES)
@each("seed", [0, 1, 5, 12, 13])
def test_leave_one_out_equals_leaving_each_row_out(method, shape, seed):
    X, y = data(*SHAPES[shape], seed)
    options, alphas = random_options(*X.shape, seed), [0.01, 1, 0]
    s = options.pop("sample_weight", np.ones(len(y)))
    stored = STORES["csr" if seed & 1 else "F"](X)
    found = leave_one_out(stored, np.c_[y, -y], alphas, solver=method, sample_weight=s, **options)
    for alpha, residuals in zip(alphas, found, strict=True):
        for i, rest in enumerate(s * (1 - np.eye(len(y)))):
            w, b, *_ = exact(X, y, alpha * s.sum() / rest.sum(), sample_weight=rest, **options)
            assert_allclose(residuals[:, i] * [1, -1], y[i] - X[i] @ w - b, atol=1e-6)


@each("seed", [0, 1, 5, 12, 13])
def test_leave_one_out_by_factors_and_by_the_spectrum_agree(seed):
    X, y = data(12, 30, seed)
    options, alphas = random_options(*X.shape, seed), np.r_[np.geomspace(10, 1e-3, 11), 0]
    together = leave_one_out(X, y, alphas, **options)
    apart = [leave_one_out(X, y, [alpha], **options)[0] for alpha in alphas]
    assert_allclose(together, apart, atol=1e-8)


@each("factor", [0, 1])
@each("nearness", [1, 1e-4])
def test_leave_one_out_of_a_row_with_a_feature_to_itself(factor, nearness):
    X, y = data(40, 6)
    X[:, 1] = X[:, 2] + nearness * X[:, 1]
    X[:, 0] = np.arange(40) == 7
    rest, factors = np.arange(40) != 7, np.r_[factor, np.ones(5)]
    w, b, *_ = exact(X[rest, 1:], y[rest], 1e-30)
    found = leave_one_out(X, y, [0.0], penalty_factor=factors)
    # The closed form's limit at alpha = 0 is sensitive to the cube of the condition number.
    assert_allclose(found[0, 0, 7], y[7] - X[7, 1:] @ w - b, rtol=1e-12 + 1e-15 / nearness**3)


@each("size", [1e6, 1e9, 1e12])
@each("store", ["C", "csr"])
def test_leave_one_out_of_rows_with_a_huge_entry(size, store):
    X, y = data(60, 5)
    X[3, 0], X[8, 1] = size, -size
    found = riata.cross_validate(STORES[store](X), y, l1_ratio=0, cv="loo", alphas=[0.1])
    fits = (rational_ridge(np.delete(X, i, 0), np.delete(y, i), 0.1) for i in (3, 8))
    errors = [(size * coef[j]) ** 2 for j, coef in enumerate(fits)]  # which dwarf all others
    assert_allclose(found.mean_error, sum(errors) / 60, rtol=1e-4)


@each("spread", [1e6, 1e9])
def test_uneven_scales_too_wide_to_copy(monkeypatch, spread):
    X, y = data(7, 10)
    X[:, 4] *= spread
    monkeypatch.setattr(methods, "LARGEST_COPY", 0)
    assert_allclose(riata.solve(X, y, 0.01, l1_ratio=0).coef, rational_ridge(X, y, 0.01), rtol=1e-5)
    X[:, 4] *= 1e12
    assert_allclose(riata.solve(X, y, 0.01, l1_ratio=0).coef, rational_ridge(X, y, 0.01), rtol=1e-5)


def test_heavy_columns_cost_few_steps():
    X, y = data(200, 600)
    X[:, :40] *= np.geomspace(10, 1e4, 40)
    fit = riata.solve(sparse.csr_array(X), y, 0.01, l1_ratio=0, solver="cg")
    assert fit.n_iter < 30
    assert_allclose(fit.coef, exact(X, y, 0.01)[0], atol=1e-4)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("mean", [0, 1e9])
def test_uneven_rows_cost_few_steps(store, mean):
    X, y = data(60, 400)
    X = (X - X.mean(axis=0)) * np.geomspace(0.01, 1, 60)[:, None]
    X[:, :5] *= 100
    fit = riata.solve(STORES[store](X + mean), y, 1e-4, l1_ratio=0, solver="cg")
    assert fit.n_iter < 40
    assert_allclose(fit.coef, exact(X, y, 1e-4)[0], atol=2e-3)


def test_sparse_fit_changes_to_a_decomposition_when_steps_cost_more(monkeypatch):
    X, y = data(60, 12)
    monkeypatch.setattr(costs, "STEPS_PER_FIT", 0)
    fit = riata.solve(sparse.csr_array(X), y, 0.01, l1_ratio=0)
    assert fit.n_iter == 1
    assert_allclose(fit.coef, exact(X, y, 0.01)[0], atol=1e-12)


@each("noise", [systems.SINGULAR_NOISE, 0])
def test_least_norm_steps_end_on_one_hot_columns(monkeypatch, noise):
    monkeypatch.setattr(systems, "SINGULAR_NOISE", noise)
    rng, n = np.random.default_rng(0), 20_000
    levels = [(size ** rng.random(n)).astype(int) for size in (3, 12, 150)]
    X = sparse.hstack([sparse.csr_array((np.ones(n), (np.arange(n), each))) for each in levels])
    y, means = rng.standard_normal(n) + levels[0], X.mean(axis=0)
    gram = (X.T @ X).toarray() / n - np.outer(means, means)
    fit = riata.solve(X, y, 0, solver="cg")
    assert_allclose(fit.coef, np.linalg.pinv(gram, 1e-10) @ ((y - y.mean()) @ X) / n, atol=1e-7)


@each("shape", [(600, 300), (300, 700)])
def test_estimates_without_a_decomposition(shape):
    X, y = data(*shape)
    alphas = np.geomspace(100, 0.01, 12)
    errors = np.mean(leave_one_out(X, y, alphas) ** 2, axis=(1, 2))
    path = riata.path(X, y, alphas=alphas, l1_ratio=0)
    assert_allclose(
        np.mean(leave_one_out(X, y, alphas, solver="cg") ** 2, axis=(1, 2)), errors, rtol=0.2
    )
    estimated = riata.path(X, y, alphas=alphas, l1_ratio=0, solver="cg")
    assert_allclose(estimated.df, path.df, rtol=0.1)
    assert (estimated.objectives - path.objectives <= 1e-6 * path.null_objective).all()


def one_hot(codes):
    return sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


@each("wrap,levels", [(sparse.csc_array, 300), (sparse.csc_array, 4200), (aslinearoperator, 300)])
@each("standardize,alpha", [(True, 0), (False, 0), (False, 1e-13)])
def test_powers_of_age_beside_a_factor(wrap, levels, standardize, alpha):
    """Within levels, and in Chebyshev's basis for the same polynomials, the problem is easy."""
    rng = np.random.default_rng(1)
    codes, age = np.arange(2 * levels) % levels, rng.uniform(20, 70, 2 * levels)
    y = np.sin(age / 2) + 0.1 * rng.standard_normal(len(age))
    X = sparse.hstack([np.vander(age, 11)[:, :-1], one_hot(codes)])
    columns = np.c_[np.polynomial.chebyshev.chebvander((age - 45) / 25, 10)[:, 1:], y]
    within = columns[:levels] - columns[levels:]
    optimum = np.linalg.lstsq(within[:, :-1], within[:, -1])[1].item() / 8 / levels
    fit = riata.solve(wrap(X), y, alpha, l1_ratio=0, standardize=standardize)
    loss = np.mean((y - fit.predict(X)) ** 2) / 2
    assert loss == pytest.approx(optimum, abs=1e-6 * fit.null_objective)


@each("nearness", [1e-2, 1e-4, 3e-5])
def test_long_sparse_sums_do_not_falsify_the_objective(monkeypatch, nearness):
    monkeypatch.setattr(costs, "STEPS_PER_FIT", 10**9)
    rng, n = np.random.default_rng(0), 100_000
    flag, z = 1.1 * (rng.random(n) < 0.5), rng.standard_normal(n)
    y = z + rng.standard_normal(n)
    optimum = np.linalg.lstsq(np.c_[np.ones(n), flag, z], y)[1].item() / 2 / n
    fit = riata.solve(sparse.csc_array(np.c_[flag, flag + nearness * z]), y, 0)
    assert abs(fit.objective - optimum) <= min(fit.dual_gap, 1e-6)


def test_exact_dependence_among_many_rows():
    rng, n = np.random.default_rng(0), 1_000_000
    X = np.c_[np.eye(3)[rng.integers(3, size=n)], np.eye(4)[np.arange(n) * 4 // n]]
    fit = riata.solve(X, X[:, 0] + rng.standard_normal(n), 0)
    assert_allclose(fit.coef, np.array([2, -1, -1, 0, 0, 0, 0]) / 3, atol=0.01)


def test_least_norm_beside_uneven_columns():
    rng, n = np.random.default_rng(0), 1000
    dense = rng.standard_normal((n, 100))
    levels = [one_hot((size ** rng.random(n)).astype(int) - 1) for size in (4, 30)]
    X, units = sparse.hstack([dense, *levels]).toarray(), np.ones(132)
    units[:100] = np.geomspace(1e-3, 1e5, 100)
    y = X.sum(axis=1) + X[:, -1] + rng.standard_normal(n)
    fit = riata.solve(sparse.csc_array(X * units), y, 0, solver="cg")
    assert fit.n_iter < 1200
    assert_allclose(fit.coef * units, np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y, atol=1e-6)


@each("shape,wrap", [((200, 25), aslinearoperator), ((100, 200), sparse.csc_array)])
@each("kind", ["one long", "many long", "powers"])
def test_estimates_do_not_depend_on_units(shape, kind, wrap):
    X, y = data(*shape)
    if kind == "powers":
        X[:, -8:] = np.vander(np.linspace(20, 70, len(y)), 9)[:, :-1]
    else:
        X[:, -1 if kind == "one long" else -15 :] *= 1e7
    alphas = np.array([1.0])
    errors = np.mean(leave_one_out(X, y, alphas) ** 2, axis=(1, 2))
    df = riata.path(X, y, alphas=alphas, l1_ratio=0).df
    assert_allclose(
        np.mean(leave_one_out(wrap(X), y, alphas, solver="cg") ** 2, axis=(1, 2)), errors, rtol=0.25
    )
    estimated = riata.path(wrap(X), y, alphas=alphas, l1_ratio=0, solver="cg").df
    assert (np.abs(estimated - df) < 3 * np.sqrt(df / 2)).all()


def test_probes_are_independent_of_data_from_seed_zero():
    X = np.random.default_rng(0).standard_normal((200, 400))
    y = X[:, :20].sum(axis=1)
    errors = [np.mean(leave_one_out(each, y, [0.01]) ** 2) for each in (X, aslinearoperator(X))]
    assert_allclose(*errors, rtol=0.25)


@each("shape", [(30_000, 20_000), (20_000, 30_000)])
def test_large_sparse_is_optimal_on_any_threads(shape):
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=4e-4, format="csr", rng=rng)
    y = X @ rng.standard_normal(shape[1]) + 1
    alpha = 1 / shape[0]
    fit, other = (riata.solve(X, y, alpha, l1_ratio=0, n_threads=count) for count in (1, 2))
    gradient = (y - fit.predict(X)) @ X / len(y) - alpha * fit.coef
    assert gradient @ gradient / (2 * alpha) <= 1e-6 * fit.null_objective
    assert_array_equal(fit.coef, other.coef)


@each("shape", SHAPES)
@each("store", ["C", "csc"])
def test_nan_is_refused(shape, store):
    X, y = data(*SHAPES[shape])
    X[3, 4] = np.nan
    with pytest.raises(ValueError, match="column 4 of X contains NaN"):
        riata.solve(STORES[store](X), y, 1, l1_ratio=0)
