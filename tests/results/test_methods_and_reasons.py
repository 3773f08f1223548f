"""What a result says of how it was made and why it ended, and `solver=` as the way to choose."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracle import Oracle
from problems import L2_SOLVERS, RIDGE_SOLVERS, random_matrix, random_signal
from promise import assert_gap_is_a_bound, assert_promise
from saved_results import FOLDER
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

import riata
from riata._engine.tasks import METHODS

each = pytest.mark.parametrize


def problem(n, p):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, n, p, 0.7)
    return X, random_signal(rng, X, 3)


X, Y = problem(60, 10)
y = Y[:, 0]


def options_for(method):
    return {"solver": method, "l1_ratio": 0 if method in RIDGE_SOLVERS + L2_SOLVERS else 0.7}


@each("layout", [np.array, sparse.csc_array, sparse.csr_array])
@each("shape", [(60, 10), (20, 50)])
@each("method", METHODS)
def test_each_method_can_be_asked_for(method, shape, layout):
    (X, Y), options = problem(*shape), options_for(method)
    oracle = Oracle(X, Y[:, 0], 0.05, l1_ratio=options["l1_ratio"])
    fit = riata.solve(layout(X), Y[:, 0], 0.05, **options)
    assert (fit.method, fit.stop_reason) == (method, "converged")
    assert type(fit.method) is type(fit.stop_reason) is str
    assert_promise(fit, oracle)

    path = riata.path(layout(X), Y[:, 0], alphas=[0.5, 0.05], **options)
    assert path.methods.tolist() == [method] * 2
    assert path.stop_reasons.tolist() == ["converged"] * 2
    assert_promise(path[1], oracle)
    cv = riata.cross_validate(layout(X), Y[:, 0], alphas=[0.5, 0.05], cv=3, **options)
    assert cv.best.method == method


@each("method", METHODS)
def test_each_target_has_a_method_and_a_reason(method):
    fit = riata.solve(X, Y, 0.05, **options_for(method))
    path = riata.path(X, Y, alphas=4, **options_for(method))
    assert path.methods.shape == path.stop_reasons.shape == path.converged.shape
    for result in (fit, path[2]):
        assert result.method.tolist() == [method] * 3
        assert result.stop_reason.tolist() == ["converged"] * 3


@each("method", ["cd", "gram", "fista", "ista"])
def test_a_solver_keeps_to_its_method_however_often_it_is_called(method):
    solver = riata.Solver(X, solver=method)
    assert {solver.solve(y, 0.05).method for _ in range(5)} == {method}
    assert set(solver.solve(np.tile(Y, 10), 0.05).method) == {method}


@each(
    ("X", "options", "method"),
    [
        (problem(600, 10)[0], {}, "gram"),
        (problem(60, 2000)[0], {}, "cd"),
        (X, {"loss": "huber"}, "cd"),
        (X, {"l1_ratio": 0}, "cholesky"),
        (aslinearoperator(X), {}, "fista"),
        (aslinearoperator(X), {"l1_ratio": 0}, "cg"),
    ],
)
def test_auto_names_its_choice(X, options, method):
    assert riata.solve(X, np.resize(y, X.shape[0]), 0.1, **options).method == method


def test_a_path_down_to_zero_ends_by_linear_algebra():
    assert riata.path(X, y, alphas=[0.1, 0], solver="cd").methods.tolist() == ["cd", "cholesky"]


RIDGE_MISFITS = [
    {"l1_ratio": 0.5},
    {"loss": "huber"},
    {"bounds": (0, 1)},
    {"callback": lambda *_: None},
]


@each(
    ("X", "method", "options"),
    [
        *((X, method, options) for method in RIDGE_SOLVERS for options in RIDGE_MISFITS),
        *((aslinearoperator(X), method, {}) for method in ("cd", "gram", "cholesky", "svd")),
        (X, "gram", {"loss": "huber"}),
        (np.tile(X, 500), "gram", {}),
    ],
)
def test_an_unsuitable_method_is_refused_by_name(X, method, options):
    with pytest.raises(ValueError, match=f"solver='{method}'"):
        riata.solve(X, y, 0.1, **options_for(method) | options)


@each("method", ["cd", "gram", "fista", "ista", "cg"])
def test_max_iter(method):
    options = options_for(method)
    with pytest.warns(riata.ConvergenceWarning, match=r"Raise max_iter \(now 1\)"):
        fit = riata.solve(X, y, 1e-3, max_iter=1, **options)
    assert (fit.method, fit.stop_reason) == (method, "max_iter")
    assert_gap_is_a_bound(fit, Oracle(X, y, 1e-3, l1_ratio=options["l1_ratio"]))


def test_a_callback_is_a_reason_without_a_warning():
    assert (
        riata.solve(X, y, 1e-3, solver="ista", callback=lambda *_: True).stop_reason == "callback"
    )


def test_no_minimiser():
    with pytest.warns(riata.ConvergenceWarning, match="No minimiser exists"):
        fit = riata.solve(X, X[:, 0] > 0.3, 0, loss="logistic")
    assert (fit.stop_reason, fit.converged) == ("no_minimiser", False)


def test_rounding():
    with pytest.warns(riata.ConvergenceWarning, match="Rounding errors"):
        fit = riata.solve(np.c_[X, X[:, 0] + 1e-11 * y], y, 1e-14, tol=1e-14)
    assert fit.stop_reason == "rounding"


def test_stalled():
    """Rounding decides which of these fits stall, but most do."""
    wild, labels, stalls = X.copy(), Y.argmax(axis=1), []
    options = {"loss": "multinomial", "l1_ratio": 0, "solver": "fista", "max_iter": 4000}
    for size in 1e21, 1e22, 1e23, 1e24:
        wild[range(3), range(3)] = size, -0.3 * size, 0.6 * size
        with pytest.warns(riata.ConvergenceWarning) as caught:
            stalls.append(riata.solve(wild, labels, 0.002, **options).stop_reason == "stalled")
        assert stalls[-1] == ("stopped making progress" in str(caught[0].message))
    assert any(stalls)


def test_only_the_fits_that_fall_short_have_another_reason():
    short = {"solver": "ista", "max_iter": 2}
    with pytest.warns(riata.ConvergenceWarning, match="1 of 2 fits"):
        path = riata.path(X, y, alphas=[1e3, 1e-3], **short)
    with pytest.warns(riata.ConvergenceWarning, match="1 of 2 fits"):
        fit = riata.solve(X, np.c_[0 * y, y], 1e-3, **short)
    assert path.stop_reasons.tolist() == fit.stop_reason.tolist() == ["converged", "max_iter"]
    assert path[1].stop_reason == "max_iter"


@each(
    ("call", "methods"),
    [
        (lambda: riata.solve_constrained(X, y, 0.5, solver="fista"), ["fista"]),
        (lambda: riata.solve_penalized(X, y, 0.1, penalty="mcp"), METHODS),
        (lambda: riata.solve_penalized(X, y, 0.1, penalty="adaptive"), METHODS),
        (lambda: riata.relax(riata.solve(X, y, 0.1), X, y), METHODS),
        (lambda: riata.solve_gram(X.T @ X / 60, y @ X / 60, 0.1), ["gram"]),
        (lambda: riata.best_subset(X, y, 2), ["branch_and_bound"]),
    ],
)
def test_the_other_forms_report_too(call, methods):
    fit = call()
    assert fit.method in methods
    assert fit.stop_reason == "converged"


def test_a_stochastic_fit_has_its_own_method():
    with pytest.warns(riata.ConvergenceWarning, match="max_iter"):
        fit = riata.solve_stochastic(X, y, 0.1, max_iter=1)
    assert (fit.method, fit.stop_reason) == ("stochastic", "max_iter")


def saved_copy(result):
    stream = io.BytesIO()
    result.save(stream)
    return riata.load(io.BytesIO(stream.getvalue()))


@each("target", [y, Y])
@each("copy", [saved_copy, lambda result: pickle.loads(pickle.dumps(result))])
def test_they_are_saved(copy, target):
    with pytest.warns(riata.ConvergenceWarning):
        path = riata.path(X, target, alphas=[1e3, 1e-3], solver="ista", max_iter=2)
    assert_array_equal(copy(path).methods, path.methods, strict=True)
    assert_array_equal(copy(path).stop_reasons, path.stop_reasons, strict=True)
    assert_array_equal(copy(path[1]).method, path[1].method, strict=True)
    assert_array_equal(copy(path[1]).stop_reason, path[1].stop_reason, strict=True)


@each("suffix", [".npz", ".pickle"])
def test_released_files_have_none(suffix):
    files = [FOLDER / "v1" / f"{name}{suffix}" for name in ("fit", "path")]
    fit, path = (riata.load(f) if suffix == ".npz" else pickle.loads(f.read_bytes()) for f in files)
    assert fit.method is fit.stop_reason is path.methods is path.stop_reasons is None
    assert path[0].method is path[0].stop_reason is None
