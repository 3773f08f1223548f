"""The Tweedie, negative binomial and binomial losses. test_losses.py gives them every option."""

import io
import pickle
from decimal import Decimal, localcontext

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import LOSSES, Oracle
from promise import assert_promise
from scipy import optimize, sparse, special, stats
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import TweedieRegressor

import riata
from riata._families import FAMILIES
from riata._results.records import Encoder, decode

each = pytest.mark.parametrize
rng = np.random.default_rng(0)
X = rng.normal(size=(400, 8))
ETA = X[:, :3] @ [0.6, -0.5, 0.4]
TRIALS = rng.integers(1, 9, 400)
AMOUNTS = rng.gamma(3 * rng.poisson(2 * np.exp(ETA / 2)), np.exp(ETA / 2))
COUNTS = rng.negative_binomial(2, 2 / (2 + np.exp(1 + ETA)))
SHARES = rng.binomial(TRIALS, special.expit(2 * ETA)) / TRIALS
TWEEDIE, NEGATIVE, BINOMIAL = ({"loss": x} for x in ("tweedie", "negative_binomial", "binomial"))
CASES = {
    "tweedie": (AMOUNTS, TWEEDIE | {"power": 1.4}),
    "negative_binomial": (COUNTS, NEGATIVE | {"dispersion": 0.5}),
    "binomial": (SHARES, BINOMIAL),
}
each_loss = each(("y", "options"), CASES.values(), ids=CASES)


def textbook(loss, parameter, y, eta):
    """The loss and its residual, to 80 digits."""
    with localcontext(prec=80):
        t, y, mu = Decimal(parameter), Decimal(y), Decimal(eta).exp()

        def term(a, b):
            return a * (a / b).ln() if a else 0

        if loss == "gamma":
            pair = y / mu - 1 - (y / mu).ln(), y / mu - 1
        elif loss == "tweedie":
            a, b = 2 - t, t - 1
            pair = y / mu**b / b + mu**a / a - y**a / (a * b), (y - mu) / mu**b
        elif loss == "binomial":
            pair = term(y, mu / (1 + mu)) + term(1 - y, 1 / (1 + mu)), y - mu / (1 + mu)
        else:
            pair = term(y, mu) - term(y + 1 / t, mu + 1 / t), (y - mu) / (1 + t * mu)
        return list(map(float, pair))


@each(
    ("loss", "parameter", "ys"),
    [
        ("gamma", 0, [1e-310, 1, 1e9]),
        ("binomial", 0, [0, 1e-9, 0.25, 1 - 1e-9, 1]),
        *(("tweedie", power, [0, 1e-9, 1, 1e9]) for power in (1 + 1e-9, 1.3, 2 - 1e-9)),
        *(("negative_binomial", d, [0, 1, 7, 1e12]) for d in (1e-14, 0.3, 1e5)),
    ],
)
def test_the_formulas_keep_their_digits(loss, parameter, ys):
    family = FAMILIES[loss].with_parameter(parameter)
    steps = np.outer([-1, 1], [1e-4, 0.01, 0.09, 0.12, 0.13, 0.4, 3, 60]).ravel()
    for y in ys:
        centre = special.logit(y) if loss == "binomial" else special.xlogy(1, y)
        eta = steps + (centre if np.isfinite(centre) else 0)
        values, residuals = np.transpose([textbook(loss, parameter, y, at) for at in eta])
        assert_allclose(family.by_row(y, eta[None]), values, rtol=3e-9)
        assert_allclose(family.residuals(y, eta[None])[0], residuals, rtol=3e-9)


@each_loss
@each("scale", [0.3, 3])
def test_the_gap_is_a_bound_far_from_the_optimum(y, options, scale):
    oracle = Oracle(X, y, 0.3, l1_ratio=0.1, **options)
    for seed in range(4):
        start = np.random.default_rng(seed).normal(0, scale, 8)
        extra = {"solver": "ista", "coef_init": start, "callback": lambda *_: True}
        fit = riata.solve(X, y, 0.3, l1_ratio=0.1, **extra, **options)
        assert fit.objective - oracle.optimum <= fit.dual_gap < np.inf


@each(
    ("y", "options", "same"),
    [
        (COUNTS, TWEEDIE | {"power": 1}, "poisson"),
        (COUNTS, TWEEDIE | {"power": 1 + 1e-12}, "poisson"),
        (COUNTS + 1, TWEEDIE | {"power": 2}, "gamma"),
        (COUNTS + 1, TWEEDIE | {"power": 2 - 1e-12}, "gamma"),
        (COUNTS, NEGATIVE | {"dispersion": 0}, "poisson"),
        (COUNTS, NEGATIVE | {"dispersion": 1e-100}, "poisson"),
        (SHARES.round(), BINOMIAL, "logistic"),
    ],
)
def test_the_limits_are_other_losses(y, options, same):
    fit, other = (riata.solve(X, y, 0.03, tol=1e-10, **o) for o in (options, {"loss": same}))
    assert_allclose(fit.coef, other.coef, atol=1e-5)
    assert fit.objective == pytest.approx(other.objective, rel=1e-9)


def test_proportions_are_their_trials_one_by_one():
    fit = riata.solve(X, SHARES, 0.02, sample_weight=TRIALS, tol=1e-10, **BINOMIAL)
    hits = np.concatenate([np.arange(n) + 0.5 < n * q for n, q in zip(TRIALS, SHARES, strict=True)])
    single = riata.solve(X.repeat(TRIALS, axis=0), hits, 0.02, loss="logistic", tol=1e-10)
    assert_allclose(fit.predict_proba(X), single.predict_proba(X), atol=1e-6)
    assert_array_equal(fit.predict(X), fit.predict_proba(X)[:, 1])


@each("l1_ratio", [1, 0])
@each("unit", [1e-100, 1e100])
def test_the_units_of_an_amount_scale_the_default_alphas(unit, l1_ratio):
    options = {"alphas": 5, "l1_ratio": l1_ratio, "power": 1.2, **TWEEDIE}
    plain, path = (riata.path(X, y, **options) for y in (AMOUNTS, AMOUNTS * unit))
    assert_allclose(path.alphas, plain.alphas * unit**0.8)
    assert_allclose(path.coefs.toarray(), plain.coefs.toarray(), atol=1e-3)


def dispersion_of(X, y, **options):
    return riata.solve(X, y, 1e300, **NEGATIVE, **options).dispersion


def test_the_default_dispersion_is_near_the_likeliest():
    def misfit(w):
        mu, size = np.exp(X @ w[:8] + w[8]), np.exp(-w[9])
        return -stats.nbinom.logpmf(COUNTS, size, size / (size + mu)).mean()

    likeliest = np.exp(optimize.minimize(misfit, np.zeros(10)).x[9])
    assert dispersion_of(X, COUNTS) == pytest.approx(likeliest, rel=0.12)


@each(("n", "p"), [(2000, 10), (500, 2000)])
@each(("dispersion", "mean"), [(0.05, 100), (1, 2), (4, 1e9)])
def test_the_default_dispersion_is_not_misled_by_signal_or_exposure(n, p, dispersion, mean):
    rng = np.random.default_rng(1)
    X, exposure = rng.normal(size=(n, p)), rng.uniform(0.1, 3, n)
    mu = mean * exposure * np.exp(X[:, :3] @ [0.6, -0.5, 0.4])
    y = rng.poisson(mu * rng.gamma(1 / dispersion, dispersion, n))
    assert dispersion_of(X, y, exposure=exposure) == pytest.approx(dispersion, rel=0.25)


@each("y", [rng.binomial(6, special.expit(ETA)), np.full(400, 3)])
def test_counts_that_vary_less_than_poisson_have_no_dispersion(y):
    assert dispersion_of(X, y) == 0


def test_the_default_dispersion_depends_only_on_the_rows():
    plain = dispersion_of(X, COUNTS)
    assert dispersion_of(sparse.csr_array(X * 10.0 ** np.arange(8)), COUNTS, l1_ratio=0) == plain
    assert (
        riata.cross_validate(X, COUNTS, alphas=3, l1_ratio=0, **NEGATIVE).best.dispersion == plain
    )
    repeated = X.repeat(TRIALS - 1, axis=0), COUNTS.repeat(TRIALS - 1)
    assert dispersion_of(X, COUNTS, sample_weight=TRIALS - 1) == dispersion_of(*repeated)


def test_each_target_has_its_own_parameter():
    Y = np.c_[COUNTS, np.full(400, 3)]
    assert dispersion_of(X, Y).tolist() == [dispersion_of(X, COUNTS), 0]
    fit = riata.solve(X, Y, 0.05, power=[1.2, 2], **TWEEDIE)
    assert_allclose(fit.coef[0], riata.solve(X, COUNTS, 0.05, power=1.2, **TWEEDIE).coef, atol=1e-3)
    assert riata.relax(fit, X, Y).power.tolist() == [1.2, 2]
    assert fit.dispersion is fit.huber_delta is None
    assert riata.solve(X, COUNTS, 0.05, **TWEEDIE).power == 1.5


@each(
    ("y", "options", "message"),
    [
        (-AMOUNTS, TWEEDIE, "y must not be negative"),
        (-COUNTS, NEGATIVE, "y must not be negative"),
        (AMOUNTS, TWEEDIE | {"power": 2}, "y must be greater than 0"),
        (AMOUNTS, TWEEDIE | {"power": 3}, r"power must be in \[1, 2\]"),
        (AMOUNTS, TWEEDIE | {"power": [1.5, 1.5]}, "power needs one value per"),
        (AMOUNTS, TWEEDIE | {"dispersion": 1}, "dispersion is for loss='negative_binomial'"),
        (COUNTS, NEGATIVE | {"dispersion": [-1]}, "dispersion must not be negative"),
        (0 * COUNTS, NEGATIVE, "y is zero in every row"),
        (COUNTS, BINOMIAL, "trials as sample_weight"),
        (0 * SHARES, BINOMIAL, "y is zero in every row"),
        (0 * SHARES + 1, BINOMIAL, "y is 1 in every row, so the best intercept is plus"),
        (SHARES, BINOMIAL | {"exposure": 2}, "exposure is for"),
        (SHARES, {"loss": "logistic"}, "use loss='binomial'"),
        (special.expit(ETA), {"loss": "logistic"}, "use loss='binomial'"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        riata.solve(X, y, 0.1, **options)


def test_a_fold_of_only_successes_is_refused():
    with pytest.raises(ValueError, match="y is 1 in every training row"):
        riata.cross_validate(X, np.append(np.ones(399), 0.5), **BINOMIAL)


@each("y", [ETA > 0, np.where(X[:, 0] > 0, 1, SHARES)])
def test_proportions_with_no_best_fit_warn(y):
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.solve(np.c_[ETA, X[:, 0] > 0], y, 0, **BINOMIAL)
    assert fit.stop_reason == "no_minimiser"


@each_loss
def test_cross_validation_scores_the_deviance(y, options):
    halves, options = [np.arange(200), np.arange(200, 400)], options | {"tol": 1e-10}
    cv = riata.cross_validate(X, y, alphas=[0.02], cv=[halves, halves[::-1]], **options)
    eta = np.empty(400)
    for rows, held in (halves, halves[::-1]):
        eta[held] = riata.solve(X[rows], y[rows], 0.02, **options).predict_linear(X[held])
    _, *parameter, _ = options.values()
    expected = 2 * LOSSES[options["loss"]](y, eta, *parameter)[0].mean()
    assert cv.mean_error[0] == pytest.approx(expected, rel=1e-5)


@each_loss
def test_select_and_the_other_forms(y, options):
    assert riata.path(X, y, alphas=20, **options).select("bic").support.tolist()[:3] == [0, 1, 2]
    alpha, tight = riata.alpha_max(X, y, **options) / 5, options | {"tol": 1e-10}
    lasso, unshrunk = riata.solve(X, y, alpha, **tight), Oracle(X[:, :3], y, 0, **options).solution
    mcp = riata.solve_penalized(X, y, alpha, penalty="mcp", gamma=0.25 / alpha, **tight)
    for fit in (riata.relax(lasso, X, y, tol=1e-10), mcp):
        assert_allclose(fit.coef, np.append(unshrunk[0], np.zeros(5)), atol=1e-4)
    ball = riata.solve_constrained(X, y, np.abs(lasso.coef).sum(), **tight)
    assert_allclose(ball.coef, lasso.coef, atol=1e-4)


@each_loss
def test_stochastic_steps_operators_and_dask(y, options):
    oracle, fit = Oracle(X, y, 0.05, **options), riata.solve_stochastic(X, y, 0.05, **options)
    excess = oracle.objective(fit.coef, fit.intercept) - oracle.optimum
    assert excess <= min(fit.dual_gap + 1e-12, 1e-4 * fit.null_objective)
    for wrapped in (aslinearoperator(X), da.from_array(X, (200, 8))):
        assert_promise(riata.solve(wrapped, y, 0.05, **options), oracle)


@each_loss
def test_the_estimator_and_a_saved_fit_predict_the_same(y, options):
    fit, stream = riata.solve(X, y, 0.05, **options), io.BytesIO()
    fit.save(stream)
    for copy in (riata.load(io.BytesIO(stream.getvalue())), pickle.loads(pickle.dumps(fit))):
        assert_array_equal(copy.predict(X), fit.predict(X))
        assert (copy.power, copy.dispersion) == (options.get("power"), options.get("dispersion"))
    model = riata.GLMRegressor(0.05, **options).fit(X, y)
    assert_allclose(model.predict(X), fit.predict(X))
    assert (model.power_, model.dispersion_) == (fit.power, fit.dispersion)


def test_tweedie_matches_scikit_learn():
    options = {"alpha": 0.1, "power": 1.7, "tol": 1e-10}
    ours = riata.GLMRegressor(l1_ratio=0, **options, **TWEEDIE).fit(X, AMOUNTS, TRIALS)
    theirs = TweedieRegressor(**options).fit(X, AMOUNTS, TRIALS)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-5)


def test_a_file_with_the_older_name_for_the_parameters_opens():
    encoder = Encoder()
    encoder.encode(riata.solve(X, COUNTS, 0.1, loss="huber", huber_delta=2))
    (fields,) = (entry[1] for entry in encoder.table if entry[0] == "Model")
    fields["huber_deltas"] = fields.pop("parameters")
    assert decode(encoder.table, encoder.arrays).huber_delta == 2
