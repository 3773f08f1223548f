"""The estimators with offsets, awkward folds, scorers and labels, and after a refusal."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import metrics
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_score

import riata

each = pytest.mark.parametrize
rng = np.random.default_rng(0)
X = rng.normal(size=(90, 4))
y = X @ [3, 0, -2, 0.5] + 0.1 * rng.normal(size=90)
TWO, THREE = ((2 * X[:, :k] + rng.gumbel(size=(90, k))).argmax(axis=1) for k in (2, 3))
OFFSET, WEIGHTS = rng.normal(size=(90, 3)), rng.uniform(0.5, 2, 90)
FOLDS = list(KFold(3).split(X))
LOG_LOSS = metrics.get_scorer("neg_log_loss")


@each("offset", [0.7, OFFSET[:, 0], OFFSET[:, :1], OFFSET[:, :2]], ids=np.shape)
@each("has_weightless_class", [False, True])
def test_a_multinomial_of_two_classes_predicts_with_its_offset(offset, has_weightless_class):
    labels, loss = (THREE, "logistic") if has_weightless_class else (TWO, "multinomial")
    given = {"sample_weight": labels < 2, "offset": offset}
    model = riata.GLMClassifier(0.02, loss=loss).fit(X, labels, **given)
    fit = riata.solve(X, labels, 0.02, loss="multinomial", **given)
    eta = X @ fit.coef.T + fit.intercept + np.atleast_2d(np.transpose(offset)).T
    assert_allclose(model.predict_proba(X, offset), special.softmax(eta, axis=1), atol=1e-9)


@each("scoring", ["neg_log_loss", LOG_LOSS], ids=["name", "object"])
@each(("labels", "offset"), [(TWO, OFFSET[:, 0]), (THREE, OFFSET)], ids=["two", "three"])
def test_logistic_scores_count_the_offset(labels, offset, scoring):
    def expected(train, test):
        plain = riata.LogisticRegression().fit(X[train], labels[train], offset=offset[train])
        return -metrics.log_loss(labels[test], plain.predict_proba(X[test], offset[test]))

    model = riata.LogisticRegressionCV(Cs=[1.0], cv=FOLDS, scoring=scoring)
    model.fit(X, labels, offset=offset)
    assert_allclose(model.scores_.ravel(), [expected(*fold) for fold in FOLDS], atol=1e-3)
    assert model.score(X, labels, offset=offset) == pytest.approx(expected(..., ...), abs=1e-3)
    with pytest.raises(ValueError, match="offset"):
        model.score(X, labels)


@each("cv", [None, 3])
def test_a_ridge_scorer_counts_the_offset(cv):
    model = riata.RidgeCV(cv=cv, scoring=metrics.get_scorer("neg_mean_absolute_error"))
    expected = model.fit(X, y - OFFSET[:, 0]).best_score_
    assert model.fit(X, y, offset=OFFSET[:, 0]).best_score_ == pytest.approx(expected)


@each("scoring", ["neg_log_loss", LOG_LOSS], ids=["name", "object"])
def test_an_offset_for_a_class_that_is_missing(scoring):
    kept = THREE != 1
    model = riata.LogisticRegression().fit(X, THREE, kept, offset=OFFSET)
    fit = riata.solve(
        X[kept],
        THREE[kept],
        1 / kept.sum(),
        loss="multinomial",
        l1_ratio=0,
        offset=OFFSET[kept, ::2],
    )
    expected = fit.predict_proba(X, OFFSET[:, ::2])
    assert_allclose(model.predict_proba(X, OFFSET)[:, ::2], expected, atol=1e-3)
    glm = riata.GLMClassifier(fit.alpha, l1_ratio=0).fit(X, THREE, kept, offset=OFFSET)
    assert_allclose(glm.predict_proba(X, OFFSET), expected, atol=1e-3)
    tuned = riata.LogisticRegressionCV(Cs=[1.0], cv=[(kept, FOLDS[0][1])], scoring=scoring)
    tuned.fit(X, THREE, offset=OFFSET)
    assert_allclose(tuned.coefs_paths_[0, 0, 0, :, :-1], model.coef_, atol=5e-3)


@each("model", [riata.Ridge([1, 50]), riata.RidgeCV(alpha_per_target=True)], ids=repr)
def test_an_alpha_and_an_offset_for_each_target(model):
    Y, offset = np.c_[y, WEIGHTS], OFFSET[:, :2]
    expected = clone(model).fit(X, Y - offset).predict(X) + offset
    assert_allclose(clone(model).fit(X, Y, offset=offset).predict(X, offset), expected)


def test_one_row_with_an_exposure_and_an_offset_for_each_target():
    model = riata.GLMRegressor(0.1, loss="poisson").fit(X, np.c_[TWO, THREE], exposure=WEIGHTS)
    expected = 2 * np.exp(X[:1] @ model.coef_.T + model.intercept_ + OFFSET[:1, :2])
    assert_allclose(model.predict(X[:1], OFFSET[:1, :2], exposure=[2]), expected)


def test_averaged_folds_that_each_lack_a_class_give_the_common_model():
    """Without a penalty, any two classes of a multinomial estimate the same difference."""
    local = np.random.default_rng(1)
    rows, coef, intercept = local.normal(size=(6000, 1)), np.array([-1, 0, 1]), [1, -1, 0]
    labels = (rows * coef + intercept + local.gumbel(size=(6000, 3))).argmax(axis=1)
    folds = [(labels != k, labels == k) for k in range(3)]
    model = riata.LogisticRegressionCV(Cs=[1e4], cv=folds, refit=False).fit(rows, labels)
    assert_allclose(model.coef_.ravel(), coef, atol=0.1)
    assert_allclose(model.intercept_, intercept, atol=0.1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@each("refit", [True, False])
@each(("labels", "scoring"), [(TWO, "roc_auc"), (THREE, "roc_auc_ovr"), (THREE, LOG_LOSS)])
def test_a_fold_without_a_score_takes_no_part(labels, scoring, refit):
    lacking = (np.arange(90), np.flatnonzero(labels > 0)[:10])
    model = riata.LogisticRegressionCV(Cs=[1e-3, 1], l1_ratios=[1], scoring=scoring, refit=refit)
    expected = model.set_params(cv=FOLDS).fit(X, labels).coef_
    assert expected.any()
    assert_allclose(model.set_params(cv=[lacking, *FOLDS]).fit(X, labels).coef_, expected)
    assert np.isnan(model.scores_[0]).all()
    with pytest.raises(ValueError, match="undefined on every fold"):
        model.set_params(cv=[lacking]).fit(X, labels)


@each(
    ("model", "target"),
    [
        (riata.LogisticRegressionCV(Cs=3), TWO),
        (riata.LogisticRegressionCV(Cs=3, scoring="f1_macro", refit=False), THREE),
        (riata.RidgeCV(), y),
        (riata.RidgeCV(scoring="neg_max_error"), y),
        (riata.LassoCV(alphas=5), y),
    ],
)
def test_a_held_out_fold_without_weight_takes_no_part(model, target):
    weights = WEIGHTS * (np.arange(90) >= 30)
    found, expected = (
        clone(model).set_params(cv=cv).fit(X, target, weights).coef_ for cv in (FOLDS, FOLDS[1:])
    )
    assert_allclose(found, expected)


def test_ridge_folds_of_one_row():
    grid = [1e3, 1e-2]
    model = riata.RidgeCV(grid, cv=LeaveOneOut()).fit(X[:20], y[:20])
    assert model.best_score_ == pytest.approx(riata.RidgeCV(grid).fit(X[:20], y[:20]).best_score_)
    assert riata.RidgeCV(grid, cv=[(np.arange(1, 90), [0]), *FOLDS]).fit(X, y).alpha_ == 1e-2


def worst_error(model, X, y):
    return -np.abs(model.predict(X) - y).max()


@each("scoring", ["neg_max_error", metrics.get_scorer("neg_max_error"), worst_error])
def test_a_scorer_that_takes_no_weights_sees_the_rows_that_have_some(scoring):
    weights, spoilt = np.r_[0, WEIGHTS[1:]], np.r_[1e6, y[1:]]
    model = riata.RidgeCV([1.0], cv=FOLDS, scoring=scoring).fit(X, spoilt, weights)
    scores = [
        worst_error(riata.Ridge().fit(X[a], y[a], weights[a]), X[b[b > 0]], y[b[b > 0]])
        for a, b in FOLDS
    ]
    assert model.best_score_ == pytest.approx(np.mean(scores))
    assert model.set_params(cv=None).fit(X, spoilt, weights).best_score_ > -1


@each("scoring", ["f1", "recall", "average_precision", "roc_auc", "neg_brier_score", None])
@each(
    ("names", "positive"),
    [([1, 2], 0), ([-1, 1], 1), (["no", "yes"], 1), (np.array([3, 7], object), 1)],
    ids=repr,
)
def test_a_named_scorer_means_one_label(names, positive, scoring):
    labels, flags = np.asarray(names)[TWO], positive == TWO
    model = riata.LogisticRegressionCV(Cs=[1.0], cv=3, scoring=scoring).fit(X, labels)
    plain = riata.LogisticRegression()
    expected = cross_val_score(plain, X, flags, cv=3, scoring=scoring)
    assert_allclose(model.scores_.ravel(), expected, atol=1e-3)
    expected = metrics.get_scorer(scoring or "accuracy")(plain.fit(X, flags), X, flags)
    assert model.score(X, labels) == pytest.approx(expected, abs=1e-3)


@each("names", [["7", "9"], ["07", "7"], [7.0, 9.0], np.array([7, 9], object)], ids=repr)
@each("model", [riata.LogisticRegression(), riata.GLMClassifier(0.01)], ids=repr)
def test_class_weights_go_by_the_labels_as_they_are(model, names):
    labels, plain = np.asarray(names)[TWO], clone(model).fit(X, TWO, 5 - 4 * TWO)
    model = clone(model).set_params(class_weight={names[0]: 5}).fit(X, labels)
    assert_allclose(model.coef_, plain.coef_)
    assert model.score(X, labels) == plain.score(X, TWO)
    with pytest.raises(ValueError, match=r"none of its \['8'"):
        model.set_params(class_weight={"8": 5}).fit(X, labels)


def test_balanced_weights_count_no_class_that_has_none():
    model, kept = riata.LogisticRegression(class_weight="balanced"), THREE < 2
    factors = kept.sum() / 2 / np.bincount(THREE)
    expected = riata.LogisticRegression().fit(X, THREE, kept * factors[THREE]).coef_
    assert_allclose(model.fit(X, THREE, kept).coef_, expected)


@each(
    ("model", "target"),
    [
        (riata.GLMRegressor(0.05), y),
        (riata.GLMRegressor(alphas=[0.05], l1_ratio=[1.0]), y),
        (riata.GLMClassifier(0.02), y > 0),
        (riata.MultiTaskElasticNet(0.05, l1_ratio=1), np.c_[y, -y]),
    ],
)
def test_select_from_model_keeps_the_support_of_any_lasso(model, target):
    assert SelectFromModel(model).fit(X, target).get_support().tolist() == [1, 0, 1, 1]


@each("name", [name for name in riata._estimators.__all__ if name[0].isupper()])
def test_a_refused_fit_changes_nothing(name):
    model = getattr(riata, name)(penalty_factor=-1)
    target = np.c_[y**2, y > 0] if name.startswith(("MultiTask", "Cox")) else TWO
    for method in {"fit", "partial_fit"} & set(dir(model)):
        with pytest.raises(ValueError, match="penalty_factor"):
            getattr(model, method)(X, target)
        assert vars(model) == model.get_params()


def test_a_refused_fit_leaves_the_earlier_one_whole():
    model = riata.LogisticRegression().fit(X, TWO)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="C must"):
        model.set_params(C=0).fit(X[:, :2], THREE + 5)
    assert_array_equal(model.predict(X), expected)


@each("name", ["LassoCV", "ElasticNetCV", "MultiTaskLassoCV", "MultiTaskElasticNetCV"])
def test_the_older_n_alphas(name):
    target = np.c_[y, y] if "MultiTask" in name else y
    assert len(getattr(riata, name)(n_alphas=7, alphas=None).fit(X, target).alphas_) == 7


@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_of_many_unequal_folds_has_the_fit_of_its_own_rows(is_weighted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(70, 4))
    y, weights = X[:, 0] + rng.normal(size=70) > 0, rng.random(70) ** is_weighted
    tests = np.array_split(np.arange(70), 30)
    folds = [(np.setdiff1d(np.arange(70), test), test) for test in tests]
    Cs = [1.0, 0.1, 10.0]
    found = riata.LogisticRegressionCV(Cs=Cs, cv=folds, tol=1e-12).fit(X, y, weights).coefs_paths_
    for (train, _), path in zip(folds, found[:, 0, :, 0], strict=True):
        for C, (*coef, intercept) in zip(Cs, path, strict=True):
            errors = weights[train] * (1 / (1 + np.exp(-X[train] @ coef - intercept)) - y[train])
            np.testing.assert_allclose(-C * errors @ X[train], coef, atol=1e-3)


@each("classes", [2, 3])
def test_a_warm_start_is_kept_though_its_intercepts_are_far_from_the_null_models(classes):
    rows, labels = load_iris(return_X_y=True)
    labels = labels if classes == 3 else labels == 2
    model = riata.LogisticRegression(alpha=0.01, warm_start=True, tol=1e-8).fit(rows, labels)
    cold = model.coef_, model.n_iter_
    model.set_params(tol=1e-4).fit(rows, labels)
    assert_allclose(model.coef_, cold[0], atol=0.01)
    assert model.n_iter_ <= cold[1] / 3


def test_a_scorer_is_called_in_the_order_of_the_grid():
    scores = iter([0.1, 0.4, 0.8, 0.5] * 2)
    model = riata.LogisticRegressionCV(alphas=[1, 2, 3, 4], cv=2, scoring=lambda *_: next(scores))
    assert model.fit(X, TWO).alpha_ == 3
