"""Quick fits whose residuals give a loss's parameter its default.

Each is a scaled lasso: a round takes both the parameter and alpha from the last round's residuals.
Of the options it heeds only the weights, offset and bounds, so every penalty gets the same answer.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import scipy  # which loads `special` on first use

from riata._engine.tasks import Request, Task
from riata._families.robust import HUBER_WIDTH, quantile, robust_std
from riata._inputs.arrays import vector
from riata._inputs.options import Options
from riata._inputs.response import Response, Targets
from riata._inputs.session import Session
from riata._kernels.types import Floats
from riata._solvers.choice import Router
from riata._solvers.forms.point import Point

MOST_ROUNDS, MOST_ITERATIONS = 30, 2000
SETTLED = 0.93  # of the last spread, above which a round has gained too little to go on
STEPS_PER_OCTAVE = 16  # to which an estimate is rounded, so that every kind of X gives the same
CLIPPED_STD = 0.84  # of standard Gaussian noise that is clipped at HUBER_WIDTH
CLIP = 1e3  # spreads: a wilder y pulls no harder, and would only swamp the tolerance
EXACT = 1e-7  # of the spread of y, under which residuals are no noise
EXACT_SPREAD = 0.01  # of that of y, for an exact fit beside outliers
RARE = 0.05  # of the weight: where less differs from a tie, it may all be outliers
STEADY = 0.1  # the relative change of an estimate at which the rounds end
CROWDED = 0.7  # features per row, past which residuals say nothing of the noise
MEASURED_SIDE = 256  # of an operator, up to which measuring its columns costs no more than a fit


def split_targets(targets: Targets, options: Options) -> Response:
    """The independent problems in y, each with its loss's parameter if there is one."""
    name = options.family.parameter_name
    return targets.split(options, _parameters(name, targets, options) if name else ())


def _parameters(name: str, targets: Targets, options: Options) -> tuple[float, ...]:
    """One for each independent problem: the given one, the loss's default, or an estimate."""
    width = targets.width(options)
    n_parts = len(targets.values) // width
    value = options.family.parameter if options.parameter is None else options.parameter
    if not np.isnan(value).any():
        return tuple(vector(value, name, n_parts, "independent target").tolist())
    offsets = np.zeros_like(targets.values) if targets.offsets is None else targets.offsets
    with _pilot(options) as pilot:
        estimates = list(map(pilot.parameter, targets.values, offsets))
    return tuple(np.median(np.reshape(estimates, (n_parts, width)), axis=1).tolist())


@contextmanager
def _pilot(options: Options) -> Iterator[Pilot]:
    data = options.data
    if min(options.n_rows, options.n_features) <= MEASURED_SIDE:
        data = data.measuring()
    options = Options(
        data,
        loss=options.loss,
        sample_weight=options.weights,
        bounds=(options.lower, options.upper),
        max_iter=MOST_ITERATIONS,
        n_threads=options.n_threads,
        progress=False,
    )
    with Session(options) as session:
        yield Pilot(options, session)


def _rounded(value: float) -> float:
    return float(2 ** (round(STEPS_PER_OCTAVE * np.log2(value)) / STEPS_PER_OCTAVE) if value else 0)


class Pilot:
    def __init__(self, options: Options, session: Session) -> None:
        self.options, self.session, self.design = options, session, options.data.design
        self.router = Router(options, [options.weights])
        scales = self.router.measurements.deviations(session.runner)
        self.factor, usable = np.where(scales > 0, scales, 1), scales > 0
        if options.lower is not None:
            usable &= options.lower != options.upper
        self.n_usable = max(int(usable.sum()), 1)
        probe = np.random.default_rng(0).random(options.n_features) * usable / self.factor
        self.fingerprints = self.design.multiply(probe[None], session.runner)[0].astype(np.float32)

    def parameter(self, y: Floats, offset: Floats) -> float:
        if self.options.family.is_robust:
            return HUBER_WIDTH * self._noise_std(y - offset)
        return self._likeliest(y, offset)

    def _likeliest(self, y: Floats, offset: Floats) -> float:
        """Alternates between a fit, and the family's estimate from that fit's means."""
        weights, n = self.options.weights, self._count_rows(y)
        parameter, coef, level = 1.0, np.zeros(self.options.n_features), self._level(n, 0)
        for _ in range(MOST_ROUNDS):
            family = self.options.family.with_parameter(parameter)
            noise = np.sqrt(family.typical_curvature(float(weights @ y)))  # a residual's deviation
            task = Task(family, y[None], 1.0, 0, coef[:, None], offset[None])
            point = self._solve(task, noise * level, 1e-3)
            coef, used = point.coef[:, 0], int(np.count_nonzero(point.coef))
            if used + 1 > CROWDED * n:
                break
            eta = self.design.multiply(coef[None], self.session.runner)[0] + point.intercepts
            kept = weights > 0
            rows = y[kept], (eta + offset)[kept], weights[kept]
            last, last_level, level = parameter, level, min(level, self._level(n, used))
            parameter = _rounded(self.options.family.estimate_parameter(*rows, (used + 1) / n))
            if parameter == 0 or (abs(parameter - last) < STEADY * last and level > last_level / 2):
                break
        return parameter

    def _count_rows(self, y: Floats) -> int:
        """Repeated rows count once, as they would if weights stood for them."""
        return len(np.unique((y + 1j * self.fingerprints)[self.options.weights > 0]))

    def _noise_std(self, y: Floats) -> float:
        """A robust standard deviation, which is never 0.

        Rows that tie with the median of y are fitted, but say nothing of the noise.
        """
        weights = self.options.weights
        centre = quantile(y, weights)
        y = y - centre
        rounding = 1e-14 * abs(centre) + 1e-12 * quantile(np.abs(y), weights, 0.8)
        untied = weights * (np.abs(y) > rounding)
        if not untied.any():
            return abs(centre) or 1.0
        whole = robust_std(y, untied)
        most = whole * min(1, untied.sum() / RARE) ** 4
        return min(self._descend(y, untied, whole), float(most))

    def _descend(self, y: Floats, untied: Floats, whole: float) -> float:
        """From the `whole` spread of y down to that of the residuals."""
        weights, n = self.options.weights, self._count_rows(y)
        spread, coef, eta = whole, np.zeros(self.options.n_features), np.zeros(len(y))
        level = self._level(n, 0)
        for _ in range(MOST_ROUNDS):
            tame = np.clip(y, eta - CLIP * spread, eta + CLIP * spread)
            family = self.options.family.with_parameter(HUBER_WIDTH * spread)
            task = Task(family, tame[None], 1.0, 0, coef[:, None])
            coef = self._solve(task, CLIPPED_STD * spread * level, 1e-3 * spread / whole).coef[:, 0]
            used, last_spread, last_level = int(np.count_nonzero(coef)), spread, level
            if used + 1 > CROWDED * n:
                return spread
            eta = self.design.multiply(coef[None], self.session.runner)[0]
            eta += quantile(y - eta, weights)
            # A fit comes nearer to its rows than the truth does, and a robust one more so.
            share = robust_std(y - eta, untied) / whole / (1 - used / n) ** 0.75
            if share < EXACT:
                break
            spread = whole * _rounded(share)
            level = min(level, self._level(n, used))
            if spread > SETTLED * last_spread and level > last_level / 2:
                return float(spread)
        # With no noise, a delta near 0 would let any penalty empty the model.
        has_outliers = weights @ (np.abs(y - eta) > EXACT_SPREAD * whole) > 0
        return whole * (EXACT_SPREAD if has_outliers else 1)

    def _level(self, n: int, used: int) -> float:
        """The correlation that a few useless features reach by chance; more, if many are `used`."""
        if used > n / 10 and self.n_usable < 0.6 * n:  # many matter, and there is room for all
            return float(0.05 / np.sqrt(n))
        false = min(min(n / 20, 20) + used / 2, n / 8, 0.9 * self.n_usable)
        return float(-scipy.special.ndtri(false / self.n_usable / 2) / np.sqrt(n))

    def _solve(self, task: Task, alpha: float, tol: float) -> Point:
        router = self.router.repenalised(self.options.with_factor(self.factor).with_method(tol=tol))
        outcome = router.solve([task], Request(np.array([alpha])), self.session)
        return Point.of(outcome.solutions[0], 0, self.options.n_features)
