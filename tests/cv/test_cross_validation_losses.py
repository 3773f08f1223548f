"""cross_validate with the other losses and with block penalties, against separate fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn import metrics

import riata

N, ALPHAS = 120, np.geomspace(0.2, 0.01, 5)
PAIRS = [(np.flatnonzero(np.arange(N) % 3 != k), np.arange(k, N, 3)) for k in range(3)]
NAMES = np.array(["ant", "bee", "cat"])


def problem(loss, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((N, 9)) * (rng.random((N, 9)) < 0.6)
    eta = X[:, 0] - X[:, 1] / 2
    y = {
        "huber": eta + rng.standard_t(2, N),
        "poisson": rng.poisson(np.exp(eta)),
        "multinomial": NAMES[(2 * X[:, :3] + rng.gumbel(size=(N, 3))).argmax(axis=1)],
    }
    return X, y.get(loss, NAMES[(2 * eta + rng.logistic(size=N) > 0).astype(int)])


def deviances(loss, y, eta):
    if loss == "huber":
        return 2 * special.huber(1.0, y - eta)
    if loss == "poisson":
        return 2 * special.kl_div(y, np.exp(eta))
    if loss == "multinomial":
        return -2 * special.log_softmax(eta, axis=1)[y[:, None] == NAMES]
    margin = np.where(y == "bee", eta, -eta)
    return 2 * (np.logaddexp(0, -margin) if loss == "logistic" else np.maximum(1 - margin, 0) ** 2)


def error_of(fit, scoring, X, y, offset, weights):
    eta, prediction = fit.predict_linear(X, offset), fit.predict(X, offset)
    if scoring == "deviance":
        return np.average(deviances(fit.loss, y, eta), weights=weights)
    if scoring == "auc":
        truth = y[:, None] == NAMES if eta.ndim == 2 else y
        scores = fit.predict_proba(X, offset) if eta.ndim == 2 else eta
        return 1 - metrics.roc_auc_score(truth, scores, sample_weight=weights)
    if scoring != "mae":
        return np.average(prediction != y, weights=weights)
    if fit.classes is None:
        return np.average(abs(y - prediction), weights=weights)
    return 1 - np.average(fit.predict_proba(X, offset)[y[:, None] == fit.classes], weights=weights)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("loss", "scoring"),
    [(loss, scoring) for loss in ("huber", "poisson") for scoring in ("deviance", "mae")]
    + [("logistic", "mae"), ("multinomial", "mae")]
    + [
        (loss, scoring)
        for loss in ("logistic", "squared_hinge", "multinomial")
        for scoring in ("deviance", "misclassification", "auc", metrics.zero_one_loss)
    ],
)
def test_errors_are_those_of_separate_fits(store, loss, scoring):
    X, y = problem(loss)
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, N)
    offset = rng.random((N, 3) if loss == "multinomial" else N)
    options = {"loss": loss, "alphas": ALPHAS, "tol": 1e-10, "standardize": True, "l1_ratio": 0.8}
    options |= {"huber_delta": 1.0} if loss == "huber" else {}
    cv = riata.cross_validate(
        store(X), y, cv=PAIRS, scoring=scoring, sample_weight=weights, offset=offset, **options
    )
    expected = np.empty((2, len(ALPHAS), 3))
    for k, (train, test) in enumerate(PAIRS):
        path = riata.path(
            X[train], y[train], sample_weight=weights[train], offset=offset[train], **options
        )
        for side, rows in enumerate((test, train)):
            data = X[rows], y[rows], offset[rows], weights[rows]
            expected[side, :, k] = [error_of(fit, scoring, *data) for fit in path]
    assert_allclose(cv.fold_errors, expected[0], rtol=1e-4)
    assert_allclose(cv.train_error, expected[1] @ cv.fold_weights, rtol=1e-4)


def test_auc_counts_ties_as_a_half():
    X, y = problem("logistic")
    X = X[:, :1] > 0
    cv = riata.cross_validate(X, y, loss="logistic", alphas=[9, 0.01], cv=PAIRS, scoring="auc")
    expected = [1 - metrics.roc_auc_score(y[test], X[test, 0]) for _, test in PAIRS]
    assert_allclose(cv.fold_errors, [[0.5] * 3, expected])


@pytest.mark.parametrize("groups", [None, np.arange(N) // 2])
def test_a_count_of_folds_is_stratified(groups):
    y, seen = pd.Series(np.repeat(NAMES, [100, 10, 10]), dtype="category"), []

    def spy(labels, _):
        seen.append(np.unique(labels, return_counts=True)[1].tolist())
        return 0

    X = problem("logistic")[0]
    cv = riata.cross_validate(X, y, loss="multinomial", alphas=[0.1], groups=groups, scoring=spy)
    assert seen[::2] == [[20, 2, 2]] * 5
    assert cv.best.classes.tolist() == NAMES.tolist()


@pytest.mark.parametrize("solver", ["auto", "fista"])
def test_a_class_missing_from_a_training_set(solver):
    X, y = problem("multinomial")
    y[0] = "dog"
    options = {"loss": "multinomial", "alphas": ALPHAS, "tol": 1e-8, "solver": solver}
    cv = riata.cross_validate(X, y, cv=PAIRS, **options)
    train, test = PAIRS[0]
    chances = riata.path(X[train], y[train], **options).predict_proba(X[test[1:]])
    right = (chances * (y[test[1:], None] == NAMES)[:, None]).sum(axis=2) * 80 / 81
    assert_allclose(cv.fold_errors[:, 0], -2 * (np.log(right).sum(axis=0) - np.log(81)) / 40, 1e-4)
    assert len(cv.best.classes) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "logistic"}, "training rows of fold . of cv have only one class"),
        ({"loss": "multinomial"}, "training rows of fold . of cv have only one class"),
        ({"loss": "poisson"}, "y is zero in every training row"),
        ({"loss": "logistic", "scoring": "auc", "cv": [([0, 1], [2, 3])]}, "holds out only one"),
        ({"loss": "squared_hinge", "scoring": "mae"}, "scoring='mae' is for"),
        ({"loss": "poisson", "scoring": "misclassification"}, "scoring='misclassification' is"),
    ],
)
def test_folds_that_cannot_be_fitted_or_scored(options, message):
    with pytest.raises(ValueError, match=message):
        riata.cross_validate(problem("logistic")[0], np.arange(N) == 0, **options)


def test_exposure_is_an_offset_on_held_out_rows():
    X, y = problem("poisson")
    exposure = np.random.default_rng(2).uniform(0.2, 3, N)
    given = riata.cross_validate(X, y, loss="poisson", alphas=10, exposure=exposure)
    logged = riata.cross_validate(X, y, loss="poisson", alphas=10, offset=np.log(exposure))
    assert_allclose(given.fold_errors, logged.fold_errors)


@pytest.mark.parametrize("multi_task", [False, True])
@pytest.mark.parametrize("feature_groups", [None, np.arange(9) % 4])
@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("l1_ratio", [1, 0])
def test_several_targets_and_blocks(multi_task, feature_groups, loss, l1_ratio):
    X, y = problem("huber")
    Y = np.c_[y, X[:, 2] + y[::-1]]
    Y = Y if loss == "squared" else NAMES[(Y > 0).astype(int)]
    options = {"loss": loss, "multi_task": multi_task, "feature_groups": feature_groups}
    options |= {"alphas": np.geomspace(0.2, 0.01, 10), "tol": 1e-10, "l1_ratio": l1_ratio}
    cv = riata.cross_validate(X, Y, cv=PAIRS, **options)
    expected = np.empty((2, 10, 3))
    for k, (train, test) in enumerate(PAIRS):
        eta, truth = riata.path(X[train], Y[train], **options).predict_linear(X), Y[:, None]
        each = (truth - eta) ** 2 if loss == "squared" else deviances(loss, truth, eta)
        expected[..., k] = each[test].mean(axis=(0, 2)), each[train].mean(axis=(0, 2))
    assert_allclose(cv.fold_errors, expected[0], rtol=1e-4)
    assert_allclose(cv.train_error, expected[1].mean(axis=1), rtol=1e-4)


def test_the_grid_extends_for_coupled_outputs():
    X = np.random.default_rng(3).standard_normal((N, 130))
    options = {"multi_task": True, "cv": PAIRS, "tol": 1e-10}
    cv = riata.cross_validate(X, X[:, :2] @ [[1, 2], [3, -1]], alphas=5, **options)
    direct = riata.cross_validate(X, X[:, :2] @ [[1, 2], [3, -1]], alphas=cv.alphas, **options)
    assert len(cv.alphas) > 5
    assert_allclose(cv.mean_error, direct.mean_error, rtol=1e-3, atol=1e-12)


def test_separable_folds_warn_once():
    X = problem("logistic")[0] + np.linspace(0, 1, N)[:, None]
    with pytest.warns(riata.ConvergenceWarning, match="No minimiser") as caught:
        riata.cross_validate(X, X[:, 0] > 0.5, loss="logistic", alphas=[0.1, 0])
    assert len(caught) == 1


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial"])
def test_criteria_use_the_deviance(loss):
    X, y = problem(loss)
    path = riata.path(X, y, loss=loss, alphas=ALPHAS)
    deviance = [deviances(loss, y, fit.predict_linear(X)).sum() for fit in path]
    assert path.df[-1] >= len(path[-1].support)
    assert_allclose(path.criterion("aic"), deviance + 2 * path.df)


def test_the_squared_hinge_has_no_criterion():
    with pytest.raises(ValueError, match="needs a likelihood"):
        riata.path(*problem("logistic"), loss="squared_hinge", alphas=ALPHAS).select("aic")
