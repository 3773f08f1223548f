"""A default grid reaches the columns in small units, and is left alone where there are none."""

import numpy as np
import pytest
from scipy import sparse

import riata

rng = np.random.default_rng(0)
Z, NOISE = rng.standard_normal((300, 8)), rng.standard_normal(300)
ETA = Z[:, :3] @ [1, 2, 3]
TARGETS = {
    "squared": ETA + NOISE,
    "huber": ETA + NOISE,
    "poisson": rng.poisson(np.exp(ETA / 4)),
    "logistic": ETA + 2 * NOISE > 0,
    "squared_hinge": ETA + 2 * NOISE > 0,
    "multinomial": np.digitize(ETA + 2 * NOISE, [-2, 2]),
}
UNITS = {"two plateaus": [1e12, 1e6] + [1] * 6, "one tiny": [1, 1, 1e-7] + [1] * 5}


@pytest.mark.parametrize("l1_ratio", [1, 0])
@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("loss", TARGETS)
def test_units_do_not_change_the_least_error(loss, units, l1_ratio):
    options = {"loss": loss, "l1_ratio": l1_ratio, "alphas": 20, "cv": 3}
    found, expected = (
        riata.cross_validate(X, TARGETS[loss], **options).mean_error.min()
        for X in (Z * UNITS[units], Z)
    )
    assert found == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("extra", [0, 500])
def test_selection_reaches_the_columns_beside_a_timestamp(kind, extra):
    others = np.random.default_rng(1).standard_normal((300, extra))
    path = riata.path(kind(np.c_[1.7e18 + 1e16 * Z[:, 0], Z[:, 1:], others]), ETA + NOISE)
    assert len(path) == 100
    assert path.select().coef[1:3] == pytest.approx([2, 3], abs=0.3)


@pytest.mark.parametrize(
    ("units", "eps"), [(np.geomspace(1, 30, 8), None), (1e6 ** np.eye(8)[0], 1e-4)]
)
def test_other_grids_keep_their_depth(units, eps):
    alphas = riata.path(Z * units, ETA + NOISE, eps=eps).alphas
    assert alphas[-1] / alphas[0] == pytest.approx(1e-4)
