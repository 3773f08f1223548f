"""`stability_selection`, against paths on copied rows, and against its bound."""

import io
import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import riata
from riata._cv import stability

matplotlib.use("agg")


def problem(n=100, p=150, seed=0):
    """The first three features matter, and the columns have different units."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(n) * (0.3 + 0.5 * np.abs(X[:, 0]))
    return X * np.geomspace(0.1, 10, p), y


@pytest.fixture
def halves(monkeypatch):
    """The row weights of every half-sample that is drawn."""
    drawn, original = [], stability.Resampler.__init__

    def spy(self, options, tasks, halves, resamples):
        original(self, options, tasks, (drawn.append(w) or w for w in halves), resamples)

    monkeypatch.setattr(stability.Resampler, "__init__", spy)
    return drawn


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_frequencies_are_those_of_paths_on_copied_rows(loss, halves):
    X, y = problem()
    y, rng = np.round(np.exp(y / 3)), np.random.default_rng(1)
    weights, offset = rng.integers(4, size=100), rng.normal(0, 0.3, 100)
    options = {"loss": loss, "tol": 1e-9}
    every = {"sample_weight": weights, "offset": offset, **options}
    result = riata.stability_selection(X, y, resamples=20, **every)
    Z = X / np.sqrt(np.cov(X.T, fweights=weights, ddof=0).diagonal())
    alphas, counts = riata.alpha_max(Z, y, **every) * 0.8 ** np.arange(1, 16), np.zeros(150)
    for rows in map(np.flatnonzero, halves):
        own = {"sample_weight": weights[rows], "offset": offset[rows], **options}
        coefs = np.abs(riata.path(Z[rows], y[rows], alphas=alphas, **own).coefs.toarray())
        order = [j for row in coefs for j in np.argsort(-row) if row[j]]
        counts[list(dict.fromkeys(order))[: result.per_resample]] += 1
    assert_allclose(result.frequencies, counts / 20)


def test_pairs_split_the_groups_and_the_classes(halves):
    X, y = problem()
    assert riata.stability_selection(X, y, resamples=5, groups=np.arange(100) // 5).resamples == 6
    used = np.array(halves) > 0
    assert (used[::2] ^ used[1::2]).all()
    assert not np.ptp(1 * used.reshape(6, 20, 5), axis=2).any()
    halves.clear()
    is_rare = y > np.sort(y)[-5]
    riata.stability_selection(X, is_rare, resamples=10, loss="logistic")
    assert np.count_nonzero(np.array(halves)[:, is_rare], axis=1).tolist() == [2] * 10


@pytest.mark.parametrize("false_positives", [0.2, 3])
def test_the_bound_holds_and_the_signal_is_found(false_positives):
    """A small version of benchmarks/coverage.py."""
    options = {"resamples": 20, "false_positives": false_positives}
    results = [riata.stability_selection(*problem(seed=seed), **options) for seed in range(25)]
    assert np.mean([np.sum(each.support >= 3) for each in results]) <= false_positives
    assert np.mean([np.sum(each.support < 3) for each in results]) > 2.8
    quota, threshold = results[0].frequencies.sum(), results[0].threshold
    assert quota**2 / ((2 * threshold - 1) * 150) == pytest.approx(false_positives)


@pytest.mark.parametrize(
    ("options", "transform"),
    [
        ({"loss": "logistic"}, lambda y: y > 0),
        ({"loss": "multinomial"}, lambda y: np.digitize(y, [-1, 1])),
        ({"loss": "huber"}, lambda y: y),
        ({"loss": "poisson", "exposure": np.full(200, 2.0)}, lambda y: np.round(np.exp(y / 2))),
        ({"loss": "cox"}, lambda y: np.column_stack([np.exp(y), np.arange(200) % 5 > 0])),
        ({"multi_task": True}, lambda y: np.column_stack([y, -y])),
        ({"l1_ratio": 0.5}, lambda y: y),
    ],
)
def test_other_models(options, transform):
    X, y = problem(200, 60)
    result = riata.stability_selection(X, transform(y), resamples=10, **options)
    assert result.frequencies[:3].tolist() == [1, 1, 1]
    assert result.frequencies.sum() == pytest.approx(result.per_resample)


def test_storage_threads_and_seeds():
    X, y = problem()
    X[np.abs(X) < X.std(axis=0)] = 0
    expected = riata.stability_selection(X, y, resamples=20, n_threads=1).frequencies
    for stored in (X, sparse.csr_array(X), sparse.csc_array(X)):
        assert_allclose(riata.stability_selection(stored, y, resamples=20).frequencies, expected)
    other = riata.stability_selection(X, y, resamples=20, random_state=1)
    assert (other.frequencies != expected).any()


def test_groups_count_as_one_and_unpenalised_features_as_none():
    X, y = problem()
    factor = np.r_[1, 0, np.inf, np.ones(47)]
    options = {"feature_groups": np.arange(150) // 3, "penalty_factor": factor}
    result = riata.stability_selection(X, y, resamples=20, **options)
    assert result.frequencies[:9].tolist() == [1] * 6 + [0] * 3
    assert not np.ptp(result.frequencies.reshape(50, 3), axis=1).any()
    assert result.frequencies.sum() / 3 - 1 == pytest.approx(result.per_resample)
    assert result.threshold == pytest.approx((1 + result.per_resample**2 / 48) / 2)


def test_a_raw_frame_equals_its_dummies():
    X, y = problem(p=30)
    frame = pd.DataFrame(X).add_prefix("g").assign(area=np.resize([*"ABCD"], 100))
    y += 3 * (frame["area"] == "B")
    tables = [
        riata.stability_selection(each, y, resamples=20).table()
        for each in (frame, pd.get_dummies(frame, prefix_sep="="))
    ]
    assert tables[0].equals(tables[1])
    table = riata.stability_selection(frame, y, false_positives=2, feature_groups="columns").table()
    assert table.filter(like="area=", axis=0)["stable"].tolist() == [True] * 4


def test_a_constant_y_selects_nothing():
    result = riata.stability_selection(problem()[0], np.ones(100), resamples=4)
    assert len(result.support) == len(result.table()) == len(result.plot().patches) == 0
    pyplot.close()


def test_names_tables_plots_and_files():
    X, y = problem(p=30)
    frame = pd.DataFrame(X, columns=["$a$", "<b>", *(f"g{j}" for j in range(28))])
    result = riata.stability_selection(frame, y, resamples=20, false_positives=2)
    table = result.table()
    assert table.index[:3].tolist() == ["$a$", "<b>", "g0"]
    assert table["frequency"].is_monotonic_decreasing
    assert table["stable"].sum() == len(result.support)
    assert "<b>" not in result._repr_html_()
    assert_array_equal([bar.get_width() for bar in result.plot(top=5).patches], table.iloc[:5, 0])
    pyplot.close()
    result.save(file := io.BytesIO())
    for copy in (riata.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(result))):
        assert copy.table().equals(table)
        assert repr(copy) == repr(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"resamples": 1}, "resamples"),
        ({"false_positives": 0}, "greater than 0"),
        ({"false_positives": 0.01}, "at least 0.1"),
        ({"l1_ratio": 0}, "selects nothing"),
        ({"y": np.eye(20, 2)}, "multi_task"),
        ({"y": np.arange(20) == 0, "loss": "logistic"}, "does not vary in a half-sample"),
        ({"groups": np.arange(20) % 3}, "at least 4 groups"),
        ({"penalty_factor": 0}, "at least 2 penalised"),
        ({"X": np.full((20, 4), np.nan)}, "column 0 of X contains NaN"),
    ],
)
def test_bad_input(changes, message):
    X, y = problem(20, 10)
    with pytest.raises(ValueError, match=message):
        riata.stability_selection(**{"X": X, "y": y} | changes)
