"""`solve_gram`: one fit from X' X and X' y."""

from __future__ import annotations

from typing import Any

from riata._api.solver import Solver
from riata._kernels.types import Callback
from riata._results.fits import Fit


def solve_gram(
    gram: Any,
    xy: Any,
    alpha: float,
    *,
    yy: Any = None,
    coef_init: Any = None,
    callback: Callback | None = None,
    **options: Any,
) -> Fit:
    """Fit one penalty strength from sums: the loss is yy / 2 - xy . w + w' gram w / 2.

    There is no intercept: centre X and y before taking the sums, if one is wanted. For many
    calls on one matrix, `Solver.from_gram` checks it only once.

    Args:
        gram: X'X / n, which must be positive semidefinite.
        xy: X'y / n, with one value or row per feature, and a column for each of several targets.
        yy: y'y / n, for each target. It sets the scale of `tol`, and adds a constant to the
            objective. The default is the least that is possible, xy' pinv(gram) xy.
        coef_init, callback: As for `solve`.
        **options: Those of `Solver` that need no rows. `standardize` uses the diagonal of `gram`.
    """
    return Solver.from_gram(gram, **options).solve(xy, alpha, coef_init, yy=yy, callback=callback)
