"""Says whether a stochastic iterate keeps the promise.

Its own residuals give a gap that falls only as the square root of its error, and its own progress
misses flat directions. So the engine descends from it, and the bound at that better point is used.
"""

from __future__ import annotations

import numpy as np

from riata._engine.tasks import REASONS, Request, Task
from riata._engine.tolerance import estimate_share, gap_share, kkt_share
from riata._inputs.response import Part
from riata._inputs.session import Session
from riata._results.convergence import ADVICE
from riata._solvers.choice import Router
from riata._solvers.stochastic.descent import ROUNDING, Iterate

SWEEPS_PER_EPOCH = 20  # that the engine may take, which cost about as much as the epochs did
MARGIN = 0.1  # the share of the allowed error that is left to the engine's own
STIFFNESS = 1e4  # times a column's variance: a proximal step so short measures the KKT violation

EPOCH_ADVICE = ADVICE | {
    "max_iter": "Raise max_iter (now {max_iter} epochs) or tol, or use riata.solve.",
    "stalled": "{cause} make progress too slow: {remedy}raise tol, or use riata.solve.",
}


class Judge:
    def __init__(self, part: Part, alpha: float, router: Router, session: Session) -> None:
        self.part, self.alpha, self.router, self.session = part, alpha, router, session
        self.options, self.lower_bound, self.least = session.options, 0.0, np.inf
        self.reason, self.n_epochs = "max_iter", -1  # of the engine's last descent

    def descend(self, iterate: Iterate, n_epochs: int) -> None:
        """Bracket the optimum, unless that is known. With no epochs, only certify the iterate."""
        if self.reason != "max_iter":
            return
        part, sweeps = self.part, SWEEPS_PER_EPOCH * n_epochs
        own = self.options.with_method(solver="cd", tol=MARGIN * self.options.tol, max_iter=sweeps)
        task = Task(part.family, part.target, own.l1_ratio, 0, iterate.coef[:, None], part.offset)
        request, router = Request(np.array([self.alpha])), self.router.repenalised(own)
        (solutions,) = router.solve([task], request, self.session).solutions
        objective, gap, self.null, reason = (
            solutions.summary(name).item()
            for name in ("objective", "gap", "null_objective", "reason")
        )
        self.lower_bound = max(self.lower_bound, objective - gap)
        self.least, self.reason = min(self.least, objective), REASONS[int(reason)]
        self.n_epochs, self.allowed = n_epochs, estimate_share(self.options.tol) * self.null

    def gap(self, iterate: Iterate) -> float:
        return max(iterate.objective - self.lower_bound, 0.0)

    def has_converged(self, iterate: Iterate) -> bool:
        return self.gap(iterate) <= gap_share(self.options.tol) * self.null

    def accepts(self, iterate: Iterate) -> bool:
        error = self.gap(iterate)
        if self.reason == "converged":
            error = min(error, iterate.objective - self.least + MARGIN * self.allowed)
        is_close = error <= self.allowed and self.has_converged(iterate)
        return is_close and self.reason != "no_minimiser" and self._is_stationary(iterate)

    def can_reach(self, iterate: Iterate, gain: float, repeats: float) -> bool:
        """Whether the error would come in, if its last fall by `gain` were repeated as a ratio."""
        if gain <= ROUNDING * iterate.objective or self.reason not in ("converged", "max_iter"):
            return False
        error = iterate.objective - self.least
        return error <= self.allowed or error * (error / (error + gain)) ** repeats <= self.allowed

    def obstacle(self, reason: str) -> str:
        """Why the epochs fell short, which may be a trait of the problem that the engine met."""
        return self.reason if self.reason in ("rounding", "no_minimiser") else reason

    def shortfall(self, iterate: Iterate, reason: str, reduce_variance: bool) -> str:
        advice = EPOCH_ADVICE[reason].format(
            max_iter=self.options.max_iter,
            cause="Correlated columns or short steps" if reduce_variance else "Noisy gradients",
            remedy="" if reduce_variance else "set reduce_variance=True, ",
        )
        error = max(iterate.objective - self.least, 0.0)
        finding = f"is {error:.3g} to {self.gap(iterate):.3g} above the optimum"
        if error <= (1 - MARGIN) * self.allowed and self.reason == "converged":
            finding += ", with coefficients that have not settled"
        return (
            f"The fit stopped early. Its objective {finding}, and tol allows {self.allowed:.3g}. "
            + advice
        )

    def _is_stationary(self, iterate: Iterate) -> bool:
        """Whether each KKT violation is a small share of its L1 weight."""
        options, runner = self.options, self.session.runner
        if self.alpha * options.l1_ratio == 0:
            return True
        means, deviations = self.router.measurements.moments().arrays(runner)
        scale = np.where(options.standardize & (deviations > 0), deviations, 1.0)
        scores = options.data.design.scan(iterate.residuals[None], runner)[0]
        scores -= options.fit_intercept * means * iterate.residuals.sum()
        lengths = deviations if options.fit_intercept else np.hypot(means, deviations)
        metric = STIFFNESS * np.where(lengths > 0, lengths, 1.0) ** 2
        penalty = options.penalty().make(options.l1_ratio, 1, scale)
        moved, _ = penalty.proximal_point(self.alpha, iterate.coef + scores / metric, metric)
        l1 = self.alpha * options.l1_ratio * scale
        l1 *= 1.0 if options.factor is None else options.factor
        violations = metric * np.abs(moved - iterate.coef)
        return bool((violations <= kkt_share(options.tol) * l1)[l1 > 0].all())
