"""The sparse-group lasso against the oracle. test_prox.py has its proximal point."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import Oracle
from problems import SHAPES, random_model, solvers_for
from promise import assert_promise, check_short_fits
from scipy.sparse.linalg import aslinearoperator

import riata

each = pytest.mark.parametrize
rng = np.random.default_rng(0)
X = rng.normal(size=(150, 40))
y = X[:, [0, 1, 9]] @ [2, -1, 1.5] + rng.normal(size=150)
SPARSE = {"feature_groups": np.arange(40) // 8, "within_groups": 0.7}
each_model = each(
    ("loss", "blocks"),
    [
        *((loss, "groups") for loss in ("squared", "huber", "logistic", "tweedie", "multinomial")),
        ("squared", "groups and tasks"),
        ("multinomial", "tasks"),
    ],
)


def sparse_model(shape, seed, loss, blocks, within):
    case = random_model(shape, seed, loss, blocks)
    return case._replace(options=case.options | {"within_groups": within})


@each_model
@each("shape", SHAPES)
@each(("seed", "within"), list(enumerate([0.05, 0.5, 1 - 1e-6, 1])))
def test_every_solver_keeps_the_promise_and_bounds_short_fits(loss, blocks, shape, seed, within):
    X, y, alpha, options = case = sparse_model(shape, seed, loss, blocks, within)
    oracle = case.oracle()
    for solver in solvers_for(options):
        assert_promise(riata.solve(X, y, alpha, solver=solver, **options), oracle)
    check_short_fits(case, oracle)


@each_model
@each("shape", ["tall", "wide"])
def test_a_path_starts_where_the_first_group_enters(loss, blocks, shape):
    case = sparse_model(shape, 4, loss, blocks, 0.6)
    options = {k: v for k, v in case.options.items() if k != "penalty_factor"}
    X, y, _, options = case = case._replace(options=options)
    path = riata.path(X, y, alphas=12, eps=0.1, **options)
    for i in (0, 5, 11):
        assert_promise(path[i], case.oracle(path.alphas[i]))
    assert len(path[0].support) == 0
    assert len(riata.solve(X, y, 0.999 * path.alphas[0], tol=1e-8, **options).support) > 0


def test_screening_on_a_wide_path_loses_no_group():
    wide = np.c_[X, np.random.default_rng(1).normal(size=(150, 2000))]
    options = {"feature_groups": np.arange(2040) // 8, "within_groups": 0.9}
    for fit in riata.path(wide, y, alphas=30, eps=0.05, **options):
        oracle = Oracle(wide, y, fit.alpha, **options)
        assert np.all(oracle.violations(fit.coef, fit.intercept) <= 0.02 * oracle.l1)


@each("wrap", [np.asarray, aslinearoperator, lambda X: da.from_array(X, (50, 40))])
def test_a_chosen_group_has_zeros(wrap):
    fit = riata.solve(wrap(X), y, 0.4, **SPARSE)
    assert fit.support.tolist() == [0, 1, 9]
    assert_promise(fit, Oracle(X, y, 0.4, **SPARSE))


@each("unit", [1e-100, 1e100])
def test_units(unit):
    plain, path = (riata.path(X / c, y, alphas=5, eps=0.02, **SPARSE) for c in (1, unit))
    assert_allclose(path.coefs.toarray() / unit, plain.coefs.toarray(), atol=1e-3)


def test_degrees_of_freedom_are_the_divergence_of_the_fit():
    fit = (path := riata.path(X, y, alphas=[0.05], **SPARSE))[0]
    groups, w = SPARSE["feature_groups"][fit.support], fit.coef[fit.support]
    same, H = np.equal.outer(groups, groups), np.cov(X[:, fit.support].T, bias=True)
    norms = np.sqrt(same @ w**2)
    bend = 0.05 * 0.3 * np.sqrt(8) * (np.eye(len(w)) - same * np.outer(w, w) / norms**2) / norms
    assert path.df[0] == pytest.approx(np.trace(np.linalg.solve(H + bend, H)), rel=0.1)


def test_cross_validation_and_relaxing():
    cv = riata.cross_validate(X, y, alphas=15, relax=0, tol=1e-8, **SPARSE)
    fit = cv.best_1se
    assert fit.support.tolist() == [0, 1, 9]
    design = np.c_[X[:, fit.support], np.ones(150)]
    assert_allclose(fit.predict(X), design @ np.linalg.lstsq(design, y)[0], atol=1e-4)


@each(
    "call",
    [
        lambda: riata.solve(X, y, 0.1, within_groups=0.5),
        lambda: riata.solve(X, y, 0.1, **SPARSE | {"within_groups": 1.5}),
        lambda: riata.solve_constrained(X, y, 1, **SPARSE),
        lambda: riata.solve_penalized(X, y, 0.1, penalty="mcp", **SPARSE),
        lambda: riata.path(X, y, penalty="adaptive", **SPARSE),
    ],
)
def test_refusals(call):
    with pytest.raises(ValueError, match="within_groups"):
        call()


def test_the_estimators_take_it():
    assert_allclose(
        riata.GLMRegressor(0.4, **SPARSE).fit(X, y).coef_, riata.solve(X, y, 0.4, **SPARSE).coef
    )
    logistic = riata.solve(X, y > 0, 0.05, loss="logistic", **SPARSE)
    assert_allclose(
        riata.GLMClassifier(0.05, **SPARSE).fit(X, y > 0).coef_[0], logistic.coef, atol=1e-3
    )
