"""Least squares on rows that arrive in chunks and are seen once.

A chunk is narrowed to the columns that it uses, so it costs its non-zeros however wide X is.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riata._design.centring import pool_means
from riata._design.design import Design
from riata._design.moments import ColumnError, Moments
from riata._design.reader import RowReader
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._penalties import Penalty, PenaltySpec
from riata._solvers.stochastic.epochs import Epochs, RowLoss
from riata._solvers.stochastic.geometry import Geometry, are_common, chances
from riata._solvers.stochastic.optimizers import VELOCITIES, Settings
from riata._solvers.stochastic.rules import MEMORY_SIZE

WARM_UP = 10  # rows: the moments of fewer are too rough for a full step
DECAY_TIME = 2.0  # in the units of `Stream.time`, after which the rate begins to fall
CUT, MAX_CUTS = 0.25, 40  # the factor on the rate of a pass that diverged, and how often to retry
CURVATURE_MEMORY = 0.9  # the weight that the earlier estimate keeps after one row


class Tally(NamedTuple):
    """The weighted moments of columns, each over the rows up to the last chunk that used it."""

    weight: Any
    mean: Any
    variance: Any

    def merged(self, other: Tally) -> Tally:
        share, move, between = pool_means(self.weight, other.weight, other.mean - self.mean)
        variance = (1 - share) * self.variance + share * other.variance + between * between
        return Tally(self.weight + other.weight, self.mean + move, variance)


class Chunk(NamedTuple):
    """Some rows, and the stream's statistics with those rows counted in."""

    columns: Integers
    design: Design
    y: Floats
    weights: Floats  # over the stream's mean weight and the number of rows, so they sum to about 1
    rows: Integers  # of positive weight
    n_batches: int
    tally: Tally
    target: Tally
    own_counts: Floats  # of each column's non-zeros, in these rows and in all
    counts: Floats


class Stream:
    """What passes from one chunk to the next, in plain arrays. A refused chunk changes nothing."""

    def __init__(self, n_features: int, rng: np.random.Generator) -> None:
        self.rng, self.memory = rng, np.zeros((n_features + 1, MEMORY_SIZE))
        self.coef, self.intercept = np.zeros(n_features), 0.0
        self.tallies, self.counts = np.zeros((3, n_features)), np.zeros(n_features)
        self.target, self.n_rows = Tally(0.0, 0.0, 0.0), 0
        self.common: Integers = np.empty(0, int)  # centred, so they move even where they are 0
        self.curvature = 0.0
        self.time = 0.0  # the number of steps, each over its curvature

    def observe(self, y: Floats, options: Options, settings: Settings, epochs: int) -> None:
        """Count in rows on which `coef` has already been fitted, for so many epochs."""
        with Session(options) as session:
            chunk = self._read(y, settings, session)
            self._count_in(chunk, session)
        self.time += epochs * chunk.n_batches / self.curvature

    def learn(self, y: Floats, alpha: float, options: Options, settings: Settings) -> None:
        """One pass over a chunk, in shuffled batches."""
        with Session(options) as session:
            chunk = self._read(y, settings, session)
            if self.n_rows == 0:
                self._start(chunk, options)
            self._pass(chunk, self._count_in(chunk, session), alpha, settings, session)
        self.time += chunk.n_batches / self.curvature

    def _start(self, chunk: Chunk, options: Options) -> None:
        if options.lower is not None:
            np.clip(self.coef, options.lower, options.upper, out=self.coef)
        if options.fit_intercept:
            self.intercept = float(chunk.target.mean - chunk.tally.mean @ self.coef[chunk.columns])

    def _read(self, y: Floats, settings: Settings, session: Session) -> Chunk:
        options, runner = session.options, session.runner
        columns, design = options.data.design.used_by_rows(self.common)
        try:
            moments = Moments(design, options.weights, options.fit_intercept).arrays(runner)
        except ColumnError as error:
            raise ColumnError(int(columns[error.args[0]])) from None
        weight, rows = options.total_weight, np.flatnonzero(options.weights)
        earlier = Tally(*self.tallies[:, columns])
        earlier = earlier.merged(Tally(self.target.weight - earlier.weight, 0.0, 0.0))  # its zeros
        tally = earlier.merged(Tally(weight, moments[0], moments[1] ** 2))
        mean = y[rows[0]] + options.weights @ (y - y[rows[0]])
        target = self.target.merged(Tally(weight, mean, options.weights @ (y - mean) ** 2))
        weights = options.weights * (weight / target.weight * (self.n_rows / len(rows) + 1))
        own, n_batches = RowReader(design).count_entries(rows), settings.n_batches(len(rows))
        counts = self.counts[columns] + own
        return Chunk(columns, design, y, weights, rows, n_batches, tally, target, own, counts)

    def _count_in(self, chunk: Chunk, session: Session) -> Geometry:
        n_rows, size = self.n_rows + len(chunk.rows), len(chunk.rows) / chunk.n_batches
        moments = chunk.tally.mean, np.sqrt(chunk.tally.variance)
        reader, fit_intercept = RowReader(chunk.design), session.options.fit_intercept
        geometry = Geometry(reader, moments, chunk.counts, n_rows, size, fit_intercept)
        order = self.rng.permutation(chunk.rows)
        found = geometry.curvature(order, chunk.n_batches, chunk.weights, self.rng, session.runner)
        memory = CURVATURE_MEMORY ** len(chunk.rows) ** 0.5 if self.curvature else 0
        self.curvature = memory * self.curvature + (1 - memory) * found
        self.tallies[:, chunk.columns], self.counts[chunk.columns] = chunk.tally, chunk.counts
        self.common = chunk.columns[are_common(chunk.counts / n_rows, size)]
        self.target, self.n_rows = chunk.target, n_rows
        return geometry

    def _rates(self, chunk: Chunk, shares: Floats, settings: Settings) -> tuple[float, Any]:
        """The rate, and each coordinate's factor on it, which falls with the steps that it takes.

        Noise then dies out, yet the steps add up to any distance (Robbins and Monro, 1951).
        """
        if settings.learning_rate is not None:
            return settings.learning_rate, None
        rate = settings.optimizer.first_rate(self.curvature, len(chunk.rows) // chunk.n_batches)
        rate *= self.n_rows / (self.n_rows + WARM_UP)
        times = (self.time + chunk.n_batches / self.curvature / 2) / np.append(shares, 1)
        return rate, (1 + times / DECAY_TIME) ** -settings.optimizer.decay

    @np.errstate(all="ignore")  # what has overflowed is not kept
    def _pass(
        self, chunk: Chunk, geometry: Geometry, alpha: float, settings: Settings, session: Session
    ) -> None:
        """A pass that leaves its own rows far worse off has diverged, and is redone more slowly."""
        options, runner, rule = session.options, session.runner, settings.optimizer.rule()
        penalty = _penalty(chunk, options)
        row_loss = RowLoss(options.family, chunk.y, chunk.weights)
        level = 0 if options.fit_intercept else chunk.target.mean
        spread = float(np.hypot(np.sqrt(chunk.target.variance), level)) or 1.0
        epochs = Epochs(geometry.sums, row_loss, penalty, alpha, rule, spread, spread, runner)

        def loss(point: Floats) -> float:
            eta = chunk.design.multiply(point[None, :-1])[0] + geometry.intercept(point)
            return row_loss.mean_loss(eta)

        start = geometry.point(self.coef[chunk.columns], self.intercept)
        before, places = loss(start), np.append(chunk.columns, -1)
        epochs.anchor(start, _anchor_scores(chunk, geometry, row_loss.residuals))
        memory, (rate, paces) = self.memory[places], self._rates(chunk, geometry.shares, settings)
        for _ in range(MAX_CUTS):
            point, order = start.copy(), self.rng.permutation(chunk.rows)
            epochs.run(point, memory, order, chunk.n_batches, rate, paces)
            if loss(point) <= before + spread**2 / 2:  # which is the null model's loss
                self.coef[chunk.columns], self.memory[places] = point[:-1], memory
                self.intercept = geometry.intercept(point)
                return
            memory, rate = self.memory[places], min(rate * CUT, 1.0)
            memory[:, VELOCITIES] = 0


def _anchor_scores(chunk: Chunk, geometry: Geometry, residuals: Floats) -> Floats:
    """A rare feature's share is the stream's, but its score is spread over this chunk's batches."""
    n = len(chunk.rows)
    listed = chances(np.maximum(chunk.own_counts, 1) / n, n, n / chunk.n_batches) * geometry.shares
    scores = chunk.design.scan(residuals[None])[0]
    return np.asarray(scores / np.where(geometry.shares == 1, 1, listed))


def _penalty(chunk: Chunk, options: Options) -> Callable[[], Penalty]:
    factor, lower, upper = (
        None if each is None else each[chunk.columns]
        for each in (options.factor, options.lower, options.upper)
    )
    scale = np.sqrt(chunk.tally.variance) if options.standardize else None
    spec = PenaltySpec(len(chunk.columns), factor, lower, upper)
    return partial(spec.make, options.l1_ratio, 1, scale)
