"""`ridge_posterior`, and the checks of its arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._api.form_arguments import UNPENALISED
from riata._api.solver import Solver, prepared
from riata._inputs.arrays import number
from riata._inputs.options import refuse, refuse_keywords
from riata._inputs.session import Session
from riata._kernels.types import Matrix
from riata._results.assembly import translated
from riata._solvers.forms.posterior import Evidence, Posterior, decompose, prior_scale

LARGEST_BASIS = 2**28  # entries in the singular directions, which is 2 GiB


def ridge_posterior(
    X: Matrix, y: Any, alpha: float | None = None, *, noise_std: float | None = None, **options: Any
) -> Posterior:
    """Ridge regression with the uncertainty of its coefficients and predictions.

    Args:
        alpha: As in `solve` with `l1_ratio=0`. None maximises the evidence, the probability of y
            with the coefficients integrated out.
        noise_std: The noise's standard deviation. By default it maximises the evidence too.
        **options: `fit_intercept`, `standardize`, `sample_weight`, `frequency_weights`, `offset`
            and a positive `penalty_factor`. See `Solver`.
    """
    alpha = None if alpha is None else number(alpha, "alpha")
    if noise_std is not None and number(noise_std, "noise_std") == 0:
        raise ValueError("noise_std must be greater than 0")
    refuse_keywords("ridge_posterior", options, "bounds", "feature_groups")
    solver, y = prepared(X, y, {"l1_ratio": 0.0} | options, UNPENALISED)
    _check(solver)
    checked, methods = solver._options, solver._router.ridge.methods
    tasks, n = solver._tasks(solver._response(y)), checked.sample.size
    with Session(checked, len(tasks)) as session:
        form, spectrum = decompose(methods, tasks, alpha or 0.0, session.runner)
    evidence = Evidence(spectrum, n, n - checked.fit_intercept, noise_std)
    fit = solver.solve(y, evidence.best_alpha() if alpha is None else alpha)
    scale = prior_scale(form)
    if fit.alpha == 0 and len(spectrum.values) < np.count_nonzero(scale):
        raise ValueError("alpha=0 gives no posterior, since the columns of X are dependent")
    noise = evidence.noise_std(fit.alpha, np.atleast_1d(fit.objective))
    origin = checked.data.origin
    return Posterior(
        **vars(translated(fit, origin)),
        noise_std=noise if fit.coef.ndim == 2 else float(noise[0]),
        singular_values=np.sqrt(n * spectrum.values),
        directions=spectrum.directions,
        means=form.means if origin is None else form.means + origin[: checked.n_features],
        prior_scale=scale,
    )


def _check(solver: Solver) -> None:
    checked = solver._options
    unsupported = {
        "l1_ratio": checked.l1_ratio != 0,
        f"loss={checked.loss!r}": not checked.family.is_quadratic,
        f"solver={checked.solver!r}": checked.solver != "auto",
        "an X that is not in memory": not checked.data.design.has_rows,
        "multi_task": checked.multi_task,
        "a penalty_factor of 0": checked.factor is not None and not checked.factor.all(),
    }
    refuse("ridge_posterior", unsupported)
    n, p = checked.n_rows, checked.n_features
    if not solver._router.ridge.methods.fits or min(n, p) * p > LARGEST_BASIS:
        raise ValueError(
            f"X is too large for ridge_posterior, which holds {min(n, p):,} x {p:,} singular "
            "directions: use solve with l1_ratio=0 for the mean alone"
        )
