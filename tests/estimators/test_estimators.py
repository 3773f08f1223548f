"""The estimators against scikit-learn's of the same names, and inside its tools."""

import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from installed import SKLEARN, needs_sklearn_1_9
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import exceptions, linear_model
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 6)) + 1
SIGNAL = X[:, :3] @ [[2.0, 0.3], [-1.5, 1.0], [1.0, 0.0]] + rng.normal(size=(60, 2)) * [1, 4]
WEIGHTS, GROUPS = rng.uniform(0.3, 3, 60), np.arange(60) % 4
y = SIGNAL[:, 0]
TARGETS = {
    "vector": y,
    "column": SIGNAL[:, :1],
    "matrix": SIGNAL,
    "binary": np.where(y > 1, "yes", "no"),
    "ternary": np.array(["low", "mid", "high"])[np.digitize(y, [0, 2.5])],
    "amounts": np.exp(y / 3),
    "claims": np.maximum(y, 0),
    "labels": (SIGNAL > 1).astype(int),
}
NAMES = [name for name in dir(riata) if name in linear_model.__all__]
PRECISE = {"tol": 1e-11, "max_iter": 100_000}
RIDGE_GRID = {"alphas": [30.0, 0.1, 3.0, 300.0]}
LOGISTIC_FOLDS = {
    "l1_ratios": (0.0,),
    "cv": 3,
    "scoring": "neg_log_loss",
    "solver": "newton-cholesky",
}
LOGISTIC_GRID = LOGISTIC_FOLDS | {"alphas": [1.0, 100.0, 10.0]}


def moderate_margins(model, X, y, sample_weight=None):
    """A scorer that looks inside the model."""
    return -abs(np.abs(X @ model.coef_.T).mean() - 0.7)


CASES = [
    ("Lasso", "vector", {"alpha": 0.1, "positive": True}),
    ("Lasso", "column", {"alpha": 0.1}),
    ("ElasticNet", "matrix", {"alpha": 0.1}),
    ("ElasticNet", "matrix", {"alpha": 0.1, "fit_intercept": False}),
    ("Ridge", "vector", {"alpha": 4.0, "solver": "svd"}),
    ("Ridge", "column", {}),
    ("Ridge", "matrix", {"alpha": np.array([0.5, 40.0])}),
    ("LassoCV", "vector", {"alphas": 9}),
    ("ElasticNetCV", "vector", {"alphas": 9, "l1_ratio": [0.9, 0.2], "cv": 3}),
    ("ElasticNetCV", "vector", {"alphas": [0.01, 1, 0.1], "l1_ratio": [0.2, 0.9]}),
    ("RidgeCV", "vector", RIDGE_GRID | {"store_cv_results": True}),
    ("RidgeCV", "column", RIDGE_GRID | {"store_cv_results": True}),
    ("RidgeCV", "matrix", RIDGE_GRID | {"store_cv_results": True, "alpha_per_target": True}),
    ("RidgeCV", "matrix", RIDGE_GRID | {"store_cv_results": True, "scoring": "r2"}),
    ("RidgeCV", "matrix", RIDGE_GRID | {"alpha_per_target": True, "scoring": "r2"}),
    ("RidgeCV", "matrix", RIDGE_GRID | {"cv": 3}),
    ("RidgeCV", "vector", RIDGE_GRID | {"cv": 3, "scoring": moderate_margins}),
    ("MultiTaskLasso", "matrix", {"alpha": 0.5}),
    ("MultiTaskElasticNet", "column", {"alpha": 0.5}),
    ("MultiTaskLassoCV", "matrix", {"alphas": 5}),
    ("MultiTaskElasticNetCV", "matrix", {"alphas": 5, "l1_ratio": [0.3, 0.8]}),
    ("LogisticRegression", "binary", {"C": 0.3, "class_weight": {"yes": 3}}),
    ("LogisticRegression", "binary", {"C": np.inf, "fit_intercept": False}),
    ("LogisticRegression", "ternary", {"class_weight": "balanced"}),
    ("LogisticRegression", "ternary", {"alpha": 7.0}),
    ("LogisticRegressionCV", "binary", LOGISTIC_FOLDS | {"Cs": [1, 0.01], "refit": False}),
    ("LogisticRegression", "ternary", {"C": 0.1, "l1_ratio": 0.7, "solver": "saga"}),
    ("LogisticRegressionCV", "binary", LOGISTIC_GRID | {"refit": False}),
    ("LogisticRegressionCV", "binary", LOGISTIC_GRID | {"scoring": "roc_auc"}),
    ("LogisticRegressionCV", "ternary", LOGISTIC_GRID | {"class_weight": "balanced"}),
    ("LogisticRegressionCV", "ternary", LOGISTIC_GRID | {"scoring": moderate_margins}),
    ("LogisticRegressionCV", "ternary", LOGISTIC_GRID | {"use_legacy_attributes": True}),
    ("PoissonRegressor", "claims", {"alpha": 0.1}),
    ("GammaRegressor", "amounts", {"solver": "newton-cholesky", "fit_intercept": False}),
    ("TweedieRegressor", "vector", {}),
    ("TweedieRegressor", "claims", {"power": 1.3, "link": "log", "alpha": 0}),
    ("RidgeClassifier", "binary", {"alpha": 4.0, "class_weight": {"yes": 3}}),
    ("RidgeClassifier", "ternary", {"class_weight": "balanced"}),
    ("RidgeClassifier", "labels", {"class_weight": "balanced", "fit_intercept": False}),
    ("RidgeClassifierCV", "binary", RIDGE_GRID | {"store_cv_results": True}),
    ("RidgeClassifierCV", "binary", RIDGE_GRID | {"cv": 3, "scoring": "roc_auc"}),
    ("RidgeClassifierCV", "ternary", RIDGE_GRID | {"scoring": "accuracy"}),
    ("RidgeClassifierCV", "ternary", RIDGE_GRID | {"cv": 3, "class_weight": "balanced"}),
    ("RidgeClassifierCV", "ternary", RIDGE_GRID | {"cv": 3, "scoring": moderate_margins}),
    ("RidgeClassifierCV", "labels", RIDGE_GRID | {"cv": 3, "scoring": "f1_macro"}),
]


def in_their_words(name, parameters):
    """scikit-learn 1.10 has `alpha` where earlier versions have `C`."""
    if SKLEARN >= (1, 10) or not name.startswith("Logistic"):
        return parameters
    if name.endswith("CV") and "class_weight" in parameters:
        pytest.skip("scikit-learn 1.10 is the first to score the folds with the class weights")
    older = {"use_legacy_attributes": False} | parameters if name.endswith("CV") else {**parameters}
    for new, old in (("alpha", "C"), ("alphas", "Cs")):
        if new in older:
            older[old] = 1 / np.array(older.pop(new))[()]
    return older


def as_array(value):
    return np.array(list(value.values()) if isinstance(value, dict) else value)


@pytest.mark.filterwarnings("ignore:.*(C|Cs|attributes).* was deprecated:FutureWarning")
@pytest.mark.parametrize(("name", "target", "parameters"), CASES)
@needs_sklearn_1_9
def test_fitted_attributes_equal_scikit_learns(name, target, parameters):
    parameters = parameters if name in ("RidgeCV", "RidgeClassifierCV") else parameters | PRECISE
    ours = getattr(riata, name)(**parameters).fit(X, TARGETS[target], WEIGHTS)
    theirs = getattr(linear_model, name)(**in_their_words(name, parameters))
    theirs.fit(X, TARGETS[target], WEIGHTS)
    for attribute in (each.removeprefix("_") for each in vars(theirs) if each.endswith("_")):
        found, expected = as_array(getattr(ours, attribute)), as_array(getattr(theirs, attribute))
        if expected.dtype.kind != "O":
            assert found.shape == expected.shape, attribute
        if expected.dtype.kind == "f" and attribute not in ("dual_gap_", "eps_"):
            assert_allclose(found, expected, atol=1e-5, err_msg=attribute)
    for method in ("predict", "decision_function", "predict_proba", "predict_log_proba"):
        if hasattr(theirs, method):
            found, expected = getattr(ours, method)(X), getattr(theirs, method)(X)
            assert found.shape == expected.shape
            assert found.ravel() == pytest.approx(expected.ravel(), abs=1e-4)
    assert ours.score(X, TARGETS[target]) == pytest.approx(theirs.score(X, TARGETS[target]), 1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.skipif(SKLEARN < (1, 10), reason="compares with scikit-learn 1.10")
def test_parameters_have_scikit_learns_names_and_defaults(name):
    ours = inspect.signature(getattr(riata, name)).parameters
    for each in inspect.signature(getattr(linear_model, name)).parameters.values():
        assert ours[each.name].kind == each.kind
        if each.name != "max_iter" and each.default != "warn":
            assert ours[each.name].default == each.default


@pytest.mark.parametrize("name", ["lasso_path", "enet_path"])
@pytest.mark.parametrize("target", ["vector", "matrix"])
@needs_sklearn_1_9
def test_paths_equal_scikit_learns(name, target):
    ours, theirs = (
        getattr(library, name)(X, TARGETS[target], alphas=7, return_n_iter=True, **PRECISE)
        for library in (riata, linear_model)
    )
    assert list(map(np.shape, ours)) == list(map(np.shape, theirs))
    assert_allclose(ours[0], theirs[0])
    assert_allclose(ours[1], theirs[1], atol=1e-6)


def test_shared_options_reach_the_solver():
    options = {"standardize": True, "penalty_factor": [0, 1, 2, 1, np.inf, 1], "bounds": (-1, 1.5)}
    fit = riata.solve(X, y, 0.1, offset=WEIGHTS, **options)
    model = riata.Lasso(0.1, **options).fit(X, y, offset=WEIGHTS)
    assert_array_equal(model.predict(X, offset=WEIGHTS), fit.predict(X, offset=WEIGHTS))
    with pytest.raises(ValueError, match="offset"):
        model.predict(X)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (riata.Lasso(-1), "alpha"),
        (riata.Lasso(selection="greedy"), "selection"),
        (riata.Lasso(positive=True, bounds=(0, 1)), "positive"),
        (riata.Ridge([1, 2]), "alpha"),
        (riata.Ridge(solver="qr"), "solver"),
        (riata.RidgeCV([1, -1]), "alphas"),
        (riata.RidgeCV(cv=3, store_cv_results=True), "store_cv_results"),
        (riata.RidgeCV(bounds=(0, 1)), "cv"),
        (riata.MultiTaskLasso(), "use Lasso"),
        (riata.LogisticRegression(C=0), "C must"),
        (riata.LogisticRegression(alpha=-1), "alpha"),
        (riata.LogisticRegression(alpha=2, C=2), "either alpha or C"),
        (riata.LogisticRegressionCV(alphas=[1, -1]), "alphas"),
        (riata.LogisticRegressionCV(alphas=3, Cs=3), "either alphas or Cs"),
        (riata.LogisticRegression("l3"), "penalty"),
        (riata.LogisticRegressionCV(Cs=[0, 1]), "Cs"),
        (riata.TweedieRegressor(power=3), "not power=3"),
        (riata.TweedieRegressor(power=0.5), "not power=0.5"),
        (riata.TweedieRegressor(link="log"), "link='identity' only"),
        (riata.TweedieRegressor(power=1, link="identity"), "link='log' only"),
        (riata.GLMRegressor("auto"), "alpha"),
        (riata.GLMRegressor(loss="logistic"), "loss"),
        (riata.GLMClassifier(loss="poisson"), "loss"),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(model, words):
    with pytest.raises(ValueError, match=words):
        clone(model).fit(X, y > 1)


@pytest.mark.parametrize("category", [riata.ConvergenceWarning, exceptions.ConvergenceWarning])
def test_either_librarys_filter_catches_the_warning(category):
    short = {"max_iter": 1, "solver": "ista"}
    for call in (
        lambda: riata.Lasso(1e-3, **short).fit(X, y),
        lambda: riata.LassoCV(**short).fit(X, y),
        lambda: riata.lasso_path(X, y, **short),
    ):
        with pytest.warns(category) as caught:
            call()
        assert [each.filename for each in caught] == [__file__]
    with pytest.warns(riata.ConvergenceWarning) as caught:
        riata.solve(X, y, 1e-3, **short)
    assert caught[0].category is riata.ConvergenceWarning


def test_grid_search_over_a_pipeline():
    found = [
        GridSearchCV(
            make_pipeline(StandardScaler(), library.Lasso(**PRECISE)),
            {"lasso__alpha": [0.01, 0.1, 1]},
        ).fit(X, y)
        for library in (riata, linear_model)
    ]
    assert_allclose(*(each.cv_results_["mean_test_score"] for each in found))
    assert_array_equal(pickle.loads(pickle.dumps(found[0])).predict(X), found[0].predict(X))


def test_joblib_workers():
    model = riata.LassoCV(alphas=5)
    assert_array_equal(cross_val_score(model, X, y, n_jobs=2), cross_val_score(model, X, y))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (riata.Lasso(0.3), "vector"),
        (riata.ElasticNetCV(l1_ratio=1.0, alphas=[0.3]), "vector"),
        (riata.LogisticRegression(C=0.2, l1_ratio=1), "binary"),
    ],
)
def test_select_from_model_keeps_the_support(model, target):
    selector = SelectFromModel(model).fit(X, TARGETS[target])
    assert_array_equal(selector.get_support(), selector.estimator_.coef_.ravel() != 0)
    assert 0 < selector.get_support().sum() < 6


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (riata.LassoCV(alphas=5), "vector"),
        (riata.RidgeCV(), "vector"),
        (riata.LogisticRegressionCV(Cs=3), "binary"),
    ],
)
def test_groups_are_routed_to_the_splitter(model, target):
    labels, splitter = TARGETS[target], GroupKFold(4)
    listed = clone(model).set_params(cv=list(splitter.split(X, groups=GROUPS)))
    routed = clone(model).set_params(cv=splitter)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        routed.fit(X, labels, groups=GROUPS)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(routed.set_fit_request(sample_weight=True))
        pipeline.fit(X, labels, sample_weight=WEIGHTS, groups=GROUPS)
    assert_array_equal(routed.coef_, listed.fit(X, labels, WEIGHTS).coef_)


@pytest.mark.parametrize("cv", [None, 3])
def test_a_scorer_gets_the_metadata_that_it_asks_for(cv):
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(mean_absolute_error, greater_is_better=False)
        scorer.set_score_request(sample_weight="importance")
        ours = riata.RidgeCV(scoring=scorer, cv=cv).fit(X, y, importance=WEIGHTS)
        theirs = linear_model.RidgeCV(scoring=scorer, cv=cv).fit(X, y, importance=WEIGHTS)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize(
    ("older", "newer"),
    [("l1", {"l1_ratio": 1}), ("l2", {}), (None, {"C": np.inf}), (None, {"alpha": 0})],
)
def test_the_older_penalty_parameter(older, newer):
    labels = SIGNAL[:, 1] > 1
    expected = riata.LogisticRegression(**newer).fit(X, labels).coef_
    assert_allclose(riata.LogisticRegression(older).fit(X, labels).coef_, expected)


def test_poisson_regressor_with_exposure():
    counts = np.random.default_rng(1).poisson(WEIGHTS * np.exp(X[:, 0] / 2))
    ours = riata.GLMRegressor(0.1, loss="poisson", l1_ratio=0, tol=1e-10)
    ours.fit(X, counts, exposure=WEIGHTS)
    # Counts with exposures are rates with weights.
    theirs = linear_model.PoissonRegressor(alpha=0.1 / WEIGHTS.mean(), **PRECISE)
    theirs.fit(X, counts / WEIGHTS, WEIGHTS)
    assert_allclose(ours.predict(X, exposure=WEIGHTS), theirs.predict(X) * WEIGHTS, rtol=1e-5)


@pytest.mark.parametrize(("rule", "choice"), [("cv", "best"), ("cv_1se", "best_1se")])
@pytest.mark.parametrize(
    ("name", "target", "loss"),
    [
        ("GLMRegressor", "vector", "huber"),
        ("GLMClassifier", "binary", "squared_hinge"),
        ("GLMClassifier", "ternary", "multinomial"),
    ],
)
def test_glm_chooses_as_cross_validate_does(name, target, loss, rule, choice):
    options = {"loss": loss, "alphas": 6, "eps": 0.02, "cv": 3, "l1_ratio": [0.5, 1.0]}
    fit = getattr(riata.cross_validate(X, TARGETS[target], groups=GROUPS, **options), choice)
    model = getattr(riata, name)(rule, **options).fit(X, TARGETS[target], groups=GROUPS)
    assert (model.alpha_, model.l1_ratio_) == (fit.alpha, fit.l1_ratio)
    assert_array_equal(model.predict(X), fit.predict(X))
    assert hasattr(model, "predict_proba") == (loss == "multinomial")


def test_riata_works_without_its_optional_packages():
    script = """
import sys, riata
assert not {"sklearn", "pandas", "polars", "matplotlib", "dask"} & sys.modules.keys()
sys.modules["sklearn"] = None
riata.solve([[0.0], [1.0]], [0.0, 1.0], 0.1)
riata.Lasso
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "riata[sklearn]" in result.stderr.splitlines()[-1]


def test_a_class_that_a_training_fold_lacks():
    labels = np.r_[[2] * 3, np.arange(57) % 2]
    folds = [(np.arange(20, 60), np.arange(20)), (np.arange(40), np.arange(40, 60))]
    model = riata.LogisticRegressionCV(Cs=3, cv=folds).fit(X, labels)
    assert model.coefs_paths_.shape == (2, 1, 3, 3, 7)
    assert np.isfinite(model.scores_).all()
    with pytest.raises(ValueError, match="only one class to train on"):
        model.fit(X, labels == 2)


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV", "GLMClassifier"])
def test_a_class_without_weight_is_never_predicted(name):
    labels, model = TARGETS["ternary"], getattr(riata, name)()
    kept = labels != "low"
    if name != "LogisticRegressionCV":
        model.set_params(warm_start=True).fit(X, labels)
    model.fit(X, labels, kept)
    assert model.predict_proba(X).shape == (60, len(model.classes_))
    assert set(model.predict(X)) == {"mid", "high"}
    assert np.mean(model.predict(X[kept]) == labels[kept]) > 0.8


def test_a_scorer_is_given_rows_of_any_sparse_format():
    model = riata.RidgeCV(cv=3, scoring=moderate_margins)
    expected = model.fit(X, y).best_score_
    assert model.fit(sparse.coo_matrix(X), y).best_score_ == pytest.approx(expected)


def test_labels_may_be_objects_but_not_missing():
    labels = (y > 1).astype(object)
    expected = riata.LogisticRegression().fit(X, y > 1).predict(X)
    assert_array_equal(riata.LogisticRegression().fit(X, labels).predict(X), expected)
    for missing in (None, np.nan):
        with pytest.raises(ValueError, match="y has missing labels"):
            riata.LogisticRegression().fit(X, [*TARGETS["binary"][1:], missing])


@pytest.mark.parametrize("constant_rows", [0, 10])
@pytest.mark.parametrize("targets", [(), (2,)])
def test_ridge_folds_are_scored_by_r2(targets, constant_rows):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(30, 4)), rng.normal(size=(30, *targets)), rng.random(30)
    y[:constant_rows] = 1
    plain, named = (riata.RidgeCV(cv=3, scoring=each).fit(X, y, weights) for each in (None, "r2"))
    assert (plain.alpha_, plain.best_score_) == pytest.approx((named.alpha_, named.best_score_))
