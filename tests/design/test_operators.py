"""Linear operators: the same promise as a matrix, from products alone."""

import threading
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import LOSSES, Oracle
from problems import random_case, random_matrix, random_model, random_signal
from promise import assert_gap_is_a_bound, assert_promise
from scipy import fft
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import riata


class Products:
    """Has only what is required, counts its calls, and is as careless as an operator may be."""

    def __init__(self, X):
        self.X = X.astype(float) if isinstance(X, np.ndarray) else X.toarray().astype(float)
        self.shape, self.calls, self.threads = X.shape, 0, set()
        self.buffer = np.empty(max(X.shape))

    def product(self, matrix, vector):
        self.calls += 1
        self.threads.add(threading.get_ident())
        result = np.matmul(matrix, vector, out=self.buffer[: len(matrix)])
        vector[:] = np.nan
        return result

    def matvec(self, w):
        return self.product(self.X, w)

    def rmatvec(self, r):
        return self.product(self.X.T, r)


def plain(n=40, p=60):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, n, p)
    return X, random_signal(rng, X)[:, 0]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_the_promise_holds_under_any_options(shape, seed):
    X, y, alpha, options = case = random_case(shape, seed)
    oracle = case.oracle()
    assert_promise(riata.solve(Products(X), y, alpha, **options), oracle)
    with pytest.warns(riata.ConvergenceWarning):
        short = riata.solve(Products(X), y, alpha, solver="ista", max_iter=2, tol=1e-13, **options)
    assert_gap_is_a_bound(short, oracle, 1e-13)


@pytest.mark.parametrize("blocks", ["", "groups and tasks"])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss(loss, blocks):
    X, y, alpha, options = case = random_model("tall", 1, loss, blocks)
    assert_promise(riata.solve(Products(X), y, alpha, **options), case.oracle())


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"l1_ratio": 0.0}])
def test_paths_folds_and_predictions_match_the_matrix(options):
    X, y = plain()
    options = options | {"alphas": np.geomspace(1, 0.05, 6), "tol": 1e-8, "cv": 3}
    expected = riata.cross_validate(X, y, **options)
    found = riata.cross_validate(Products(X), y, **options)
    np.testing.assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-3)
    np.testing.assert_allclose(found.path.predict(Products(X)), expected.path.predict(X), atol=1e-3)
    np.testing.assert_allclose(found.best.predict(aslinearoperator(X)), found.best.predict(X))


def test_grids_and_least_squares_match_the_matrix():
    X, y = plain()
    np.testing.assert_allclose(
        riata.path(Products(X), y, alphas=5).alphas, riata.path(X, y, alphas=5).alphas
    )
    assert riata.path(Products(X), y, alphas=5, l1_ratio=0).converged.all()
    least = riata.solve(Products(X), y, 0, fit_intercept=False, tol=1e-12)
    np.testing.assert_allclose(least.coef, np.linalg.pinv(X) @ y, atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_columns_of_any_length(fit_intercept):
    X, y = plain()
    X[:, :6] *= [0, 1e-6, 1e-3, 1e3, 1e6, 0]
    X[:, 5] = 3
    fit = riata.solve(Products(X), y, 0.1, fit_intercept=fit_intercept)
    exact = riata.solve(X, y, 0.1, fit_intercept=fit_intercept, tol=1e-10)
    assert fit.objective == pytest.approx(exact.objective, abs=2e-6 * fit.null_objective)
    assert fit.n_iter < 3000


def test_a_float32_operator():
    X, y = plain()
    single = X.astype(np.float32)
    operator = LinearOperator(
        X.shape, lambda w: single @ w.astype("f4"), lambda r: r.astype("f4") @ single, dtype="f4"
    )
    oracle, fit = Oracle(single, y, 0.1), riata.solve(operator, y, 0.1)
    assert oracle.objective(fit.coef, fit.intercept) < oracle.optimum + 1e-5


def test_the_matrix_is_never_formed():
    p, rng, calls = 2**14, np.random.default_rng(0), []
    kept = rng.permutation(p)[: p // 3]

    def adjoint(r):
        calls.append(None)
        return fft.idct(np.bincount(kept, r, p), norm="ortho")

    def forward(w):
        calls.append(None)
        return fft.dct(w, norm="ortho")[kept]

    X = LinearOperator((len(kept), p), forward, adjoint, dtype=float)
    truth = (rng.random(p) < 0.02) * 1.0
    tracemalloc.start()
    cv = riata.cross_validate(X, X @ truth, alphas=3, eps=0.02, cv=2)
    cv.path.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 250 * 8 * p
    assert len(calls) < 2000
    np.testing.assert_array_equal(cv.best.coef > 0.5, truth)


def test_the_operator_is_called_only_from_the_callers_thread():
    X, y = plain(300, 400)
    operator = Products(X)
    riata.cross_validate(operator, y, alphas=2, eps=0.5, n_threads=4)
    assert operator.threads == {threading.get_ident()}


@pytest.mark.parametrize("call", [1, 2, 5, 20])
@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_in_the_operator_reaches_the_caller(kind, call):
    class Failing(Products):
        def product(self, matrix, vector):
            if self.calls + 1 == call:
                raise kind("from the operator")
            return super().product(matrix, vector)

    X, y = plain()
    with pytest.raises(kind, match="from the operator"):
        riata.solve(Failing(X), y, 0.01)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rmatvec": lambda r: 1.001 * np.cumsum(r[::-1])[::-1]}, "not the adjoint"),
        ({"rmatvec": np.cumsum}, "not the adjoint"),
        ({"matvec": lambda w: np.cumsum(w) + 1}, "not linear"),
        ({"rmatvec": None}, "no rmatvec"),
        ({"shape": (5,)}, "2-D"),
        ({"matvec": lambda w: w[1:]}, "matvec must return 5 values"),
        ({"matvec": lambda w: w * np.nan}, "matvec returned NaN"),
        ({"matvec": np.fft.fft}, "Complex"),
    ],
)
def test_a_faulty_operator_is_refused(changes, message):
    sound = {"shape": (5, 5), "matvec": np.cumsum, "rmatvec": lambda r: np.cumsum(r[::-1])[::-1]}
    assert riata.solve(SimpleNamespace(**sound), np.arange(5), 0.1).converged
    with pytest.raises((ValueError, TypeError), match=message):
        riata.solve(SimpleNamespace(**sound | changes), np.arange(5), 0.1)


def test_what_products_cannot_do_is_refused():
    X, y = plain()
    with pytest.raises(TypeError, match="no adjoint"):
        riata.solve(LinearOperator(X.shape, X.__matmul__), y, 0.1)
    with pytest.raises(ValueError, match="solver='cd'"):
        riata.solve(Products(X), y, 0.1, solver="cd")
    X[:, 7] += 1e8
    with pytest.raises(ValueError, match=r"column 7 .* centre it"):
        riata.solve(Products(X), y, 0.1)
