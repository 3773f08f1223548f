"""Large problems, by conjugate gradients on the smaller of Z' Z and Z Z'."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._design.design import slices
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.numerics import NOISE, allowed_excess, squares
from riata._solvers.ridge.standard import Answer, StandardForm, StandardTargets
from riata._solvers.ridge.systems import ACCURACY, NULL, Dual, Primal, System, Test
from riata._solvers.ridge.whitened import Whitened

LANES = 8  # vectors that share one pass over X
REMEMBERED = 32  # earlier solutions that a path's next start is made from
MARGIN = 0.25  # a path aims for this share of the allowed residual, so later alphas need no steps
PLAIN_STEPS = 1000  # after so many steps it is worth looking for nearly dependent columns


class OverBudget(Exception):
    """A decomposition would by now have been cheaper."""


class Krylov:
    """`budget` is the number of steps after which to raise `OverBudget`."""

    name = "cg"

    def __init__(self, form: StandardForm, budget: float = np.inf) -> None:
        self.form, self.budget = form, budget
        self.proof_budget = 2 * budget
        self.primal = Primal(form)
        self.dual = Dual(form) if form.shape[0] < form.shape[1] else None
        self.whitened, self.plain_steps = Whitened(form), PLAIN_STEPS
        self.latest: tuple[Floats, History, Floats] | None = None  # t, and x at its last alpha

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        sizes = np.sqrt(2 * targets.null)
        t = self._normalised(targets.t, sizes)
        lanes = slices(len(t), LANES)
        parts = [self._path(t[some], alphas, targets.is_warm, runner) for some in lanes]
        u, loss, gap, rounding, *rest = map(np.hstack, zip(*parts, strict=True))
        u *= sizes[:, None]
        return Answer(u, loss * sizes**2, gap * sizes**2, rounding * sizes**2, *rest)

    def residuals(self, t: Floats, alpha: float, runner: Runner) -> Floats:
        """t - Z u, accurate beside its own size, even where that is far below t's."""
        system, sizes = self.dual or Primal(self.form, least_norm=False), np.sqrt(squares(t))
        t = self._normalised(t, sizes)
        b = system.right_side(t, runner)
        x = np.zeros_like(b)
        self.iterate(system, alpha, x, b.copy(), system.residual_test(b, alpha), runner)
        result = system.residuals(t, x, alpha, runner)
        _, loss, gap, *_ = system.certify(t, x, alpha, runner)
        for k in np.flatnonzero(~(gap <= ACCURACY * loss)):
            u, _ = self.whitened.solve(t[k], alpha, runner)
            result[k] = t[k] - self.form.multiply(u[None], runner)
        return np.asarray(result * sizes[:, None])

    def iterate(
        self, system: System, alpha: float, x: Floats, residual: Floats, test: Test, runner: Runner
    ) -> Floats:
        """Preconditioned conjugate gradients on x and its residual, in place. Counts the steps."""
        steps, active = np.zeros(len(x)), ~test(x, residual)
        direction, last = np.zeros_like(x), np.ones(len(x))
        if not active.any():  # before a preconditioner is built
            return steps
        precondition, runaway = system.preconditioner(alpha), np.full(len(x), np.inf)
        best = Best(x, residual) if self.form.is_faint(alpha) else None
        for step in range(self.form.options.max_iter):
            self.budget -= 1
            if self.budget < 0:
                raise OverBudget
            if step == self.plain_steps and self._has_shortcut(alpha, runner):
                break
            scaled = precondition(residual, runner)
            energy = np.einsum("ij,ij->i", residual, scaled)
            runaway = np.minimum(runaway, energy / NOISE**2)
            direction *= _ratio(energy, last, active)
            direction += scaled
            product = system.apply(direction, runner)
            product += alpha * direction
            curvature = np.einsum("ij,ij->i", direction, product)
            active &= curvature > 0
            length = _ratio(energy, curvature, active)
            x += length * direction
            product *= length
            residual -= product
            steps, last = steps + active, energy
            active &= ~test(x, residual) & (energy < runaway)
            if best is not None:
                active &= ~best.restore_diverged(x, residual)
            if not active.any():
                break
        return steps

    def _normalised(self, t: Floats, sizes: Floats) -> Floats:
        """Targets over their sizes, so that no square of a product overflows."""
        # Where the free columns span the rows, all that they leave of a target is rounding.
        return t * _ratio(np.ones(len(t)), sizes, (sizes > 0) & (self.form.shape[0] > 0))

    def _path(self, t: Floats, alphas: Floats, is_warm: bool, runner: Runner) -> Answer:
        answers, history = [], self._resume(t, runner) if is_warm else None
        margin = MARGIN if len(alphas) > 1 else 1.0
        for position, alpha in enumerate(alphas.tolist()):
            is_faint = self.form.is_faint(alpha)
            system = self.primal if self.dual is None or is_faint else self.dual
            if history is None or history.system is not system or is_faint:
                history = History(system, system.right_side(t, runner))
            x, residual = history.start(alpha)
            steps = np.zeros(len(t))
            if not system.test(history.b, alpha, 1.0)(x, residual).all():
                test = system.test(history.b, alpha, margin)
                steps = self.iterate(system, alpha, x, residual, test, runner)
                if position + 1 < len(alphas):
                    history.add(x, runner)
            settled = system.test(history.b, alpha, 1.0)(x, residual)
            answer = system.certify(t, x.copy(), alpha, runner)
            answers.append(answer._replace(n_iter=steps, settled=settled))
            self._prove(answers[-1], t, alpha, runner)
            self.latest = (t, history, x) if len(alphas) == 1 else None
        return Answer(*map(np.array, zip(*answers, strict=True)))

    def _prove(self, answer: Answer, t: Floats, alpha: float, runner: Runner) -> None:
        """Where alpha is too small to prove an answer, use X's own curvature, or solve again."""
        options, whitened = self.form.options, self.whitened
        allowed = allowed_excess(options.tol, NULL, answer.rounding)
        is_proven = (answer.gap <= allowed) & answer.settled
        for k in np.flatnonzero(~is_proven & (answer.n_iter < options.max_iter)).tolist():
            whitened.prepare(alpha, runner, self.proof_budget)
            answer.gap[k] = min(answer.gap[k], whitened.gap(t[k], answer.u[k], allowed[k], runner))
            if not (answer.gap[k] <= allowed[k] and answer.settled[k]):
                self._solve_again(answer, k, t[k], alpha, runner)

    def _solve_again(self, answer: Answer, k: int, t: Floats, alpha: float, runner: Runner) -> None:
        """Replace target k's answer, unless it has the smaller gap."""
        if self.budget < np.inf:
            raise OverBudget
        u, steps = self.whitened.solve(t, alpha, runner)
        if self.form.is_faint(alpha):
            u = self.whitened.shortened(u, runner)
        _, (loss,), (gap,), (rounding,), *_ = self.primal.certify(t[None], u[None], alpha, runner)
        allowed = allowed_excess(self.form.options.tol, NULL, rounding)
        gap = min(gap, self.whitened.gap(t, u, allowed, runner))
        if not gap + rounding > answer.gap[k] + answer.rounding[k]:
            answer.u[k], answer.loss[k], answer.gap[k], answer.rounding[k] = u, loss, gap, rounding
        answer.n_iter[k] = min(answer.n_iter[k] + steps, self.form.options.max_iter)
        answer.settled[k] = True

    def _has_shortcut(self, alpha: float, runner: Runner) -> bool:
        """Whether `Whitened` would finish far sooner than more of these steps."""
        self.whitened.prepare(alpha, runner, min(self.proof_budget, PLAIN_STEPS))
        self.plain_steps = self.whitened.patience // 2 if self.whitened.floor else PLAIN_STEPS
        return self.whitened.floor > 0

    def _resume(self, t: Floats, runner: Runner) -> History | None:
        """Single alphas that follow one another with a warm start are a path too."""
        if self.latest is None or not np.array_equal(t, self.latest[0]):
            return None
        _, history, x = self.latest
        history.add(x, runner)
        return history


class Best:
    """The point with the least residual. On a singular system, steps past convergence diverge."""

    def __init__(self, x: Floats, residual: Floats) -> None:
        self.x, self.residual = x.copy(), residual.copy()
        self.least = squares(residual)
        self.converged = 1e-20 * self.least  # until then, a rising residual is no divergence

    def restore_diverged(self, x: Floats, residual: Floats) -> Any:
        """Note the rows that have improved. Put back, and mark, those that are running away."""
        sizes = squares(residual)
        better = sizes < self.least
        self.x[better], self.residual[better] = x[better], residual[better]
        self.least = np.minimum(self.least, sizes)
        diverged = (self.least < self.converged) & (sizes > 1e6 * self.least)
        x[diverged], residual[diverged] = self.x[diverged], self.residual[diverged]
        return diverged


class History:
    """An orthonormal basis of each target's earlier solutions.

    A whole path lies close to a few dozen of its points, so the best start within their span is
    often the answer, and finding it takes no pass over X.
    """

    def __init__(self, system: System, b: Floats) -> None:
        self.system, self.b, self.size = system, b, 0
        self.basis, self.applied = np.empty((2, len(b), REMEMBERED, b.shape[1]))
        self.matrix = np.zeros((len(b), REMEMBERED, REMEMBERED))

    def start(self, alpha: float) -> tuple[Floats, Floats]:
        """The point and its residual."""
        k = self.size
        if k == 0:
            return np.zeros_like(self.b), self.b.copy()
        basis, matrix = self.basis[:, :k], self.matrix[:, :k, :k]
        shifted = matrix + (alpha + NOISE * np.abs(matrix)) * np.eye(k)  # alpha may be lost
        mix = np.linalg.solve(shifted, basis @ self.b[..., None]).swapaxes(1, 2)
        x = (mix @ basis)[:, 0]
        return x, self.b - (mix @ self.applied[:, :k])[:, 0] - alpha * x

    def add(self, x: Floats, runner: Runner) -> None:
        k = self.size % REMEMBERED  # when full, begin again from x
        new, basis = x[:, None], self.basis[:, :k]
        for _ in range(2):  # the second time removes what rounding left
            new = new - new @ basis.swapaxes(1, 2) @ basis
        lengths = np.sqrt(squares(new[:, 0]))
        is_new = lengths > 1e3 * NOISE * np.sqrt(squares(x))
        self.basis[:, k] = new[:, 0] * _ratio(np.ones(len(x)), lengths, is_new)
        self.applied[:, k] = self.system.apply(self.basis[:, k], runner)
        products = (self.basis[:, : k + 1] @ self.applied[:, k, :, None])[..., 0]
        self.matrix[:, k, : k + 1] = self.matrix[:, : k + 1, k] = products
        self.size = k + 1


def _ratio(top: Floats, bottom: Floats, active: Any) -> Floats:
    """A column, with 0 for the rows that are not active."""
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=active)[:, None])
