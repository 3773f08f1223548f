"""`path` with the forms that `cross_validate` takes."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

import riata

each = pytest.mark.parametrize
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 10)) + 3
y = X[:, :3] @ [2, -1.5, 1] + rng.normal(size=120)
FORMS = [
    {"penalty": "mcp"},
    {"penalty": "scad", "gamma": 5},
    {"penalty": "adaptive"},
    {"penalty": "bridge", "q": 0.5},
    {"penalty": "bridge", "q": 1.5},
    {"relax": 0},
    {"penalty": "mcp", "relax": 0.5},
]


def test_mcp_on_orthonormal_columns_is_firm_thresholding():
    columns = linalg.hadamard(16)[:, 1:9]
    scores = y[:16] @ columns / 16
    path = riata.Solver(columns, tol=1e-9).path(y[:16], alphas=12, eps=0.05, penalty="mcp")
    firm = np.clip(1.5 * (np.abs(scores) - path.alphas[:, None]), 0, np.abs(scores))
    assert_allclose(path.coefs.toarray(), np.sign(scores) * firm, atol=1e-6)
    assert "MCP" in repr(path)


def test_a_relaxed_path_is_least_squares_on_each_support():
    path = riata.path(X, y, alphas=20, relax=0, max_features=5, tol=1e-9)
    assert 3 <= len(path[-1].support) <= 5
    for fit in path:
        design = np.c_[X[:, fit.support], np.ones(120)]
        assert_allclose(fit.predict(X), design @ np.linalg.lstsq(design, y)[0], atol=1e-5)


@each("form", FORMS)
@each("loss", ["squared", "huber", "poisson"])
def test_it_is_the_path_of_cross_validation(form, loss):
    target = np.round(np.exp(y / 5)) if loss == "poisson" else y
    options = {"alphas": 6, "eps": 0.05, "loss": loss, "tol": 1e-8, **form}
    path, other = riata.path(X, target, **options), riata.cross_validate(X, target, **options).path
    assert_allclose(path.alphas, other.alphas)
    assert_allclose(path.predict(X), other.predict(X), atol=1e-3)
    assert_allclose(path.df, other.df, atol=0.1)
    assert str(path.model) == str(other.model)


@each("form", FORMS[:3] + FORMS[5:])
def test_the_default_grid_reaches_the_true_support(form):
    for wrapped in (X, da.from_array(X, (40, 10))):
        fit = riata.path(wrapped, y, **form).select("ebic")
        assert fit.support.tolist() == [0, 1, 2]
        assert np.std(fit.predict(X) - y) < 1.1
        assert abs(np.mean(fit.predict(X) - y)) < 1e-6


@each(
    ("options", "message"),
    [
        ({"gamma": 3}, "path without a penalty does not support gamma"),
        ({"relax": True}, "one number for relax"),
        ({"penalty": "mcp", "l1_ratio": 0.5}, "does not support l1_ratio"),
        ({"penalty": "mcp", "max_features": 3}, "does not support max_features"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        riata.path(X, y, **options)
