"""Held-out predictions, and an alpha for each target, against fits of one fold or one column."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import riata

rng = np.random.default_rng(0)
X = rng.standard_normal((60, 8))
Y = X[:, :3] * [3, 1, 0.2] + rng.standard_normal((60, 3))
y, OFFSET, FOLDS = Y[:, 1], rng.standard_normal(60) / 3, np.arange(60) % 3
ALPHAS, TIGHT = np.geomspace(0.5, 0.01, 6), {"tol": 1e-12}


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (y, {"standardize": True}),
        (Y, {"l1_ratio": 0}),
        (y > 0, {"loss": "logistic"}),
        (np.digitize(y, [-1, 1]), {"loss": "multinomial"}),
        (np.round(y**2), {"loss": "poisson"}),
        (np.c_[np.exp(y), OFFSET < 0.2], {"loss": "cox"}),
    ],
)
def test_held_out_predictions_are_those_of_the_folds(target, options):
    given = {"alphas": ALPHAS, **TIGHT, **options}
    cv = riata.cross_validate(X, target, cv=FOLDS, keep=True, offset=OFFSET, **given)
    assert_array_equal(cv.folds, FOLDS)
    for k in range(3):
        out = k == FOLDS
        path = riata.path(X[~out], target[~out], offset=OFFSET[~out], **given)
        assert_allclose(cv.held_out[out], path.predict_linear(X[out], OFFSET[out]), atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"cv": 30}, {"cv": "loo", "l1_ratio": 0}, {"relax": [0, 1]}, {"eps": None}]
)
def test_held_out_predictions_give_the_errors(options):
    target = X[:, 0] + y / 1e5  # with so little noise, a grid with no `eps` grows
    given = {"alphas": 8, "eps": 0.01} | options
    cv = riata.cross_validate(sparse.csc_array(X), target, keep=True, **given)
    assert_allclose(((cv.held_out.T - target) ** 2).mean(axis=1), cv.mean_error, rtol=1e-5)


def test_rows_that_no_fold_holds_out_are_marked():
    pair = np.arange(40), np.arange(40, 60)
    cv = riata.cross_validate(X, y, alphas=ALPHAS, cv=[pair], keep=True)
    assert_array_equal(cv.folds, [-1] * 40 + [0] * 20)
    assert_array_equal(np.isnan(cv.held_out).all(axis=1), cv.folds < 0)
    with pytest.raises(ValueError, match="holds out a row more than once"):
        riata.cross_validate(X, y, cv=[pair, pair], keep=True)
    assert riata.cross_validate(X, y, alphas=ALPHAS).held_out is None


@pytest.mark.parametrize(
    ("target", "options"),
    [
        (Y, {"standardize": True, "offset": OFFSET}),
        (Y, {"l1_ratio": 0, "cv": "loo"}),
        (Y, {"scoring": lambda y, predicted: np.abs(y - predicted).max()}),
        (Y, {"loss": "huber"}),
        (Y > 0, {"loss": "logistic", "scoring": "brier"}),
    ],
)
def test_each_target_chooses_as_it_would_alone(target, options):
    given = {"alphas": ALPHAS, "cv": FOLDS, "keep": True, **TIGHT, **options}
    cv = riata.cross_validate(X, target, per_target=True, **given)
    assert len(set(cv.alpha_min)) > 1
    for k, own in enumerate(cv.by_target):
        alone = riata.cross_validate(X, target[:, k], **given)
        assert (cv.alpha_min[k], cv.alpha_1se[k]) == (alone.alpha_min, alone.alpha_1se)
        for name in ("fold_errors", "std_error", "train_error", "held_out"):
            assert_allclose(getattr(own, name), getattr(alone, name), atol=1e-4)
        assert_allclose(cv.best_1se.coef[k], alone.best_1se.coef, atol=1e-4)
    shared = {name: options[name] for name in options.keys() - {"cv", "scoring"}}
    fit = riata.solve(X, target, cv.alpha_min, coef_init=cv.best_1se.coef, **TIGHT, **shared)
    for name in ("alpha", "coef", "intercept", "objective", "null_objective"):
        assert_allclose(getattr(fit, name), getattr(cv.best, name), atol=1e-4)


def test_the_grid_reaches_a_target_in_small_units():
    cv = riata.cross_validate(X, Y[:, [0, 0]] * [1, 1e-6], per_target=True)
    assert cv.alpha_min[1] / cv.alpha_min[0] == pytest.approx(1e-6, rel=0.2)


def test_the_results_show_and_survive_saving():
    cv = riata.cross_validate(X, Y, alphas=ALPHAS, l1_ratio=[0.5, 1], per_target=True, keep=True)
    assert "alpha=0.1 to 2," in repr(riata.solve(X, Y, [1, 0.1, 2]))
    assert_array_equal(riata.relax(cv.best, X, Y).alpha, cv.alpha_min)
    stream = io.BytesIO()
    cv.save(stream)
    for copy in (riata.load(io.BytesIO(stream.getvalue())), pickle.loads(pickle.dumps(cv))):
        assert copy._repr_html_() == cv._repr_html_()
        assert_array_equal(copy.held_out, cv.held_out)
        assert_array_equal(copy.predict(X), cv.predict(X))
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    for draw in (copy.plot, copy.plot_path, copy.plot_calibration, copy.best.plot):
        pyplot.close(draw().figure)


def test_a_dask_array_is_not_condensed():
    lazy = pytest.importorskip("dask.array").from_array(X, chunks=(20, 8))
    given = {"alphas": ALPHAS, "cv": FOLDS, "keep": True, "per_target": True, **TIGHT}
    cv, expected = (riata.cross_validate(each, Y, **given) for each in (lazy, X))
    assert_allclose(cv.held_out, expected.held_out, atol=1e-4)
    assert_allclose(riata.solve(lazy, Y, cv.alpha_min, **TIGHT).coef, cv.best.coef, atol=1e-4)


def test_bad_arguments_are_named():
    for target, options in ((y, {}), (Y, {"multi_task": True})):
        with pytest.raises(ValueError, match="per_target needs"):
            riata.cross_validate(X, target, per_target=True, **options)
        with pytest.raises(ValueError, match="an array for alpha needs"):
            riata.solve(X, target, [1, 2, 3], **options)
    for alpha in ([1, 2], [1, -1, 1], [1, np.nan, 1], [], [[1, 2, 3]]):
        with pytest.raises(ValueError, match="alpha"):
            riata.solve(X, Y, alpha)
    for kind in (riata.Lasso, riata.GLMRegressor):  # whose alpha is one number
        with pytest.raises(TypeError, match="alpha must be a number"):
            kind(alpha=[1, 2, 3]).fit(X, Y)
