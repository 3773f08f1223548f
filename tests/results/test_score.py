"""`Fit.score`, against scikit-learn's metrics."""

import numpy as np
import pytest
from sklearn import metrics

import riata

rng = np.random.default_rng(0)
X, NEW = rng.normal(size=(2, 60, 4))
Y, WEIGHTS = X[:, :3] + rng.normal(size=(60, 3)), rng.integers(3, size=60)
LABELS = np.array(["a", "b", "c"])[Y.argmax(axis=1)]


@pytest.mark.parametrize("y", [Y, Y[:, 0]])
def test_real_targets(y):
    fit, rows = riata.solve(X, y, 0.1, offset=1), {"offset": 2, "sample_weight": WEIGHTS}
    for scoring, metric in (
        ("deviance", metrics.mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        (metrics.median_absolute_error, metrics.median_absolute_error),
    ):
        expected = metric(y, fit.predict(NEW, 2), sample_weight=WEIGHTS)
        assert fit.score(NEW, y, scoring, **rows) == pytest.approx(expected)


def test_the_parameter_and_an_exposure():
    fit, years = riata.solve(X, np.exp(Y[:, 0]), 0.1, loss="tweedie", power=1.2), WEIGHTS + 1
    for y in (WEIGHTS, np.zeros(60)):
        expected = metrics.mean_tweedie_deviance(y, fit.predict(NEW, exposure=years), power=1.2)
        assert fit.score(NEW, y, exposure=years) == pytest.approx(expected)


@pytest.mark.parametrize(("y", "loss"), [(LABELS, "multinomial"), (LABELS == "b", "logistic")])
def test_labels_need_not_have_every_class(y, loss):
    fit, rows = riata.solve(X, y, 0.02, loss=loss), LABELS == "b"
    expected = 2 * metrics.log_loss(y[rows], fit.predict_proba(NEW[rows]), labels=fit.classes)
    assert fit.score(NEW[rows], y[rows]) == pytest.approx(expected)
    assert fit.score(NEW, y, "misclassification") == pytest.approx(np.mean(fit.predict(NEW) != y))
    with pytest.raises(ValueError, match="two classes"):
        fit.score(NEW[rows], y[rows], "auc")
    with pytest.raises(ValueError, match="has not seen"):
        fit.score(NEW, np.full(60, "d"))


def test_bad_arguments():
    fit = riata.solve(X, Y[:, 0], 0.1)
    with pytest.raises(ValueError, match="3 outputs"):
        fit.score(X, Y)
    with pytest.raises(ValueError, match="does not support tol"):
        fit.score(X, Y[:, 0], tol=1)
