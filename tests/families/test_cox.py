"""The Cox model, against its definition."""

import io
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from promise import assert_gap_is_a_bound, assert_promise, check_short_fits
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from survival import CoxOracle, concordance, random_problem, random_survival

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 5))
STOP = np.ceil(8 * rng.exponential(np.exp(X[:, 1] - X[:, 0])))
Y = np.c_[STOP, rng.random(90) < 0.7]
LATE = np.c_[np.floor(STOP * rng.random(90) / 2), Y]
ROWS = {
    "sample_weight": rng.integers(4, size=90) / 2,
    "offset": rng.normal(size=90),
    "strata": rng.choice(["a", "b"], 90),
}
COX = {"loss": "cox"}
TIGHT = {"loss": "cox", "tol": 1e-10}
FOLDS = np.arange(90) % 3


def some(rows):
    return {name: values[rows] for name, values in ROWS.items()}


@pytest.mark.parametrize(
    ("shape", "seed"),
    [(shape, seed) for shape in ("tall", "wide") for seed in range(12)]
    + [(shape, seed) for shape in ("large", "short rows") for seed in range(2)],
)
def test_mixed_options_and_short_fits(shape, seed):
    X, y, alpha, options = case = random_problem(shape, seed)
    oracle = CoxOracle(X, y, alpha, **options)
    assert_promise(riata.solve(X, y, alpha, **options), oracle)
    assert_promise(riata.path(X, y, alphas=alpha * np.r_[4, 2, 1], **options)[-1], oracle)
    check_short_fits(case, oracle)


@pytest.mark.parametrize("y", [Y, LATE], ids=["plain", "late"])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_no_penalty(y, ties):
    options = ROWS | {"loss": "cox", "ties": ties}
    oracle = CoxOracle(X, y, 0, **options)
    assert_allclose(riata.solve(X, y, 0, **options).coef, oracle.solution[0][0], atol=1e-4)
    check_short_fits((X, y, 0, options), oracle)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_fit_by_hand(ties):
    """With r = exp(w), the likelihood is r / (2 r + 2) times 1 / (2 r + 2), or 1 / 1.5 (r + 1)."""
    y, x = [[1, 1], [1, 1], [2, 0], [2, 0]], [[1], [0], [1], [0]]
    fit = riata.solve(x, y, 0, loss="cox", ties=ties)
    assert fit.coef == pytest.approx(0, abs=1e-9)
    assert fit.objective == pytest.approx(np.log(2 * (3 if ties == "efron" else 2)) / 4)
    hazard = 1 / 4 + 1 / (3 if ties == "efron" else 4)
    assert_allclose(fit.predict_survival([[0]], [0, 1, 9]), np.exp([[0, -hazard, -hazard]]))


def test_splitting_a_row_in_time_changes_nothing():
    early, late = np.c_[0 * STOP, STOP / 2, 0 * STOP], np.c_[STOP / 2, Y]
    split = riata.solve(np.r_[X, X], np.r_[early, late], 0.01, **TIGHT)
    assert_allclose(split.coef, riata.solve(X, Y, 0.02, **TIGHT).coef, atol=1e-8)


def test_every_form_of_y():
    expected = riata.solve(X, Y, 0.02, **COX).coef
    named = {"time": STOP, "status": Y[:, 1] == 1}
    record = np.array(list(zip(named["status"], STOP, strict=True)), [("e", "?"), ("t", "f8")])
    for y in (Y.tolist(), pd.DataFrame(named), pl.DataFrame(named), record, np.c_[0 * STOP, Y]):
        assert_array_equal(riata.solve(X, y, 0.02, **COX).coef, expected)


@pytest.mark.parametrize("kind", [aslinearoperator, lambda X: da.from_array(X, (40, 5))])
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_other_kinds_of_x(kind, l1_ratio):
    options = ROWS | {"loss": "cox", "l1_ratio": l1_ratio}
    fit = riata.solve(kind(X), LATE, 0.02, **options)
    assert_promise(fit, CoxOracle(X, LATE, 0.02, **options))


def test_a_large_sparse_working_set():
    """Its model leaves the coupling of the rows out, which the same columns in full do not."""
    rng = np.random.default_rng(1)
    X = sparse.random_array((1500, 700), density=0.01, rng=rng, format="csc")
    y, options = random_survival(rng, X @ rng.normal(size=700))
    alpha = riata.alpha_max(X, y, **options) / 20
    fit, best = riata.solve(X, y, alpha, **options), riata.solve(X.toarray(), y, alpha, **options)
    assert len(fit.support) > 400
    assert fit.objective == pytest.approx(best.objective, abs=1e-6 * fit.null_objective)


def test_uncentred_columns_cost_no_more():
    centred, far = (riata.path(X + shift, Y, alphas=20, **COX) for shift in (0, 1e6))
    assert_allclose(far.coefs.toarray(), centred.coefs.toarray(), atol=1e-3)
    assert far.n_iter.sum() <= 1.2 * centred.n_iter.sum()
    curves = far.predict_survival(X + 1e6, [2, 9]), centred.predict_survival(X, [2, 9])
    assert_allclose(*curves, atol=1e-3)


def test_risks_that_span_more_than_float64():
    """Rows of huge risk enter late, which a running sum could not survive."""
    y = np.r_[LATE, LATE + np.array([1000, 1000, 0])]
    fit = riata.solve(np.r_[X, X], y, 0.02, offset=np.repeat([0, 3000], 90), **TIGHT)
    assert_allclose(fit.coef, riata.solve(X, LATE, 0.02, **TIGHT).coef, atol=1e-8)


@pytest.mark.parametrize("column", [Y[:, 1] == 0, Y[:, 1] == 1, STOP <= 2], ids=list("abc"))
def test_a_monotone_likelihood_warns(column):
    wider = np.c_[X, column]
    with pytest.warns(riata.ConvergenceWarning, match="No minimiser"):
        fit = riata.solve(wider, Y, 0, **COX)
    assert fit.dual_gap < 1e-6
    assert fit.objective - CoxOracle(wider, Y, 0).optimum <= fit.dual_gap + 1e-12


def test_a_column_that_is_constant_within_strata_does_no_harm():
    rng = np.random.default_rng(2)
    X, strata = rng.normal(size=(5000, 2)), np.arange(5000) // 2500
    y = np.c_[rng.exponential(np.exp(-X[:, 0])), np.ones(5000)]
    fit = riata.solve(np.c_[X, strata], y, 0, strata=strata, **COX)
    assert_allclose(fit.coef[:2], riata.solve(X, y, 0, strata=strata, **COX).coef, atol=1e-5)


def test_an_event_with_no_other_row_at_risk_says_nothing():
    fit = riata.solve(X[:3], [[1, 0], [2, 0], [3, 1]], 0.1, **COX)
    assert (fit.objective, fit.converged, fit.support.size) == (0, True, 0)


def test_the_other_forms():
    fit = riata.solve(X, Y, 0.1, ties="breslow", **COX, **ROWS)
    refit = riata.solve(X[:, fit.support], Y, 0, ties="breslow", **COX, **ROWS)
    assert_allclose(riata.relax(fit, X, Y, **ROWS).coef[fit.support], refit.coef, atol=1e-6)
    mix = riata.relax(fit, X, Y, gamma=0.5, **ROWS)
    oracle = CoxOracle(X, Y, 0, ties="breslow", **ROWS)
    assert mix.objective == pytest.approx(oracle.objective(mix.coef, 0))
    with pytest.raises(ValueError, match="pass strata"):
        riata.relax(fit, X, Y, offset=ROWS["offset"], sample_weight=None)
    strong = riata.solve(X[:, :2], Y, 0, **COX).coef
    for penalty in ("mcp", "scad"):
        fit = riata.solve_penalized(X, Y, 0.16, penalty=penalty, **COX)
        assert_allclose(fit.coef, np.r_[strong, 0, 0, 0], atol=1e-3)
    ball = riata.solve_constrained(X, Y, 1, **COX)
    assert_allclose(ball.coef, riata.solve(X, Y, ball.alpha, **COX).coef, atol=1e-3)
    assert ball.predict_survival(X, 3).shape == (90, 1)
    assert {0, 1} <= set(riata.path(X, Y, **COX).select("bic").support)


def test_bic_counts_the_events():
    path = riata.path(X, Y, alphas=10, **COX)
    prices = path.criterion("bic") - path.criterion("aic")
    assert_allclose(prices, (np.log(Y[:, -1].sum()) - 2) * path.df, atol=1e-9)


def test_the_degrees_of_freedom_use_the_true_hessian():
    path, oracle = riata.path(X, Y, alphas=[0.5], l1_ratio=0, **TIGHT), CoxOracle(X, Y, 0)
    sizes = np.linalg.svd(oracle.curved(X @ path[0].coef[:, None], 0, X), compute_uv=False) ** 2
    assert path.df[0] == pytest.approx(np.sum(sizes / (sizes + 0.5)), rel=0.01)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_survival_curves(ties):
    path, times = riata.path(X, LATE, alphas=3, ties=ties, **COX, **ROWS), [7, 0, 1, 2.5, np.inf]
    fit, oracle = path[2], CoxOracle(X, LATE, 0, ties=ties, **ROWS)
    offset, strata = ROWS["offset"][:4], ["b", "a", "a", "b"]
    pairs = zip(X[:4] @ fit.coef + offset, strata, strict=True)
    expected = [[oracle.survival(fit.coef, eta, t, label) for t in times] for eta, label in pairs]
    assert_allclose(path.predict_survival(X[:4], times, offset, strata=strata)[:, 2], expected)
    assert_allclose(fit.predict(X[:4], offset), np.exp(X[:4] @ fit.coef + offset))
    file = io.BytesIO()
    path[1:].save(file)
    file.seek(0)
    for each in (fit, riata.load(file)[1], pickle.loads(pickle.dumps(fit))):
        assert_allclose(each.predict_survival(X[:4], times, offset, strata=strata), expected)
    for given, message in ((None, "needs them"), ("c", "not seen"), (["a", "b"], "per row")):
        with pytest.raises(ValueError, match=message):
            fit.predict_survival(X[:4], times, offset, strata=given)


@pytest.mark.parametrize("y", [Y, LATE], ids=["plain", "late"])
def test_scores(y):
    fit, new = riata.solve(X, y, 0.1, **COX, **ROWS), X.round()
    rows = ROWS | {"offset": ROWS["offset"].round()}
    expected = concordance(
        y, fit.predict_linear(new, rows["offset"]), rows["sample_weight"], rows["strata"]
    )
    assert 1 - fit.score(new, y, "concordance", **rows) == pytest.approx(expected)
    loss = CoxOracle(new, y, 0, **rows).objective(fit.coef, 0)
    assert fit.score(new, y, **rows) == pytest.approx(2 * loss)


@pytest.mark.parametrize("drops_rows", [False, True])
def test_cross_validation(drops_rows):
    weights, used = ROWS["sample_weight"], np.arange(90) >= 10 * drops_rows
    pairs = [(used & (k != FOLDS), used & (k == FOLDS)) for k in range(3)]
    options = TIGHT | ROWS | {"alphas": [0.1, 0.01], "cv": pairs}
    deviance = riata.cross_validate(X, LATE, **options)
    ranking = riata.cross_validate(X, LATE, scoring="concordance", **options)
    for k, (train, test) in enumerate(pairs):
        coef = riata.solve(X[train], LATE[train], 0.01, **TIGHT, **some(train)).coef
        whole, part = (
            CoxOracle(X[rows], LATE[rows], 0, **some(rows)).objective(coef, 0) * weights[rows].sum()
            for rows in (used, train)
        )
        assert deviance.fold_errors[1, k] == pytest.approx(2 * (whole - part) / weights[test].sum())
        eta = X[test] @ coef + ROWS["offset"][test]
        index = concordance(LATE[test], eta, weights[test], ROWS["strata"][test])
        assert ranking.fold_errors[1, k] == pytest.approx(1 - index)
    assert deviance.best.predict_survival(X, [1, 2], 0, strata="a").shape == (90, 2)


def test_folds_share_the_events_and_a_function_sees_relative_hazards():
    y, seen = np.c_[STOP, np.arange(90) < 10], []

    def error(y, hazards):
        seen.append((y[:, 1].sum(), hazards))
        return 0.0

    riata.cross_validate(X + 5, y, alphas=[10], scoring=error, **COX)
    assert {events for events, _ in seen} == {2, 8}
    assert all((hazards == 1).all() for _, hazards in seen)


def test_a_callback_sees_true_gaps():
    history, oracle = riata.History(), CoxOracle(X, LATE, 0.01)
    assert_gap_is_a_bound(riata.solve(X, LATE, 0.01, callback=history, **COX), oracle)
    assert np.all(np.subtract(history.objective, history.dual_gap) <= oracle.optimum + 1e-12)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (STOP, {}, r"columns \(time, event\)"),
        (Y[1:], {}, "89 rows"),
        (Y * [-1, 1], {}, "negative time"),
        (LATE[:, [1, 0, 2]], {}, "not after its start"),
        (Y + np.array([0, 1]), {}, "1 for an event"),
        (Y * [np.nan, 1], {}, "NaN"),
        (Y * [1, 0], {}, "no events"),
        (Y, {"sample_weight": 1 - Y[:, 1]}, "no events"),
        (Y, {"ties": "exact"}, "efron"),
        (Y, {"strata": [1, 2]}, "one label per row"),
        (Y, {"exposure": STOP}, "exposure is for"),
        (Y, {"solver": "dual", "l1_ratio": 0}, "does not support"),
        (STOP, {"loss": "squared", "strata": STOP}, "strata is for loss='cox'"),
        (STOP, {"loss": "poisson", "ties": "efron"}, "ties is for loss='cox'"),
    ],
)
def test_bad_input(y, options, message):
    with pytest.raises(ValueError, match=message):
        riata.solve(X, y, 0.1, **COX | options)


def test_what_is_refused():
    with pytest.raises(ValueError, match="does not support loss='cox'"):
        riata.solve_stochastic(X, Y, 0.1, **COX)
    with pytest.raises(ValueError, match="no survival curves"):
        riata.solve(X, STOP, 0.1).predict_survival(X, [1])
    with pytest.raises(ValueError, match="have no events"):
        riata.cross_validate(X, Y, cv=Y[:, 1], **COX)
    with pytest.raises(ValueError, match="another row outlasts"):
        riata.cross_validate(X, Y, alphas=[0.1], cv="loo", scoring="concordance", **COX)
    with pytest.raises(ValueError, match="is for the losses"):
        riata.cross_validate(X, Y, scoring="mae", **COX)


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
@pytest.mark.parametrize("huge", [1e8, 1e16, 1e20])
def test_the_gap_holds_when_one_event_outweighs_its_risk_set(huge):
    """The first event's huge entry lets its coefficient go on as if that row were absent."""
    X_huge, y = np.r_[[[huge, 0, 0, 0, 0]], X], np.r_[[[0.5, 1]], Y]
    fit, oracle = riata.solve(X_huge, y, 0.01, **COX), CoxOracle(X_huge, y, 0.01)
    rival = riata.solve(X, Y, 0.01 * 91 / 90, **COX).coef
    excess = oracle.precise_objective(fit.coef, 0) - oracle.precise_objective(rival, 0)
    assert excess <= fit.dual_gap + 1e-12
