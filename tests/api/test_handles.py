"""The compiled interface through ctypes, as numba calls it. This needs no compiler."""

import numpy as np
import pytest
from oracle import Oracle
from problems import random_matrix, random_response, random_signal
from scipy import sparse

from riata import cython_api
from riata.cython_api import Handle

OK, INVALID_ARGUMENT = 0, -1
LOSSES = {
    "squared": {},
    "huber": {"huber_delta": 0.7},
    "quantile": {"quantile": 0.3},
    "poisson": {},
    "negative_binomial": {"dispersion": 0.5},
    "gamma": {},
    "tweedie": {},
    "binomial": {},
    "logistic": {},
    "hinge": {},
    "squared_hinge": {},
}
RNG = np.random.default_rng(0)
X = random_matrix(RNG, 40, 10, 0.6)


def call(name, handle, *arguments):
    result = np.zeros(1, cython_api.RESULT)
    values = [a.ctypes.data if isinstance(a, np.ndarray) else a for a in (*arguments, result)]
    return cython_api.ctypes_function(name)(handle.address, *values), result[0]


def targets(loss):
    rng = np.random.default_rng(1)
    Y = random_response(rng, random_signal(rng, X, 3), loss).T
    is_labels = loss in ("logistic", "hinge", "squared_hinge")
    return np.array(np.unique(Y)[1] == Y if is_labels else Y, float, order="C")


def assert_optimal(status, result, coef, oracle):
    assert status == OK
    objective = oracle.objective(coef, result["intercept"])
    assert result["objective"] == pytest.approx(objective, rel=1e-9)
    allowed = min(result["dual_gap"] + 1e-10, 1e-6 * oracle.null_objective)
    assert objective - oracle.optimum <= allowed


@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize("loss", LOSSES)
def test_every_loss_takes_one_target_after_another(loss, is_plain):
    options = {"loss": loss, **LOSSES[loss]}
    if not is_plain:
        options |= {"offset": np.linspace(-1, 1, 40), "sample_weight": np.resize([1, 2, 0], 40)}
        options |= {"l1_ratio": 0.5, "standardize": True, "bounds": (-0.1, np.inf)}
    handle = Handle(X if is_plain else sparse.csr_array(X), **options).clone()
    coef = np.zeros(10)
    for y in targets(loss):
        assert_optimal(*call("solve", handle, y, 0.02, coef), coef, Oracle(X, y, 0.02, **options))


@pytest.mark.parametrize(
    ("loss", "first", "rest"),
    [
        ("poisson", -1, 1),
        ("poisson", 0, 0),
        ("tweedie", -1, 1),
        ("negative_binomial", 0, 0),
        ("gamma", 0, 1),
        ("binomial", 1.5, 0.5),
        ("binomial", 1, 1),
        ("logistic", 0.5, 1),
        ("logistic", 0, 0),
        ("hinge", -1, 1),
        ("squared_hinge", 2, 0),
        ("squared_hinge", 1, 1),
        ("huber", np.nan, 1),
    ],
)
def test_a_target_that_the_loss_does_not_allow_is_refused(loss, first, rest):
    handle, y = Handle(X, loss=loss, **LOSSES[loss]), np.r_[first, np.full(39, float(rest))]
    assert call("solve", handle, y, 0.1, np.zeros(10))[0] == INVALID_ARGUMENT
    assert call("solve", handle, targets(loss)[0], 0.1, np.zeros(10))[0] == OK


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "cox"}, "does not support loss='cox'"),
        ({"loss": "multinomial"}, "does not support loss='multinomial'"),
        ({"loss": "huber"}, "needs huber_delta"),
        ({"feature_groups": np.arange(10) // 2}, "does not support feature_groups"),
        ({"offset": np.ones((40, 2))}, "does not support a 2-D offset"),
    ],
)
def test_what_a_handle_cannot_do_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Handle(X, **options)


@pytest.mark.parametrize("alpha", [0.05, 0])
def test_a_gram_matrix_may_be_replaced_for_one_fit(alpha):
    y, other, coef = targets("squared")[0], X[::-1] * np.arange(10), np.zeros(10)
    handle, options = Handle.from_gram(X.T @ X / 40, bounds=(0, None)), {"bounds": (0, np.inf)}
    for rows in X, other, X:
        sums = y @ rows / 40, y @ y / 40, alpha, coef
        if rows is X:
            outcome = call("solve_gram", handle, *sums)
        else:
            outcome = call("solve_with_gram", handle, rows.T @ rows / 40, *sums)
        assert_optimal(*outcome, coef, Oracle(rows, y, alpha, fit_intercept=False, **options))
    assert call("solve_with_gram", Handle(X), X.T @ X, *sums)[0] == INVALID_ARGUMENT


@pytest.mark.parametrize("entry", [np.nan, np.inf, 3])
def test_a_replacement_that_is_no_gram_matrix_is_not_a_success(entry):
    gram, xy = np.array([[1, entry], [entry, 1]], float), np.array([0.5, -0.4])
    handle = Handle.from_gram(np.eye(2))
    assert call("solve_with_gram", handle, gram, xy, 1, 0.01, np.zeros(2))[0] != OK
    assert call("solve_gram", handle, xy, 1, 0.01, np.zeros(2))[0] == OK
