"""A y with a column of 0 and 1 for each label."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.model_selection import KFold

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4))
Y = (X[:, :3] + rng.normal(size=(60, 3)) > 0.3).astype(int)
SEARCH = {"alphas": 5, "eps": 0.02, "cv": 3}


@pytest.mark.parametrize("labels", [2, 3])
def test_each_label_is_a_logistic_regression(labels):
    model = riata.GLMClassifier(1 / 60, l1_ratio=0, tol=1e-10).fit(X, Y[:, :labels])
    each = [linear_model.LogisticRegression(tol=1e-10).fit(X, y) for y in Y.T[:labels]]
    expected = np.transpose([one.predict_proba(X)[:, 1] for one in each])
    assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert_allclose(model.predict_log_proba(X), np.log(expected), atol=1e-4)
    assert_array_equal(model.predict(X), expected > 0.5)
    assert model.score(X, Y[:, :labels]) == (model.predict(X) == Y[:, :labels]).all(axis=1).mean()


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("varying", [1, 3])
def test_a_label_with_one_class_gets_a_constant_fit(varying, loss):
    weights = np.arange(60) > 0
    labels = np.column_stack([~weights, Y[:, :varying], np.ones(60, int)])
    offset = np.sin(np.arange(labels.size)).reshape(labels.shape)
    model = riata.GLMClassifier(0.02, loss=loss, warm_start=True, tol=1e-10)
    model.fit(X, labels, weights, offset=offset).fit(X, labels, weights, offset=offset)
    assert not model.coef_[[0, -1]].any()
    assert (model.predict(X, offset)[:, [0, -1]] == [0, 1]).all()
    alone = riata.solve(X[1:], Y[1:, 0], 0.02, loss=loss, offset=offset[1:, 1], tol=1e-10)
    assert_allclose(model.coef_[1], alone.coef, atol=1e-6)


def test_a_label_that_a_training_fold_lacks_is_fitted_but_does_not_choose_alpha():
    labels, search = np.column_stack([np.arange(60) == 7, Y]), SEARCH | {"cv": KFold(3)}
    model = riata.GLMClassifier(**search).fit(X, labels)
    assert model.alpha_ == riata.cross_validate(X, Y, loss="logistic", **search).best.alpha
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(1 / 60, rel=1e-2)


@pytest.mark.parametrize("groups", [None, np.arange(60) // 4])
def test_the_folds_are_those_of_cross_validate(groups):
    found = riata.GLMClassifier(**SEARCH).fit(X, Y, groups=groups).cross_validation_
    expected = riata.cross_validate(X, Y, loss="logistic", groups=groups, **SEARCH)
    assert_allclose(found.fold_errors, expected.fold_errors)


@pytest.mark.parametrize("model", [riata.GLMClassifier(0.02), riata.RidgeClassifierCV()], ids=repr)
def test_the_forms_of_y(model):
    expected = model.fit(X, Y).score(X, Y)
    for form in (sparse.csr_array(Y), Y == 1, Y.tolist(), 2 * Y - 1):
        assert model.fit(X, form).score(X, form) == expected
    with pytest.raises(ValueError, match="all 0 and 1"):
        model.fit(X, 2 * Y)
    assert model.fit(X, Y[:, 0]).predict(X).shape == (60,)


def test_some_label_must_vary():
    with pytest.raises(ValueError, match="only one class"):
        riata.GLMClassifier(0.1).fit(X, 0 * Y)
