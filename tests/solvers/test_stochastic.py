"""`solve_stochastic` against the formulas of its rules, and against an independent solver."""

import pickle
import signal
import threading
import warnings

import numpy as np
import pytest
from problems import LAYOUTS, SHAPES, random_case, random_matrix, random_model, random_signal
from promise import assert_promise
from scipy import sparse

import riata

OPTIMIZERS = ["sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam"]
pytestmark = pytest.mark.filterwarnings("ignore:The fit stopped early")  # see `check`


def problem(n=200, p=12, density=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = random_matrix(rng, n, p, density)
    return X, 3 + 5 * random_signal(rng, X)[:, 0]


def textbook(name, gradient, w, rate, l1, steps):
    """The rules as they are usually written. Where there is an `l1`, a proximal step follows."""
    v = m = squares = moves = 0 * w
    for t in range(1, steps + 1):
        g, step, before = gradient(w), rate, w
        if name == "sgd":
            w = w - rate * g
        elif name == "momentum":
            w = w + 0.9 * v - rate * g
        elif name == "nesterov":  # w is the look-ahead, and the iterate is w - 0.9 v
            iterate, v = w - 0.9 * v, 0.9 * v - rate * g
            w = iterate + v + 0.9 * v
        elif name == "adam":
            m, squares = 0.9 * m + 0.1 * g, 0.999 * squares + 0.001 * g**2
            step = rate / (np.sqrt(squares / (1 - 0.999**t)) + 1e-8)
            w = w - step * m / (1 - 0.9**t)
        else:
            squares = squares + g**2 if name == "adagrad" else 0.9 * squares + 0.1 * g**2
            step = rate / (np.sqrt(squares) + 1e-8)
            if name == "adadelta":
                step = rate * np.sqrt((moves + 1e-6) / (squares + 1e-6))
            w = w - step * g
        w = np.sign(w) * np.maximum(np.abs(w) - step * l1, 0)
        v = w - before if name == "momentum" else v
        moves = 0.9 * moves + 0.1 * ((w - before) / rate) ** 2
    return w


@pytest.mark.parametrize(
    ("optimizer", "alpha"),
    [(name, 0) for name in OPTIMIZERS] + [(name, 0.2) for name in OPTIMIZERS if name != "nesterov"],
)
def test_each_rule_follows_its_formula(optimizer, alpha):
    X, y = problem()
    X, y = X / np.sqrt(np.mean(X**2, axis=0)), (y - y.mean()) / y.std()
    rate = 0.5 if optimizer == "adadelta" else 0.004
    fit = riata.solve_stochastic(
        X,
        y,
        alpha,
        optimizer=optimizer,
        batch_size=len(y),
        learning_rate=rate,
        fit_intercept=False,
        max_iter=7,
        reduce_variance=alpha == 0,
    )
    expected = textbook(optimizer, lambda w: X.T @ (X @ w - y) / 200, np.zeros(12), rate, alpha, 7)
    np.testing.assert_allclose(fit.coef, expected, rtol=1e-9)
    assert 0 < len(fit.support) <= (11 if alpha else 12)


@pytest.mark.parametrize("reduce_variance", [False, True])
@pytest.mark.parametrize("batch_size", [1, 8])
def test_batches_follow_the_shuffle(batch_size, reduce_variance):
    X, y = problem(40, 3)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std()
    fit = riata.solve_stochastic(
        X,
        y,
        0,
        optimizer="sgd",
        batch_size=batch_size,
        learning_rate=0.02,
        max_iter=1,
        random_state=5,
        reduce_variance=reduce_variance,
    )
    A, w = np.column_stack([X, np.ones(40)]), np.zeros(4)
    anchor = y * reduce_variance
    for rows in np.random.default_rng(5).permutation(40).reshape(-1, batch_size):
        w += 0.02 * ((y - A @ w - anchor)[rows] @ A[rows] / batch_size + anchor @ A / 40)
    np.testing.assert_allclose([*fit.coef, fit.intercept], w, atol=1e-12)


def check(case, oracle, within=0.01, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", riata.ConvergenceWarning)
        fit = riata.solve_stochastic(case.X, case.y, case.alpha, **case.options, **settings)
    assert len(caught) == (fit.stop_reason != "converged")
    if not caught:
        assert_promise(fit, oracle)
    null, objective = oracle.null_objective, oracle.objective(fit.coef, fit.intercept)
    assert oracle.is_feasible(fit.coef)
    assert (fit.objective, fit.null_objective) == pytest.approx((objective, null))
    assert objective - oracle.optimum <= min(within * null, fit.dual_gap + 1e-12 * null)
    assert fit.converged == (fit.dual_gap <= 2e-4 * fit.null_objective)


def check_every_way(case):
    oracle = case.oracle()
    for optimizer in OPTIMIZERS:
        check(case, oracle, optimizer=optimizer)
    check(case, oracle, batch_size=1)
    check(case, oracle, batch_size=len(case.y))
    check(case, oracle, within=np.inf, max_iter=2, learning_rate=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_defaults_come_within_one_percent_with_a_true_gap(shape, seed):
    check_every_way(random_case(shape, seed))


@pytest.mark.parametrize("shape", ["tall", "short rows"])
@pytest.mark.parametrize("loss", ["logistic", "poisson", "huber", "squared_hinge"])
def test_other_losses(loss, shape):
    check_every_way(random_model(shape, 0, loss))


@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 1), (0.3, 0)])
def test_least_squares_and_ridge(alpha, l1_ratio):
    case = random_case("tall", 0)._replace(alpha=alpha, options={"l1_ratio": l1_ratio})
    check_every_way(case)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_zeros_are_exact(optimizer):
    X, y = problem(500, 40)
    fit = riata.solve_stochastic(X, y, 0.5, optimizer=optimizer, tol=1e-8)
    assert fit.support.tolist() == riata.solve(X, y, 0.5).support.tolist()


def test_the_textbook_estimate_is_unbiased_on_sparse_rows():
    X, y = problem(2000, 30, density=0.01)
    alpha = riata.alpha_max(X, y) / 3
    fit = riata.solve_stochastic(sparse.csr_array(X), y, alpha, reduce_variance=False)
    assert fit.objective - riata.solve(X, y, alpha).objective < 1e-3 * fit.null_objective


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_takes_the_same_steps(layout):
    X, y = problem()
    X = np.rint(X * (np.random.default_rng(0).random(X.shape) < np.linspace(0.02, 1, 12)))
    fits = [
        riata.solve_stochastic(each, y, 0.05, batch_size=4, max_iter=2)
        for each in (X, LAYOUTS[layout](X.astype(np.int8)))
    ]
    np.testing.assert_allclose(fits[0].coef, fits[1].coef, atol=1e-9)


def in_two_units(**options):
    """A fit, then the coefficients and objective of one in far other units and with large means."""
    X, y = problem()
    units = 10.0 ** np.arange(-60, 60, 10)
    plain = riata.solve_stochastic(X, y, 0.1, standardize=True, **options)
    other = riata.solve_stochastic(
        (X + 1e6) * units, (y + 1e6) * 1e30, 1e29, standardize=True, **options
    )
    return plain, other.coef * units / 1e30, other.objective / 1e60


@pytest.mark.parametrize(("optimizer", "reduce_variance"), [("sgd", True), ("adam", False)])
def test_units_and_large_means_do_not_change_the_iterates(optimizer, reduce_variance):
    plain, coef, _ = in_two_units(optimizer=optimizer, reduce_variance=reduce_variance, max_iter=3)
    np.testing.assert_allclose(coef, plain.coef, rtol=0, atol=1e-8)


def test_units_and_large_means_do_not_change_the_limit():
    """With reduced variance, the intercept's first gradient is only rounding. Adam divides it by
    its own size plus 1e-8, so the early iterates differ by a million times the rounding."""
    plain, _, objective = in_two_units(optimizer="adam", tol=1e-12, max_iter=100)
    assert objective == pytest.approx(plain.objective, rel=1e-8)


@pytest.mark.parametrize("rate", [10, 1e300])
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_recovers_from_a_rate_that_diverges(optimizer, rate):
    X, y = problem()
    fit = riata.solve_stochastic(X, y, 0.1, optimizer=optimizer, learning_rate=rate)
    assert fit.objective - riata.solve(X, y, 0.1).objective < 0.01 * fit.null_objective
    assert (np.diff(fit.history["objective"]) <= 1e-12 * fit.null_objective).all()


@pytest.mark.filterwarnings("error")
def test_a_warning_gives_the_true_reason():
    X, y = problem()
    assert riata.solve_stochastic(X, y, 0.1).stop_reason == "converged"
    riata.solve_stochastic(X[:20], y[:20], 1e-3, validation=(X[20:], y[20:]))
    twins = np.column_stack([X[:, 0], X[:, 0] + 1e-5 * y])
    for advice, data, options in [
        ("Raise max_iter", (X, y, 0.1), {"max_iter": 2}),
        ("reduce_variance=True", (X, y, 0.1), {"reduce_variance": False, "tol": 1e-8}),
        ("Correlated columns", (twins, y, 0), {}),
        ("No minimiser", (X, X[:, 0] > 0, 0), {"loss": "logistic"}),
    ]:
        with pytest.warns(riata.ConvergenceWarning, match=advice):
            riata.solve_stochastic(*data, **options)


def test_warns_if_no_epoch_could_be_kept():
    with pytest.warns(riata.ConvergenceWarning, match="learning_rate"):
        fit = riata.solve_stochastic(*problem(), 0.1, learning_rate=1e9, max_iter=2)
    assert not fit.coef.any()
    assert fit.objective == pytest.approx(fit.null_objective)


def test_early_stopping_returns_the_best_iterate():
    X, y = problem(260, 100)
    y += np.random.default_rng(1).normal(0, 5, 260)
    fit = riata.solve_stochastic(X[:60], y[:60], 1e-4, validation=(X[60:], y[60:]))
    losses = fit.history["validation_loss"]
    assert np.mean((y[60:] - fit.predict(X[60:])) ** 2) / 2 == pytest.approx(losses.min())
    assert fit.objective == fit.history["objective"][losses.argmin()]
    assert fit.history["kept"][losses.argmin() + 1 :].sum() == 10
    assert len(pickle.loads(pickle.dumps(fit)).history) == fit.n_iter


def test_validation_with_labels_and_an_offset():
    X, y = problem()
    labels, offset = np.where(y > 3, "yes", "no"), X[:, 0] / 10
    options = {"loss": "logistic", "offset": offset}
    fit = riata.solve_stochastic(X, labels, 0.01, validation=(X, labels, offset), **options)
    np.testing.assert_allclose(fit.history["validation_loss"], fit.history["loss"])
    with pytest.raises(ValueError, match="needs validation"):
        riata.solve_stochastic(X, labels, 0.01, validation=(X, labels), **options)
    with pytest.raises(ValueError, match="label"):
        riata.solve_stochastic(X, labels, 0.01, validation=(X, y, offset), **options)


def test_seeds_and_warm_starts():
    X, y = problem()
    a, b, c = (riata.solve_stochastic(X, y, 0.1, random_state=seed).coef for seed in (1, 1, 2))
    assert a.tolist() == b.tolist() != c.tolist()
    start = riata.solve(X, y, 0.1).coef
    fit = riata.solve_stochastic(X, y, 0.1, optimizer="sgd", coef_init=start, max_iter=1)
    assert fit.converged


def test_nothing_to_learn():
    X, y = problem()
    for case in (X, 0 * y + 2, 0.1), (0 * X, y, 0), (X[:1], y[:1], 0.1), (X, y, 1e6):
        fit = riata.solve_stochastic(*case)
        assert not fit.coef.any()
        assert fit.intercept == pytest.approx(case[1].mean())


@pytest.mark.parametrize(
    "bad",
    [
        {"optimizer": "lion"},
        {"batch_size": 0},
        {"learning_rate": 0},
        {"random_state": "a"},
        {"validation": 0.1},
        {"validation": (np.ones((3, 2)), np.ones(3))},
        {"validation": (np.ones((3, 12)), np.ones(4))},
        {"validation": (np.full((3, 12), np.nan), np.ones(3))},
        {"coef_init": [1, 2]},
        {"solver": "cd"},
        {"feature_groups": range(12)},
        {"loss": "multinomial"},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_refuses_by_name(bad):
    with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
        riata.solve_stochastic(*problem(), 0.1, **bad)


def test_ctrl_c_stops_a_fit_that_would_not_end():
    X, y = problem(2000, 200)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            riata.solve_stochastic(X, y, 0, batch_size=1, learning_rate=1e-9, tol=0)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
