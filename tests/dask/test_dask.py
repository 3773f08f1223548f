"""Dask arrays and frames give the in-memory answer, in the passes that the manual states."""

import collections
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import TimeSeriesSplit

import riata
from riata._dask.design import RemoteDesign

TALL, WIDE = (400, 12), (60, 300)
TIGHT = {"tol": 1e-10}


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def problem(shape, density=1.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * (rng.random(shape) < density)
    y = X[:, :4] @ [3, -2, 1, 2] + rng.standard_normal(shape[0]) + 5
    return X, y, rng.integers(0, 3, shape[0])


def unknown(array):
    return array[da.ones(len(array), dtype=bool, chunks=array.chunks[:1])]


def lazy(kind, X, *vectors):
    """X and the vectors as Dask collections."""
    rows = len(X) // 3 + 1
    if kind == "frame":
        frames = [pd.DataFrame(X), *map(pd.Series, vectors)]
        return [dd.from_pandas(each, npartitions=3) for each in frames]
    arrays = [da.from_array(X, (rows, X.shape[1] // 2 + 1 if "grid" in kind else -1))]
    arrays += [da.from_array(each, rows - 3 if "uneven" in kind else rows) for each in vectors]
    if "unknown" in kind:
        arrays = list(map(unknown, arrays))
    if "sparse" in kind:
        arrays[0] = arrays[0].map_blocks(sparse.csr_matrix)
    return arrays


def assert_same_path(found, expected, atol=1e-6):
    assert_allclose(found.alphas, expected.alphas, rtol=1e-9)
    assert_allclose(found.objectives, expected.objectives, rtol=1e-8)
    assert_allclose(found.coefs.toarray(), expected.coefs.toarray(), atol=atol)
    assert_allclose(found.intercepts, expected.intercepts, rtol=1e-6, atol=atol)
    assert found.model.sample == expected.model.sample


@pytest.mark.parametrize("shape", [TALL, WIDE])
@pytest.mark.parametrize(
    "kind", ["plain", "grid uneven", "sparse", "sparse grid unknown", "unknown uneven", "frame"]
)
def test_every_layout_gives_the_in_memory_answer(kind, shape):
    X, y, weights = problem(shape, 0.3)
    X[:, 1] += 1e4
    X[:, 5], X[:, 6] = 0.1, 0
    labels, options = np.arange(len(y)) % 3, {"alphas": 6, "eps": 0.1, "standardize": True, **TIGHT}
    expected = riata.cross_validate(X, y, cv=labels, sample_weight=weights, **options)
    X, y, weights, labels = lazy(kind, X, y, weights, labels)
    found = riata.cross_validate(X, y, cv=labels, sample_weight=weights, **options)
    assert_same_path(found.path, expected.path)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-6)
    assert_allclose(found.train_error, expected.train_error, rtol=1e-6)


@pytest.mark.parametrize("shape", [TALL, (30, 40)])
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0},
        {"l1_ratio": 0.5, "fit_intercept": False, "standardize": True},
        {"bounds": (0, 2), "solver": "fista"},
        {"multi_task": True},
        {"loss": "huber"},
    ],
)
def test_options_and_several_targets(shape, options):
    X, y, offset = problem(shape)
    y, options = np.c_[y, -y * X[:, 0]], {"alphas": [1, 0.3], "offset": offset, **options, **TIGHT}
    found = riata.path(da.from_array(X, (len(X) // 2, -1)), y, **options)
    assert_same_path(found, riata.path(X, y, **options), atol=1e-4)
    assert found.model.needs_offset


@pytest.mark.parametrize("loss", ["logistic", "multinomial", "poisson"])
def test_other_losses_and_lazy_predictions(loss):
    X, y, counts = problem(WIDE)
    y = counts if loss == "poisson" else np.array(["a", "b", "c"])[np.digitize(y, [5, 7])]
    y = y == "a" if loss == "logistic" else y
    options = {"loss": loss, "alphas": 3, "eps": 0.3, "cv": 2, **TIGHT}
    expected = riata.cross_validate(X, y, **options)
    lazy_X, lazy_y = lazy("unknown", X, y)
    found = riata.cross_validate(lazy_X, lazy_y, **options)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)
    for result in (found.best, found.path):
        for method in ["predict", "predict_linear", "predict_proba"][: 2 + (loss != "poisson")]:
            predicted, wanted = getattr(result, method)(lazy_X), getattr(result, method)(X)
            assert (predicted.dtype, predicted.shape[1:]) == (wanted.dtype, wanted.shape[1:])
            same = assert_allclose if wanted.dtype == float else assert_array_equal
            same(predicted.compute(), wanted)


@pytest.mark.parametrize(
    "options",
    [{}, {"groups": np.arange(400) // 7}, {"cv": TimeSeriesSplit(3)}, {"scoring": "mae"}],
)
def test_folds_are_those_of_memory(options):
    X, y, weights = problem(TALL)
    options = {"alphas": 5, "l1_ratio": [0.5, 1], "sample_weight": weights, **options, **TIGHT}
    found = riata.cross_validate(*lazy("plain", X, y), **options)
    assert_allclose(found.fold_errors, riata.cross_validate(X, y, **options).fold_errors, rtol=1e-6)


def test_parquet_columns_that_dask_partitions_differently(tmp_path):
    X, y, _ = problem(TALL)
    dd.from_pandas(pd.DataFrame(X).rename(columns=str).assign(y=y), 10).to_parquet(tmp_path)
    frame, expected = dd.read_parquet(tmp_path), riata.path(X, y, alphas=3)
    features = frame.drop(columns="y")
    for lazy_X in (features, features.to_dask_array(), da.from_array(X, ((0, 7, 0, 393, 0), 12))):
        assert_same_path(riata.path(lazy_X, frame.y, alphas=3), expected)


def test_a_group_that_spans_bands_stays_in_one_fold():
    # Each group has a feature of its own, which predicts it only if it leaks into training.
    groups = np.arange(2000) % 40
    X, y = np.eye(40)[groups], np.random.default_rng(0).standard_normal(40)[groups]
    X, y, groups = lazy("unknown", X, y, groups)
    options = {"alphas": [1e-5], "cv": 3, "fit_intercept": False}
    assert riata.cross_validate(X, y, **options).mean_error < 1e-3
    assert riata.cross_validate(X, y, groups=groups, **options).mean_error > 0.3


@pytest.mark.parametrize("kind", ["plain", "sparse"])
def test_least_squares_keeps_the_digits_that_a_gram_matrix_loses(kind):
    t = np.linspace(0, 1, 300)
    X, y = np.vander(t, 13)[:, :-1], np.sin(12 * t)
    assert_allclose(riata.solve(*lazy(kind, X, y), 0).coef, riata.solve(X, y, 0).coef, rtol=1e-4)


def ill_conditioned(kind):
    rng = np.random.default_rng(0)
    Z, noise = rng.standard_normal((300, 4)), 0.1 * rng.standard_normal(300)
    if kind == "powers":
        age = rng.uniform(20, 70, 300)
        return np.vander(age, 11)[:, :-1], np.sin(age / 3) + noise
    if kind == "huge row":
        return np.r_[[[1e9, 1e9, 0, 0]], Z[1:]], np.r_[0, Z[1:, 0] - Z[1:, 1]] + noise
    return np.c_[Z[:, :3], Z[:, 0] + kind * Z[:, 3]], Z[:, 1] + Z[:, 3] + noise


@pytest.mark.filterwarnings("ignore::riata.ConvergenceWarning")
@pytest.mark.parametrize(("blocks", "l1_ratio"), [("plain", 1), ("sparse", 0)])
@pytest.mark.parametrize("kind", ["powers", "huge row", 1e-6, 1e-9])
def test_a_tiny_alpha_keeps_the_digits_that_a_gram_matrix_loses(kind, blocks, l1_ratio):
    X, y = ill_conditioned(kind)
    fit = riata.solve(*lazy(blocks, X, y), 1e-14, l1_ratio=l1_ratio, max_iter=1000)
    Z = (X - X.mean(0)) / X.std(0)
    coef = np.linalg.lstsq(Z, y - y.mean(), rcond=1e-15)[0] / X.std(0)

    def objective(w):
        penalty = np.abs(w).sum() if l1_ratio else w @ w / 2
        return np.var(y - X.astype(np.longdouble) @ w) / 2 + 1e-14 * penalty

    excess = objective(fit.coef) - objective(coef)
    assert excess <= fit.dual_gap
    assert excess <= 1e-6 * fit.null_objective or (l1_ratio and not fit.converged)
    assert abs(fit.objective - objective(fit.coef)) <= fit.dual_gap + 1e-9 * fit.null_objective


@pytest.mark.parametrize("blocks", [np.asarray, sparse.csr_array])
def test_one_hot_columns_still_take_one_pass(blocks):
    X, y, codes = problem(TALL)
    X, passes = np.c_[X, np.eye(3)[codes]], []
    watched = da.from_array(X).map_blocks(lambda b: passes.append(1) or blocks(b), meta=X)
    riata.cross_validate(watched, y + codes, alphas=5)
    assert len(passes) == 1


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_blocks_of_the_sparse_package(shape):
    form = pytest.importorskip("sparse").COO
    X, y, _ = problem(shape, 0.3)
    blocks, targets = (each.map_blocks(form.from_numpy) for each in lazy("grid uneven", X, y))
    expected = riata.solve(X, y, 0.5, **TIGHT)
    for given in (blocks, blocks.rechunk({1: -1}), form.from_numpy(X)):
        fit = riata.solve(given, targets, 0.5, **TIGHT)
        assert_allclose(np.asarray(fit.predict(given)), expected.predict(X), atol=1e-6)


def test_a_tall_frame_is_read_once_and_leaves_no_long_vector():
    height, n_parts, reads = 20_000, 50, collections.Counter()

    def part(i):
        reads[i] += 1
        values = np.random.default_rng(i).standard_normal((height, 4))
        return pd.DataFrame(values, columns=list("abcw")).eval("y = 2 * a - b + w")

    frame = dd.from_map(part, range(n_parts), meta=part(0)[:0])
    frame = frame[frame.c < 2]
    reads.clear()
    tracemalloc.start()
    cv = riata.cross_validate(frame[list("abc")], frame.y, sample_weight=frame.w**0, alphas=20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(reads.values()) == [1] * n_parts
    assert peak < 8 * height * n_parts
    assert_allclose(cv.best.coef, [2, -1, 0], atol=0.02)
    assert_allclose(cv.mean_error.min(), 1, rtol=0.02)
    assert cv.best.feature_names == list("abc")
    predicted = cv.best.predict(frame[list("abc")])
    assert reads.total() == n_parts
    assert predicted.blocks[0].compute().shape[0] > 0.9 * height
    with pytest.raises(ValueError, match="columns of X differ"):
        cv.best.predict(frame[list("ac")])


def test_a_wide_path_gathers_few_columns_in_few_passes(monkeypatch):
    X, y, _ = problem((100, 5000))
    taken, passes, take = [], [], RemoteDesign.take
    monkeypatch.setattr(RemoteDesign, "take", lambda *a: taken.extend(a[1]) or take(*a))
    watched = da.from_array(X).map_blocks(lambda block: passes.append(1) or block, meta=X)
    riata.path(watched, y, eps=0.1)
    assert len(set(taken)) == len(taken) < 500
    assert len(passes) < 40


def test_empty_blocks_offsets_and_a_reused_solver():
    X, y, offset = problem(WIDE)
    blocks = da.from_array(X, ((0, 40, 0, 20), (100, 0, 200)))
    expected = riata.solve(X, y, 0.3, offset=offset, **TIGHT)
    fit = riata.Solver(blocks, offset=offset, **TIGHT).solve(da.from_array(y), 0.3)
    assert_allclose(fit.coef, expected.coef, atol=1e-7)
    assert_allclose(fit.predict(blocks, offset).compute(), fit.predict(X, offset))
    assert_allclose(riata.alpha_max(blocks[:, :9], y), riata.alpha_max(X[:, :9], y))
    with pytest.raises(ValueError, match="needs one to predict"):
        fit.predict(blocks)


def test_what_would_not_fit_is_refused_before_any_work():
    def never(block):
        raise AssertionError

    X = da.zeros((10**12, 5000), chunks=(10**11, -1)).map_blocks(never, meta=np.empty((0, 0)))
    with pytest.raises(MemoryError, match=r"about 291\.\d+ TiB on the client"):
        riata.solve(X, X[:, 0], 0.1)
    X, y, _ = problem(WIDE)
    limit = dask.config.set({"riata.client-memory": "200 kB"})
    with limit, pytest.raises(MemoryError, match="working set of 18,000 entries"):
        riata.solve(da.from_array(X), y, 0.1, l1_ratio=0, loss="huber", solver="cd")


@pytest.mark.parametrize("shape", [TALL, WIDE])
def test_bad_input_is_named(shape):
    X, y, weights = problem(shape)
    spoiled = X.copy()
    spoiled[-1, 9] = np.nan
    frame, series = lazy("frame", X, y)
    cases = {
        "column 9 of X contains NaN": (*lazy("grid", spoiled, y), None),
        "y contains NaN": (*lazy("plain", X, y * np.nan), None),
        "y needs one value": (*lazy("unknown", X, y[1:]), None),
        "sample_weight must not be negative": lazy("plain", X, y, -weights),
        "sample_weight is zero": lazy("plain", X, y, 0 * weights),
        "X must be 2-D": (series, series, None),
        "X is empty": (frame[series > 99], series[series > 99], None),
        "'text' of X is text": (frame.assign(text="1"), series, None),
        "index that differs": (frame, dd.from_pandas(pd.Series(y, range(1, len(y) + 1)), 3), None),
    }
    for message, (bad_X, bad_y, bad_weights) in cases.items():
        with pytest.raises(ValueError, match=message):
            riata.solve(bad_X, bad_y, 0.1, sample_weight=bad_weights)


@pytest.mark.parametrize("kind", ["plain", "sparse", "frame"])
def test_a_large_mean_costs_no_digits(kind):
    X, y, _ = problem(TALL)
    X, y = np.round(X * 8) / 8, np.round(y * 8) / 8  # which stay exact beside 1e14
    shift, labels = np.eye(X.shape[1])[0] * 1e14, np.arange(len(y)) % 3
    moved, targets = lazy(kind, X + shift, y - 1e13)
    options = {"alphas": [1, 0.1, 0], "cv": labels, **TIGHT}
    found = riata.cross_validate(moved, targets, **options)
    expected = riata.cross_validate(X, y, **options)
    assert_allclose(found.path.coefs.toarray(), expected.path.coefs.toarray(), atol=1e-10)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-9)
    intercepts = expected.path.intercepts - 1e13 - expected.path.coefs @ shift
    assert_allclose(found.path.intercepts, intercepts, rtol=1e-10)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: riata.solve(X, np.c_[y, -y], 0.1, multi_task=True, **TIGHT),
        lambda X, y: riata.solve_constrained(X, y, 3),
        lambda X, y: riata.solve_penalized(X, y, 0.1, penalty="mcp", **TIGHT),
        lambda X, y: riata.relax(riata.solve(X, y, 0.5), X, y, gamma=0.5),
        riata.ridge_posterior,
    ],
)
def test_every_form_restores_the_means(fit):
    X, y, _ = problem(TALL)
    X += np.arange(X.shape[1])
    found, expected = fit(lazy("plain", X)[0], y), fit(X, y)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-5)
    assert_allclose(found.objective, expected.objective, rtol=1e-6)
    assert_allclose(getattr(found, "means", 0), getattr(expected, "means", 0))


@pytest.mark.parametrize("kind", ["unknown", "frame", "named frame"])
@pytest.mark.parametrize(
    "model",
    [
        riata.Lasso(0.1),
        riata.LassoCV(alphas=5),
        riata.Ridge(),
        riata.RidgeCV(),
        riata.GLMRegressor(alphas=5, cv=np.arange(40) % 3),
        riata.LogisticRegression(class_weight="balanced"),
        riata.LogisticRegressionCV(Cs=[0.1], cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_take_dask_collections(model, kind):
    X, y, _ = problem((40, 4))
    y = y > 5 if is_classifier(model) else y
    lazy_X, lazy_y = lazy(kind.removeprefix("named "), X, y)
    if kind == "named frame":
        lazy_X.columns = ["a", "b", "chunks", "dtype"]
    found, expected = clone(model).fit(lazy_X, lazy_y), clone(model).fit(X, y)
    assert_allclose(found.coef_, expected.coef_, atol=1e-3)
    assert_allclose(found.score(lazy_X, y), expected.score(X, y), rtol=1e-3)
    if kind == "named frame":
        with pytest.raises(ValueError, match="same order"):
            found.predict(lazy_X[["b", "a", "chunks", "dtype"]])


def test_a_scorer_function_cannot_be_given_rows_of_a_frame():
    X, y, _ = problem((40, 4))
    with pytest.raises(TypeError, match="scoring must be a scorer's name"):
        riata.RidgeCV(cv=2, scoring=lambda model, X, y: 0).fit(*lazy("frame", X, y))
