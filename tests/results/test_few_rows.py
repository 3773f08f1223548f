"""A few rows are predicted from their own entries, with the same values and errors as many."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse, special

import riata

rng = np.random.default_rng(0)
P = 300
X = sparse.random_array((80, P), density=0.2, format="csr", rng=rng)
Y = X @ rng.standard_normal((P, 3))
LABELS = Y.argmax(axis=1)


def by_definition(model, rows):
    if isinstance(model, riata.Path):
        return np.stack([by_definition(fit, rows) for fit in model], axis=1)
    if isinstance(model, riata.Fit):
        return rows @ model.coef.T + model.intercept
    coef = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    return rows @ coef.T + model.intercept_


def linear(model):
    names = ("predict_linear", "decision_function", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))


MODELS = {
    "fit": lambda: riata.solve(X, Y[:, 0], 0.01),
    "targets": lambda: riata.solve(X, Y, 0.01),
    "path": lambda: riata.path(X, Y[:, 0], alphas=8),
    "path of targets": lambda: riata.path(X, Y, alphas=8),
    "ridge": lambda: riata.Ridge().fit(X, Y),
    "classifier": lambda: riata.LogisticRegression().fit(X, LABELS),
    "sparsified": lambda: riata.LogisticRegression(l1_ratio=1, C=5).fit(X, LABELS).sparsify(),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return MODELS[request.param]()


def rows_of(values, indices, start):
    return sparse.csr_array((values, indices, start), (len(start) - 1, P))


@pytest.mark.parametrize(
    "rows",
    [
        X[[3]],
        X[:3].astype(np.float32),
        X[[3]].toarray(),
        X[[3]].toarray() > 0,
        rows_of([1, 2, 3, 4], [P - 1, 0, 7, 7], [0, 0, 4, 4]),
        rows_of([True, True, True], [7, 7, 9], [0, 3]),
        sparse.csr_array((1, P)),
    ],
)
def test_values(model, rows):
    dense = rows.toarray() if sparse.issparse(rows) else rows
    expected = by_definition(model, dense.astype(float))
    np.testing.assert_allclose(linear(model)(rows), expected, atol=1e-12)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_named_by_its_column(model, kind, value, word):
    row = np.zeros((1, P))
    row[0, [5, 200]] = 1, value
    with pytest.raises(ValueError, match=f"column 200 of X contains {word}"):
        linear(model)(kind(row))


@pytest.mark.parametrize("index", [-1, P])
def test_malformed_rows_are_refused(model, index):
    row = X[[3]]
    row.indices[-1] = index
    with pytest.raises(ValueError, match="malformed"):
        linear(model)(row)
    with pytest.raises(ValueError, match="features"):
        linear(model)(X[[3]][:, 1:])


def test_a_nan_coefficient_is_refused():
    model = MODELS["ridge"]()
    model.coef_[0, X[[3]].indices[0]] = np.nan
    for row in (X[[3]], X[[3]].toarray()):
        with pytest.raises(ValueError, match="coef_ contains NaN"):
            model.predict(row)


def test_a_sparse_row_takes_no_memory_by_the_column():
    wide = sparse.csr_array((X.data, X.indices * 200, X.indptr), (80, 200 * P))
    classifier, row = riata.LogisticRegression().fit(wide, LABELS), wide[[3]]
    path = riata.path(wide, Y[:, 0], alphas=5)
    tracemalloc.start()
    probabilities, _, _ = classifier.predict_proba(row), path.predict(row), path.predict_linear(row)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < wide.shape[1]
    np.testing.assert_allclose(probabilities, special.softmax(by_definition(classifier, row), 1))
