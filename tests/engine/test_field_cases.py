"""Data as people really hold it, through the estimators: one section for each kind of trouble."""

import multiprocessing
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Oracle
from scipy import sparse
from sklearn.base import clone

import riata

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csc": sparse.csc_array,
    "csr": sparse.csr_matrix,
}
MODELS = [
    riata.Lasso(0.03),
    riata.ElasticNet(0.03),
    riata.Ridge(2.0),
    riata.LassoCV(alphas=8, cv=3),
    riata.RidgeCV(),
]
ORACLES = {}  # each problem is solved once, for all of its layouts
every_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def survey(n=80, p=7, seed=0):
    """Counts with many zeros, so that the means matter and every dtype holds them exactly."""
    rng = np.random.default_rng(seed)
    X = rng.poisson(0.9, (n, p)).astype(float)
    return X, X[:, :3] @ [2.0, -1.5, 1.0] + 3 + rng.normal(size=n)


def assert_optimal(model, X, y, weights=1.0):
    alpha, l1_ratio = getattr(model, "alpha_", None) or model.alpha, getattr(model, "l1_ratio", 0)
    if isinstance(model, riata.Ridge | riata.RidgeCV):
        alpha /= np.sum(weights * np.ones(len(y)))
    oracle = ORACLES.setdefault(
        pickle.dumps((X, y, f"{alpha:.9e}", l1_ratio, weights)),
        Oracle(X, y, alpha, l1_ratio=l1_ratio, sample_weight=weights),
    )
    reached = oracle.objective(model.coef_.astype(float), float(model.intercept_))
    assert reached - oracle.optimum <= 2e-6 * oracle.null_objective


# Units


@every_layout
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-9, 1e9), (1e12, 1e-7), (1e-60, 1e-60)])
def test_a_change_of_units_only_rescales_the_answer(x_unit, y_unit, layout):
    X, y = survey()
    for plain, scaled in [
        (riata.Lasso(0.03), riata.Lasso(0.03 * x_unit * y_unit)),
        (riata.Ridge(2.0), riata.Ridge(2.0 * x_unit**2)),
        (riata.LassoCV(alphas=8), riata.LassoCV(alphas=8)),
        (riata.RidgeCV([0.1, 3, 90]), riata.RidgeCV(np.array([0.1, 3, 90]) * x_unit**2)),
    ]:
        scaled.fit(layout(X * x_unit), y * y_unit)
        assert_allclose(scaled.coef_ * x_unit / y_unit, plain.fit(X, y).coef_, atol=1e-7)


@every_layout
@every_model
def test_columns_in_very_different_units(model, layout):
    X, y = survey()
    X *= np.geomspace(1e-4, 1e6, X.shape[1])[[3, 6, 2, 0, 1, 4, 5]]
    assert_optimal(clone(model).fit(layout(X), y), X, y)


# Large means


@every_layout
@every_model
def test_timestamps_change_only_the_intercept(model, layout):
    X, y = survey()
    shift = np.array([1.8e9, 0, -4e7, 0, 2025, 0, 0])
    near, far = clone(model).fit(X, y), clone(model).fit(layout(X + shift), y + 1e7)
    assert_allclose(far.coef_, near.coef_, atol=1e-5)
    assert_allclose(far.predict(layout(X + shift)) - 1e7, near.predict(X), atol=1e-4)


# float32


@every_layout
@every_model
def test_float32_in_gives_float32_out(model, layout):
    X, y = survey()
    single = layout(X.astype(np.float32))
    fitted = clone(model).fit(single, y)
    assert fitted.coef_.dtype == fitted.intercept_.dtype == fitted.predict(single).dtype == "f4"
    assert_allclose(fitted.coef_, clone(model).fit(X, y).coef_, atol=1e-6)


@every_layout
@every_model
def test_a_model_that_float32_cannot_hold_stays_float64(model, layout):
    X, y = survey()
    X[:, 0] += 8e6
    fitted = clone(model).fit(layout(X.astype(np.float32)), y)
    assert fitted.coef_.dtype == np.float64
    assert_optimal(fitted, X, y)


# Weights


@every_layout
@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_whole_weights_equal_repeated_rows(model, layout):
    X, y = survey()
    repeats = np.random.default_rng(1).choice([0, 1, 7], len(y))
    weighted = clone(model).fit(layout(X), np.where(repeats, y, 1e9), repeats)
    assert_optimal(weighted, X.repeat(repeats, axis=0), y.repeat(repeats))


@every_layout
@every_model
def test_weights_of_very_different_sizes(model, layout):
    X, y = survey()
    weights = np.random.default_rng(2).permutation(np.geomspace(1e-9, 1e3, len(y)))
    assert_optimal(clone(model).fit(layout(X), y, weights), X, y, weights)


@every_model
@pytest.mark.parametrize("weights", [[-1] + [1] * 79, [0] * 80, [np.inf] * 80, [1] * 79])
def test_impossible_weights_are_refused(model, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        clone(model).fit(*survey(), sample_weight=weights)


# Degenerate data


@every_layout
@every_model
def test_empty_constant_and_repeated_columns(model, layout):
    X, y = survey()
    X = np.column_stack([X, X[:, 0], -X[:, 1], np.zeros(len(y)), np.full(len(y), 0.1)])
    fitted = clone(model).fit(layout(X), y)
    assert_optimal(fitted, X, y)
    assert_allclose(fitted.coef_[-2:], 0, atol=1e-12)


@every_layout
@every_model
def test_a_constant_target_gives_an_empty_model(model, layout):
    X, y = survey()
    fitted = clone(model).fit(layout(X), np.full_like(y, 0.3))
    assert_allclose(fitted.coef_, 0, atol=1e-14)
    assert fitted.intercept_ == pytest.approx(0.3)


@every_layout
@pytest.mark.parametrize("model", [riata.Lasso(0.0), riata.Ridge(0.0)], ids=repr)
def test_no_penalty_gives_the_least_norm(model, layout):
    X, y = survey(9, 20)
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ (y - y.mean())
    assert_allclose(clone(model).fit(layout(X), y).coef_, expected, atol=1e-7)


# Warm starts


@every_layout
@pytest.mark.parametrize("start", [1e8, -1e-300, 0])
def test_any_assigned_start_leads_to_the_optimum(start, layout):
    X, y = survey()
    X[:, 5], X[:, 6] = 0, 4
    model = riata.Lasso(0.03, warm_start=True)
    model.coef_ = given = np.full(7, start)
    assert_optimal(model.fit(layout(X), y), X, y)
    assert_array_equal(given, start)


def test_a_warm_start_survives_changes_of_data_and_parameters():
    model = riata.ElasticNet(0.03, warm_start=True)
    for seed, shape in enumerate([(80, 7), (30, 7), (30, 50), (40, 3)]):
        X, y = survey(*shape, seed)
        assert_optimal(model.fit(X, y), X, y)
    assert model.set_params(positive=True).fit(X, y).coef_.min() == 0
    assert model.fit(X, np.c_[y, -y]).coef_.shape == (2, 3)


# The caller's buffers


@every_layout
@every_model
def test_read_only_inputs_are_enough(model, layout):
    X, y = survey()
    held, weights = layout(X.copy()), np.linspace(1, 2, len(y))
    parts = [held.data, held.indices, held.indptr] if sparse.issparse(held) else [held]
    for array in [*parts, y, weights]:
        array.flags.writeable = False
    assert_optimal(clone(model).fit(held, y, weights), X, y, weights)
    assert_array_equal(sparse.csr_array(held).toarray(), X)


@every_model
def test_split_and_unsorted_entries_are_summed_but_left_alone(model):
    X, y = survey()
    flipped = sparse.csc_array(X[::-1])
    data, rows = flipped.data.repeat(2) / 2, len(y) - 1 - flipped.indices.repeat(2)
    messy = sparse.csc_array((data.copy(), rows.copy(), 2 * flipped.indptr), X.shape)
    assert_optimal(clone(model).fit(messy, y), X, y)
    assert_array_equal(messy.indices, rows)
    assert_array_equal(messy.data, data)


@pytest.mark.parametrize("model", MODELS[:3], ids=repr)
def test_x_is_not_copied(model):
    X, y = survey(40_000, 60)
    X = X.astype(np.float32)
    tracemalloc.start()
    try:
        clone(model).fit(X, y).predict(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes


# Frames

FRAMES = {
    "mixed": lambda frame: frame.astype({"a": "Int64", "b": "int8", "c": "Float32", "d": object}),
    "sparse": lambda frame: frame.astype(pd.SparseDtype(float, 0)),
    "filled": lambda frame: frame.astype(pd.SparseDtype(float, 1)),
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")).cast({"a": pl.Int16}),
}


@every_model
@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_a_frame_gives_the_answer_of_its_values(model, convert):
    X, y = survey()
    frame = convert(pd.DataFrame(X, columns=list("abcdefg")))
    fitted = clone(model).fit(frame, pd.Series(y))
    assert fitted.feature_names_in_.tolist() == list("abcdefg")
    assert_allclose(fitted.predict(frame), clone(model).fit(X, y).predict(X), atol=1e-7)


def test_rows_are_matched_by_position_whatever_their_index():
    X, y = survey()
    index, weights = np.arange(len(y))[::-1], np.linspace(1, 2, len(y))
    model = riata.Lasso(0.03).fit(pd.DataFrame(X), pd.Series(y, index), pd.Series(weights, index))
    assert_optimal(model, X, y, weights)


def test_a_text_column_is_named():
    X, y = survey()
    with pytest.raises(ValueError, match=r"'town'.*one-hot"):
        riata.Lasso().fit(pd.DataFrame({"age": X[:, 0], "town": "Ely"}), y)


# Forks


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@every_model
def test_a_forked_child_can_fit_after_its_parent_used_threads(model):
    X, y = survey(4000, 60)
    model = clone(model).set_params(n_threads=2)
    expected = model.fit(X, y).coef_
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of fork beside BLAS's threads
        with multiprocessing.get_context("fork").Pool(1) as pool:
            fitted = pool.apply_async(model.fit, (X, y)).get(timeout=30)
    assert_array_equal(fitted.coef_, expected)
