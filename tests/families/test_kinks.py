"""The quantile and hinge losses, against linear programmes."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracle import KINKED, Oracle
from problems import random_model, solvers_for
from promise import assert_gap_is_a_bound, assert_promise, check_short_fits
from scipy import optimize, sparse
from scipy.sparse.linalg import aslinearoperator

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 10))
y = X[:, :3] @ [2, -1, 1] + rng.standard_t(3, 120)
TARGETS = {"quantile": y, "hinge": y > 1}
QUANTILE = {"loss": "quantile"}

each_loss = pytest.mark.parametrize("loss", KINKED)


@each_loss
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("shape", "blocks"),
    [
        *[("tall", blocks) for blocks in ("", "groups", "tasks", "groups and tasks")],
        *[("wide", blocks) for blocks in ("", "groups")],
        ("short rows", ""),
    ],
)
def test_every_solver_keeps_the_promise_and_bounds_short_fits(loss, shape, blocks, seed):
    X, y, alpha, options = case = random_model(shape, seed, loss, blocks)
    oracle = case.oracle()
    for solver in solvers_for(options):
        assert_promise(riata.solve(X, y, alpha, solver=solver, **options), oracle)
    check_short_fits(case, oracle)


@each_loss
@pytest.mark.parametrize("seed", range(3))
def test_an_l2_penalty_alone(loss, seed):
    case = random_model("tall", seed, loss)
    options = {k: v for k, v in case.options.items() if k not in ("bounds", "penalty_factor")}
    case = case._replace(options=options | {"l1_ratio": 0})
    oracle = case.oracle()
    for solver in ("auto", "dual"):
        assert_promise(riata.solve(*case[:3], solver=solver, **case.options), oracle)
    check_short_fits(case, oracle)


@each_loss
def test_a_wide_sparse_x_goes_to_dual_ascent(loss):
    wide = sparse.random_array((300, 4000), density=0.05, format="csr", rng=0)
    target, options = np.resize(TARGETS[loss], 300), {"loss": loss, "l1_ratio": 0}
    fit, other = (riata.solve(wide, target, 0.1, solver=s, **options) for s in ("auto", "cd"))
    assert fit.method == "dual"
    assert fit.objective == pytest.approx(other.objective, abs=1e-6 * fit.null_objective)


@pytest.mark.parametrize("solver", ["cd", "dual"])
def test_the_degrees_of_freedom_of_ridge_count_the_rows_on_the_kink(solver):
    path = riata.path(X, y, alphas=[0.2, 0.1], l1_ratio=0, solver=solver, tol=1e-8, **QUANTILE)
    on_kink = np.count_nonzero(np.abs(y - path[1].predict(X)) < 1e-6)
    assert path.df[1] == pytest.approx(on_kink - 1, abs=0.5)


@each_loss
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_a_path_keeps_the_promise(loss, shape):
    X, y, _, options = case = random_model(shape, 4, loss)
    path = riata.path(X, y, alphas=20, eps=0.02, **options)
    assert path.converged.all()
    for i in (0, 9, 19):
        assert_promise(path[i], case.oracle(path.alphas[i]))


@each_loss
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_cross_validation_scores_the_held_out_loss(loss, l1_ratio):
    options, target = {"loss": loss, "l1_ratio": l1_ratio}, TARGETS[loss]
    train, test = np.arange(80), np.arange(80, 120)
    cv = riata.cross_validate(X, target, alphas=8, cv=[(train, test), (test, train)], **options)
    assert_promise(cv.best, Oracle(X, target, cv.best.alpha, **options))
    assert cv.best.alpha < cv.alphas[0]


@each_loss
@pytest.mark.parametrize("kind", [np.asarray, aslinearoperator])
@pytest.mark.parametrize("alpha", [0, 0.03])
def test_any_start_leads_to_the_optimum(loss, kind, alpha):
    start = np.random.default_rng(1).normal(size=10)
    fit = riata.solve(kind(X), TARGETS[loss], alpha, loss=loss, coef_init=start)
    assert_promise(fit, Oracle(X, TARGETS[loss], alpha, loss=loss))


@each_loss
def test_a_callback_sees_true_gaps(loss):
    seen, oracle = [], Oracle(X, TARGETS[loss], 0.02, loss=loss)
    riata.solve(X, TARGETS[loss], 0.02, loss=loss, callback=lambda *state: seen.append(state))
    assert seen
    assert all(objective - gap <= oracle.optimum + 1e-12 for _, objective, gap in seen)


@each_loss
def test_relax_refits_the_support(loss):
    fit = riata.solve(X, TARGETS[loss], 0.1, loss=loss)
    oracle = Oracle(X[:, fit.support], TARGETS[loss], 0, loss=loss)
    assert riata.relax(fit, X, TARGETS[loss]).objective == pytest.approx(oracle.optimum, abs=1e-5)


@each_loss
def test_mcp_ends_at_the_weighted_lasso_of_its_own_weights(loss):
    fit = riata.solve_penalized(X, TARGETS[loss], 0.08, penalty="mcp", gamma=5, loss=loss)
    factor = np.maximum(1 - np.abs(fit.coef) / (5 * 0.08), 0)
    oracle = Oracle(X, TARGETS[loss], 0.08, loss=loss, penalty_factor=factor)
    assert oracle.objective(fit.coef, fit.intercept) <= oracle.optimum + 1e-5


@each_loss
@pytest.mark.parametrize("options", [{"penalty": "scad"}, {"q": 0.5}, {"q": 1.5}], ids=str)
def test_other_penalties_converge(loss, options):
    fit = riata.solve_penalized(
        X, TARGETS[loss], 0.05, loss=loss, **{"penalty": "bridge"} | options
    )
    assert fit.converged
    assert fit.objective < fit.null_objective
    assert {0, 2} <= set(fit.support)


def test_the_quantile_is_the_share_of_y_under_the_fit():
    shares = np.array([0.1, 0.5, 0.9])
    fit = riata.solve(X, np.c_[y, y, y], 0.05, quantile=shares, **QUANTILE)
    rest = y[:, None] - fit.predict(X)
    assert_allclose(fit.quantile, shares)
    assert ((rest < -1e-4).mean(axis=0) <= shares).all()
    assert ((rest < 1e-4).mean(axis=0) >= shares).all()


def test_alpha_max_is_where_the_first_feature_enters():
    largest = riata.alpha_max(X, y, quantile=0.71, **QUANTILE)
    assert len(riata.solve(X, y, largest, quantile=0.71, **QUANTILE).support) == 0
    assert len(riata.solve(X, y, 0.99 * largest, quantile=0.71, tol=1e-8, **QUANTILE).support) > 0


@pytest.mark.parametrize(("loss", "target"), [("hinge", y > 3), ("quantile", np.round(y / 4))])
def test_ties_bring_in_no_feature_that_does_not_help(loss, target):
    path = riata.path(X, target, loss=loss, alphas=np.geomspace(0.2, 0.01, 12))
    optima = np.array([Oracle(X, target, alpha, loss=loss).optimum for alpha in path.alphas])
    is_null = optima > path.null_objective * (1 - 1e-9)
    assert 0 < is_null.sum() < 12
    assert [len(fit.support) == 0 for fit in path] == is_null.tolist()


@pytest.mark.parametrize(("loss", "target"), [("hinge", y > 3), ("quantile", np.round(y / 4))])
def test_alpha_max_is_tight_with_ties(loss, target):
    largest = riata.alpha_max(X, target, loss=loss)
    above, below = (Oracle(X, target, share * largest, loss=loss) for share in (1, 0.89))
    assert above.optimum == pytest.approx(above.null_objective, rel=1e-7)
    assert below.optimum < (1 - 1e-7) * below.null_objective


@each_loss
@pytest.mark.parametrize("multi_task", [False, True])
def test_a_wide_dense_x_far_from_zero_goes_to_dual_ascent(loss, multi_task):
    wide, target = 50 + np.random.default_rng(3).normal(size=(40, 300)), TARGETS[loss][:80]
    options = {"loss": loss, "l1_ratio": 0, "multi_task": multi_task}
    target = target.reshape(40, 2) if multi_task else target[:40]
    fit, other = (riata.solve(wide, target, 1, solver=s, **options) for s in ("auto", "cd"))
    assert fit.method == "dual"
    assert_allclose(fit.predict_linear(wide), other.predict_linear(wide), atol=0.01)


@each_loss
def test_a_tall_x_with_rare_columns_keeps_the_promise(loss):
    """It is tall enough for a sample of its rows to make the Gram matrix."""
    rng = np.random.default_rng(2)
    tall = np.c_[rng.lognormal(size=(700, 24)), rng.random((700, 6)) < 0.01]
    target = tall @ rng.normal(size=30) + 3 * rng.normal(size=700)
    target = target > np.median(target) if loss == "hinge" else target
    assert_promise(
        riata.solve(tall, target, 1e-3, loss=loss), Oracle(tall, target, 1e-3, loss=loss)
    )


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e7)])
def test_the_units_of_y_do_not_matter(scale, shift):
    fit, plain = (riata.solve(X, each, 0.03, **QUANTILE) for each in (scale * y + shift, y))
    assert_allclose(fit.coef / scale, plain.coef, atol=1e-3)


@each_loss
def test_unscaled_columns_with_heavy_tails_converge(loss):
    money = np.round(np.exp(16 + 2.5 * X[:, :1] + X))
    fit = riata.solve(money, TARGETS[loss], 1e-4, loss=loss)
    rival = riata.solve(money / 1e7, TARGETS[loss], 1e-11, loss=loss)
    assert fit.stop_reason == "converged"
    assert fit.objective == pytest.approx(rival.objective, abs=2e-6 * fit.null_objective)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_separable_classes_in_large_units_get_the_widest_margin(loss):
    labels = X[:, 0] + X[:, 1] > 0
    fit = riata.solve(1e5 * X, labels, 0.01, loss=loss, l1_ratio=0)
    signed = np.where(labels, 1, -1)[:, None] * np.c_[X, np.ones(120)]
    margins = optimize.LinearConstraint(signed, lb=1)
    widest = optimize.minimize(lambda w: w[:-1] @ w[:-1], np.ones(11), constraints=margins).x[:-1]
    assert np.linalg.norm(1e5 * fit.coef - widest) < 0.1 * np.linalg.norm(widest)


def test_the_size_of_an_outlier_does_not_matter():
    near, far = (np.where(np.arange(120) < 6, size, y) for size in (1e2, 1e8))
    fits = [riata.solve(X, each, 0.03, **QUANTILE) for each in (near, far)]
    assert_allclose(fits[0].coef, fits[1].coef, atol=1e-3)


@pytest.mark.parametrize("target", [np.full(120, 3.0), X[:, 0], 1.0 * (y > 4)])
@pytest.mark.parametrize("alpha", [0, 0.01])
def test_many_rows_on_their_kinks(target, alpha):
    assert_promise(riata.solve(X, target, alpha, **QUANTILE), Oracle(X, target, alpha, **QUANTILE))


def test_a_tolerance_that_rounding_forbids_leaves_a_true_gap():
    with warnings.catch_warnings(action="ignore", category=riata.ConvergenceWarning):
        fit = riata.solve(X, y, 0.01, tol=1e-16, **QUANTILE)
    assert fit.objective - Oracle(X, y, 0.01, **QUANTILE).optimum <= fit.dual_gap < 1e-10
    assert_gap_is_a_bound(
        riata.solve(X, y, 0.01, tol=1e-9, **QUANTILE), Oracle(X, y, 0.01, **QUANTILE), 1e-9
    )


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (riata.solve, {"quantile": 0}, "greater than 0 and less than 1"),
        (riata.solve, {"quantile": 1}, "greater than 0 and less than 1"),
        (riata.solve, {"quantile": 0.5, "loss": "huber"}, "quantile is for loss='quantile'"),
        (riata.solve, {"solver": "lbfgs", "l1_ratio": 0}, "needs a smooth loss"),
        (riata.solve, {"solver": "kernel", "l1_ratio": 0}, "needs a smooth loss"),
        (riata.solve_stochastic, {}, "need a smooth loss"),
    ],
)
def test_refusals(function, options, message):
    with pytest.raises(ValueError, match=message):
        function(X, y, 0.1, **QUANTILE | options)
