"""The two systems (M + alpha I) x = b for conjugate gradients, each with its stopping test and gap.

A gap is computed from X afresh, since the residual that the steps update drifts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from riata._engine.tolerance import estimate_share, kkt_share
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.numerics import EPSILON, NOISE, squares
from riata._solvers.ridge.preconditioner import Preconditioner
from riata._solvers.ridge.standard import Answer, StandardForm

NULL = 0.5  # the null objective, since targets have been scaled to length 1
SINGULAR_NOISE = 1e-12  # where steps end at a faint alpha: rounding along null directions stays
ACCURACY = 1e-4  # the relative error that `residuals` may have

Test = Callable[[Floats, Floats], Any]  # marks the rows that are done, given x and its residual


class Primal:
    """(Z' Z + alpha I) u = Z' t. Without `least_norm`, only the residual t - Z u is wanted."""

    def __init__(self, form: StandardForm, least_norm: bool = True) -> None:
        self.form, self.least_norm = form, least_norm

    def apply(self, x: Floats, runner: Runner) -> Floats:
        """M x."""
        return self.form.scan(self.form.multiply(x, runner), runner)

    def right_side(self, t: Floats, runner: Runner) -> Floats:
        return self.form.scan(t, runner)

    def preconditioner(self, alpha: float) -> Callable[[Floats, Runner], Floats]:
        # Unscaled steps stay in the span of Z's rows, and so end at the least-norm answer.
        is_unscaled = self.least_norm and self.form.is_faint(alpha)
        inverse = 1 / (self.form.typical if is_unscaled else self.form.norms**2 + alpha)
        return lambda residual, _: residual * inverse

    def test(self, b: Floats, alpha: float, margin: float) -> Test:
        """For an answer that keeps the promise, with `margin` to spare."""
        form, tol, length = self.form, self.form.options.tol, np.sqrt(squares(self.form.norms))
        # The first bounds the error in the objective. With a large alpha, u = 0 would meet it.
        limit = margin * np.minimum(np.sqrt(alpha * estimate_share(tol)), tol * np.sqrt(squares(b)))
        # The rounding error in a gradient, per unit of its column's norm and of `magnitude`.
        unit_noise = SINGULAR_NOISE if form.is_faint(alpha) else NOISE / 4

        def is_done(u: Floats, gradient: Floats) -> Any:
            size = np.sqrt(squares(gradient))
            # |u - optimum| <= |gradient| / alpha
            done = size <= np.minimum(limit, margin * kkt_share(tol) * alpha * np.sqrt(squares(u)))
            noise = unit_noise * form.magnitude(u, 2 * NULL)
            if (size <= noise * length).any():
                done |= (np.abs(gradient) <= noise[:, None] * form.norms).all(axis=1)
            return done

        return is_done

    def certify(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Answer:
        """At the dual point r, the gap is |Z' r - alpha u|^2 / (2 alpha); at 0, the objective."""
        residual = self.residuals(t, x, alpha, runner)
        gradient = self.form.scan(residual, runner) - alpha * x
        loss, objective = squares(residual) / 2, (squares(residual) + alpha * squares(x)) / 2
        noise = EPSILON * np.sqrt(2 * loss)[:, None] * self.form.term_sizes
        excess = squares(np.abs(gradient) + noise)
        gap = np.divide(excess, 2 * alpha, out=objective, where=excess < 2 * alpha * objective)
        return self.form.answer(x, loss, gap, NULL)

    def residuals(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Floats:
        return t - self.form.multiply(x, runner)

    def residual_test(self, b: Floats, alpha: float) -> Test:
        """For accurate `residuals`, whatever the units of the columns."""

        def is_done(u: Floats, gradient: Floats) -> Any:
            unexplained = np.maximum(1 - np.vecdot(u, b + gradient) - alpha * squares(u), NOISE)
            return squares(gradient) <= ACCURACY**2 * alpha * unexplained

        return is_done


class Dual:
    """(Z Z' + alpha I) a = t, and u = Z' a. It has the methods of `Primal`."""

    def __init__(self, form: StandardForm) -> None:
        self.form = form
        self.latest: Preconditioner | None = None

    def apply(self, x: Floats, runner: Runner) -> Floats:
        return self.form.multiply(self.form.scan(x, runner), runner)

    def right_side(self, t: Floats, runner: Runner) -> Floats:
        return t

    def preconditioner(self, alpha: float) -> Callable[[Floats, Runner], Floats]:
        if self.latest is None or not self.latest.serves(alpha):
            self.latest = Preconditioner(self.form, alpha)
        return self.latest

    def test(self, b: Floats, alpha: float, margin: float) -> Test:
        tol = self.form.options.tol
        limit = margin * max(min(tol, np.sqrt(estimate_share(tol))), NOISE)
        return lambda _, residual: squares(residual) <= limit**2 * squares(b)

    def certify(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Answer:
        """At the dual point alpha a, the gap is |r - alpha a|^2 / 2."""
        u = self.form.scan(x, runner)
        residual = t - self.form.multiply(u, runner)
        return self.form.answer(u, squares(residual) / 2, squares(residual - alpha * x) / 2, NULL)

    def residuals(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Floats:
        return alpha * x

    def residual_test(self, b: Floats, alpha: float) -> Test:
        return lambda a, residual: squares(residual) <= ACCURACY**2 * squares(alpha * a)


System = Primal | Dual
