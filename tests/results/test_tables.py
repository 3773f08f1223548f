"""Tables, and the errors that a fit gives on other rows."""

import numpy as np
import pytest
from saved_results import RESULTS, X, Y, counts, labels, weights, y
from sklearn import metrics

import riata


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_has_a_table(name):
    result = RESULTS[name]()
    match result:
        case riata.Fit():
            rows = result.support
        case riata.Inference():
            rows = result.of
        case riata.StabilitySelection():
            rows = result.frequencies.nonzero()[0]
        case _:
            rows = result.alphas
    assert len(result.table()) == len(rows)


def test_a_fit_lists_its_support_by_name():
    fit = riata.solve(X, counts, 0.1, loss="poisson", standardize=True)
    table, used = fit.table(), fit.coef != 0
    assert list(table.index) == list(X.columns[used])
    assert list(table) == ["coef", "effect", "ratio"]
    expected = [fit.coef, fit.coef * X.std(ddof=0), np.exp(fit.coef)]
    np.testing.assert_allclose(table, np.transpose(expected)[used])


@pytest.mark.parametrize(
    ("loss", "has_ratio"),
    [("squared", False), ("squared_hinge", False), ("logistic", True), ("binomial", True)],
)
def test_only_log_and_logit_links_have_ratios(loss, has_ratio):
    table = riata.solve(X, 1.0 * (y > 0), 0.05, loss=loss).table()
    assert list(table) == ["coef", "ratio"][: 1 + has_ratio]


def test_a_cox_fit_has_hazard_ratios():
    fit = riata.solve(X, np.c_[np.exp(-y), np.ones(40)], 0.1, loss="cox")
    np.testing.assert_allclose(fit.table()["ratio"], np.exp(fit.coef[fit.support]))


def test_outputs_are_a_second_level_of_columns():
    fit = riata.solve(X, labels, 0.05, loss="multinomial", standardize=True)
    assert list(fit.table()["coef"]) == ["high", "low", "mid"]
    np.testing.assert_array_equal(fit.table()["coef"].T, fit.coef[:, fit.support])


def test_features_without_names_go_by_number_and_a_table_may_be_empty():
    fit = riata.solve(X.to_numpy(), y, 0.1)
    assert list(fit.table().index) == [0, 3]
    assert list(fit.table(feature_names=[*"abcdef"]).index) == ["a", "d"]
    assert riata.solve(X, y, 99).table().shape == (0, 1)


@pytest.mark.parametrize("target", [y, Y])
def test_the_deviance_explained_is_r_squared(target):
    cv = riata.cross_validate(X, target, alphas=5)
    table = cv.table()
    shares = [
        metrics.r2_score(target, fit.predict(X), multioutput="variance_weighted") for fit in cv.path
    ]
    np.testing.assert_allclose(table["deviance_explained"], shares, atol=1e-9)
    assert list(table["n_features"]) == [len(fit.support) for fit in cv.path]
    assert table.iloc[:, :4].equals(cv.path.table())
    assert table["alpha"][table["mean_error"].idxmin()] == cv.alpha_min


def test_a_constant_y_has_no_deviance_to_explain():
    assert not riata.path(X, np.ones(40), alphas=2).table()["deviance_explained"].any()


def test_the_brier_score():
    fit = riata.solve(X, y > 0, 0.05, loss="logistic")
    expected = metrics.brier_score_loss(y > 0, fit.predict_proba(X)[:, 1], sample_weight=weights)
    assert fit.score(X, y > 0, "brier", sample_weight=weights) == pytest.approx(expected)
    fit = riata.solve(X, labels, 0.05, loss="multinomial")
    misses = fit.predict_proba(X) - (labels[:, None] == fit.classes)
    assert fit.score(X, labels, "brier") == pytest.approx((misses**2).sum(axis=1).mean())
    with pytest.raises(ValueError, match="scoring='brier' is for"):
        riata.solve(X, y, 0.1).score(X, y, "brier")


def test_cross_validation_scores_and_predicts_as_its_fits_do():
    train, test, given = slice(30), slice(30, 40), {"loss": "logistic", "tol": 1e-10}
    pair = np.r_[train], np.r_[test]
    cv = riata.cross_validate(X, y > 0, alphas=[0.05], cv=[pair], scoring="brier", **given)
    fit = riata.solve(X[train], y[train] > 0, 0.05, **given)
    assert cv.mean_error[0] == pytest.approx(fit.score(X[test], y[test] > 0, "brier"), rel=1e-4)
    np.testing.assert_array_equal(cv.predict(X), cv.best.predict(X))
    np.testing.assert_array_equal(cv.predict_proba(X), cv.best.predict_proba(X))
    cv = riata.cross_validate(X, counts, alphas=[0.1], loss="poisson", exposure=np.ones(40))
    np.testing.assert_allclose(cv.predict(X, exposure=2), 2 * cv.best.predict(X, exposure=1))
