"""pandas and polars frames give the fit that their numbers would."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import riata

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
    "polars": POLARS,
    "decimals": POLARS.with_columns(rooms=pl.Series(map(Decimal, COLUMNS["rooms"].tolist()))),
}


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
        POLARS.with_columns(town=pl.lit("Ely").cast(pl.Categorical)),
    ],
)
def test_text_and_categories_are_refused_with_advice(frame):
    with pytest.raises(ValueError, match=r"'town' of X .* one-hot"):
        riata.solve(frame, y, 0.05)


@pytest.mark.parametrize(
    "frame",
    [
        PANDAS.assign(age=[np.nan] + [1] * 29),
        PANDAS.assign(age=pd.array([None] + [1] * 29, "Int64")),
        PANDAS.assign(age=pd.array([None] + [True] * 29, "boolean")),
        PANDAS.assign(age=pd.arrays.SparseArray([np.nan] + [1] * 29)),
        POLARS.with_columns(age=pl.Series([None] + [1] * 29)),
        POLARS.with_columns(age=pl.Series([None] + [True] * 29)),
    ],
)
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


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (PANDAS.iloc[:, ::-1], "order differs"),
        (POLARS.drop("size"), "missing 'size'"),
        (PANDAS.assign(age=1), "unseen 'age'"),
    ],
)
def test_predict_refuses_other_columns(frame, message):
    with pytest.raises(ValueError, match=message):
        riata.solve(PANDAS, y, 0.05).predict(frame)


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
