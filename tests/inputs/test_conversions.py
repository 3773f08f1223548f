"""Runs each row of the manual's table of penalties, as it is written there."""

import re
from pathlib import Path

import numpy as np
import pylops
import pytest
from pylops.optimization.sparsity import fista
from sklearn.linear_model import LogisticRegression, Ridge

import riata

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs" / "from-glmnet.md").read_text("utf-8")
ROWS = re.findall(r"^\| (.+) \| `(alpha=.+)` \|$", PAGE, re.MULTILINE)
GLMNET = {
    name: np.array(values, float)
    for name, *values in map(str.split, (HERE / "glmnet_answers.txt").read_text().splitlines()[1:])
}

# These repeat glmnet_answers.R.
X = np.sin(np.arange(240.0) ** 2).reshape(40, 6) * np.arange(1, 7)
y = 3 + X[:, 0] - X[:, 3] + np.cos(np.arange(40.0) ** 2)
w, grades = 1 + np.arange(40) % 3, np.digitize(y, [1, 5])
SYMBOLS = {"n": 40, "p": 6, "L": 0.05, "a": 0.3, "c": 0.2, "e": 5.0, "lo": -0.5, "hi": 0.7}
SYMBOLS |= {"w": w, "v": np.arange(6), "o": np.log(w)}


def pylops_answer():
    return fista(pylops.MatrixMult(X), y, niter=500, eps=SYMBOLS["e"], tol=0)[0]


# In the table's order: y, and the other library's coefficients.
CASES = [
    *((y, GLMNET[name]) for name in ("lasso", "unscaled", "ridge", "net", "offset", "origin")),
    *((y, GLMNET[name]) for name in ("family", "factors", "excluded", "limits")),
    (y > 3, GLMNET["binomial"]),
    (np.floor(np.abs(y)), GLMNET["poisson"]),
    (grades, GLMNET["multinomial"]),
    (grades, GLMNET["grouped"]),
    (np.column_stack([y, X[:, 1] - y]), GLMNET["mgaussian"]),
    (y, Ridge(alpha=SYMBOLS["a"]).fit(X, y).coef_),
    (y > 3, LogisticRegression(C=SYMBOLS["c"], tol=1e-12).fit(X, y > 3).coef_[0]),
    (y, pylops_answer()),
]


@pytest.mark.parametrize(("row", "case"), list(zip(ROWS, CASES, strict=True)))
def test_the_converted_penalty_gives_the_same_coefficients(row, case):
    (theirs, ours), (target, expected) = row, case
    rest = y - SYMBOLS["o"] if "offset" in theirs else y
    spread = np.cov(rest, aweights=w if "weights" in theirs else None, ddof=0)
    symbols = SYMBOLS | {"np": np, "s": np.sqrt(np.mean(y**2) if "intercept" in theirs else spread)}
    if "Inf" in theirs:
        symbols["v"] = np.r_[0:5, np.inf]
    fit = riata.solve(X, target, tol=1e-12, **eval(f"dict({ours})", symbols))
    np.testing.assert_allclose(fit.coef.ravel(), expected, atol=1e-6, err_msg=theirs)
