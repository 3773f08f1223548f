"""`CoxRegressor`, with scikit-survival's y."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from survival import CoxOracle, concordance

import riata

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 4))
COLUMNS = np.c_[np.ceil(9 * rng.exponential(np.exp(-X[:, 0]))), rng.random(80) < 0.7]
Y = np.array([(event, time) for time, event in COLUMNS], [("event", "?"), ("time", "f8")])


def test_it_fits_predicts_and_scores():
    strata = np.arange(80) % 2
    model = clone(riata.CoxRegressor(0.05, ties="breslow")).fit(X, Y, strata=strata)
    model, oracle = (
        pickle.loads(pickle.dumps(model)),
        CoxOracle(X, COLUMNS, 0.05, ties="breslow", strata=strata),
    )
    eta = X @ model.coef_
    assert_allclose(model.coef_, oracle.solution[0][0], atol=1e-4)
    assert_allclose(model.predict(X), np.exp(eta))
    assert model.score(X, Y) == pytest.approx(concordance(COLUMNS, eta))
    expected = oracle.survival(model.coef_, eta[0], 5, 1)
    assert_allclose(model.predict_survival(X[:1], [5], strata=1), [[expected]])


def test_it_chooses_alpha_alone_or_in_a_search():
    best = riata.cross_validate(X, Y, loss="cox", alphas=10).best
    assert_array_equal(riata.CoxRegressor(alphas=10).fit(X, Y).coef_, best.coef)
    pipeline = make_pipeline(StandardScaler(), riata.CoxRegressor())
    search = GridSearchCV(pipeline, {"coxregressor__alpha": [10, 0.05]}, cv=3).fit(X, Y)
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(0.5)
    assert search.best_index_ == 1


def test_it_must_be_fitted():
    with pytest.raises(NotFittedError):
        riata.CoxRegressor().predict_survival(X, [1])
