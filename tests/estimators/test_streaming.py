"""`StreamingElasticNet`, which sees each chunk of rows once."""

import pickle
import tracemalloc

import numpy as np
import pytest
from oracle import Oracle
from scipy import sparse
from sklearn.utils import estimator_checks
from test_stochastic import OPTIMIZERS, problem

import riata


def feed(model, X, y, size, passes=1, **by_row):
    for first in [*range(0, len(y), size)] * passes:
        rows = slice(first, first + size)
        model.partial_fit(X[rows], y[rows], **{name: each[rows] for name, each in by_row.items()})
    return model


def excess(model, X, y, **options):
    oracle = Oracle(X, y, model.alpha, l1_ratio=0.5, **options)
    assert oracle.is_feasible(model.coef_)
    objective = oracle.objective(model.coef_, model.intercept_)
    return (objective - oracle.optimum) / oracle.null_objective


@pytest.mark.parametrize("density", [1, 0.01])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_few_passes_come_within_one_percent(optimizer, density):
    X, y = problem(6000, 20, density)
    model = riata.StreamingElasticNet(0.1 * density**0.5, optimizer=optimizer)
    feed(model, sparse.csr_array(X), y, 500, passes=3)
    assert excess(model, X, y) < 0.01
    assert model.n_samples_seen_ == 18_000


def test_single_rows_with_large_means_and_far_apart_units():
    X, y = problem(2000, 4)
    X = (X + 1e6) * [1e-5, 1, 1e3, 1e8]
    assert excess(feed(riata.StreamingElasticNet(0), X, y + 1e6, 1), X, y + 1e6) < 0.01


def test_narrow_sparse_chunks_keep_the_columns_moments():
    X, y = problem(400, 300, 0.005)
    X[:, 7] = np.arange(400) % 4 > 0
    model = feed(riata.StreamingElasticNet(1e-3), sparse.csc_array(X), y, 2)
    weights, means, variances = model._stream.tallies
    for j in np.flatnonzero(X.any(axis=0)):
        seen = X[: int(weights[j]), j]
        assert (means[j], variances[j]) == pytest.approx((seen.mean(), seen.var()))
    assert weights[7] == 400


def test_shared_options():
    (X, y), rng = problem(4000, 8), np.random.default_rng(0)
    options = {"standardize": True, "bounds": (0.01, 1), "penalty_factor": np.arange(8)}
    by_row = {"sample_weight": rng.integers(0, 3, 4000), "offset": X[:, 0]}
    model = feed(riata.StreamingElasticNet(0.1, **options), X, y, 400, 3, **by_row)
    assert excess(model, X, y, **options, **by_row) < 0.01


def test_zeros_are_exact():
    X, y = problem(5000, 50)
    assert np.count_nonzero(feed(riata.StreamingElasticNet(1, l1_ratio=1), X, y, 500).coef_) < 25


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_huge_rate_does_not_diverge(optimizer):
    X, y = problem(1000)
    model = riata.StreamingElasticNet(optimizer=optimizer, learning_rate=1e9)
    assert feed(model, X, y, 100).score(X, y) > -0.2


def test_a_chunk_allocates_nothing_the_size_of_a_wide_model():
    p, rng = 1_000_000, np.random.default_rng(0)
    X = sparse.csr_array(
        (np.ones(200), rng.choice(p, 200, replace=False), range(0, 201, 10)), (20, p)
    )
    X.sort_indices()
    model = riata.StreamingElasticNet().partial_fit(X, np.arange(20))
    tracemalloc.start()
    model.partial_fit(X, np.arange(20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * p  # a CSR design has an untouched count for each column
    assert set(np.flatnonzero(model.coef_)) <= set(X.indices)


def test_goes_on_after_fit_and_after_pickling():
    X, y = problem(2000)
    model = riata.StreamingElasticNet(0.1).fit(X[:1000], y[:1000], validation=(X[1000:], y[1000:]))
    assert len(model.history_) == model.n_iter_
    copy = pickle.loads(pickle.dumps(model))
    for each in model, copy:
        feed(each, X[1000:], y[1000:], 200)
    assert model.coef_.tolist() == copy.coef_.tolist()
    assert excess(model, X, y) < 0.01
    assert not hasattr(model, "dual_gap_")


def test_a_refused_chunk_changes_nothing():
    X, y = problem(100, 40)
    model = riata.StreamingElasticNet().partial_fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="column 33 of X contains NaN"):
        model.partial_fit(sparse.csr_array(([np.nan], [33], [0, 1]), (1, 40)), y[:1])
    with pytest.raises(ValueError, match="features"):
        model.partial_fit(X[:, :5], y)
    assert pickle.dumps(model) == before


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    results = estimator_checks.check_estimator(riata.StreamingElasticNet(tol=1), on_fail=None)
    failures = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    # Repeated rows are shuffled differently from weighted ones.
    assert not {name: why for name, why in failures.items() if "weight_equivalence" not in name}
