"""Bad input gets an error that names the argument."""

import numpy as np
import pytest
from problems import LAYOUTS
from scipy import sparse

import riata

rng = np.random.default_rng(0)
X, y = rng.normal(size=(12, 4)), rng.normal(size=12)


def spoiled(array, value):
    array = np.array(array, object if isinstance(value, str) else type(value))
    array.flat[2] = value
    return array


BAD = {
    "X": [
        None,
        3.0,
        "X",
        y,
        X[None],
        X[:0],
        X[:, :0],
        X + 1j,
        X.astype(str),
        X.astype("m8[s]"),
        X * 1e200,
        X * 1e-200,
        spoiled(X, "a"),
        [[1, 2], [3]],
        [[{}] * 4] * 12,
        np.ma.masked_less(X, 0),
        sparse.csr_array(X + 1j),
        sparse.csr_array((12, 0)),
        sparse.coo_array(y),
    ],
    "y": [
        None,
        1.0,
        y[1:],
        y[None],
        X[..., None],
        X[:, :0],
        y + 1j,
        y * 1e200,
        y.astype(str),
        spoiled(y, np.nan),
        spoiled(y, np.inf),
        [None] * 12,
    ],
    "alpha": [-1, np.nan, np.inf, "1", None, True, [0.1, 0.2], 1j, 10**400],
    "l1_ratio": [-0.1, 1.1, np.nan, "lasso", None],
    "fit_intercept": ["no", None],
    "standardize": ["yes"],
    "sample_weight": [-np.ones(12), np.zeros(12), np.ones(4), X**2, spoiled(y**2, np.nan), np.inf],
    "penalty_factor": [-1, np.ones(12), [1, 1, np.nan, 1], -np.inf, "a"],
    "bounds": [0, (1, 0), (0, 1, 2), (np.nan, 1), (np.zeros(3), 1), (np.inf, np.inf), "ab"],
    "offset": [y[1:], X, spoiled(y, np.nan), np.inf],
    "coef_init": [np.zeros(3), np.zeros((2, 4)), [0, 0, np.nan, 0], [0, 0, np.inf, 0]],
    "solver": ["newton", None, ["cd"]],
    "loss": ["absolute", None],
    "tol": [-1e-4, np.nan, "small"],
    "max_iter": [0, -1, 2.5],
    "n_threads": [0, -1, 1.5],
    "progress": ["yes"],
    "callback": [3],
    "no_such_option": [1],
}
BAD_FOR_PATH = {
    "alphas": [0, -3, True, [], [0.1, -0.1], [np.nan], [np.inf], [[0.1, 0.2]], "all", None],
    "eps": [0, -0.1, 2, np.nan],
    "max_features": [-1, 2.5],
}


def each(table):
    pairs = [(name, i) for name, values in table.items() for i in range(len(values))]
    return pytest.mark.parametrize(("name", "i"), pairs)


@each(BAD)
def test_solve_names_a_bad_argument(name, i):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        riata.solve(**{"X": X, "y": y, "alpha": 0.1, name: BAD[name][i]})


@each(BAD_FOR_PATH)
def test_path_names_a_bad_argument(name, i):
    with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
        riata.path(X, y, **{name: BAD_FOR_PATH[name][i]})


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("shape", [(40, 5), (6, 300)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_value_that_is_not_finite_is_found_wherever_it_hides(layout, shape, value, word):
    n, p = shape
    values = np.random.default_rng(1).normal(size=shape).astype("f4")
    target, fit = values[:, 0].copy(), riata.solve(values, values[:, 0], 0.1)
    values[-1, 3] = value
    bad, message = LAYOUTS[layout](values), f"column 3 of X contains {word}"
    for options in (
        {},
        {"fit_intercept": False},
        {"sample_weight": np.arange(n) < n - 1},
        {"penalty_factor": np.where(np.arange(p) == 3, np.inf, 1)},
        {"l1_ratio": 0},
    ):
        with pytest.raises(ValueError, match=message):
            riata.solve(bad, target, 1e3, **options)
    with pytest.raises(ValueError, match=message):
        fit.predict(bad)


def test_an_excluded_feature_must_be_allowed_to_be_zero():
    with pytest.raises(ValueError, match=r"penalty_factor .* bounds"):
        riata.solve(X, y, 0.1, penalty_factor=[np.inf, 1, 1, 1], bounds=(1, 2))


def test_an_error_in_a_callback_reaches_the_caller_and_spoils_nothing():
    solver = riata.Solver(X)
    with pytest.raises(ZeroDivisionError):
        solver.solve(y, 0.01, callback=lambda *_: 1 / 0)
    np.testing.assert_allclose(solver.solve(y, 0.01).coef, riata.solve(X, y, 0.01).coef)


def test_an_absurd_number_of_threads_is_harmless():
    wide = np.random.default_rng(2).normal(size=(12, 20_000))
    assert riata.solve(wide, y, 0.5, n_threads=10**12).converged


def test_a_grid_cannot_start_at_infinity():
    with pytest.raises(ValueError, match="alpha_max overflows"):
        riata.path(np.eye(3), [1, 2, 4], l1_ratio=1e-320)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("standardise", "did you mean standardize"),
        ("n_alphas", "did you mean alphas"),
        ("alpha", "did you mean l1_ratio"),
        ("n_jobs", "did you mean n_threads"),
        ("colour", "options are l1_ratio, fit_intercept"),
    ],
)
def test_an_unknown_option_gets_advice(name, advice):
    with pytest.raises(TypeError, match=f"{name}.*{advice}"):
        riata.path(X, y, **{name: 1})


def test_a_y_of_the_wrong_kind_gets_advice():
    with pytest.raises(ValueError, match="use loss='logistic'"):
        riata.solve(X, ["a", "b"] * 6, 0.1)
    with pytest.raises(ValueError, match="continuous"):
        riata.solve(np.eye(30), np.arange(30) / 7, 0.1, loss="logistic")
