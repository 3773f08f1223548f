"""A raw frame gives the fit of its dummies, which pandas writes out here, or an error by name."""

import io
import pickle
from datetime import date
from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_predict

import riata
from riata._design.coded import CodedDesign
from riata._design.sparse import SparseDesign
from riata._families import LOSSES
from riata._inputs.raw import encoding

N = 240
rng = np.random.default_rng(0)
RAW = pd.DataFrame(
    {
        "area": rng.choice(list("DCBA"), N),
        "age": np.where(rng.random(N) < 0.1, np.nan, rng.normal(4, 1, N)),
        "body": pd.Series(rng.choice(["van", "car", "bus"], N)).where(rng.random(N) > 0.1),
        "band": pd.Categorical(rng.choice([10, 2, 1], N), [10, 7, 2, 1]),
        "urban": rng.random(N) < 0.5,
    }
)
OPTIONS = {"missing": "impute", "interactions": [("area", "age"), ("body", "band")]}


def dummies(raw):
    """The features of RAW under OPTIONS."""
    area = pd.get_dummies(raw.area, "area", "=")
    body = pd.get_dummies(raw.body, "body", "=").assign(**{"body=missing": raw.body.isna()})
    band = pd.get_dummies(raw.band.astype(int), "band", "=")
    age = raw.age.fillna(raw.age.mean())
    products = {f"{a}:age": area[a] * age for a in area}
    products |= {f"{a}:{b}": body[a] & band[b] for a in body for b in band}
    parts = area, age, raw.age.isna().rename("age=missing"), body, band, raw.urban
    return pd.concat([*parts, pd.DataFrame(products)], axis=1).astype(float)


DUMMIES = dummies(RAW)
X, NAMES = DUMMIES.to_numpy(), list(DUMMIES)
ETA = 0.8 * X[:, 0] - 0.3 * (X[:, 4] - 4) + 0.6 * X[:, 9] - 0.7 * X[:, -5]
y = ETA + rng.normal(0, 0.5, N)
COUNTS = rng.poisson(np.exp(ETA))
TARGETS = {
    **dict.fromkeys(["poisson", "negative_binomial", "tweedie"], COUNTS),
    **dict.fromkeys(["logistic", "hinge", "squared_hinge"], y > 0.3),
    "gamma": np.exp(y),
    "binomial": 1 / (1 + np.exp(-y)),
    "multinomial": np.digitize(y, [0, 0.6]),
    "cox": np.c_[np.exp(-y), COUNTS < 3],
}
TIGHT = {"tol": 1e-10, "l1_ratio": 0.5}
EXPECTED = riata.solve(X, y, 0.01, **TIGHT)
FIT = riata.solve(RAW, y, 0.01, **TIGHT, **OPTIONS)


def polars_of(frame):
    return pl.DataFrame(pa.table(frame).to_pydict())


def lazy(frame):
    return dd.from_pandas(frame, npartitions=3)


PLAIN = RAW.astype({"band": int})
TEXT = {"area": "category", "body": "category"}
CHUNKS = pa.concat_tables([pa.table(RAW[:50].astype(TEXT)), pa.table(RAW[50:].astype(TEXT))])
FRAMES = {
    "pandas": RAW,
    "objects": RAW.astype({"area": object, "body": object, "age": object, "urban": object}),
    "nullable": RAW.convert_dtypes(),
    "objects with NA": RAW.convert_dtypes().astype({"age": object, "body": object}),
    "categories": RAW.astype(
        {"area": pd.CategoricalDtype(list("CZADB"), True), "body": "category"}
    ),
    "float levels": RAW.assign(band=PLAIN.band.astype("f4").astype("category")),
    "sparse": RAW.astype({"urban": pd.SparseDtype(bool), "age": pd.SparseDtype(float)}),
    "pandas on Arrow": pa.table(RAW).to_pandas(types_mapper=pd.ArrowDtype),
    "Arrow": pa.table(RAW),
    "Arrow chunks": CHUNKS,
    "Dask": lazy(RAW),
    "unknown categories": lazy(PLAIN).astype({"band": "category", "area": "category"}),
}


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(params=["coded", "mostly numbers"])
def storage(request, monkeypatch):
    monkeypatch.setattr(encoding, "MOSTLY_NUMBERS", 0 if request.param == "coded" else 100)


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize("kind", FRAMES)
def test_any_frame_gives_the_fit_of_its_dummies(kind):
    fit = riata.solve(FRAMES[kind], y, 0.01, **TIGHT, **OPTIONS)
    assert fit.feature_names == NAMES
    assert_allclose(fit.coef, EXPECTED.coef, atol=1e-6)
    assert_allclose(FIT.predict(FRAMES[kind]), EXPECTED.predict(X), atol=1e-6)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(list("CZADB"))])
def test_polars(kind):
    frame = polars_of(RAW).cast({"area": kind, "band": pl.String}).cast({"band": pl.Categorical})
    fit = riata.solve(frame, y, 0.01, **TIGHT, **OPTIONS)
    assert sorted(fit.feature_names) == sorted(NAMES)
    for found in fit.predict(RAW), FIT.predict(frame):
        assert_allclose(found, EXPECTED.predict(X), atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_in_folds_and_through_a_file(loss):
    options = {"loss": loss, "alphas": 3, "eps": 0.1, "cv": 3, "tol": 1e-8, "l1_ratio": 0.5}
    found = riata.cross_validate(RAW, TARGETS.get(loss, y), **options, **OPTIONS)
    expected = riata.cross_validate(X, TARGETS.get(loss, y), **options)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-3)
    found.save(file := io.BytesIO())
    file.seek(0)
    for again in riata.load(file), pickle.loads(pickle.dumps(found)):
        eta = again.path.predict_linear(polars_of(RAW))
        assert_allclose(eta, found.path.predict_linear(X), atol=1e-12)
        if loss not in ("quantile", "hinge"):  # whose best intercept is not unique
            assert_allclose(eta, expected.path.predict_linear(X), atol=1e-4)


def ridge(solver):
    return lambda X, **o: riata.solve(X, y, 0.1, l1_ratio=0, solver=solver, tol=1e-10, **o)


def lasso(solver):
    return lambda X, **o: riata.solve(X, y, 0.01, solver=solver, standardize=True, **TIGHT, **o)


CALLS = {
    **{name: lasso(name) for name in ("cd", "gram", "fista")},
    **{name: ridge(name) for name in ("cholesky", "svd", "cg", "lbfgs", "dual", "kernel")},
    "least squares": lambda X, **o: riata.solve(X, y, 0, **o),
    "targets": lambda X, **o: riata.solve(X, np.outer(y, range(1, 12)), 0.1, **TIGHT, **o),
    "solver": lambda X, **o: pickle.loads(pickle.dumps(riata.Solver(X, **TIGHT, **o))).solve(
        y, 0.1
    ),
    "select": lambda X, **o: riata.path(X, y, alphas=5, eps=0.01, **TIGHT, **o).select(),
    "one out": lambda X, **o: riata.cross_validate(X, y, l1_ratio=0, cv="loo", alphas=[1, 9], **o),
    "relax": lambda X, **o: riata.relax(riata.solve(X, y, 0.05, **TIGHT, **o), X, y, **o),
    "mcp": lambda X, **o: riata.solve_penalized(X, y, 0.1, penalty="mcp", tol=1e-10, **o),
    "ball": lambda X, **o: riata.solve_constrained(X, y, 1.0, tol=1e-10, **o),
    "posterior": lambda X, **o: riata.ridge_posterior(X, y, **o),
    "subset": lambda X, **o: riata.best_subset(X, y, 2, **o),
    "regressor": lambda X, **o: riata.GLMRegressor(alphas=4, cv=2, **TIGHT, **o).fit(X, y),
    "classifier": lambda X, **o: riata.GLMClassifier(0.01, **TIGHT, **o).fit(X, y > 0),
    "cox": lambda X, **o: riata.CoxRegressor(0.01, **TIGHT, **o).fit(X, TARGETS["cox"]),
}


@pytest.mark.parametrize("call", CALLS)
def test_every_method_and_function(call):
    found, expected = CALLS[call](RAW, **OPTIONS), CALLS[call](X)
    assert_allclose(found.predict(RAW), expected.predict(X), atol=1e-4)
    if call == "posterior":
        assert_allclose(found.predict_std(RAW), expected.predict_std(X))


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
def test_a_stochastic_fit_encodes_its_validation_rows():
    found, expected = (
        riata.solve_stochastic(each, y, 0.01, validation=(held, y), max_iter=3, **options)
        for each, held, options in [(RAW, RAW.iloc[:, ::-1], OPTIONS), (sparse.csr_array(X), X, {})]
    )
    assert_allclose(found.coef, expected.coef, atol=1e-6)


def test_inference_and_stability():
    of, controls = ["urban", "age=missing"], {"penalty_factor": {"age": 0}}
    found, expected = riata.infer(RAW, y, of, **OPTIONS), riata.infer(DUMMIES, y, of)
    assert_allclose(found.interval, expected.interval, atol=1e-3)
    found = riata.stability_selection(RAW, y, resamples=4, **controls, **OPTIONS)
    assert found.frequencies[NAMES.index("age")] == 1
    assert set(found.table().index) <= set(NAMES)


def test_ridge_on_more_levels_than_rows():
    frame = pd.DataFrame(rng.integers(0, 9, (30, 8))).astype("category")
    wide = pd.get_dummies(frame).to_numpy(float)
    for solver in "auto", "cg":
        found, expected = (
            riata.solve(each, y[:30], 0.01, l1_ratio=0, solver=solver, tol=1e-10)
            for each in (frame, wide)
        )
        assert_allclose(found.coef, expected.coef, atol=1e-6)


def test_a_level_that_one_fold_lacks():
    folds = np.where(RAW.area == "A", 0, np.arange(N) % 3)
    options = {"cv": folds, "alphas": [0.1, 0.01], "standardize": True, "keep": True, **TIGHT}
    found = riata.cross_validate(RAW, y, **options, **OPTIONS)
    assert_allclose(found.held_out, riata.cross_validate(X, y, **options).held_out, atol=1e-5)


def test_dask_under_another_loss_and_in_an_estimator():
    frame = lazy(RAW.assign(counts=COUNTS))
    expected = riata.solve(X, COUNTS, 0.05, loss="poisson", **TIGHT).predict(X)
    model = riata.GLMRegressor(0.05, loss="poisson", **TIGHT, **OPTIONS)
    fit = riata.solve(frame[list(RAW)], frame.counts, 0.05, loss="poisson", **TIGHT, **OPTIONS)
    assert_allclose(fit.predict(frame).compute(), expected, rtol=1e-5)
    assert_allclose(model.fit(frame[list(RAW)], frame.counts).predict(frame), expected, rtol=1e-5)


def test_dask_partitions_may_be_empty_or_lack_levels():
    rows = RAW.sort_values("area").index
    parts = [RAW.loc[each] for each in np.split(rows.to_numpy(), [0, 20, 21])]
    frame = dd.from_map(lambda k: parts[k], range(4), meta=RAW[:0])
    fit = riata.solve(frame, y[rows], 0.01, **TIGHT, **OPTIONS)
    assert_allclose(fit.coef, EXPECTED.coef, atol=1e-6)


def test_many_levels_are_held_as_codes():
    codes = rng.permutation(80_000) // 2
    frame = pd.DataFrame({"a": pd.Categorical(codes), "b": pd.Categorical(codes[::-1] % 300)})
    solver = riata.Solver(frame, interactions=[("a", "b")])
    cells = np.unique(codes * 300 + codes[::-1] % 300, return_inverse=True)[1]
    design, vector = solver._options.data.design, rng.normal(size=80_000)
    sums = [np.bincount(each, vector) for each in (codes, codes[::-1] % 300, cells)]
    assert isinstance(design, CodedDesign)
    assert_allclose(design.scan(vector[None])[0], np.concatenate(sums), atol=1e-12)


# Prediction


@pytest.mark.parametrize("wrap", [pd.DataFrame, polars_of, pa.table, lazy])
def test_columns_are_found_by_name(wrap):
    shuffled = RAW.iloc[:, ::-1].assign(note="x", day=date(2020, 1, 1))
    assert_allclose(FIT.predict(wrap(shuffled)), FIT.predict(X))
    numeric = riata.solve(DUMMIES, y, 0.01)
    assert_allclose(numeric.predict(wrap(DUMMIES.iloc[:, ::-1].assign(a="x"))), numeric.predict(X))
    with pytest.raises(ValueError, match="missing 'body'"):
        FIT.predict(wrap(shuffled.drop(columns="body")))


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
def test_one_row_of_gaps(wrap):
    row = {"area": ["B"], "age": [None], "body": [None], "band": [2], "urban": [None]}
    ones = "area=B", "age=missing", "body=missing", "band=2", "body=missing:band=2"
    values = dict.fromkeys(ones, 1) | dict.fromkeys(["age", "area=B:age"], RAW.age.mean())
    expected = pd.DataFrame([values | {"urban": RAW.urban.mean()}], columns=NAMES).fillna(0)
    assert_allclose(FIT.predict(wrap(row)), FIT.predict(expected.to_numpy(float)))


@pytest.mark.parametrize("convert", [int, float, str, lambda k: f"{k}.0", Decimal, np.uint8])
def test_levels_are_found_by_value(convert):
    frame = RAW.assign(band=[convert(int(k)) for k in RAW.band])
    assert_allclose(FIT.predict(frame), FIT.predict(RAW))


@pytest.mark.parametrize(
    ("levels", "retyped"),
    [
        (["a", None], ["a", ""]),
        (["a", ""], ["a", None]),
        (["01", "2.0"], [1, 2]),
        ([2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]),
    ],
)
def test_levels_match_as_another_reader_types_them(levels, retyped):
    fit = riata.solve(pd.DataFrame({"c": pd.Categorical(levels * 3)}), [0, 1] * 3, 0)
    assert_allclose(fit.predict(pd.DataFrame({"c": retyped})), [0, 1], atol=1e-9)


@pytest.mark.parametrize("level", ["2.10", 1])
def test_codes_that_only_look_alike_do_not_match(level):
    fit = riata.solve(pd.DataFrame({"c": pd.Categorical(["01", "001", "2.1"])}), [0, 1, 2], 0.1)
    with pytest.raises(ValueError, match="has not seen"):
        fit.predict(pd.DataFrame({"c": [level]}))


def test_sparse_columns_stay_sparse_beside_categories():
    rng, n = np.random.default_rng(0), len(RAW)
    words = pd.DataFrame(rng.poisson(0.1, (n, 3)) * 1.0).add_prefix("word")
    words.iloc[:2, 0], words["word1"], y = np.nan, 0.0, rng.standard_normal(n)
    dense, thin = RAW.join(words), RAW.join(words.astype(pd.SparseDtype(float, 0)))
    options = {"missing": "impute", "interactions": [("area", "word0")], **TIGHT}
    solver = riata.Solver(thin, **options)
    assert isinstance(solver._options.data.design, SparseDesign)
    fit, expected = solver.solve(y, 0.01), riata.solve(dense, y, 0.01, **options)
    assert fit.feature_names == expected.feature_names
    assert_allclose(fit.predict(thin), expected.predict(dense), atol=1e-6)
    assert_allclose(expected.predict(thin), expected.predict(dense))


def test_arrow_does_not_turn_an_index_into_a_feature():
    frame = pd.DataFrame({"x": [1.0, 2, 4]}, index=[7, 1, 3])
    assert riata.solve(pa.table(frame), [0, 1, 2], 0.1).feature_names == ["x"]


@pytest.mark.parametrize("rows", [RAW.iloc[0], RAW.to_numpy(), RAW.to_dict("list")])
def test_new_rows_that_are_no_frame(rows):
    fit = riata.solve(RAW, np.arange(len(RAW)), 1, **OPTIONS)
    with pytest.raises(TypeError, match="must be a data frame"):
        fit.predict(rows)


def test_a_bound_on_a_slope_leaves_the_gaps_free():
    frame = pd.DataFrame({"x": [0, 1, 2, np.nan]})
    fit = riata.solve(frame, [0, 1, 2, -4], 1e-9, missing="impute", bounds={"x": (0, None)})
    assert_allclose(fit.coef, [1, -5], atol=1e-4)


def test_a_numeric_column_may_come_back_as_categories_but_not_as_text():
    assert_allclose(FIT.predict(RAW.astype({"age": "category"})), FIT.predict(RAW))
    with pytest.raises(ValueError, match="'age' of X held numbers"):
        FIT.predict(RAW.assign(age="old"))


@pytest.mark.usefixtures("storage")
@pytest.mark.parametrize(("level", "shown"), [("E", "'E'"), (None, "a gap")])
def test_an_unseen_level(level, shown):
    new = RAW.assign(area=RAW.area.mask(RAW.area == "A", level))
    expected = FIT.predict(X * [not name.startswith("area=A") for name in NAMES])
    with pytest.raises(ValueError, match=f"'area' of X .* not seen: {shown}"):
        FIT.predict(new)
    assert_allclose(FIT.predict(new, unseen="zero"), expected)
    assert_allclose(FIT.predict(lazy(new), unseen="zero"), expected)
    assert_allclose(FIT.score(new, y, unseen="zero"), np.mean((y - expected) ** 2))
    lenient = riata.solve(RAW, y, 0.01, unseen="zero", **TIGHT, **OPTIONS)
    assert_allclose(lenient.predict(new), expected, atol=1e-6)


@pytest.mark.parametrize("largest_table", [0, 100])
def test_a_new_combination_of_known_levels_adds_nothing(largest_table, monkeypatch):
    monkeypatch.setattr(encoding, "LARGEST_TABLE", largest_table)
    seen = ~((RAW.body == "van") & (RAW.band == 2)).to_numpy()
    fit = riata.solve(RAW[seen], y[seen], 0.001, **OPTIONS)
    rows = RAW.age.notna()
    assert set(NAMES) - set(fit.feature_names) == {"body=van:band=2"}
    assert_allclose(
        fit.predict(RAW[rows]), fit.predict(DUMMIES[fit.feature_names][rows].to_numpy())
    )


def test_relax_keeps_the_fits_encoding():
    rows = (RAW.area != "A").to_numpy() & RAW.age.notna().to_numpy()
    fit = riata.solve(RAW, y, 0.05, **TIGHT, **OPTIONS)
    expected = riata.relax(riata.solve(X, y, 0.05, **TIGHT), X[rows], y[rows])
    for frame in RAW[rows].iloc[:, ::-1], lazy(RAW[rows]):
        found = riata.relax(fit, frame, y[rows])
        assert_allclose(found.predict(RAW), expected.predict(X), atol=1e-8)


# Frames as people hold them


def names_of(column, **options):
    frame = pd.DataFrame({"c": np.resize(np.array(column, object), N)})
    return riata.solve(frame, y, 0.1, **options).feature_names


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (["b", "", None], ["c=", "c=b", "c=missing"]),
        (["missing", None], ["c=missing", "c=<missing>"]),
        (["a", "b", 1], ["c=1", "c=a", "c=b"]),
        ([b"b", b"a"], ["c=a", "c=b"]),
        (["18-25", "26-40", "41+"], ["c=18-25", "c=26-40", "c=41+"]),
        (["May", "Jan"], ["c=Jan", "c=May"]),
        ([True, False, None], ["c", "c=missing"]),
        ([None], ["c", "c=missing"]),
    ],
)
def test_names(column, names):
    assert names_of(column, missing="impute") == names


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1.5", "2", "n/a"], "mostly numbers"),
        (["$1,200.50", "12%"], "mostly numbers"),
        ([1, 2, "?"], "mostly numbers"),
        (["n/a"] * 150 + [str(k) for k in range(90)], "mostly numbers"),
        (["2020-01-31", "2021-12-01T10:00"], "mostly dates"),
        (["31/01/2020", "1 Feb 2020", "Mar 3, 2020"], "mostly dates"),
        ([f"P{k}" for k in range(N)], "nearly all distinct"),
        ([date(2020, 1, 1), None], "dates or times"),
        ([1.0, None], "NaN.*missing='impute'"),
    ],
)
def test_a_doubtful_column_is_refused_by_name(column, message):
    with pytest.raises(ValueError, match=f"'c' of X .*{message}"):
        names_of(column)


@pytest.mark.parametrize("wrap", [pd.DataFrame, polars_of, pa.table, lazy])
def test_dates_and_identifiers_are_refused_in_any_library(wrap):
    times = np.zeros(N, "datetime64[us]"), np.ones(N, "timedelta64[us]")
    for values in *times, [f"P{k}" for k in range(N)]:
        with pytest.raises(ValueError, match="'c' of X"):
            riata.solve(wrap(RAW[["area"]].assign(c=values)), y, 0.1)


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.table])
def test_lists_are_refused_by_name(wrap):
    with pytest.raises(TypeError, match="'c' of X"):
        riata.solve(wrap({"a": ["x", "y"], "c": [[1], [2, 3]]}), y[:2], 0.1)


def test_declared_categories_may_be_anything():
    frame = pd.DataFrame({"id": range(N), 7: pd.cut(y, 2), ("a", 1): pd.Timestamp(0)})
    fit = riata.solve(frame.astype("category"), y, 0.01, interactions=[(7, ("a", 1))])
    fit.save(file := io.BytesIO())
    file.seek(0)
    assert len(fit.coef) == N + 5
    assert_allclose(riata.load(file).predict(frame), fit.predict(frame))


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (RAW[["area", "area"]], {}, "several columns named 'area'"),
        (RAW.assign(**{"area=C": 1}), {}, "several features named 'area=C'"),
        (RAW.assign(**{"area:age": 1}), OPTIONS, "named 'area:age'"),
        (RAW.assign(age=np.inf), OPTIONS, "'age' of X contains infinity"),
        (RAW[:0], {}, "X is empty"),
        (RAW, {"missing": "drop"}, "missing must be one of"),
        (RAW, {"unseen": "ignore"}, "unseen must be one of"),
        (RAW, {"interactions": ("area", "age")}, "list of tuples"),
        (RAW, {"interactions": [("area", "aeg")]}, "'aeg', which is not a column"),
        (RAW, {"interactions": [("area", "area")]}, "categorical column twice"),
        (RAW, {"interactions": [("area", "age"), ("age", "area")]}, "same columns twice"),
        (RAW, {"interactions": iter(())}, "used up"),
        (RAW.to_numpy(), {}, "pass X as a data frame"),
        (RAW, {"interaction": []}, "did you mean interactions"),
        (RAW, {"penalty_factor": {"aera": 0}}, "'aera'.*did you mean 'area'"),
        (RAW, {"feature_groups": {"age": 0}}, "not a dict"),
        (RAW, {"bounds": {"age": 0}}, r"bounds\['age'\] must be a pair"),
        (RAW, {"bounds": {"area=B": (1, 0)}}, "no value for feature 'area=B'"),
        (RAW, {"feature_groups": "columns", "penalty_factor": {"area=B": 0}}, "no group"),
        (sparse.csr_array(X), {"missing": "impute"}, "frame or a dense array, not a csr_array"),
    ],
)
def test_mistakes(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        riata.solve(frame, y, 0.1, **options)


def test_the_frame_is_not_changed():
    frame = RAW.copy()
    riata.solve(frame, y, 0.1, **OPTIONS).predict(frame)
    pd.testing.assert_frame_equal(frame, RAW)


def test_an_array_may_have_gaps_and_products():
    array = RAW[["age", "urban"]].to_numpy(float)
    written = np.c_[X[:, [4, 5, 13]], X[:, 4] ** 2 * X[:, 13]]
    fit = riata.solve(array, y, 0.01, missing="impute", interactions=[(0, 0, 1)], **TIGHT)
    assert_allclose(fit.predict(array), riata.solve(written, y, 0.01, **TIGHT).predict(written))


# Options by name


def by_name(default, values):
    return [values.get(name, default) for name in NAMES]


def test_factors_and_bounds_by_name():
    factors = {"area=A": 3, "area": 0.5, "age": 0, ("body", "band"): np.inf}
    bounds = {"area:age": (0, None), "body=van": (None, -0.1)}
    own = dict.fromkeys(NAMES[:4], 0.5) | {"area=A": 3, "age": 0, "age=missing": 0}
    options = {
        "penalty_factor": by_name(1, own | dict.fromkeys(NAMES[18:], np.inf)),
        "bounds": (
            by_name(-np.inf, dict.fromkeys(NAMES[14:18], 0)),
            by_name(np.inf, {"body=van": -0.1}),
        ),
    }
    expected = riata.solve(X, y, 0.01, **options, **TIGHT).coef
    for given in bounds, ({"area:age": 0}, {"body=van": -0.1}):
        fit = riata.solve(RAW, y, 0.01, penalty_factor=factors, bounds=given, **TIGHT, **OPTIONS)
        assert_allclose(fit.coef, expected, atol=1e-6)


def test_each_column_is_a_group():
    labels = np.repeat(list("abcdefg"), [4, 2, 4, 3, 1, 4, 12])
    expected = riata.solve(X, y, 0.02, feature_groups=labels, penalty_factor=[1, 0, 1, 1, 1, 2, 1])
    for groups, factors in ("columns", {"age": 0, "area:age": 2}), (labels, {"b": 0, "f": 2}):
        fit = riata.solve(RAW, y, 0.02, feature_groups=groups, penalty_factor=factors, **OPTIONS)
        assert_allclose(fit.predict(RAW), expected.predict(X), atol=1e-3)


def test_a_numeric_frame_takes_names_too():
    fit = riata.solve(DUMMIES, y, 10.0, penalty_factor={"age": 0}, feature_groups="columns")
    assert list(fit.table().index) == ["age"]


# Estimators


def test_an_estimator_in_scikit_learns_tools():
    model = riata.GLMRegressor(0.01, unseen="zero", warm_start=True, **TIGHT, **OPTIONS)
    assert cross_val_predict(model, RAW, y, cv=2).shape == (N,)
    first = clone(model).fit(RAW, y)
    assert list(first.feature_names_) == NAMES
    assert list(first.feature_names_in_) == list(RAW)
    assert_allclose(first.fit(RAW, y).coef_, EXPECTED.coef, atol=1e-6)
    assert first.n_iter_ < FIT.n_iter
    again = pickle.loads(pickle.dumps(first))
    assert_array_equal(again.predict(RAW.iloc[:, ::-1]), first.predict(RAW))
    with pytest.raises(ValueError, match="raw frame"):
        first.to_sklearn()


@pytest.mark.parametrize("wrap", [pd.DataFrame, polars_of, pa.table, lazy])
def test_scikit_learns_names_refuse_text_as_it_does(wrap):
    with pytest.raises(ValueError, match=r"'area' of X .* one-hot"):
        riata.Lasso().fit(wrap(RAW[["area", "urban"]]), y)
