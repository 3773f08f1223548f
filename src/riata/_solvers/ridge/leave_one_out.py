"""Leave-one-out residuals r_i / (1 - h_i), where h_i is row i's leverage (Allen, 1974)."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.estimates import estimate_left_out
from riata._solvers.ridge.kernel import KernelDecomposition
from riata._solvers.ridge.krylov import Krylov
from riata._solvers.ridge.numerics import squares, times
from riata._solvers.ridge.standard import StandardTargets
from riata._solvers.ridge.symmetric import IllConditioned

FEW_TARGETS = 32
INTERPOLATED = 1e-10  # 1 - h at alpha = 0, below which a row is taken to be fitted exactly


def residuals(
    method: Decomposition | Krylov, targets: StandardTargets, alphas: Floats, runner: Runner
) -> Floats:
    """In y's units, as alphas x targets x rows, for decreasing alphas.

    A row is NaN if rounding hides its 1 - h, as a huge entry does. Only a refit can score it.
    """
    form = method.form
    # The rows that the intercept and the unpenalised features fit whatever y is.
    alone = 1 - squares(form.basis.T) <= INTERPOLATED
    if isinstance(method, Krylov):
        out = estimate_left_out(method, targets.t, alphas, runner)
    elif isinstance(method, KernelDecomposition) and _prefers_inverses(method, targets, alphas):
        out = _by_inverses(method, targets, alphas, alone)
    else:
        out = _by_spectrum(method, targets, alphas, alone, runner)
    out[..., alone] = 0
    unused, alone = form.weights == 0, alone & (len(form.free) > 0)
    out *= 1 / np.where(unused, 1, form.roots)
    if not (unused.any() or alone.any()):
        return out
    coefs = form.coefficients(method.solve(targets, alphas, runner).u, targets)
    influence = form.free_inverse.T @ form.free_basis[:, alone]  # on the free coefficients
    lengths = squares(influence.T) * form.roots[alone]
    for at_alpha, coef in zip(out, coefs, strict=True):
        # A row without weight was never in the fit. For the others, r / (1 - h) is 0 / 0, and
        # this is its limit as a penalty on the free features vanishes.
        levels = (targets.means - coef @ form.means)[:, None]
        at_alpha[:, unused] = (targets.y - form.design.multiply(coef, runner) - levels)[:, unused]
        at_alpha[:, alone] = coef[:, form.free] @ influence / lengths
    return out


def _prefers_inverses(
    method: KernelDecomposition, targets: StandardTargets, alphas: Floats
) -> bool:
    """An inverse takes two products with the targets at each alpha, and the spectrum one."""
    return len(targets.t) <= FEW_TARGETS and method.system.prefers_factors(2 * len(alphas))


def _by_inverses(
    method: KernelDecomposition, targets: StandardTargets, alphas: Floats, alone: Any
) -> Floats:
    """With G = (Z Z' + alpha I)^-1, r = alpha G t and 1 - h = alpha diag(G), so alpha cancels."""
    rows, out = method.rows, np.zeros((len(alphas), *targets.t.shape))
    for at_alpha, alpha in zip(out, alphas, strict=True):
        root = method.inverse_root(alpha)
        diagonal = np.where(alone[rows], np.inf, squares(root.T))
        at_alpha[:, rows] = targets.t[:, rows] @ root.T @ root / diagonal
    return out


def _by_spectrum(
    method: Decomposition, targets: StandardTargets, alphas: Floats, alone: Any, runner: Runner
) -> Floats:
    """With c = U' t, and r0 and h0 those of least squares,

        r = r0 + alpha U (c / (eigenvalues + alpha))
        1 - h = 1 - h0 + alpha U^2 / (eigenvalues + alpha).

    Where least squares fits a row exactly, alpha cancels, so the ratio is known even at alpha = 0.
    """
    t, basis = np.ascontiguousarray(targets.t), method.form.basis
    values = method.eigenvalues(alphas[-1])
    error = method.leverage_error(alphas[-1])
    inverse = 1 / (values + alphas[:, None])
    components = method.components(targets, alphas[-1], runner)
    damped = inverse[:, None] * components
    is_spanned = len(values) == method.form.shape[0] and isinstance(method, KernelDecomposition)
    out = np.zeros((len(alphas), *t.shape))
    for rows, left in method.left_vectors(alphas[-1]):
        squared = np.square(left)
        slack = 1 - squares(basis[:, rows].T) - squared.sum(axis=1)
        has_slack = np.abs(slack) > INTERPOLATED
        factor = np.where(has_slack, alphas[:, None], 1)
        bottom = has_slack * slack + factor * (inverse @ squared.T)
        least = slack + alphas[-1] * (squared @ inverse[-1])  # 1 - h at the smallest alpha
        if error > INTERPOLATED and (least < 1e4 * error).any():
            raise IllConditioned
        bottom[:, alone[rows]] = np.inf
        if has_slack.all():  # r is t less the fit, which saves the product for r0
            top = times(damped, (left * -values).T)
            top += t[:, rows]
        elif is_spanned and not has_slack.any():  # r0 is zero
            top = times(damped, left.T)
        else:
            top, unexplained = times(damped, left.T), t[:, rows] - components @ left.T
            top *= factor[:, None]
            top += has_slack * unexplained
            # A row that still has a residual is not fitted exactly, however small its slack.
            relative = np.maximum(np.abs(slack), max(method.residual_rounding, error))
            rounding = relative * np.sqrt(squares(t))[:, None]
            top[..., ~has_slack & (np.abs(unexplained) > 100 * rounding).any(axis=0)] = np.nan
        top *= 1 / bottom[:, None]
        if top.shape == out.shape:
            return top
        out[..., rows] = top
    return out
