"""A quick, robust fit whose residuals tell the size of the noise.

It is a scaled lasso under the Huber loss: each round takes both delta and alpha from the spread of
the last round's residuals. Of the options it heeds only the weights and bounds, so that every
penalty gets the same answer.
"""

from __future__ import annotations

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
STEPS_PER_OCTAVE = 16  # to which a spread is rounded, so that every kind of X gives the same one
CLIPPED_STD = 0.84  # of standard Gaussian noise that is clipped at HUBER_WIDTH
CLIP = 1e3  # spreads: a wilder y pulls no harder, and would only swamp the tolerance
EXACT = 1e-7  # of the spread of y, under which residuals are no noise
EXACT_SPREAD = 0.01  # of that of y, for an exact fit beside outliers
RARE = 0.05  # of the weight: where less differs from a tie, it may all be outliers
CROWDED = 0.7  # features per row, past which residuals say nothing of the noise
MEASURED_SIDE = 256  # of an operator, up to which measuring its columns costs no more than a fit


def split_targets(targets: Targets, options: Options) -> Response:
    """The independent problems in y. The Huber loss's deltas come from a pilot fit if need be."""
    deltas = _huber_deltas(targets, options) if options.family.is_robust else ()
    return targets.split(options, deltas)


def _huber_deltas(targets: Targets, options: Options) -> tuple[float, ...]:
    """One for each independent problem."""
    width, given = targets.width(options), options.huber_delta
    n_parts = len(targets.values) // width
    if given is not None:
        return tuple(vector(given, "huber_delta", n_parts, "independent target").tolist())
    rest = targets.values if targets.offsets is None else targets.values - targets.offsets
    stds = np.reshape(noise_stds(rest, options), (n_parts, width))
    return tuple((HUBER_WIDTH * np.median(stds, axis=1)).tolist())


def noise_stds(targets: Floats, options: Options) -> list[float]:
    """The robust standard deviation of the noise in each of targets x rows. It is never 0."""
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
        pilot = Pilot(options, session)
        return [pilot.noise_std(y) for y in targets]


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

    def noise_std(self, y: Floats) -> float:
        """Rows that tie with the median of y are fitted, but say nothing of the noise."""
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
        weights = self.options.weights
        # Repeated rows count once, as they would if weights stood for them.
        n = len(np.unique((y + 1j * self.fingerprints)[weights > 0]))
        spread, coef, eta = whole, np.zeros(self.options.n_features), np.zeros(len(y))
        level = self._level(n, 0)
        for _ in range(MOST_ROUNDS):
            tame = np.clip(y, eta - CLIP * spread, eta + CLIP * spread)
            coef = self._fit(tame, spread, level, 1e-3 * spread / whole, coef)
            used, last_spread, last_level = int(np.count_nonzero(coef)), spread, level
            if used + 1 > CROWDED * n:
                return spread
            eta = self.design.multiply(coef[None], self.session.runner)[0]
            eta += quantile(y - eta, weights)
            # A fit comes nearer to its rows than the truth does, and a robust one more so.
            share = robust_std(y - eta, untied) / whole / (1 - used / n) ** 0.75
            if share < EXACT:
                break
            spread = whole * 2 ** (round(STEPS_PER_OCTAVE * np.log2(share)) / STEPS_PER_OCTAVE)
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

    def _fit(self, y: Floats, spread: float, level: float, tol: float, start: Floats) -> Floats:
        options = self.options.with_factor(self.factor).with_method(tol=tol)
        family = options.family.with_parameter(HUBER_WIDTH * spread)
        task = Task(family, y[None], 1.0, 0, start[:, None])
        request = Request(np.array([CLIPPED_STD * spread * level]))
        outcome = self.router.repenalised(options).solve([task], request, self.session)
        return Point.of(outcome.solutions[0], 0, len(start)).coef[:, 0]
