"""Epochs on a whole matrix, with a check after each that steers the learning rate."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riata._design.moments import Moments
from riata._design.reader import RowReader
from riata._inputs.response import Part
from riata._inputs.session import Session
from riata._kernels.types import Floats
from riata._solvers.stochastic.epochs import Epochs, RowLoss
from riata._solvers.stochastic.geometry import Geometry
from riata._solvers.stochastic.optimizers import VELOCITIES, Settings
from riata._solvers.stochastic.rules import MEMORY_SIZE

# Factors on the learning rate.
FIRST_GROWTH, GROWTH = 2.0, 1.2  # the most after one epoch: before any is undone, and later
CUT, DEEP_CUT = 0.5, 0.1  # after an epoch that raised the objective, or more than doubled it
FEW_STEPS = 16  # a first epoch of more steps than this uses only a share of the stable rate
LEAST_SHARE, LARGEST_RATE = 0.1, 1e6
ROUNDING = 1e-13  # the relative rise in the objective that does not undo an epoch


class Iterate(NamedTuple):
    point: Floats
    intercept: float
    eta: Floats  # without the offset
    residuals: Floats  # weighted
    loss: float
    objective: float

    @property
    def coef(self) -> Floats:
        return self.point[:-1]


class StochasticDescent:
    """`best` is the iterate of least objective: an epoch that raises it is undone."""

    def __init__(
        self, part: Part, alpha: float, settings: Settings, moments: Moments, session: Session
    ) -> None:
        options, runner = session.options, session.runner
        means, deviations = moments.arrays(runner)
        design = options.data.design.by_rows()
        self.design, self.options, self.settings, self.runner = design, options, settings, runner
        self.rows, reader = np.flatnonzero(options.weights), RowReader(design)
        n, p = len(self.rows), options.n_features
        self.n_batches = settings.n_batches(n)
        counts = reader.count_entries(self.rows)
        self.geometry = Geometry(
            reader, (means, deviations), counts, n, n / self.n_batches, options.fit_intercept
        )
        offset = None if part.offset is None else part.offset[0]
        self.row_loss = RowLoss(part.family, part.target[0], options.weights, offset)
        self.null_loss, length, force = self._null_model()
        scale = deviations if options.standardize else None
        penalty = partial(options.penalty().make, options.l1_ratio, 1, scale)
        rule = settings.optimizer.rule()
        self.epochs = Epochs(
            self.geometry.sums, self.row_loss, penalty, alpha, rule, length, force, runner
        )
        self.memory = np.zeros((p + 1, MEMORY_SIZE))
        self.rate, self.growth = settings.learning_rate, FIRST_GROWTH
        self.is_anchored = False

    def start(self, coef: Floats) -> None:
        coef = coef * (self.geometry.scales[:-1] > 0)  # the loss cannot see the others
        if self.options.lower is not None:
            coef = np.clip(coef, self.options.lower, self.options.upper)
        intercept = self._first_intercept(self._times(coef))
        self.best = self._measure(self.geometry.point(coef, intercept))

    def epoch(self, rng: Any, reduce_variance: bool) -> tuple[bool, float]:
        """Run one epoch. Returns whether it was kept, and the rate that it used."""
        if reduce_variance and not self.is_anchored:
            scores = self.design.scan(self.row_loss.residuals[None], self.runner)[0]
            self.epochs.anchor(self.best.point, scores)
            self.is_anchored = True
        order, point = rng.permutation(self.rows), self.best.point.copy()
        rate = self.rate or self._first_rate(order, rng)
        self.epochs.run(point, self.memory, order, self.n_batches, rate)
        trial = self._measure(point)
        kept = trial.objective <= self.best.objective * (1 + ROUNDING)
        if kept:
            given = self.settings.learning_rate
            factor = self.growth if given else min(_best_length(self.best, trial), self.growth)
            self.best, self.is_anchored = trial, False
            self.rate = min(rate * factor, given or LARGEST_RATE)
        elif trial.objective <= 2 * self.best.objective:
            self.memory[:, VELOCITIES] = 0
            self.rate, self.growth = min(rate * CUT, LARGEST_RATE), GROWTH
        else:  # after divergence, the gradients' sizes mislead as well
            self.memory[:] = 0
            self.rate, self.growth = min(rate * DEEP_CUT, LARGEST_RATE), GROWTH
        return kept, rate

    def _first_rate(self, order: Any, rng: Any) -> float:
        weights = self.options.weights
        curvature = self.geometry.curvature(order, self.n_batches, weights, rng, self.runner)
        rate = self.settings.optimizer.first_rate(curvature, len(order) // self.n_batches)
        # An epoch of many steps gets far enough with short ones, which leave less noise.
        return rate * float(np.clip(np.sqrt(FEW_STEPS / self.n_batches), LEAST_SHARE, 1))

    def _null_model(self) -> tuple[float, float, float]:
        """The null model's loss, and typical sizes of its predictor's errors and its residuals.

        Their ratio is the curvature of the parabola that has the same loss and residuals.
        """
        eta, rows = np.zeros(self.options.n_rows), self.rows
        loss = self.row_loss.mean_loss(eta + self._first_intercept(eta))
        residuals = self.row_loss.residuals[rows]
        force = float(np.sqrt(residuals @ (residuals / self.options.weights[rows])))
        return (loss, 2 * loss / force, force) if loss > 0 and force > 0 else (loss, 1.0, 1.0)

    def _first_intercept(self, eta: Floats) -> float:
        return self.row_loss.first_intercept(eta) if self.options.fit_intercept else 0.0

    def _times(self, coef: Floats) -> Floats:
        if not coef.any():
            return np.zeros(self.options.n_rows)
        return self.design.multiply(coef[None], self.runner).ravel()

    def _measure(self, point: Floats) -> Iterate:
        with np.errstate(all="ignore"):  # what has overflowed is not kept
            intercept = self.geometry.intercept(point)
            eta = self._times(point[:-1]) + intercept
        loss, penalty = self.row_loss.mean_loss(eta), self.epochs.penalty(point)
        return Iterate(point, intercept, eta, self.row_loss.residuals.copy(), loss, loss + penalty)


def _best_length(old: Iterate, new: Iterate) -> float:
    """Where a parabola along the move is least, in moves. Overshoot and noise both shorten it."""
    bend = new.loss - old.loss + float(old.residuals @ (new.eta - old.eta))
    return 0.5 + max(old.objective - new.objective, 0) / (2 * bend) if bend > 0 else np.inf
