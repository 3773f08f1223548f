"""Finds where a default grid must end, when columns in small units still have something to add.

A grid is placed by the columns in the largest units. Once they are fitted, nothing changes until
alpha comes down to the scale of the others. The residuals show whether any of those is waiting.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from riata._engine.tasks import Solutions
from riata._inputs.response import Response
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.choice import Router
from riata._solvers.forms.point import Point

SMALL = 0.25  # of the largest scale, under which a column may have been passed over
MARGIN = 0.02  # of the alpha at which a column starts to count, for it to be nearly unshrunk
FREE = 1e3  # that alpha over the last one, past which it is not the penalty that holds it back
LEAST_GAIN, SURE_GAIN = 1e-4, 0.05  # shares of the loss: never worth more alphas, and always
SATURATED, EXACT = 0.8, 1e-12  # degrees of freedom per row, and loss over the null objective


def beyond_plateau(
    alphas: Floats,
    solved: Sequence[Solutions],
    response: Response,
    router: Router,
    l1_ratio: float,
    runner: Runner,
) -> float | None:
    """The alpha to go on to, or None if the path that ends with `solved` is long enough."""
    options = router.options
    if len(alphas) < 2 or (options.standardize and options.factor is None):
        return None
    columns = Columns(router, l1_ratio, runner)
    if not columns.small.any():
        return None
    entries = []
    for part, solutions in zip(response.parts, solved, strict=True):
        end = Point.of(solutions, len(alphas) - 1, options.n_features)
        is_saturated = end.df >= SATURATED * options.sample.rows * len(part.target)
        if is_saturated or not end.converged or end.loss <= EXACT * end.null_objective:
            continue
        eta = options.data.design.multiply(end.coef.T, runner) + end.intercepts[:, None]
        eta += 0 if part.offset is None else part.offset
        residuals = part.family.residuals(part.target, eta)
        recent = _recent_gain(alphas, solutions.summary("loss"))
        for coef, rest in zip(end.coef.T, residuals, strict=True):
            entries += columns.entries(coef, rest, alphas[-1], recent)
    entries = [each for each in entries if each < FREE * alphas[-1]]
    return MARGIN * min(*entries, alphas[-1]) if entries else None


def _recent_gain(alphas: Floats, losses: Floats) -> float:
    """The share that the last half decade took off the loss. On a plateau, a column offers more."""
    before = losses[:-1][alphas[:-1] >= min(3 * alphas[-1], alphas[0])][-1]
    return float(before / losses[-1] - 1)


class Columns:
    """Their scales, and which of them the penalty treats as small."""

    def __init__(self, router: Router, l1_ratio: float, runner: Runner) -> None:
        options = self.options = router.options
        self.l1_ratio, self.runner = l1_ratio, runner
        lengths = self.scales = router.measurements.deviations(runner)
        if not options.fit_intercept:
            lengths = np.hypot(*router.measurements.moments().arrays(runner))
            self.scales = np.where(self.scales > 0, self.scales, lengths)
        self.factor = np.ones(len(lengths)) if options.factor is None else options.factor
        self.units = self.scales if options.standardize else np.ones(len(lengths))
        live = (self.scales > 0) & (self.factor > 0)
        if options.lower is not None:
            live &= options.lower != options.upper
        prices = np.where(live, self.factor * self.units, np.inf)
        self.small = live & (self.scales / prices < SMALL * (lengths / prices).max())

    def entries(self, coef: Floats, rest: Floats, alpha: float, recent: float) -> list[float]:
        """The alphas at which the small columns that may explain `rest` start to count."""
        n, l1_ratio = self.options.sample.rows, self.l1_ratio
        scales, factor, units = (a[self.small] for a in (self.scales, self.factor, self.units))
        rest = rest - self.options.fit_intercept * (rest @ self.options.weights)
        size = np.sqrt(rest**2 @ self.options.weights) or 1.0
        shares = self._shares(coef, rest / size)
        waiting = _stand_out(shares, n, min(max(recent, LEAST_GAIN), SURE_GAIN))
        # With few columns, it is cheap to try those that no correlation could have brought in.
        if recent < SURE_GAIN and 2 * len(coef) <= n:
            waiting |= size * scales < alpha * l1_ratio * factor * units
        pulls = size * scales * np.sqrt(np.maximum(shares, 1 / n))
        resistance = l1_ratio * units / pulls + (1 - l1_ratio) * (units / scales) ** 2
        return list(1 / (factor * resistance)[waiting])

    def _shares(self, coef: Floats, rest: Floats) -> Floats:
        """Each small column's squared correlation with `rest`, whose mean square is 1."""
        options, design = self.options, self.options.data.design
        weighted, spreads = options.weights * rest, self.scales
        if design.sparse:  # a rare column must not stand out by one large residual
            vectors = np.array([options.weights, weighted, weighted * rest])
            means, gradient, squares = design.sums(vectors, self.runner)
            spreads = np.maximum(spreads, np.sqrt(squares) * (np.abs(means) < spreads))
        else:
            gradient = design.scan(weighted[None], self.runner)[0]
        if options.lower is not None and options.upper is not None:
            gradient[np.where(gradient > 0, coef >= options.upper, coef <= options.lower)] = 0
        return np.asarray((gradient[self.small] / spreads[self.small]) ** 2)


def _stand_out(shares: Floats, n: int, worthwhile: float) -> NDArray[np.bool_]:
    """The columns that explain more than chance would, alone or together, if that is worthwhile."""
    chance = 1.2 / n
    found = n * shares > 2 * np.log(len(shares)) + 4
    if shares.mean() > chance * (1 + 3 / np.sqrt(len(shares))):
        found |= shares >= shares.mean()
    return np.asarray(found & (max(shares.max(), (shares - chance).sum()) >= worthwhile))
