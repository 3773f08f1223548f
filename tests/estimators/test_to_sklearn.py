"""`to_sklearn` gives scikit-learn's own class, which predicts the same and converts to ONNX."""

import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from installed import SKLEARN
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4))
Y = X[:, :2] @ [[1.0, 0.3], [-0.7, 1.0]] + rng.normal(size=(60, 2))
y = Y[:, 0]
AMOUNTS, TWO, THREE = np.exp(y / 2), np.where(y > 0, "yes", "no"), 2 * np.digitize(y, [-0.6, 0.6])
CASES = [
    (riata.Lasso(0.1, standardize=True), y, "Lasso"),
    (riata.ElasticNet(0.1, solver="fista"), Y, "ElasticNet"),
    (riata.LassoCV(alphas=3), y, "LassoCV"),
    (riata.ElasticNetCV(alphas=3), y, "ElasticNetCV"),
    (riata.MultiTaskLasso(0.1), Y, "MultiTaskLasso"),
    (riata.MultiTaskElasticNet(0.1), Y, "MultiTaskElasticNet"),
    (riata.MultiTaskLassoCV(alphas=3), Y, "MultiTaskLassoCV"),
    (riata.MultiTaskElasticNetCV(alphas=3), Y, "MultiTaskElasticNetCV"),
    (riata.Ridge(fit_intercept=False), y, "Ridge"),
    (riata.RidgeCV(), Y, "RidgeCV"),
    (riata.RidgeClassifier(class_weight={"yes": 2}), TWO, "RidgeClassifier"),
    (riata.RidgeClassifierCV(cv=3), THREE, "RidgeClassifierCV"),
    (riata.LogisticRegression("l1", C=0.5), TWO, "LogisticRegression"),
    (riata.LogisticRegression(alpha=3), THREE, "LogisticRegression"),
    (riata.LogisticRegressionCV(alphas=[1, 10]), THREE, "LogisticRegressionCV"),
    (riata.PoissonRegressor(l1_ratio=0.2), AMOUNTS, "PoissonRegressor"),
    (riata.GammaRegressor(), AMOUNTS, "GammaRegressor"),
    (riata.TweedieRegressor(), y, "TweedieRegressor"),
    (riata.TweedieRegressor(power=1.5), AMOUNTS, "TweedieRegressor"),
    (riata.QuantileRegressor(alpha=0.05), y, "QuantileRegressor"),
    (riata.LinearSVC(), THREE, "LinearSVC"),
    (riata.StreamingElasticNet(0.01, tol=0.1), y, "ElasticNet"),
    (riata.GLMRegressor(alphas=3, loss="huber"), y, "ElasticNet"),
    (riata.GLMRegressor(0.01, loss="gamma"), AMOUNTS, "TweedieRegressor"),
    (riata.GLMClassifier(0.01), THREE, "LogisticRegression"),
    (riata.GLMClassifier(0.01, loss="multinomial"), TWO, "LogisticRegression"),
    (riata.GLMClassifier(0.01, loss="squared_hinge"), TWO, "LinearSVC"),
]
each_case = pytest.mark.parametrize(
    ("model", "target", "name"), CASES, ids=[repr(case[0]) for case in CASES]
)


@pytest.fixture(scope="module")
def skl2onnx():
    if SKLEARN < (1, 10):
        return pytest.importorskip("skl2onnx")
    try:
        return import_module("skl2onnx")
    except ImportError:
        pytest.skip("skl2onnx 1.20 imports classes that scikit-learn 1.10 has removed")


@each_case
def test_the_twin_predicts_the_same_without_riata(model, target, name):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = clone(model).fit(frame, target)
    pickled = pickle.dumps(model.to_sklearn())
    assert b"riata" not in pickled
    twin = pickle.loads(pickled)
    assert type(twin).__name__ == name
    for method in ("predict", "decision_function", "predict_proba"):
        if hasattr(model, method):
            found, expected = getattr(twin, method)(frame), getattr(model, method)(frame)
            assert found.shape == expected.shape
            assert found.ravel() == pytest.approx(expected.ravel())
    assert not np.shares_memory(model.to_sklearn().coef_, model.coef_)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")  # of skl2onnx
@each_case
def test_the_twin_predicts_the_same_in_onnx(model, target, name, skl2onnx):
    runtime = pytest.importorskip("onnxruntime")
    model, rows = clone(model).fit(X, target), X.astype(np.float32)
    options = {"zipmap": False} if hasattr(model, "predict_proba") else None
    graph = skl2onnx.to_onnx(model.to_sklearn(), rows, options=options)
    found = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})
    if is_classifier(model):
        assert_array_equal(found[0], model.predict(X))
    else:
        assert_allclose(found[0].ravel(), model.predict(X).ravel(), atol=1e-5)
    if options:
        assert_allclose(found[1], model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (riata.ElasticNet(0.2, l1_ratio=0.3, positive=True), y),
        (riata.LogisticRegression(alpha=5, l1_ratio=0.5, class_weight="balanced"), TWO),
        (riata.LogisticRegression(C=0.1), TWO),
        (riata.TweedieRegressor(power=1.5, alpha=0.3), AMOUNTS),
    ],
    ids=["elastic_net", "logistic_l1", "logistic", "tweedie"],
)
def test_refitting_the_twin_gives_the_same_model(model, target):
    refitted = clone(model.fit(X, target).to_sklearn()).fit(X, target)
    assert_allclose(refitted.coef_, model.coef_, atol=2e-3)


def test_a_multi_label_ridge_has_a_twin():
    model = riata.RidgeClassifier().fit(X, Y > 0)
    assert_array_equal(model.to_sklearn().predict(X), model.predict(X))


def test_a_model_that_scikit_learn_cannot_hold_is_refused():
    with pytest.raises(NotFittedError):
        riata.Lasso().to_sklearn()
    with pytest.raises(ValueError, match="offset"):
        riata.Lasso().fit(X, y, offset=y).to_sklearn()
    for model in (
        riata.GLMRegressor(0.1, loss="binomial").fit(X, 1 / (1 + AMOUNTS)),
        riata.GLMRegressor(0.1, loss="poisson").fit(X, np.exp(Y)),
        riata.GLMClassifier(0.1).fit(X, Y > 0),
    ):
        with pytest.raises(TypeError, match="scikit-learn has no estimator"):
            model.to_sklearn()
