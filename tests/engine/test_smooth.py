"""The methods for an L2 penalty that read X in place: L-BFGS, dual ascent and the kernel form."""

import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import LOSSES, Oracle
from problems import L2_SOLVERS, LAYOUTS, pick, random_matrix, random_response, random_signal
from promise import assert_gap_is_a_bound, assert_promise
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import riata

LOGISTIC = {"loss": "logistic", "l1_ratio": 0}
PARAMETERS = {
    "huber": {"huber_delta": 0.7},
    "negative_binomial": {"dispersion": 0.5},
    "tweedie": {"power": 1.4},
}


def text(rng, n, p, per_row):
    """Rows of about length 1, in which the first columns are the commonest."""
    columns = (10 * (p / 10 + 1) ** rng.random(n * per_row) - 10).astype(np.int32)
    rows = np.arange(n, dtype=np.int32).repeat(per_row)
    return sparse.csr_array((rng.random(len(rows)) * np.sqrt(3 / per_row), (rows, columns)), (n, p))


def response(rng, X, loss="logistic", outputs=1):
    signal = X @ rng.normal(size=(X.shape[1], 3 if loss == "multinomial" else outputs))
    return random_response(rng, (signal - signal.mean(axis=0)) / signal.std(), loss).squeeze()


# Each is large enough for the default to choose the method after which it is named.
DESIGNS = {
    "lbfgs": lambda rng: random_matrix(rng, 1000, 20),
    "dual": lambda rng: text(rng, 300, 1500, 50),
    "kernel": lambda rng: random_matrix(rng, 40, 3000),
}


def problem(method, loss="logistic"):
    rng = np.random.default_rng(0)
    X = DESIGNS[method](rng)
    return X, response(rng, X, loss)


def mixed_options(rng, n, p, loss, solver):
    weights, factors = rng.integers(0, 4, n), rng.uniform(0.3, 3, p)
    weights[:4], factors[2] = 1, np.inf  # the first rows hold one of each class
    if solver == "lbfgs" and loss in ("squared", "huber"):
        factors[3] = 0
    options = {
        "fit_intercept": False,
        "standardize": True,
        "sample_weight": weights,
        "penalty_factor": factors,
        "offset": rng.normal(0, 0.3, (n, 3) if loss == "multinomial" else n),
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.5}
    return options | {"loss": loss, "l1_ratio": 0} | PARAMETERS.get(loss, {})


@pytest.mark.parametrize("shape", [(90, 8), (25, 60)], ids=["tall", "wide"])
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("solver", L2_SOLVERS)
def test_each_method_keeps_the_promise_under_mixed_options(solver, loss, shape):
    rng = np.random.default_rng([*shape, *f"{solver}{loss}".encode()])
    values = random_matrix(rng, *shape, 0.7, pick(rng, ["f8", "f4", "i2"]))
    values[:, 0], values[:, 1] = 0, 2
    X, y = LAYOUTS[pick(rng, LAYOUTS)](values), response(rng, values, loss)
    options = mixed_options(rng, *shape, loss, solver)
    oracle = Oracle(X, y, 0.3, **options)
    fit = riata.solve(X, y, 0.3, solver=solver, **options)
    assert fit.method == solver
    assert_promise(fit, oracle)
    start = rng.normal(0, 0.05, fit.coef.shape)
    assert_promise(riata.solve(X, y, 0.3, solver=solver, coef_init=start, **options), oracle)
    assert_promise(riata.path(X, y, alphas=[1e6, 3, 0.3], solver=solver, **options)[2], oracle)


@pytest.mark.parametrize("solver", L2_SOLVERS)
def test_targets_that_share_a_penalty(solver):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, 40, 15)
    y, options = random_signal(rng, X, 9), {"l1_ratio": 0, "multi_task": True}
    fit = riata.solve(X, y, 0.3, solver=solver, **options)
    assert_promise(fit, Oracle(X, y, 0.3, **options))


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("method", DESIGNS)
def test_the_default_chooses_by_shape(method, loss):
    X, y = problem(method, loss)
    fit = riata.solve(X, y, 1e-3, loss=loss, l1_ratio=0)
    assert fit.method == method
    assert_promise(fit, Oracle(X, y, 1e-3, loss=loss, l1_ratio=0))


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "squared_hinge"])
def test_a_path_goes_from_lbfgs_to_dual_ascent(loss):
    X, y = problem("dual", loss)
    options = {"loss": loss, "l1_ratio": 0}
    path = riata.path(X, y, alphas=[10, 1, 1e-3, 3e-4, 1e-4], **options)
    assert path.methods.tolist() == ["lbfgs"] * 2 + ["dual"] * 3
    exact = riata.path(X, y, alphas=path.alphas, solver="lbfgs", tol=1e-8, **options)
    assert (path.objectives - exact.objectives <= path.dual_gaps).all()
    assert path.dual_gaps.max() <= 1e-6 * path.null_objective


@pytest.mark.parametrize("levels", [30, 300], ids=["all features", "the commonest"])
@pytest.mark.parametrize("loss", ["squared", "poisson", "multinomial"])
def test_one_hot_rows_get_a_factor(loss, levels):
    rng, sizes = np.random.default_rng(0), np.array([8] * 18 + [levels] * 2)
    draws = np.where(rng.random((8000, 20)) < 0.6, rng.random((8000, 1)), rng.random((8000, 20)))
    columns = (sizes * draws**3).astype(int) + sizes.cumsum() - sizes
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), np.arange(8001) * 20))
    y, options = response(rng, X, loss), {"loss": loss, "l1_ratio": 0, "solver": "lbfgs"}
    by_rows, by_columns = (riata.solve(each, y, 1e-3, **options) for each in (X, X.tocsc()))
    assert by_rows.n_iter < by_columns.n_iter
    assert abs(by_rows.objective - by_columns.objective) <= 1e-6 * by_rows.null_objective


def test_a_tiny_problem_keeps_its_exact_step_and_an_operator_takes_lbfgs():
    X, y = problem("lbfgs")
    assert riata.solve(X[:100], y[:100], 0.01, **LOGISTIC).method == "cd"
    fit = riata.solve(aslinearoperator(X), y, 0.01, **LOGISTIC)
    assert fit.method == "lbfgs"
    assert_promise(fit, Oracle(X, y, 0.01, **LOGISTIC))


@pytest.mark.parametrize(("mean", "methods"), [(1e7, ["lbfgs", "kernel"]), (1e11, ["cd"])])
def test_the_default_leaves_a_method_that_a_large_mean_defeats(mean, methods):
    X, y = problem("dual")
    shifted = X.toarray()
    shifted[:, 1] += mean
    fit = riata.solve(sparse.csr_array(shifted), y, 1e-3, **LOGISTIC)
    assert fit.method in methods
    assert fit.n_iter < 100
    optimum = Oracle(shifted, y, 1e-3, **LOGISTIC).optimum
    assert fit.objective == pytest.approx(optimum, abs=2e-6 * fit.null_objective)


@pytest.mark.parametrize("method", DESIGNS)
def test_no_tolerance_ends_at_rounding(method):
    X, y = problem(method)
    fit = riata.solve(X, y, 1e-3, solver=method, tol=0, **LOGISTIC)
    assert fit.n_iter < 1000
    assert fit.dual_gap < 1e-12
    assert fit.objective <= Oracle(X, y, 1e-3, **LOGISTIC).optimum + 1e-12


def test_dual_ascent_stays_at_the_answer_once_its_steps_round_to_nothing():
    rng = np.random.default_rng(0)
    X, options = random_matrix(rng, 40, 300), {"loss": "huber", "huber_delta": 0.7, "l1_ratio": 0}
    y = response(rng, X, "huber")
    fit = riata.solve(X, y, 0.1, solver="dual", tol=0, **options)
    assert fit.objective <= Oracle(X, y, 0.1, **options).optimum + 1e-12


@pytest.mark.parametrize("method", DESIGNS)
def test_one_iteration_warns_with_a_true_gap(method):
    X, y = problem(method)
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.solve(X, y, 1e-3, max_iter=1, **LOGISTIC)
    assert_gap_is_a_bound(fit, Oracle(X, y, 1e-3, **LOGISTIC))


@pytest.mark.parametrize("solver", ["lbfgs", "dual"])
def test_a_callback_sees_each_iteration_and_can_stop(solver):
    def callback(n_iter, objective, gap):
        seen.append(n_iter)
        assert objective - gap <= optimum
        return n_iter == 3

    (X, y), seen = problem("dual"), []
    optimum = Oracle(X, y, 1e-3, **LOGISTIC).optimum
    fit = riata.solve(X, y, 1e-3, solver=solver, callback=callback, **LOGISTIC)
    assert (seen, fit.n_iter, fit.stop_reason) == ([1, 2, 3], 3, "callback")


@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("lbfgs", {"l1_ratio": 0.5}),
        ("lbfgs", {"bounds": (0, 1)}),
        ("dual", {"penalty_factor": np.arange(20)}),
        ("kernel", {"penalty_factor": np.arange(20)}),
        ("kernel", {"callback": print}),
    ],
)
def test_a_method_refuses_what_it_cannot_do(solver, options):
    with pytest.raises(ValueError, match=f"solver='{solver}'"):
        riata.solve(*problem("lbfgs"), 0.1, solver=solver, **LOGISTIC | options)


@pytest.mark.parametrize("method", DESIGNS)
def test_threads_change_no_bit(method):
    X, y = problem(method, "multinomial")
    options, alphas = {"loss": "multinomial", "l1_ratio": 0, "solver": method}, [1, 0.1, 0.01] * 2
    expected = [riata.solve(X, y, alpha, n_threads=1, **options).coef for alpha in alphas]
    solver = riata.Solver(X, n_threads=3, **options)
    with ThreadPoolExecutor(3) as pool:
        assert_array_equal([*pool.map(lambda alpha: solver.solve(y, alpha).coef, alphas)], expected)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("solver", L2_SOLVERS)
def test_folds_match_separate_fits(solver, standardize):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, 30, 50)
    y, held_out = response(rng, X, "squared"), np.arange(30) % 3 == np.arange(3)[:, None]
    options, errors = {"l1_ratio": 0, "standardize": standardize}, np.empty(30)
    for test in held_out:
        coef, intercept = Oracle(X[~test], y[~test], 0.5, **options).solution
        errors[test] = (y[test] - X[test] @ coef[0] - intercept) ** 2
    folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]
    cv = riata.cross_validate(X, y, alphas=[5, 0.5], cv=folds, solver=solver, tol=1e-9, **options)
    assert cv.mean_error[1] == pytest.approx(errors.mean(), rel=1e-4)


def exact_df(X, fit, penalties):
    """trace H (H + P)^-1 without the intercepts, for a classifier's fit."""
    shares = fit.predict_proba(X)[:, -len(np.atleast_2d(fit.coef)) :]
    X, q = np.c_[X.toarray() if sparse.issparse(X) else X, np.ones(len(shares))], shares.shape[1]
    curvatures = shares[:, :, None] * (np.eye(q) - shares[:, None, :]) / len(X)
    H = np.block([[X.T * curvatures[:, k, m] @ X for m in range(q)] for k in range(q)])
    penalty = np.diag(np.tile(np.r_[penalties, 0], q) + 1e-10)  # as classes can shift together
    return np.trace(np.linalg.solve(H + penalty, H)) - max(q - 1, 1)


SPECTRA = {
    "dense": lambda rng: random_matrix(rng, 1000, 40),
    "correlated": lambda rng: (
        rng.normal(size=(400, 5)) @ rng.normal(size=(5, 60)) + rng.normal(0, 0.1, (400, 60))
    ),
    "sparse": lambda rng: text(rng, 1500, 100, 8),
    "wide": lambda rng: random_matrix(rng, 90, 100),
}


@pytest.mark.parametrize("n_free", [0, 3])
@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("design", SPECTRA)
def test_df_is_near_the_exact_trace(design, loss, n_free):
    rng = np.random.default_rng(0)
    X = SPECTRA[design](rng)
    y, factors = response(rng, X, loss), 1.0 * (np.arange(X.shape[1]) >= n_free)
    path = riata.path(X, y, alphas=[0.1, 0.01, 1e-3], loss=loss, l1_ratio=0, penalty_factor=factors)
    assert set(path.methods) <= set(L2_SOLVERS)
    expected = [exact_df(X, path[k], alpha * factors) for k, alpha in enumerate(path.alphas)]
    assert_allclose(path.df, expected, rtol=0.1, atol=1.5 + n_free)


def added_share_of_x(layout):
    rng = np.random.default_rng(0)
    if layout == "csr":
        X = text(rng, 6000, 2000, 300)
        size = X.data.nbytes + X.indices.nbytes
    else:
        X = rng.standard_normal((20_000, 300), np.float32)
        size = X.nbytes
    y = X @ rng.standard_normal(X.shape[1], np.float32) > 0
    tracemalloc.start()
    assert riata.solve(X, y, 1e-3, n_threads=1, **LOGISTIC).converged
    return tracemalloc.get_traced_memory()[1] / size


@pytest.mark.parametrize("layout", ["float32", "csr"])
def test_a_fit_adds_less_than_a_quarter_of_x(layout):
    """In a new process, since tracemalloc would miss the blocks kept from earlier fits."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(added_share_of_x, layout).result() < 1 / 4


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
@pytest.mark.parametrize("layout", ["csr", "csc"])
def test_hashed_text_is_fitted_on_the_columns_that_it_uses(layout, loss):
    X, y = problem("dual", loss)
    places = np.sort(np.random.default_rng(1).choice(2**20, X.shape[1], replace=False))
    hashed = sparse.csr_array((X.data, places[X.indices], X.indptr), (len(y), 2**20))
    options = {"loss": loss, "l1_ratio": 0}
    fit = riata.solve(hashed.asformat(layout), y, 1e-3, **options)
    oracle, used = Oracle(X, y, 1e-3, **options), fit.coef[..., places]
    assert fit.method in L2_SOLVERS
    assert np.count_nonzero(fit.coef) == np.count_nonzero(used)
    assert oracle.objective(used, fit.intercept) <= oracle.optimum + 1e-6 * oracle.null_objective


@pytest.mark.parametrize("solver", L2_SOLVERS)
def test_a_form_uses_the_method_for_its_l2_fits_or_refuses_it_by_name(solver):
    X = np.random.default_rng(0).normal(size=(50, 5))
    y = np.sin(9 * X[:, 1]) + X[:, 0] > 0
    options = {"loss": "logistic", "solver": solver}
    ball, plain = (
        riata.solve_constrained(X, y, 0.3, norm=2, **own) for own in (options, {"loss": "logistic"})
    )
    assert_allclose(ball.coef, plain.coef, atol=3e-3)
    assert riata.path(X, y, penalty="bridge", q=1.5, alphas=3, eps=0.5, **options).converged.all()
    with pytest.raises(ValueError, match=f"penalty='mcp' does not support solver='{solver}'"):
        riata.solve_penalized(X, y, 0.1, penalty="mcp", **options)
    with pytest.raises(ValueError, match=f"norm=1 does not support solver='{solver}'"):
        riata.solve_constrained(X, y, 0.3, **options)
