"""scikit-learn's own checks of the estimator interface."""

import numpy as np
import pytest
from installed import needs_sklearn_1_9
from sklearn.base import clone
from sklearn.utils import estimator_checks

import riata


class PlainCox(riata.CoxRegressor):
    """The checks give a plain y, so this takes it for the times, and censors some of them."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, survival(y), sample_weight)

    def score(self, X, y, sample_weight=None):
        return super().score(X, survival(y), sample_weight)


def survival(y):
    if y is None:
        return y
    times = np.abs(np.asarray(y))
    return np.column_stack([times, times != 3])


# Short grids and few folds keep the checks quick.
SEARCH = {"alphas": 3, "cv": 3}
ESTIMATORS = [
    riata.Lasso(),
    riata.ElasticNet(),
    riata.Ridge(),
    riata.LassoCV(**SEARCH),
    riata.ElasticNetCV(**SEARCH),
    riata.RidgeCV(),
    riata.RidgeClassifier(),
    riata.RidgeClassifierCV(),
    riata.MultiTaskLasso(),
    riata.MultiTaskElasticNet(),
    riata.MultiTaskLassoCV(**SEARCH),
    riata.MultiTaskElasticNetCV(**SEARCH),
    riata.LogisticRegression(),
    riata.LogisticRegressionCV(alphas=[1.0], cv=2),
    riata.PoissonRegressor(),
    riata.GammaRegressor(),
    riata.TweedieRegressor(),
    riata.TweedieRegressor(power=1.5),
    riata.QuantileRegressor(alpha=0.01),
    riata.LinearSVC(),
    riata.LinearSVC(loss="hinge"),
    riata.GLMRegressor(0.01, loss="quantile"),
    riata.GLMRegressor(**SEARCH, eps=0.01),
    riata.GLMRegressor(0.01, loss="huber"),
    # By Efron's rule repeated rows tie with each other, so they differ from a weight.
    PlainCox(0.01, ties="breslow"),
    PlainCox(**SEARCH, eps=0.01, ties="breslow"),
    riata.GLMClassifier(**SEARCH, eps=0.01),
    # To check weights on a binary classifier, scikit-learn 1.6 gives the two fits different labels.
    pytest.param(riata.GLMClassifier(0.01, loss="squared_hinge"), marks=needs_sklearn_1_9),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_passes_every_estimator_check(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None)
    failures = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    assert not failures
    estimator_checks.check_dataframe_column_names_consistency(
        type(estimator).__name__, clone(estimator)
    )
