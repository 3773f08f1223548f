"""Chooses the controls by double selection: those that predict y, or any feature of interest.

See Belloni, Chernozhukov and Hansen (2014), and for other losses than the squared, Belloni,
Chernozhukov and Wei (2016). The penalties are plug-in ones: see `Lasso`.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator

import numpy as np
import scipy  # which loads `special` on first use

from riata._engine.tasks import Request, Task
from riata._families import FAMILIES
from riata._inputs.interest import Interest
from riata._inputs.objective import Groups
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._solvers.choice import Router
from riata._solvers.inference.clusters import Clusters
from riata._solvers.inference.refit import DEPENDENT, Refit, refit
from riata._solvers.roles import Roles

# How many useless controls the lassos are expected to take. One that is chosen for fitting the
# noise in y biases the estimate. One chosen for a feature of interest only widens the interval,
# so those lassos have a lower penalty than in the papers, and miss fewer confounders.
OUTCOME_STRAYS, TREATMENT_STRAYS = 0.1, 2.0
FIRST_FEATURES = 5  # whose refit gives the first estimate of the noise
MOST_ROUNDS = 6


def double_selection(
    options: Options, task: Task, interest: Interest, clusters: Clusters, session: Session
) -> Iterator[Integers]:
    """The features that each lasso chooses, in turn. If the features are few, all are kept."""
    options, of = _for_selection(options, interest), interest.features
    outcome = Lasso(options, OUTCOME_STRAYS, clusters, session)
    roles = outcome.roles
    allowed = np.flatnonzero(roles.is_free | roles.is_candidate)
    if len(allowed) ** 2 <= _effective_rows(options, task) or not roles.n_candidates:
        yield allowed
        return
    chosen, fit = outcome.select(task)
    yield chosen
    weights = options.weights * fit.curvatures(task)
    if not weights.any():  # the classes are separated, which the caller reports
        return
    options = options.with_weights(weights / weights.sum())
    options.family = FAMILIES["squared"]
    for j in of:
        factor = np.where(np.arange(options.n_features) == j, np.inf, roles.factor)
        column = options.data.design.dense_columns(np.array([j]), np.zeros(1)).T
        treatment = Lasso(
            options.with_factor(factor), TREATMENT_STRAYS / len(of), clusters, session
        )
        yield treatment.select(Task(options.family, column, 1.0))[0]


def _for_selection(options: Options, interest: Interest) -> Options:
    """Standardised, with the features of interest unpenalised and the references excluded."""
    other, factor = copy.copy(options), Roles.of(options).factor.copy()
    other.standardize, other.data = True, options.data.measuring()
    factor[interest.features], factor[interest.held] = 0, np.inf
    if options.groups is not None:  # a group has one factor, so these features leave theirs
        labels, apart = options.groups.of_feature.copy(), np.r_[interest.features, interest.held]
        labels[apart] = -1 - np.arange(len(apart))
        other.groups = Groups.read(labels, options.n_features)
    return other.with_factor(factor)


def _effective_rows(options: Options, task: Task) -> float:
    """The rows that lack the commonest y: for rare events, the events."""
    values = np.unique(task.target[0], return_inverse=True)[1]
    return float(options.sample.size * (1 - np.bincount(values, options.weights).max()))


class Lasso:
    """A lasso whose penalty for each feature is just above the noise in that feature's score.

    The noise is estimated from the residuals of an unpenalised refit, and the two alternate
    (Belloni, Chen, Chernozhukov and Hansen, 2012).
    """

    def __init__(
        self, options: Options, strays: float, clusters: Clusters, session: Session
    ) -> None:
        self.options, self.strays, self.clusters, self.session = options, strays, clusters, session
        self.router, self.design = Router(options, [options.weights]), options.data.design
        self.moments = self.router.measurements.moments()
        means, self.scales = self.moments.arrays(session.runner)
        self.means = means * options.fit_intercept
        self.norms = np.hypot(self.scales, means - self.means)
        self.roles = Roles.of(options, self.norms > 0)

    def select(self, task: Task) -> tuple[Integers, Refit]:
        """The chosen features with the unpenalised ones, and the refit on them."""
        free = np.flatnonzero(self.roles.is_free)
        null = self._refit(task, free)
        if not self.roles.n_candidates or self._spread(null) == 0:
            return free, null
        if task.family.is_classifier:
            # A refit that separates the classes would show no noise. The null fit's is a bound.
            chosen = self._lasso(task, null)
            return chosen, self._refit(task, chosen)
        tried: list[list[int]] = []
        chosen = np.union1d(self._strongest(null.residuals), free)
        fit = self._refit(task, chosen)
        while chosen.tolist() not in tried and len(tried) < MOST_ROUNDS:
            if self._spread(fit) <= DEPENDENT * self._spread(null):  # no noise is left
                break
            tried.append(chosen.tolist())
            chosen = self._lasso(task, fit)
            if chosen.tolist() != tried[-1]:
                fit = self._refit(task, chosen)
        return chosen, fit

    def _lasso(self, task: Task, fit: Refit) -> Integers:
        """The features in the lasso whose penalties come from this fit's residuals."""
        router = self.router.repenalised(self.options.with_factor(self._penalties(fit)))
        (solved,) = router.solve([task], Request(np.ones(1)), self.session).solutions
        return np.union1d(solved.indices, np.flatnonzero(self.roles.is_free))

    def _refit(self, task: Task, features: Integers) -> Refit:
        return refit(self.options, task, features, self.session)

    def _spread(self, fit: Refit) -> float:
        return float(np.sqrt(self.options.weights @ fit.residuals**2))

    def _strongest(self, residuals: Floats) -> Integers:
        """The few candidates that are most correlated with the residuals."""
        weighted, candidates = (
            self.options.weights * residuals,
            self.roles.is_candidate.nonzero()[0],
        )
        scores = self.design.scan(weighted[None], self.session.runner)[0]
        scores = (scores - self.means * weighted.sum())[candidates] / self.norms[candidates]
        return np.asarray(candidates[np.argsort(-np.abs(scores), kind="stable")[:FIRST_FEATURES]])

    def _penalties(self, fit: Refit) -> Floats:
        """The penalty factors for alpha = 1."""
        weights, clusters, n = self.options.weights, self.clusters, self.options.sample.size
        shifts = self.moments.shifts(self.session.runner)
        spread = self._spread(fit)  # taken out, so that no square of X times y can overflow
        weighted = weights * fit.residuals / spread
        robust = clusters.score_variances(self.design, self.means, shifts, weighted, weights)
        # A rare feature's own residuals may all be small, so equal noise sets a floor.
        rows = weighted[clusters.rows] ** 2 / clusters.repeats
        variances = np.maximum(robust, rows.sum() * self.norms**2) * n / max(n - fit.rank, 1)
        variances /= np.where(self.scales > 0, self.scales, 1) ** 2  # as the penalty standardises
        # The mean square of a group's scores, over their mean variance, is about F distributed.
        units, chance = self.roles.units, min(self.strays / self.roles.n_candidates, 0.1)
        sizes = np.bincount(units)
        distinct, places = np.unique(sizes, return_inverse=True)
        quantiles = scipy.special.fdtri(distinct, clusters.count - 1, 1 - chance)[places]
        limits = np.sqrt(quantiles * np.bincount(units, variances) / sizes)
        return np.asarray(spread * self.roles.factor * limits[units])
