"""scikit-learn's path functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._api.solver import path
from riata._estimators.base import SHARED_OPTIONS, warning_as_both, with_sign, without_categories
from riata._inputs.arrays import count, real_array
from riata._inputs.frames import categories_as_numbers
from riata._inputs.lazy import is_lazy
from riata._kernels.types import Matrix

# There is nowhere to return an intercept.
FORWARDED = {*SHARED_OPTIONS, "sample_weight", "offset", "max_features"} - {"fit_intercept"}
WITHOUT_EFFECT = {"random_state", "selection", "do_screening", "check_input"}


def with_count(alphas: Any, n_alphas: Any) -> Any:
    """The `alphas` option, given scikit-learn's older `n_alphas` too. Listed values prevail."""
    if np.ndim(alphas) == 0 and n_alphas != "deprecated":
        return count(n_alphas, "n_alphas")
    return 100 if alphas is None else alphas


def enet_path(
    X: Matrix,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = 100,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """The elastic net at many alphas, with no intercept, as scikit-learn's `enet_path`.

    The columns of a 2-D y share one support. `riata.path` does the work, and returns more.

    Args:
        alphas: The values, or how many to space geometrically from `alpha_max` to `eps` times it.
        n_alphas: The older name for that count.
        precompute, Xy, copy_X, coef_init, check_input: Accepted, and without effect.
        **params: Options of `riata.path`, except `fit_intercept`.

    Returns:
        The alphas, decreasing; the coefficients, as features x alphas or targets x features x
        alphas; the duality gaps; and with `return_n_iter` a list of the numbers of sweeps.
    """
    if unknown := sorted(params.keys() - FORWARDED - WITHOUT_EFFECT):
        raise ValueError(f"Unexpected parameters in params: {unknown}; riata.path has more options")
    X, y = without_categories(X), y if is_lazy(y) else real_array(categories_as_numbers(y), "y")
    options = {name: params[name] for name in params.keys() & FORWARDED}
    options["bounds"] = with_sign(params.get("bounds"), positive)
    if y.ndim == 2:
        options["multi_task"] = True
    if verbose:
        options.setdefault("progress", True)
    alphas = with_count(alphas, n_alphas)
    with warning_as_both():
        fits = path(X, y, alphas=alphas, eps=eps, l1_ratio=l1_ratio, fit_intercept=False, **options)
    coefs = np.moveaxis(fits.coefs.toarray().reshape(len(fits), *y.shape[1:], -1), 0, -1)
    result = fits.alphas, coefs, fits.dual_gaps.ravel()
    return (*result, fits.n_iter.ravel().tolist()) if return_n_iter else result


def lasso_path(
    X: Matrix,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: Any = "deprecated",
    alphas: Any = 100,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: Any = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`."""
    return enet_path(
        X,
        y,
        l1_ratio=1.0,
        eps=eps,
        n_alphas=n_alphas,
        alphas=alphas,
        verbose=verbose,
        return_n_iter=return_n_iter,
        positive=positive,
        **params,
    )
