"""The two linear systems for conjugate gradients, each with its own stopping test and gap.

Targets have been scaled so that the null objective is 1/2.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from riata._engine.tolerance import estimate_share, kkt_share
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.preconditioner import Preconditioner
from riata._solvers.ridge.standard import EPSILON, NOISE, StandardForm, objective_rounding, squares

# An alpha is *faint* below this share of a typical column's square: the system is then singular as
# far as steps can tell, and they end at SINGULAR_NOISE, since rounding along null directions stays.
FAINT, SINGULAR_NOISE = 1e-9, 1e-12
ACCURACY = 1e-4  # the relative error that `residuals` may have

Test = Callable[[Floats, Floats], Any]
Certified = tuple[Floats, Floats, Floats, Floats]  # the first four fields of an Answer


class System:
    """(M + alpha I) x = b."""

    def __init__(self, form: StandardForm) -> None:
        self.form, self.diagonal = form, form.norms**2
        sample = form.live[:: 1 + len(form.live) // 1024]
        self.typical = float(np.median(self.diagonal[sample])) if len(sample) else 1.0

    def is_faint(self, alpha: float) -> bool:
        return alpha < FAINT * self.typical

    def apply(self, x: Floats, runner: Runner) -> Floats:
        """M x."""
        raise NotImplementedError

    def right_side(self, t: Floats, runner: Runner) -> Floats:
        raise NotImplementedError

    def preconditioner(self, alpha: float) -> Callable[[Floats, Runner], Floats]:
        raise NotImplementedError

    def test(self, b: Floats, alpha: float, margin: float) -> Test:
        """Says from x and its residual which rows keep the promise, with `margin` to spare."""
        raise NotImplementedError

    def certify(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Certified:
        """u, the loss, the gap and its rounding: from X, since the steps' own residual drifts."""
        raise NotImplementedError

    def residuals(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Floats:
        """t - Z u."""
        raise NotImplementedError

    def residual_test(self, b: Floats, alpha: float) -> Test:
        """Says when `residuals` is accurate, whatever the units of the columns."""
        raise NotImplementedError


class Primal(System):
    """(Z' Z + alpha I) u = Z' t."""

    def apply(self, x: Floats, runner: Runner) -> Floats:
        return self.form.scan(self.form.multiply(x, runner), runner)

    def right_side(self, t: Floats, runner: Runner) -> Floats:
        return self.form.scan(t, runner)

    def preconditioner(self, alpha: float) -> Callable[[Floats, Runner], Floats]:
        # Unscaled steps stay in the span of Z's rows, and so end at the least-norm answer.
        inverse = 1 / (self.typical if self.is_faint(alpha) else self.diagonal + alpha)
        return lambda residual, _: residual * inverse

    def test(self, b: Floats, alpha: float, margin: float) -> Test:
        tol = self.form.options.tol
        # The first bounds the error in the objective. With a large alpha, u = 0 would meet it.
        limit = margin * np.minimum(np.sqrt(alpha * estimate_share(tol)), tol * np.sqrt(squares(b)))

        def is_done(u: Floats, gradient: Floats) -> Any:
            size = np.sqrt(squares(gradient))
            # |u - optimum| <= |gradient| / alpha
            done = size <= np.minimum(limit, margin * kkt_share(tol) * alpha * np.sqrt(squares(u)))
            noise = self.noise(alpha) * self.form.magnitude(u, np.ones(1))
            if (size <= noise * self.length).any():
                done |= (np.abs(gradient) <= noise[:, None] * self.form.norms).all(axis=1)
            return done

        return is_done

    def residuals(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Floats:
        return t - self.form.multiply(x, runner)

    def residual_test(self, b: Floats, alpha: float) -> Test:
        def is_done(u: Floats, gradient: Floats) -> Any:
            unexplained = np.maximum(1 - np.vecdot(u, b + gradient) - alpha * squares(u), NOISE)
            return squares(gradient) <= ACCURACY**2 * alpha * unexplained

        return is_done

    def noise(self, alpha: float) -> float:
        """The rounding error in a gradient, per unit of its column's norm and of `magnitude`."""
        return SINGULAR_NOISE if self.is_faint(alpha) else NOISE / 4

    @cached_property
    def length(self) -> float:
        return float(np.sqrt(self.diagonal.sum()))

    def certify(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Certified:
        """At the dual point r, the gap is |Z' r - alpha u|^2 / (2 alpha); at 0, the objective."""
        form = self.form
        residual = t - form.multiply(x, runner)
        gradient = form.scan(residual, runner) - alpha * x
        loss, objective = squares(residual) / 2, (squares(residual) + alpha * squares(x)) / 2
        noise = EPSILON * np.sqrt(2 * loss)[:, None] * form.term_sizes
        excess = squares(np.abs(gradient) + noise)
        gap = np.divide(excess, 2 * alpha, out=objective, where=excess < 2 * alpha * objective)
        return x, loss, gap, objective_rounding(form.magnitude(x, np.ones(1)), loss)


class Scaled(Primal):
    """Preconditioned even at a faint alpha, which suits residuals: they need no least-norm u."""

    def is_faint(self, alpha: float) -> bool:
        return False


class Dual(System):
    """(Z Z' + alpha I) a = t, and u = Z' a."""

    latest: Preconditioner | None = None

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

    def certify(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Certified:
        """At the dual point alpha a, the gap is |r - alpha a|^2 / 2."""
        u = self.form.scan(x, runner)
        residual = t - self.form.multiply(u, runner)
        loss = squares(residual) / 2
        rounding = objective_rounding(self.form.magnitude(u, np.ones(1)), loss)
        return u, loss, squares(residual - alpha * x) / 2, rounding

    def residuals(self, t: Floats, x: Floats, alpha: float, runner: Runner) -> Floats:
        return alpha * x

    def residual_test(self, b: Floats, alpha: float) -> Test:
        return lambda a, residual: squares(residual) <= ACCURACY**2 * squares(alpha * a)
