"""Frames of any library give the fit that their numbers would."""

from decimal import Decimal

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model

import riata
from riata._inputs import frames as _frames
from riata._inputs.data import read_data

rng = np.random.default_rng(0)
COLUMNS = {
    "size": rng.normal(size=30),
    "weight": rng.normal(size=30).astype("f4"),
    "rooms": rng.integers(0, 5, 30),
    "garden": rng.random(30) < 0.5,
}
X = np.column_stack(list(COLUMNS.values()))
y = X @ [1, -2, 0.5, 3] + rng.normal(size=30)
PANDAS, POLARS = pd.DataFrame(COLUMNS), pl.DataFrame(COLUMNS)

FRAMES = {
    "pandas": PANDAS,
    "nullable": PANDAS.convert_dtypes(),
    "objects": PANDAS.astype(object),
    "sparse": PANDAS.astype(pd.SparseDtype(float, 0)),
    "partly sparse": PANDAS.astype({"garden": pd.SparseDtype(bool)}),
    "sparse around 1": PANDAS.astype({"rooms": pd.SparseDtype(int, 1)}),
    "rows reversed": PANDAS[::-1].copy()[::-1],
    "sparse around NA": PANDAS.astype({"size": pd.SparseDtype(float, pd.NA)}),
    "pandas on Arrow": PANDAS.convert_dtypes(dtype_backend="pyarrow"),
    "Arrow": pa.table(COLUMNS),
    "Arrow chunks": pa.concat_tables([pa.table(COLUMNS)[:11], pa.table(COLUMNS)[11:]]),
    "record batch": pa.record_batch(COLUMNS),
    "narwhals": narwhals.from_native(PANDAS),
    "polars": POLARS,
    "chunks": pl.concat([POLARS[:11], POLARS[11:]], rechunk=False),
    "decimals": POLARS.with_columns(rooms=pl.Series(map(Decimal, COLUMNS["rooms"].tolist()))),
}


@pytest.fixture(params=["whole", "columns", "halves"])
def reading(request, monkeypatch):
    """Has these small frames read as a tall one is, or as a wide one."""
    if request.param != "whole":
        monkeypatch.setattr(_frames, "SMALL_ENTRIES", 60)
    if request.param == "halves":
        monkeypatch.setattr(_frames, "SAMPLE_COLUMNS", 1)
        monkeypatch.setattr(_frames, "MANY_COLUMNS", 2)
    if request.param == "columns":
        monkeypatch.setattr(_frames, "PANDAS_ROWS", 1)
        monkeypatch.setattr(_frames, "POLARS_ROWS", 1)


@pytest.mark.usefixtures("reading")
@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame_gives_the_fit_of_its_values(kind):
    frame = FRAMES[kind]
    target = pd.Series(y) if isinstance(frame, pd.DataFrame) else pl.Series(y)
    fit = riata.solve(frame, target, 0.05)
    assert_allclose(fit.coef, riata.solve(X, y, 0.05).coef)
    assert_allclose(fit.predict(frame), fit.predict(X))
    assert fit.feature_names == riata.path(frame, target, alphas=2).feature_names == list(COLUMNS)
    assert [name for name, _ in fit.top(2)] == ["garden", "weight"]


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_of_targets(library):
    fit = riata.solve(library.DataFrame(COLUMNS), library.DataFrame({"a": y, "b": -y}), 0.05)
    assert_allclose(fit.coef, np.outer([1, -1], riata.solve(X, y, 0.05).coef))


@pytest.mark.parametrize(
    "frame",
    [
        PANDAS.assign(town="Ely"),
        PANDAS.assign(town=pd.Categorical(COLUMNS["rooms"])),
        PANDAS.assign(town=pd.Timestamp(0)),
        FRAMES["sparse"].assign(town="Ely"),
        POLARS.with_columns(town=pl.lit("Ely")),
        pa.table(COLUMNS | {"town": ["Ely"] * 30}),
        pa.table(COLUMNS | {"town": pa.array(COLUMNS["rooms"]).dictionary_encode()}),
        POLARS.with_columns(town=pl.lit("Ely").cast(pl.Categorical)),
    ],
)
def test_a_reader_of_numbers_refuses_text_and_categories_with_advice(frame):
    with pytest.raises(ValueError, match=r"'town' of X .* one-hot"):
        read_data(frame)


@pytest.mark.parametrize(
    "frame",
    [
        PANDAS.assign(age=[np.nan] + [1] * 29),
        PANDAS.assign(age=pd.array([None] + [1] * 29, "Int64")),
        PANDAS.assign(age=pd.array([None] + [True] * 29, "boolean")),
        PANDAS.assign(age=pd.arrays.SparseArray([np.nan] + [1] * 29)),
        PANDAS.assign(age=pd.arrays.SparseArray([np.nan] + [1] * 29, fill_value=pd.NA)),
        pa.table(COLUMNS | {"age": [None] + [1] * 29}),
        pa.table(COLUMNS | {"age": [None] + [True] * 29}),
        POLARS.with_columns(age=pl.Series([None] + [1] * 29)),
        POLARS.with_columns(age=pl.Series([None] + [True] * 29)),
    ],
)
@pytest.mark.usefixtures("reading")
def test_missing_values_are_refused_by_name(frame):
    with pytest.raises(ValueError, match="'age' of X contains NaN"):
        riata.solve(frame, y, 0.05)


@pytest.mark.parametrize("name", ["y", "sample_weight", "offset"])
def test_row_indexes_must_agree(name):
    arguments = {"y": y, name: pd.Series(y**2)[::-1]}
    with pytest.raises(ValueError, match=f"{name} has a pandas index"):
        riata.solve(PANDAS, alpha=0.05, **arguments)


def test_a_series_of_factors_must_follow_the_columns():
    factors = pd.Series([1, 2, 3, 4], list(COLUMNS))
    assert riata.solve(PANDAS, y, 0.05, penalty_factor=factors).converged
    with pytest.raises(ValueError, match="penalty_factor has a pandas index"):
        riata.solve(PANDAS, y, 0.05, penalty_factor=factors[::-1])


def test_columns_that_share_a_name_must_keep_their_order():
    frame = pd.DataFrame(X, columns=list("aabc"))
    fit = riata.solve(frame, y, 0.05)
    assert_allclose(fit.predict(frame), fit.predict(X))
    with pytest.raises(ValueError, match="order differs"):
        fit.predict(frame.iloc[:, ::-1])


def test_a_lazy_frame_is_refused():
    with pytest.raises((TypeError, ValueError), match=r"\bX\b"):
        riata.solve(POLARS.lazy(), y, 0.05)


def test_a_lazy_frame_is_to_be_collected():
    with pytest.raises(TypeError, match=r"X\.collect"):
        riata.solve(pl.LazyFrame(COLUMNS), y, 0.1)


def test_a_column_may_be_named_like_an_attribute():
    frame = pd.DataFrame(X, columns=["dtype", "shape", "matvec", "index"])
    assert_allclose(
        riata.Lasso(0.1).fit(frame, y).predict(frame), riata.solve(X, y, 0.1).predict(X)
    )


@pytest.mark.parametrize(
    "wrap", [pa.table, pa.record_batch, lambda c: narwhals.from_native(pa.table(c))]
)
def test_estimators_keep_the_names_of_any_frame(wrap):
    options = {"cv": 3, "scoring": lambda model, X, y: model.score(X, y)}
    model = riata.RidgeCV(**options).fit(wrap(COLUMNS), y)
    assert list(model.feature_names_in_) == list(COLUMNS)
    assert_allclose(model.predict(wrap(COLUMNS)), riata.RidgeCV(**options).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="same order"):
        model.predict(wrap(dict(reversed(COLUMNS.items()))))


@pytest.mark.parametrize("wrap", [lambda frame: frame, pa.table])
def test_scikit_learns_names_read_numeric_categories_as_numbers(wrap):
    plain = PANDAS.assign(rooms=PANDAS.rooms**2)
    frame, target = wrap(plain.astype({"rooms": "category"})), pd.Series(y, dtype="category")
    expected = linear_model.Ridge().fit(plain, y).predict(plain)
    assert_allclose(riata.Ridge().fit(frame, target).predict(frame), expected, rtol=1e-6)
    assert_allclose(*(riata.lasso_path(each, y, alphas=3)[1] for each in (frame, plain)))
    assert "rooms=16" in riata.GLMRegressor(0.1).fit(frame, y).feature_names_


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="older polars has no such type")
@pytest.mark.usefixtures("reading")
def test_integers_of_128_bits():
    rooms = COLUMNS["rooms"]
    frame = POLARS.cast({"rooms": pl.Int128})
    found, expected = (
        riata.cross_validate(A, k, sample_weight=k, cv=labels, alphas=[1, 0.5]).fold_errors
        for A, k, labels in [(frame, frame["rooms"], frame.select("rooms")), (X, rooms, rooms)]
    )
    assert_allclose(found, expected)


@pytest.mark.parametrize("name", ["split", "dtype", "ndim", "toarray"])
@pytest.mark.parametrize("wrap", [pd.DataFrame, pa.table])
def test_a_frame_of_fold_labels_may_have_any_name(name, wrap):
    labels = np.arange(30) % 3
    found = riata.cross_validate(X, y, cv=wrap({name: labels}), alphas=3)
    assert_allclose(found.fold_errors, riata.cross_validate(X, y, cv=labels, alphas=3).fold_errors)


def test_sparse_labels():
    Y, options = np.c_[y > 1, y > 3], {"loss": "logistic", "alphas": [0.1], "cv": 2}
    found = riata.cross_validate(X, sparse.csr_array(Y), scoring="misclassification", **options)
    expected = riata.cross_validate(X, Y, scoring="misclassification", **options)
    assert_allclose(found.best.coef, expected.best.coef)
    assert_allclose(found.fold_errors, expected.fold_errors)


def mixed_columns(n, p):
    rng, types = np.random.default_rng(1), ["f8", "f4", "i8", "u1", "f8"]
    return {f"x{j}": (9 * rng.random(n)).astype(types[j % 5]) for j in range(p)}


@pytest.mark.parametrize("library", [pd, pl])
def test_a_tall_frame_is_read_in_place(library):
    columns = mixed_columns(20_000, 60)
    frame = pd.DataFrame(columns, copy=False) if library is pd else pl.DataFrame(columns)
    parts = _frames.frame_parts(frame)
    assert all(map(np.shares_memory, parts, columns.values()))


@pytest.mark.skipif(pd.__version__ < "3", reason="older pandas copies a slice of mixed columns")
def test_a_wide_frame_with_a_column_added_is_mostly_read_in_place():
    array = np.asfortranarray(rng.normal(size=(200, 12_000)))
    frame = pd.concat([pd.DataFrame(array, copy=False), pd.Series(range(200))], axis=1)
    block = frame.iloc[:, :-1].to_numpy()
    copies = [part for part in _frames.frame_parts(frame) if not np.may_share_memory(part, block)]
    assert sum(part.size for part in copies) <= _frames.SMALL_ENTRIES
    design, values, vectors = read_data(frame).design, frame.to_numpy(), rng.normal(size=(3, 200))
    assert_allclose(design.take(range(12_001)), values)
    assert_allclose(design.scan(vectors), vectors @ values, atol=1e-9)
    assert_allclose(design.multiply(values[:1]), values[:1] @ values.T, atol=1e-9)


CALLS = {
    "lasso": lambda X, y: riata.solve(X, y, 0.1, tol=1e-10).coef,
    "targets": lambda X, y: riata.solve(X, np.outer(y, range(1, 12)), 0.1, tol=1e-10).coef,
    "logistic": lambda X, y: riata.solve(X, y > y.mean(), 0.02, loss="logistic", tol=1e-10).coef,
    "least squares": lambda X, y: riata.solve(X, y, 0).coef,
    "ridge": lambda X, y: riata.path(X, y, l1_ratio=0, alphas=4).predict(X),
    "folds": lambda X, y: riata.cross_validate(X, y, alphas=5, eps=0.1, scoring="mae").best.coef,
    "one out": lambda X, y: riata.RidgeCV(store_cv_results=True).fit(X, y).cv_results_,
    "subset": lambda X, y: riata.best_subset(X, y, 2).coef,
    "stochastic": lambda X, y: riata.solve_stochastic(X, y, 0.1, max_iter=3, tol=1e3).coef,
    "stream": lambda X, y: riata.StreamingElasticNet().partial_fit(X, y).predict(X),
}


@pytest.mark.parametrize("shape", [(1100, 13), (20, 45)])
@pytest.mark.parametrize("call", CALLS)
def test_separate_columns_give_the_answers_of_an_array(call, shape, monkeypatch):
    monkeypatch.setattr(_frames, "SMALL_ENTRIES", 0)
    monkeypatch.setattr(_frames, "PANDAS_ROWS", 1)
    frame = pd.DataFrame(mixed_columns(*shape))
    array = np.asfortranarray(frame)
    target = array[:, :3] @ [1, -2, 1] + np.sin(range(len(array)))
    assert len(_frames.frame_parts(frame)) > 1
    assert_allclose(CALLS[call](frame, target), CALLS[call](array, target), 1e-7, 1e-9)


def test_separate_columns_can_be_transposed_and_picked_from():
    frame = pl.DataFrame(mixed_columns(20_000, 60))
    design, array = read_data(frame).design, frame.to_numpy()
    vectors, rows = rng.normal(size=(3, 60)), [19_999, 0, 7]
    assert_allclose(design.multiply(vectors[:1]), vectors[:1] @ array.T, atol=1e-10)
    assert_allclose(design.scan(array.T[:1]), array.T[:1] @ array)
    assert_allclose(design.transposed().scan(vectors), vectors @ array.T, atol=1e-10)
    assert_allclose(design.transposed().take(rows), array[rows].T)
    assert_allclose(design.pick(rows, [3, 0, 1]), array[rows][:, [3, 0, 1]])
    with pytest.raises(IndexError):
        design.pick([20_000], [0])
