"""`QuantileRegressor` and `LinearSVC` beside scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, svm

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 6))
y = X[:, :2] @ [2, -1] + rng.standard_t(3, 150)
LABELS = np.array(["ash", "elm", "oak"])[(X[:, :3] + rng.gumbel(size=(150, 3))).argmax(axis=1)]
WEIGHTS = rng.uniform(0.5, 2, 150)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("options", [{}, {"alpha": 0}, {"alpha": 0.02, "quantile": 0.8}], ids=str)
def test_the_quantile_regressor_agrees(kind, options):
    theirs = linear_model.QuantileRegressor(**options).fit(X, y, WEIGHTS)
    ours = riata.QuantileRegressor(**options, solver="highs", tol=1e-8).fit(kind(X), y, WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-6)
    assert_allclose(ours.to_sklearn().predict(X), ours.predict(X))
    assert theirs.get_params().keys() <= ours.get_params().keys()


@pytest.mark.parametrize("labels", [LABELS, LABELS == "oak"], ids=["three", "two"])
@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"penalty": "l1"}], ids=str)
def test_the_support_vector_machine_agrees(labels, options):
    options = options | {"C": 0.1, "fit_intercept": False, "tol": 1e-8, "max_iter": 100_000}
    theirs = svm.LinearSVC(**options, random_state=0).fit(X, labels, WEIGHTS)
    ours = riata.LinearSVC(**options).fit(X, labels, WEIGHTS)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_array_equal(ours.to_sklearn().predict(X), ours.predict(X))
    assert theirs.get_params().keys() <= ours.get_params().keys()


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_classes_fitted_together_are_those_fitted_alone(loss):
    together = riata.LinearSVC(loss=loss, tol=1e-8).fit(X, LABELS)
    for k, label in enumerate(together.classes_):
        alone = riata.solve(X, label == LABELS, 1 / 150, loss=loss, l1_ratio=0, tol=1e-8)
        assert_allclose(together.coef_[k], alone.coef, atol=1e-4)


def test_a_class_with_no_weight_is_never_predicted():
    model = riata.LinearSVC(class_weight={"elm": 0}).fit(X, LABELS, offset=np.zeros((150, 3)))
    assert set(model.predict(X, np.zeros((150, 3)))) == {"ash", "oak"}


@pytest.mark.parametrize(
    "options",
    [{"C": 0}, {"loss": "logistic"}, {"penalty": None}, {"multi_class": "crammer_singer"}],
)
def test_refusals(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        riata.LinearSVC(**options).fit(X, LABELS)


def test_the_glm_estimators_take_both_losses():
    regressor = riata.GLMRegressor(0.02, loss="quantile", quantile=0.8).fit(X, y)
    assert regressor.quantile_ == 0.8
    assert_allclose(regressor.coef_, riata.solve(X, y, 0.02, loss="quantile", quantile=0.8).coef)
    assert riata.GLMClassifier(loss="hinge", alphas=5).fit(X, y > 0).score(X, y > 0) > 0.75
