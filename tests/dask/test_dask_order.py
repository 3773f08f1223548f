"""Rows of X and of the other arguments stay together, whatever order Dask gives them in."""

import itertools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier

import riata

rng = np.random.default_rng(0)
NAMES, N = ["a", "b", "c"], 120
TABLE = pd.DataFrame(rng.integers(-1, 2, (N, 3)), columns=NAMES)  # with many equal rows
TABLE = TABLE.assign(
    y=np.exp(TABLE.a - TABLE.b + 0.3 * rng.standard_normal(N)),
    w=rng.uniform(0.1, 2, N),
    offset=rng.random(N),
    split=rng.integers(3, size=N),
    key=np.arange(N) % 20,
    id=rng.permutation(N),
).eval("label = y > 1")
TIGHT = {"tol": 1e-9}


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def merged():
    right = dd.from_pandas(pd.DataFrame({"key": range(20)}), 2)
    return dd.from_pandas(TABLE, 3).merge(right, on="key", broadcast=False)


def restless(frac=1):
    """Each run gives another order, and nothing in the graph says so."""
    seeds = itertools.count()
    parts = [TABLE[:50], TABLE[50:]]
    sample = dask.delayed(lambda i: parts[i].sample(frac=frac, random_state=next(seeds)))
    return dd.from_delayed([sample(0), sample(1)], meta=TABLE[:0])


FRAMES = pytest.mark.parametrize("make", [merged, restless])


@pytest.mark.parametrize("loss", ["squared", "poisson"])
@pytest.mark.parametrize(
    "make", [merged, restless, lambda: dd.from_pandas(TABLE, 2).shuffle("key")]
)
def test_every_argument_follows_its_rows(make, loss):
    def run(t):
        by_row = {"sample_weight": t.w, "offset": t.offset, "cv": t[["split"]]}
        return riata.cross_validate(t[NAMES], t.y, alphas=[0.05], loss=loss, **by_row, **TIGHT)

    found, expected = run(make()), run(TABLE)
    assert_allclose(found.best.coef, expected.best.coef, atol=1e-5)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)


@FRAMES
def test_predictions_follow_their_offsets(make):
    frame = make()
    fit = riata.solve(TABLE[NAMES], TABLE.y, 0.1, offset=TABLE.offset)
    found = fit.predict(frame[NAMES], frame.offset).compute()
    assert_allclose(np.sort(found), np.sort(fit.predict(TABLE[NAMES], TABLE.offset)))


@FRAMES
def test_a_solver_fetches_each_y_in_its_own_order(make):
    frame, expected = make(), riata.solve(TABLE[NAMES], TABLE.y, 0.1, **TIGHT)
    fit = riata.Solver(frame[NAMES], **TIGHT).solve(frame.y, 0.1)
    assert_allclose(fit.coef, expected.coef, atol=1e-6)
    with pytest.raises(ValueError, match="persist"):  # equal rows could exchange their weights
        riata.Solver(frame[NAMES], sample_weight=frame.w).solve(frame.y, 0.1)


@FRAMES
@pytest.mark.parametrize("model", [riata.LassoCV(alphas=[0.1]), riata.LogisticRegression()])
def test_estimators_fit_and_score(make, model):
    frame, y = make(), "label" if is_classifier(model) else "y"
    found = clone(model).fit(frame[NAMES].astype({"a": "category"}), frame[y], frame.w)
    expected = clone(model).fit(TABLE[NAMES], TABLE[y], TABLE.w)
    assert_allclose(found.coef_, expected.coef_, atol=1e-3)
    score = expected.score(TABLE[NAMES], TABLE[y], TABLE.w)
    assert_allclose(expected.score(frame[NAMES], frame[y], frame.w), score)


def test_fold_labels_that_are_a_parameter():
    found, expected = (
        riata.GLMRegressor(alphas=[0.1], cv=t.split).fit(t[NAMES], t.y).cross_validation_
        for t in (merged(), TABLE)
    )
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)


@pytest.mark.parametrize("blocks", [np.asarray, sparse.csr_array])
def test_an_array_whose_rows_move(blocks):
    values, moves = TABLE[[*NAMES, "y"]].to_numpy(), np.random.default_rng(0)
    array = da.from_array(values, (70, -1)).map_blocks(lambda b: moves.permutation(b), meta=values)
    X, options = array[:, :3], {"alpha": 0.05, "loss": "poisson", **TIGHT}
    fit = riata.solve(X.map_blocks(blocks), array[:, 3], **options)
    assert_allclose(fit.coef, riata.solve(TABLE[NAMES], TABLE.y, **options).coef, atol=1e-5)
    with pytest.raises(ValueError, match="rows of X change"):
        riata.solve(X.rechunk({1: 2}), array[:, 3], **options)


def test_rows_that_come_and_go_are_refused():
    frame = restless(0.5)
    with pytest.raises(ValueError, match="rows of X change"):
        riata.solve(frame[NAMES], frame.y, 0.1, loss="poisson")


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: riata.solve(X, y, 0.1),
        lambda X, y: riata.solve(X, y, 0.1, loss="poisson"),
        lambda X, y: riata.Solver(X).solve(y, 0.1),
        lambda X, y: riata.Lasso().fit(X, y),
    ],
)
def test_arguments_from_different_shuffles_are_refused(fit):
    frame = merged()
    X, y = frame[NAMES], frame.y
    for pair in [(X.values, y.values), (X, y.compute()), (X.compute(), y), (X.persist(), y)]:
        with pytest.raises(ValueError, match="same shuffle"):
            fit(*pair)


def test_what_fixes_the_order_is_accepted():
    expected = riata.solve(TABLE[NAMES], TABLE.y, 0.1).coef
    stored, whole = merged().persist(), merged()[[*NAMES, "y"]].to_dask_array()
    by_id = dd.from_pandas(TABLE, 3).set_index("id")[NAMES], TABLE.set_index("id").y.sort_index()
    for pair in [(stored[NAMES].values, stored.y.values), (whole[:, :3], whole[:, 3]), by_id]:
        assert_allclose(riata.solve(*pair, 0.1).coef, expected, atol=1e-6)
