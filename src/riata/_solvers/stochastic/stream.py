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
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._penalties import Penalty, PenaltySpec
from riata._solvers.stochastic.epochs import Epochs, RowLoss
from riata._solvers.stochastic.geometry import Geometry, are_common, chances
from riata._solvers.stochastic.optimizers import Settings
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
            chunk = self._read(y, options, session.runner)
            n_batches = settings.n_batches(len(chunk.rows))
            self._count_in(chunk, n_batches, options, session.runner)
        self.time += epochs * n_batches / self.curvature

    def learn(self, y: Floats, alpha: float, options: Options, settings: Settings) -> None:
        """One pass over a chunk, in shuffled batches."""
        with Session(options) as session:
            chunk, runner = self._read(y, options, session.runner), session.runner
            n_batches = settings.n_batches(len(chunk.rows))
            if self.n_rows == 0:
                self._start(chunk, options)
            geometry = self._count_in(chunk, n_batches, options, runner)
            row_loss, penalty = RowLoss(options.family, y, chunk.weights), _penalty(chunk, options)
            level = 0 if options.fit_intercept else chunk.target.mean
            spread = float(np.hypot(np.sqrt(chunk.target.variance), level)) or 1.0
            rule = settings.optimizer.rule()
            epochs = Epochs(geometry.sums, row_loss, penalty, alpha, rule, spread, spread, runner)
            rates = self._rates(settings, geometry, len(chunk.rows), n_batches)
            with np.errstate(all="ignore"):  # what has overflowed is not kept
                self._pass(chunk, geometry, row_loss, epochs, n_batches, rates, spread**2 / 2)
        self.time += n_batches / self.curvature

    def _start(self, chunk: Chunk, options: Options) -> None:
        if options.lower is not None:
            np.clip(self.coef, options.lower, options.upper, out=self.coef)
        if options.fit_intercept:
            self.intercept = float(chunk.target.mean - chunk.tally.mean @ self.coef[chunk.columns])

    def _read(self, y: Floats, options: Options, runner: Runner) -> Chunk:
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
        own = RowReader(design).count_entries(rows)
        return Chunk(
            columns, design, y, weights, rows, tally, target, own, self.counts[columns] + own
        )

    def _count_in(self, chunk: Chunk, n_batches: int, options: Options, runner: Runner) -> Geometry:
        n_rows, size = self.n_rows + len(chunk.rows), len(chunk.rows) / n_batches
        moments = chunk.tally.mean, np.sqrt(chunk.tally.variance)
        geometry = Geometry(
            RowReader(chunk.design), moments, chunk.counts, n_rows, size, options.fit_intercept
        )
        order = self.rng.permutation(chunk.rows)
        curvature = geometry.curvature(order, n_batches, chunk.weights, self.rng, runner)
        memory = CURVATURE_MEMORY ** len(chunk.rows) ** 0.5 if self.curvature else 0
        self.curvature = memory * self.curvature + (1 - memory) * curvature
        self.tallies[:, chunk.columns], self.counts[chunk.columns] = chunk.tally, chunk.counts
        self.common = chunk.columns[are_common(chunk.counts / n_rows, size)]
        self.target, self.n_rows = chunk.target, n_rows
        return geometry

    def _rates(
        self, settings: Settings, geometry: Geometry, n_rows: int, n_batches: int
    ) -> tuple[float, Floats | None]:
        """The rate, and each coordinate's factor on it, which falls with the steps that it takes.

        Noise then dies out, yet the steps add up to any distance (Robbins and Monro, 1951).
        """
        if settings.learning_rate is not None:
            return settings.learning_rate, None
        rate = settings.optimizer.first_rate(self.curvature, n_rows // n_batches)
        rate *= self.n_rows / (self.n_rows + WARM_UP)
        times = (self.time + n_batches / self.curvature / 2) / np.append(geometry.shares, 1)
        return rate, (1 + times / DECAY_TIME) ** -settings.optimizer.decay

    def _pass(
        self,
        chunk: Chunk,
        geometry: Geometry,
        row_loss: RowLoss,
        epochs: Epochs,
        n_batches: int,
        rates: tuple[float, Floats | None],
        null_loss: float,
    ) -> None:
        """A pass that leaves its own rows far worse off has diverged, and is redone more slowly."""

        def loss(point: Floats) -> float:
            eta = chunk.design.multiply(point[None, :-1])[0] + geometry.intercept(point)
            return row_loss.mean_loss(eta)

        start = geometry.point(self.coef[chunk.columns], self.intercept)
        before, places = loss(start), np.append(chunk.columns, -1)
        epochs.anchor(start, _anchor_scores(chunk, geometry, row_loss.residuals, n_batches))
        memory, (rate, paces) = self.memory[places], rates
        for _ in range(MAX_CUTS):
            point = start.copy()
            epochs.run(point, memory, self.rng.permutation(chunk.rows), n_batches, rate, paces)
            if loss(point) <= before + null_loss:
                self.coef[chunk.columns], self.memory[places] = point[:-1], memory
                self.intercept = geometry.intercept(point)
                return
            memory, rate = self.memory[places], min(rate * CUT, 1.0)
            memory[:, : MEMORY_SIZE // 2] = 0


def _anchor_scores(chunk: Chunk, geometry: Geometry, residuals: Floats, n_batches: int) -> Floats:
    """A rare feature's share is the stream's, but its score is spread over this chunk's batches."""
    n = len(chunk.rows)
    listed = chances(np.maximum(chunk.own_counts, 1) / n, n, n / n_batches) * geometry.shares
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
