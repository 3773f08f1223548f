"""`infer`, against sandwiches that are written out, and against simulations with a known effect."""

import io
import pickle
from itertools import product

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from scipy.sparse.linalg import aslinearoperator

import riata

matplotlib.use("agg")
LOSSES = ("squared", "logistic", "poisson")
MEANS = {"squared": lambda eta: eta, "logistic": special.expit, "poisson": np.exp}
VARIANCES = {"squared": np.ones_like, "logistic": lambda m: m * (1 - m), "poisson": lambda m: m}


def confounded(loss, n=200, p=250, seed=0, size=1):
    """Feature 0 has the coefficient 0.5, and depends on 1 to 3. Clusters have `size` rows."""
    rng = np.random.default_rng(seed)

    def normal(*shape):
        shared = rng.standard_normal((n // size, *shape)).repeat(size, axis=0)
        return (rng.standard_normal((n, *shape)) + shared) / np.sqrt(2)

    X, noise = normal(p), normal()
    X[:, 0] = X[:, 0] * 0.7 + X[:, 1:4] @ [0.6, 0.5, 0.1]
    eta = X[:, :4] @ [0.5, 0.4, 0.1, 0.4]
    if loss == "squared":
        return X, eta + noise * (0.5 + np.abs(X[:, 0]))
    if loss == "logistic":
        return X, 1.0 * (special.ndtr(noise) < special.expit(eta))
    return X, 1.0 * rng.poisson(np.exp(eta + noise / 2))


def jackknifed(Z, y, loss, weights, offset, clusters):
    """Newton's method, and then one Newton step without each cluster in turn."""
    coef = np.zeros(Z.shape[1])

    def step(weights):
        mean = MEANS[loss](Z @ coef + offset)
        hessian = Z.T * weights * VARIANCES[loss](mean) @ Z
        return np.linalg.lstsq(hessian, Z.T @ (weights * (y - mean)), rcond=1e-12)[0]

    for _ in range(40):
        coef += step(weights)
    changes = np.array([step(weights * (clusters != g)) for g in np.unique(clusters)])
    return coef, np.sqrt((changes**2).sum(axis=0))


def assert_same(a, b, rtol=1e-5):
    assert_array_equal(a.controls, b.controls)
    assert_allclose([a.coef, a.std_error, a.p_value], [b.coef, b.std_error, b.p_value], rtol, 1e-9)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_few_features_give_the_plain_fit_with_jackknife_errors(loss, is_clustered, fit_intercept):
    X, y = confounded(loss, 150, 5)
    rng = np.random.default_rng(1)
    weights, offset = rng.uniform(0.5, 2, 150), rng.normal(0, 0.2, 150)
    clusters = rng.integers(25, size=150) if is_clustered else np.arange(150)
    Z = np.column_stack([X, np.full(150, fit_intercept)])
    coef, errors = (each[[2, 0]] for each in jackknifed(Z, y, loss, weights, offset, clusters))
    options = {"sample_weight": weights, "offset": offset, "fit_intercept": fit_intercept}
    groups = clusters if is_clustered else None
    result = riata.infer(X, y, [2, 0], level=0.9, groups=groups, loss=loss, **options)
    t = stats.t(len(set(clusters)) - 1 if is_clustered else 145 - fit_intercept)
    assert result.controls.tolist() == [1, 3, 4]
    assert_allclose([result.coef, result.std_error], [coef, errors], 1e-5)
    assert_allclose(result.interval, coef[:, None] + np.outer(errors, t.interval(0.9)), 1e-4)
    assert_allclose(result.p_value, 2 * t.sf(abs(coef) / errors), 1e-3)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("size", [1, 4])
def test_intervals_cover_with_more_features_than_rows(loss, size):
    """A small version of benchmarks/coverage.py. Of 50, fewer than 43 has a chance of 0.3%."""
    results = [
        riata.infer(*confounded(loss, 160, 170, seed, size), 0, loss=loss, groups=groups)
        for seed, groups in enumerate([np.arange(160) // size if size > 1 else None] * 50)
    ]
    coefs, errors = np.array([(each.coef[0], each.std_error[0]) for each in results]).T
    assert sum(each.interval[0, 0] < 0.5 < each.interval[0, 1] for each in results) >= 43
    assert errors.mean() < 1.4 * coefs.std()


def test_a_confounder_that_barely_predicts_y_is_a_control():
    result = riata.infer(*confounded("squared", 400, 500), 0)
    assert {1, 2, 3} <= set(result.controls)
    assert len(result.controls) < 12


def test_many_strong_confounders_are_found_with_few_clusters():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1000, 200))
    X[:, 0] += X[:, 1:13].sum(axis=1)
    y = X[:, :13].sum(axis=1) + rng.standard_normal(1000)
    assert set(range(1, 13)) <= set(riata.infer(X, y, 0, groups=np.arange(1000) % 10).controls)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("is_clustered", [False, True])
def test_frequency_weights_equal_repeated_rows(loss, is_clustered):
    X, y = confounded(loss, 120, 40)
    counts = np.random.default_rng(0).integers(4, size=120)
    rows, groups = np.repeat(np.arange(120), counts), np.arange(120) // 3
    own, repeated = (groups, groups[rows]) if is_clustered else (None, None)
    options = {"sample_weight": counts, "frequency_weights": True, "loss": loss, "tol": 1e-9}
    expected = riata.infer(X[rows], y[rows], 0, groups=repeated, loss=loss, tol=1e-9)
    assert_same(riata.infer(X, y, 0, groups=own, **options), expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_units_storage_and_weightless_rows_change_nothing(loss):
    X, y = confounded(loss)
    X[np.abs(X) < 0.7] = 0
    expected = riata.infer(X, y, [0, 5], loss=loss)
    for stored in (sparse.csr_array(X), sparse.csc_array(X), np.asfortranarray(X)):
        assert_same(riata.infer(stored, y, [0, 5], loss=loss), expected)
    scales = np.geomspace(1e-100, 1e100, 250)
    scales[[0, 5]] = 1
    assert_same(riata.infer((X + 1e7) * scales, y, [0, 5], loss=loss), expected)
    longer = np.vstack([X, 1e4 * X[:9]]), np.append(y, y[:9])
    weights = 7.0 * (np.arange(209) < 200)
    assert_same(riata.infer(*longer, [0, 5], loss=loss, sample_weight=weights), expected)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_x_and_y_in_extreme_units(unit):
    X, y = confounded("squared")
    assert_same(riata.infer(X * unit, y * unit, 0), riata.infer(X, y, 0))


def test_exposure_is_an_offset():
    X, y = confounded("poisson")
    exposure = np.linspace(0.5, 2, 200)
    expected = riata.infer(X, y, 0, loss="poisson", offset=np.log(exposure))
    assert_same(riata.infer(X, y, 0, loss="poisson", exposure=exposure), expected)


def test_penalty_factors_keep_controls_in_or_out_and_groups_enter_whole():
    X, y = confounded("squared")
    factor = np.ones(250)
    factor[[1, 99]] = np.inf, 0
    controls = riata.infer(X, y, 0, penalty_factor=factor).controls
    assert 99 in controls
    assert 1 not in controls
    controls = riata.infer(X, y, 0, feature_groups=np.arange(250) // 5).controls
    assert controls[:4].tolist() == [1, 2, 3, 4]
    assert set(np.bincount(controls[4:] // 5)) <= {0, 5}
    assert len(controls) < 40


def test_dummies_for_the_clusters_may_be_controls():
    X, y = confounded("squared", 120, 4, size=6)
    groups = np.arange(120) // 6
    Z = np.column_stack([X, np.eye(20)[groups], np.full(120, 3.0)])
    coef, errors = jackknifed(Z[:, :-1], y, "squared", np.ones(120), 0, groups)
    result = riata.infer(Z, y, 0, groups=groups, penalty_factor=0)
    assert_allclose([result.coef[0], result.std_error[0]], [coef[0], errors[0]])


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_separation_is_reported_for_a_feature_of_interest_and_harmless_in_a_control(loss):
    X, y = confounded(loss, 200, 5)
    X[:, 4], y[:15] = np.arange(200) < 15, 0
    result, expected = (riata.infer(X[k:], y[k:], 0, loss=loss) for k in (0, 15))
    assert_allclose([result.coef, result.std_error], [expected.coef, expected.std_error], 1e-4)
    with pytest.warns(riata.ConvergenceWarning, match="'x4' is infinite: the loss falls"):
        result = riata.infer(X, y, [0, 4], loss=loss)
    assert result.std_error[0] == pytest.approx(expected.std_error[0], 1e-4)
    assert (result.interval[1].tolist(), result.p_value[1]) == ([-np.inf, np.inf], 1)
    assert [text.get_text() for text in result.plot().texts] == ["unbounded"]
    pyplot.close()


@pytest.mark.parametrize("p", [5, 250])
def test_classes_that_a_control_separates_give_no_interval(p):
    X, _ = confounded("logistic", p=p)
    with pytest.warns(riata.ConvergenceWarning, match="infinite"):
        assert riata.infer(X, X[:, 1] > 0, 0, loss="logistic").std_error[0] == np.inf


def test_one_treated_cluster_gives_no_interval():
    X, y = confounded("squared", 200, 5)
    X[:, 0] = np.arange(200) < 10
    with pytest.warns(riata.ConvergenceWarning, match="one row or group alone"):
        assert riata.infer(X, y, 0, groups=np.arange(200) // 10).std_error[0] == np.inf


def test_a_y_without_noise():
    X, _ = confounded("squared")
    assert_allclose(riata.infer(X, 2 * X[:, 0] + X[:, 7], 0).interval, [[2, 2]])
    assert_allclose(riata.infer(X, np.full(200, 3.0), 0).interval, [[0, 0]], atol=1e-12)


def raw_frame(n=600):
    rng = np.random.default_rng(0)
    area, sex, age = rng.choice([*"ABC"], n), rng.choice([*"FM"], n), rng.standard_normal(n)
    frame = pd.DataFrame({"area": area, "sex": sex, "age": age})
    return frame, rng.poisson(np.exp(0.5 * (area == "B") + 0.3 * age * (area == "C")))


@pytest.mark.parametrize(
    ("of", "interactions", "rows", "dropped"),
    [
        ("area", [], ["area=B", "area=C"], ["area=A"]),
        (["area=C", "area=A"], [], ["area=C", "area=A"], ["area=B"]),
        (["sex=M", "age"], [], ["sex=M", "age"], ["sex=F"]),
        ("age", [("area", "age")], ["age"], ["area=A:age"]),
        ([("area", "age")], [("area", "age")], ["area=B:age", "area=C:age"], ["area=A:age"]),
        ("sex", [("area", "sex")], ["sex=M"], ["sex=F", "area=A:"]),
    ],
)
def test_levels_are_compared_with_a_reference(of, interactions, rows, dropped):
    frame, y = raw_frame()
    dummies = pd.get_dummies(frame, prefix_sep="=", dtype=float)
    for _, other in interactions:
        for a, b in product(dummies.filter(regex="^area=.$"), dummies.filter(regex=f"^{other}")):
            dummies[f"{a}:{b}"] = dummies[a] * dummies[b]
    dummies = dummies[[name for name in dummies if not any(part in name for part in dropped)]]
    Z = np.column_stack([dummies, np.ones(600)])
    expected = jackknifed(Z, y, "poisson", np.ones(600), 0, np.arange(600) // 10)
    options = {"loss": "poisson", "interactions": interactions, "groups": np.arange(600) // 10}
    result = riata.infer(frame, y, of, **options)
    assert result.table().index.tolist() == rows
    places = dummies.columns.get_indexer(rows)
    assert_allclose([result.coef, result.std_error], np.array(expected)[:, places], 1e-5)


@pytest.mark.parametrize("feature_groups", [None, "columns"])
def test_a_raw_frame_with_many_levels_and_gaps(feature_groups):
    frame, y = raw_frame()
    frame["town"], frame.loc[:40, "age"] = [f"t{i % 70}" for i in range(600)], np.nan
    options = {"loss": "poisson", "missing": "impute", "feature_groups": feature_groups}
    result = riata.infer(frame, y, ["area", "age"], **options)
    assert result.table().index.tolist() == ["area=B", "area=C", "age"]
    assert result.interval[0, 0] < 0.5 < result.interval[0, 1] < 0.8
    assert "against area=A" in repr(result)
    assert_same(riata.infer(pl.from_pandas(frame), y, ["area", "age"], **options), result)
    for of, message in [(["sex=F", "sex=M"], "every level"), ("aera", "did you mean 'area'")]:
        with pytest.raises(ValueError, match=message):
            riata.infer(frame, y, of, **options)


def test_names_tables_plots_and_files():
    X, y = confounded("logistic", p=30)
    frame = pd.DataFrame(X, columns=["$dose$", "<b>", *(f"g{j}" for j in range(28))])
    result = riata.infer(frame, np.where(y, "yes", "no"), ["<b>", 0], loss="logistic")
    assert_same(result, riata.infer(X, y, np.array([1, -30]), loss="logistic"))
    table = result.table()
    assert table.index.tolist() == ["<b>", "$dose$"]
    assert_allclose(table[["ratio_lower", "ratio_upper"]], np.exp(result.interval))
    assert "ratio" not in riata.infer(frame, y, "g1").table()
    assert "<b>" not in result._repr_html_()
    assert [text.get_text() for text in result.plot().get_yticklabels()] == ["<b>", "$dose$"]
    pyplot.close()
    result.save(file := io.BytesIO())
    for copy in (riata.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(result))):
        assert copy.table().equals(table)
        assert repr(copy) == repr(result)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"of": []}, "at least one"),
        ({"of": [0, 0]}, "more than once"),
        ({"of": 40}, "has 40 features"),
        ({"of": "dose"}, "'dose'"),
        ({"of": [True, False]}, "names or numbers"),
        ({"of": 6}, "'x6' is constant or a combination"),
        ({"of": 7}, "'x7' is constant or a combination"),
        ({"of": range(40)}, "leave none of its rows"),
        ({"level": 1}, "level"),
        ({"level": 95}, "level"),
        ({"loss": "huber"}, "takes the losses"),
        ({"l1_ratio": 0.5}, "l1_ratio"),
        ({"bounds": (0, 1)}, "bounds"),
        ({"max_iter": 1}, "max_iter"),
        ({"penalty_factor": np.inf}, "excludes"),
        ({"groups": np.zeros(36)}, "more than one group"),
        ({"groups": [1, 2]}, "one label per row"),
        ({"y": np.eye(36, 2)}, "several columns"),
        ({"X": np.full((36, 2), np.nan)}, "column 0 of X contains NaN"),
        ({"X": aslinearoperator(np.eye(36, 2))}, "not in memory"),
    ],
)
def test_bad_input(changes, message):
    X, y = confounded("squared", 36, 40)
    X[:, 6], X[:, 7] = 0.1, X[:, 8] - X[:, 9]
    with pytest.raises((ValueError, TypeError), match=message):
        riata.infer(**{"X": X, "y": y, "of": 0} | changes)
