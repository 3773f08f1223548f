"""cross_validate, against separate fits on copies of each fold's rows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from installed import needs_sklearn_1_9
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics, model_selection
from sklearn.linear_model import ElasticNetCV

import riata

ALPHAS = np.geomspace(1, 0.01, 7)
STORES = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
}


def problem(n=60, p=8, density=1.0, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.standard_normal((n, p)) + 0.5) * (rng.random((n, p)) < density)
    return X, X[:, :3] @ [2, -1, 1] + 3 + noise * rng.standard_normal(n)


def pairs_of(labels):
    return [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in np.unique(labels)]


def squared(y, prediction):
    return (y - prediction) ** 2


def by_hand(X, y, pairs, alphas=ALPHAS, error=squared, sample_weight=None, offset=None, **options):
    """The held-out and training errors, each alphas x folds."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight

    def mean_error(fit, rows):
        prediction = fit.predict(X[rows], None if offset is None else offset[rows])
        return np.average(error(y[rows], prediction), axis=0, weights=weights[rows]).mean()

    errors = []
    for train, test in pairs:
        own = {"sample_weight": weights[train], "offset": None if offset is None else offset[train]}
        path = riata.path(X[train], y[train], alphas=alphas, tol=1e-10, **own, **options)
        errors.append([[mean_error(fit, rows) for fit in path] for rows in (test, train)])
    return np.transpose(errors, (1, 2, 0))


def held_out_rows(n, **arguments):
    """The folds that `arguments` give, seen through a scoring function."""
    seen = []

    def spy(y, _, sample_weight=None):
        seen.append(frozenset(y.astype(int).tolist()))
        return 0.0

    riata.cross_validate(problem(n)[0], np.arange(n), alphas=[1.0], scoring=spy, **arguments)
    return seen[::2]


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(("n", "p", "density"), [(60, 8, 1), (40, 300, 0.5), (900, 40, 0.03)])
@pytest.mark.parametrize("seed", range(4))
def test_errors_are_those_of_separate_fits(store, n, p, density, seed):
    X, y = problem(n, p, density, seed=seed)
    rng = np.random.default_rng(seed)
    options = [
        {},
        {"standardize": True, "sample_weight": rng.integers(0, 4, n), "l1_ratio": 0.5},
        {"fit_intercept": False, "standardize": True, "offset": rng.random(n), "l1_ratio": 0.9},
        {"bounds": (-0.5, 1), "penalty_factor": np.arange(p) % 9 + 0.5, "l1_ratio": 0.7},
    ][seed]
    pairs = pairs_of(rng.permutation(n) % 4)
    cv = riata.cross_validate(STORES[store](X), y, alphas=ALPHAS, cv=pairs, tol=1e-10, **options)
    held_out, training = by_hand(X, y, pairs, **options)
    weights = [options.get("sample_weight", np.ones(n))[test].sum() for _, test in pairs]
    mean = np.average(held_out, axis=1, weights=weights)
    variance = np.average((held_out - mean[:, None]) ** 2, axis=1, weights=weights)
    assert_allclose(cv.fold_errors, held_out, rtol=1e-5)
    assert_allclose(cv.mean_error, mean, rtol=1e-5)
    assert_allclose(cv.std_error, np.sqrt(variance / 3), rtol=1e-3)
    assert_allclose(cv.train_error, np.average(training, axis=1, weights=weights), rtol=1e-5)
    whole = riata.path(X, y, alphas=ALPHAS, tol=1e-10, **options)
    assert_allclose(cv.path.coefs.toarray(), whole.coefs.toarray(), atol=1e-5)
    assert_allclose(cv.path.df, whole.df, atol=1e-6)


@needs_sklearn_1_9
def test_agrees_with_scikit_learn_over_ratios():
    X, y = problem(80, 30)
    arguments = {"l1_ratio": [0.2, 1.0, 0.6], "alphas": 20, "eps": 1e-3, "tol": 1e-10}
    arguments["cv"] = model_selection.KFold(4)
    cv, theirs = riata.cross_validate(X, y, **arguments), ElasticNetCV(**arguments).fit(X, y)
    assert list(cv.by_l1_ratio) == arguments["l1_ratio"]
    assert_allclose([each.alphas for each in cv.by_l1_ratio.values()], theirs.alphas_)
    assert_allclose([each.fold_errors for each in cv.by_l1_ratio.values()], theirs.mse_path_, 1e-6)
    assert (cv.best.l1_ratio, cv.alpha_min) == pytest.approx((theirs.l1_ratio_, theirs.alpha_))
    assert_allclose(cv.best.coef, theirs.coef_, atol=1e-7)


def test_the_two_choices():
    cv = riata.cross_validate(*problem(80, 30))
    least = cv.mean_error.argmin()
    within = cv.mean_error <= cv.mean_error[least] + cv.std_error[least]
    assert cv.best.alpha == cv.alpha_min == cv.alphas[least]
    assert cv.best_1se.alpha == cv.alpha_1se == cv.alphas[within].max() > cv.alpha_min


@pytest.mark.parametrize("store", ["C", "csc"])
@pytest.mark.parametrize("kind", ["time", "shuffle", "bootstrap", "one", "many", "in sample"])
def test_pairs_need_not_partition_the_rows(store, kind):
    X, y = problem(300, 6, 0.4)
    rng = np.random.default_rng(1)
    pairs = {
        "time": list(model_selection.TimeSeriesSplit(4, gap=3).split(X)),
        "shuffle": list(model_selection.ShuffleSplit(9, test_size=0.3, random_state=0).split(X)),
        "bootstrap": [rng.integers(0, 300, (2, 150)) for _ in range(3)],
        "one": [(np.arange(200), np.arange(200, 300))],
        "many": pairs_of(np.arange(300) % 50),
        "in sample": [(np.arange(300), np.arange(300))] * 2,
    }[kind]
    weights = rng.random(300)
    options = {"sample_weight": weights, "standardize": True}
    cv = riata.cross_validate(STORES[store](X), y, alphas=ALPHAS, cv=iter(pairs), **options)
    assert_allclose(cv.fold_errors, by_hand(X, y, pairs, **options)[0], rtol=1e-4)
    totals = np.array([weights[test].sum() for _, test in pairs])
    assert_allclose(cv.fold_weights, totals / totals.sum())
    if kind == "one":
        assert np.isnan(cv.std_error).all()
        assert cv.alpha_1se == cv.alpha_min


def test_every_spelling_of_the_same_folds():
    X, y = problem()
    labels = np.arange(60) % 3
    spellings = [
        labels.tolist(),
        labels[:, None],
        np.array(list("abc"))[labels],
        pd.Series(labels, dtype="category"),
        model_selection.PredefinedSplit(labels),
        [(labels != k, labels == k) for k in range(3)],
        ((train.tolist(), test.tolist()) for train, test in pairs_of(labels)),
    ]
    expected = riata.cross_validate(X, y, alphas=ALPHAS, cv=labels).fold_errors
    for cv in spellings:
        assert_array_equal(riata.cross_validate(X, y, alphas=ALPHAS, cv=cv).fold_errors, expected)


def test_a_count_shuffles_by_the_seed():
    folds = held_out_rows(23, cv=5)
    assert sorted(map(len, folds)) == [4, 4, 5, 5, 5]
    assert frozenset().union(*folds) == set(range(23))
    assert folds == held_out_rows(23, cv=5) != held_out_rows(23, cv=5, random_state=1)
    assert len(held_out_rows(23, cv=3, random_state=np.random.RandomState(0))) == 3


@pytest.mark.parametrize("cv", [3, "loo", model_selection.GroupKFold(3)])
def test_groups_stay_together(cv):
    groups = np.repeat(list("abcdefg"), [10, 1, 9, 2, 8, 3, 3])
    folds = held_out_rows(36, cv=cv, groups=groups)
    assert sum(len(set(groups[list(rows)])) for rows in folds) == 7
    assert sorted(map(len, folds)) == ([1, 2, 3, 3, 8, 9, 10] if cv == "loo" else [12, 12, 12])


@pytest.mark.parametrize("cv", [4, "loo"])
def test_rows_of_no_weight_are_absent(cv):
    X, y = problem(40)
    kept = np.arange(40) % 3 > 0
    weighted = riata.cross_validate(X, y + 1e6 * ~kept, alphas=ALPHAS, cv=cv, sample_weight=kept)
    dropped = riata.cross_validate(X[kept], y[kept], alphas=ALPHAS, cv=cv)
    assert_allclose(weighted.fold_errors, dropped.fold_errors, rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.0])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("scoring", ["deviance", "mae"])
def test_leave_one_out(l1_ratio, standardize, scoring):
    X, y = problem(30, 5)
    rng = np.random.default_rng(2)
    options = {"l1_ratio": l1_ratio, "standardize": standardize, "offset": rng.random(30)}
    options["sample_weight"] = weights = rng.random(30) + 0.1
    cv = riata.cross_validate(X, y, alphas=ALPHAS, cv="loo", scoring=scoring, **options)
    error = squared if scoring == "deviance" else lambda y, prediction: abs(y - prediction)
    held_out, training = by_hand(X, y, pairs_of(np.arange(30)), error=error, **options)
    assert_allclose(cv.fold_errors, held_out, rtol=1e-5, atol=1e-9)
    assert_allclose(cv.train_error, np.average(training, axis=1, weights=weights), rtol=0.05)


@pytest.mark.parametrize("store", ["C", "csr"])
@pytest.mark.parametrize("p", [6, 70])
@pytest.mark.parametrize("power", [0, 1, 12])
@pytest.mark.parametrize("scoring", ["deviance", metrics.mean_squared_error])
def test_ridge_leaves_one_out_as_refits_would(store, p, power, scoring):
    X, y = problem(20, p, 0.5)
    weights = np.random.default_rng(4).exponential(size=20) ** power
    Y, options = np.c_[y, X[:, 4] - y], {"l1_ratio": 0, "sample_weight": weights}
    cv = riata.cross_validate(
        STORES[store](X), Y, alphas=ALPHAS[::3], cv="loo", scoring=scoring, **options
    )
    expected = np.empty((3, 20))
    for i, (train, _) in enumerate(pairs_of(np.arange(20))):
        s = weights[train] / weights[train].sum()
        A, B = X - s @ X[train], Y - s @ Y[train]
        for k, alpha in enumerate(ALPHAS[::3]):
            left = A[train].T * s
            coef = np.linalg.solve(left @ A[train] + alpha * np.eye(p), left @ B[train])
            expected[k, i] = np.mean((B[i] - A[i] @ coef) ** 2)
    assert_allclose(cv.fold_errors, expected, rtol=1e-6)


def test_large_standardised_ridge_keeps_the_scales_of_all_rows():
    X, y = problem(1200, 4)
    X *= [1, 100, 0.01, 1]
    cv = riata.cross_validate(X, y, l1_ratio=0, cv="loo", standardize=True)
    scaled = riata.cross_validate(X / X.std(axis=0), y, l1_ratio=0, cv="loo", alphas=cv.alphas)
    assert_allclose(cv.mean_error, scaled.mean_error)


@pytest.mark.parametrize("store", ["C", "csc"])
@pytest.mark.parametrize(("n", "p"), [(300, 10), (40, 90)])
@pytest.mark.parametrize("standardize", [False, True])
def test_ridge_among_the_ratios(store, n, p, standardize):
    X, y = problem(n, p, 0.5)
    pairs, options = pairs_of(np.arange(n) % 3), {"standardize": standardize}
    cv = riata.cross_validate(
        STORES[store](X), y, alphas=12, cv=pairs, l1_ratio=[0, 1], tol=1e-10, **options
    )
    ridge = cv.by_l1_ratio[0]
    held_out, training = by_hand(X, y, pairs, ridge.alphas, l1_ratio=0, **options)
    assert_allclose(ridge.fold_errors, held_out, rtol=1e-5)
    assert_allclose(ridge.train_error, training @ ridge.fold_weights, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("scoring", ["deviance", "mae", metrics.mean_absolute_error])
def test_scorings_of_several_targets(store, scoring):
    X, y = problem(90, 8, 0.5)
    rng = np.random.default_rng(3)
    Y, pairs = np.c_[y, X[:, 5] - y, rng.random(90)], pairs_of(np.arange(90) % 3)
    options = {"sample_weight": rng.random(90), "offset": rng.random((90, 3))}
    X = STORES[store](X)
    cv = riata.cross_validate(X, Y, alphas=ALPHAS, cv=pairs, scoring=scoring, tol=1e-10, **options)
    error = squared if scoring == "deviance" else lambda y, prediction: abs(y - prediction)
    held_out, training = by_hand(X, Y, pairs, error=error, **options)
    assert_allclose(cv.fold_errors, held_out, rtol=1e-6)
    assert_allclose(cv.train_error, training @ cv.fold_weights, rtol=1e-6)
    assert cv.best.coef.shape == (3, 8)


@pytest.mark.parametrize("store", ["C", "F", "csr"])
def test_scoring_in_blocks(store):
    X, y = problem(12_000, 12, 0.5)
    alphas, pairs = np.geomspace(1, 0.01, 50), pairs_of(np.arange(12_000) % 2)
    cv = riata.cross_validate(STORES[store](X), y, alphas=alphas, cv=pairs, scoring="mae")
    expected = by_hand(X, y, pairs, alphas, lambda y, prediction: abs(y - prediction))[0]
    assert_allclose(cv.fold_errors, expected, rtol=1e-5)


@pytest.mark.parametrize("store", ["C", "csc"])
@pytest.mark.parametrize(("noise", "mean"), [(1e-7, 0), (1, 1e8)])
def test_tall_errors_survive_cancellation(store, noise, mean):
    X, y = problem(6000, 10, noise=noise)
    alphas, pairs = np.geomspace(1, 1e-8, 9), pairs_of(np.arange(6000) % 3)
    shifted = STORES[store](X + mean)
    cv = riata.cross_validate(shifted, y + mean, alphas=alphas, cv=pairs, tol=1e-10)
    assert_allclose(cv.fold_errors, by_hand(X, y, pairs, alphas)[0], rtol=1e-4)


@pytest.mark.parametrize("store", ["C", "csc"])
@pytest.mark.parametrize("n", [40, 2000])
def test_a_column_that_only_held_out_rows_vary(store, n):
    X, y = problem(n, 5)
    X[:, 3], X[:, 4] = 0, 7.3
    X[:2, 3:] = [[1e3, 1e3], [-40, 9]]
    pairs = pairs_of(np.arange(n) * 4 // n)
    cv = riata.cross_validate(STORES[store](X), y, alphas=ALPHAS, cv=pairs, standardize=True)
    assert_allclose(cv.fold_errors, by_hand(X, y, pairs, standardize=True)[0], rtol=1e-4)


@pytest.mark.parametrize("store", ["C", "csc"])
@pytest.mark.parametrize(("n", "p"), [(40, 5), (2000, 5), (60, 400)])
@pytest.mark.parametrize("where", ["X", "y", "training X"])
def test_a_fold_far_from_the_other_rows(store, n, p, where):
    X, y = problem(n, p)
    moved = {"X": X[: n // 2, 0], "y": y[: n // 2], "training X": X[n // 2 :, 0]}[where]
    moved += 1e7
    alphas, pairs = np.geomspace(1, 0.05, 20), [(np.arange(n // 2, n - 10), np.arange(n - 10, n))]
    cv = riata.cross_validate(STORES[store](X), y, alphas=alphas, cv=pairs)
    assert_allclose(cv.fold_errors, by_hand(X, y, pairs, alphas)[0], rtol=1e-4)


def test_the_grid_extends_until_the_minimum_is_inside():
    X, y = problem(60, 100, noise=0.01)
    pairs = pairs_of(np.arange(60) % 3)
    cv = riata.cross_validate(X, y, alphas=20, cv=pairs, tol=1e-10)
    assert 20 <= cv.mean_error.argmin() < len(cv.alphas) - 1 < 2 * cv.mean_error.argmin() - 17
    assert_allclose(cv.alphas[1:] / cv.alphas[:-1], 0.01 ** (1 / 19))
    direct = riata.cross_validate(X, y, alphas=cv.alphas, cv=pairs, tol=1e-10)
    assert_allclose(cv.fold_errors, direct.fold_errors, rtol=1e-5)
    assert_allclose(cv.path.coefs.toarray(), direct.path.coefs.toarray(), atol=1e-7)
    assert len(riata.cross_validate(X, y, alphas=20, eps=0.01, cv=pairs).alphas) == 20


@pytest.mark.parametrize("p", [4, 100])
def test_the_grid_ends_on_noiseless_data(p):
    cv = riata.cross_validate(*problem(60, p, noise=0), alphas=20)
    assert cv.mean_error[-1] < 1e-8 * cv.mean_error[0]
    assert cv.alphas[-1] > 1e-8 * cv.alphas[0]


@pytest.mark.parametrize("cv", [5, 30])
@pytest.mark.parametrize("limit", [2, 12])
def test_max_features_ends_the_curve(cv, limit):
    X, y = problem(60, 100, noise=0.01)
    short = riata.cross_validate(X, y, alphas=20, cv=cv, max_features=limit)
    assert np.diff(short.path.coefs.indptr).max() <= limit
    direct = riata.cross_validate(X, y, alphas=short.alphas, cv=cv)
    assert_allclose(short.mean_error, direct.mean_error, rtol=1e-3)


def test_nothing_to_explain():
    cv = riata.cross_validate(problem()[0], np.full(60, 2.5))
    assert not cv.fold_errors.any()
    assert cv.best.intercept == 2.5
    assert cv.alpha_min == cv.alphas[0]


def test_one_warning_for_all_folds_and_ratios():
    with pytest.warns(riata.ConvergenceWarning, match="max_iter") as caught:
        riata.cross_validate(*problem(40, 100), l1_ratio=[0.5, 1], solver="ista", max_iter=1)
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("store", ["C", "csc"])
def test_threads_do_not_change_the_bits(store):
    X, y = problem(300, 500, 0.3)
    one, three = (riata.cross_validate(STORES[store](X), y, eps=0.1, n_threads=k) for k in (1, 3))
    assert_array_equal(one.fold_errors, three.fold_errors)


def test_progress_reaches_the_end(capsys):
    riata.cross_validate(*problem(), l1_ratio=[0.5, 1], progress=True)
    assert "100%" in capsys.readouterr().err.split("\r")[-1]


def test_result_pickles_and_keeps_names():
    X, y = problem()
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    cv = pickle.loads(pickle.dumps(riata.cross_validate(frame, y, l1_ratio=[0.5, 1])))
    assert cv.feature_names == cv.best.feature_names == list("abcdefgh")
    assert_array_equal(cv.by_l1_ratio[cv.l1_ratio].mean_error, cv.mean_error)
    assert f"5 folds, 100 alphas, alpha_min={cv.alpha_min:.4g}" in repr(cv)


def peak_bytes(*arguments, **options):
    tracemalloc.start()
    try:
        riata.cross_validate(*arguments, n_threads=1, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_scoring_does_not_copy_x():
    X, y = problem(20_000, 150)
    assert peak_bytes(X, y, alphas=ALPHAS, scoring="mae") < X.nbytes / 3


def test_leave_one_out_does_not_hold_every_weighting():
    X, y = problem(1000, 3)
    assert peak_bytes(X, y, alphas=[0.1], cv=model_selection.LeaveOneOut()) < 8 * 1000**2 / 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": 1}, "cv must be at least 2"),
        ({"cv": 61}, "cv=61 is more than"),
        ({"cv": 2.5}, "cv must be a count"),
        ({"cv": "ten"}, "cv must be a count"),
        ({"cv": []}, "cv has no folds"),
        ({"cv": np.array(3)}, "cv needs one label per row"),
        ({"cv": [0, 1]}, "cv needs one label per row"),
        ({"cv": np.zeros(60)}, "cv puts all rows in one fold"),
        ({"cv": [0, 1, np.nan] * 20}, "cv contains NaN"),
        ({"cv": [([0], [60])]}, "cv has indices outside"),
        ({"cv": [([0.5], [1])]}, "cv must be two lists"),
        ({"cv": [([], [1])]}, "no training rows"),
        ({"cv": [([1], [])]}, "cv holds out no rows"),
        ({"cv": [([1], [2], [3])]}, "not a pair"),
        ({"groups": np.arange(60) % 2}, "number of groups"),
        ({"groups": [None, "a"] * 30}, "groups has missing labels"),
        ({"groups": np.arange(60), "cv": np.arange(60) % 2}, "groups has no effect"),
        ({"scoring": "r2"}, "scoring must be one of"),
        ({"scoring": "auc"}, "scoring"),
        ({"scoring": lambda y, prediction: np.nan}, "scoring must return"),
        ({"scoring": lambda y, prediction: y}, "scoring must return"),
        ({"scoring": metrics.get_scorer("r2")}, "scoring must be a function"),
        ({"l1_ratio": []}, "l1_ratio"),
        ({"l1_ratio": [0.5, 2]}, "l1_ratio"),
        ({"random_state": "a"}, "random_state"),
        ({"alphas": [1e-3], "max_features": 1}, "max_features=1"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        riata.cross_validate(*problem(), **arguments)
