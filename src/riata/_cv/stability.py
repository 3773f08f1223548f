"""Stability selection (Meinshausen and Bühlmann, 2010), on half-samples that are row weights.

The half-samples come in complementary pairs, for which the bound on false features holds however
few the pairs are (Shah and Samworth, 2013).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from riata._cv.classes import check_folds, strata
from riata._cv.fitting import FoldFitter, Start, last_solution
from riata._cv.folds import deal, from_labels
from riata._design.moments import Moments
from riata._engine.tasks import WAVE, Request, Solutions, Task
from riata._inputs.options import Options
from riata._inputs.response import Response
from riata._inputs.session import Session
from riata._kernels.types import Floats, Integers
from riata._solvers.roles import Roles

THRESHOLD = 0.75  # the frequency that the number of units per half-sample is planned for
ROWS_PER_UNIT = 5  # at least, since what enters as a half-sample nears interpolation is noise
STEP = 0.8  # of one alpha to the one before
STAGE = 3  # alphas, after which the half-samples that have enough units drop out
MOST_ALPHAS = 62  # which end at a millionth of alpha_max
BATCH = 2 * WAVE  # half-samples whose weights are in memory at once


def quota_and_threshold(n_units: int, rows: int, false_positives: float) -> tuple[int, float]:
    """How many units each half-sample may choose, q, and the frequency t that makes one stable.

    Of p units, at most q^2 / ((2 t - 1) p) false ones are expected to be stable.
    """
    planned = np.sqrt((2 * THRESHOLD - 1) * n_units * false_positives)
    quota = max(int(min(planned, n_units / 2, rows / ROWS_PER_UNIT)), 1)
    threshold = (1 + quota**2 / (n_units * false_positives)) / 2
    if threshold > 1:
        raise ValueError(
            f"with {n_units} features or groups to choose from, false_positives must be at least "
            f"{1 / n_units:.3g}, not {false_positives:g}"
        )
    return quota, threshold


def half_samples(
    options: Options, response: Response, groups: Integers | None, rng: np.random.Generator
) -> Iterator[Floats]:
    """Row weights, without end. Each pair splits the rows, or the `groups`, class by class."""
    classes = strata(response)
    while True:
        halves = from_labels(deal(2, options.weights > 0, groups, classes, rng), options.weights)
        try:
            check_folds(halves, response, options, needs_both=False)
        except ValueError:
            raise ValueError(
                "y does not vary in a half-sample: it has too few events, or too few rows or "
                "groups of one class, to be split in two"
            ) from None
        yield from map(halves.weighting, range(2))


def scaled_once(options: Options) -> tuple[Options, Floats]:
    """Options for the half-samples, and the scales by which coefficients are compared.

    For a plain lasso, standardising only sets the penalty factors. Those of all rows serve every
    half-sample, which spares each a pass over X.
    """
    scales = np.ones(options.n_features)
    if not options.standardize:
        return options, scales
    with Session(options) as session:
        moments = Moments(options.data.design, options.weights, options.fit_intercept)
        deviations = moments.arrays(session.runner)[1]
    scales = np.where(deviations > 0, deviations, scales)
    if options.l1_ratio == 1 and options.groups is None:
        options = options.with_factor(scales * Roles.of(options).factor)
        options.standardize = False
    return options, scales


class Resampler(FoldFitter):
    """Follows each half-sample's path until enough units have entered.

    A unit is a feature, or a group of them. One that is unpenalised or excluded is no candidate.
    """

    def __init__(
        self, options: Options, tasks: Sequence[Task], halves: Iterator[Floats], resamples: int
    ) -> None:
        options, self.scales = scaled_once(options)
        # A batch's router asks for each weighting once, and in order.
        super().__init__(options, tasks, lambda _: next(halves), resamples)
        self.resamples, self.roles = resamples, Roles.of(options)

    def frequencies(self, quota: int) -> Floats:
        """Of each feature's unit being among the first `quota` candidates to enter."""
        units, _, is_free, is_candidate = self.roles
        counts, first_stage = np.zeros(units.max() + 1), STAGE
        with self.session:
            largest = self.alone.alpha_max(self.tasks, self.session) or 1.0
            alphas = largest * STEP ** np.arange(1, MOST_ALPHAS + 1)
            for first in range(0, self.resamples, BATCH):
                batch = range(first, min(first + BATCH, self.resamples))
                lengths = []
                for entries in self._follow(batch, quota, alphas, first_stage):
                    chosen = list(entries)[:quota]
                    counts[chosen] += 1
                    lengths.append(1 + entries[chosen[-1]] if chosen else 1)
                # Each stage begins with passes over X, so the first should be enough for most.
                first_stage = sorted(lengths)[len(lengths) * 3 // 4]
                self.session.advance(len(batch) / self.resamples)
        self.check()
        return np.where(is_candidate, counts[units] / self.resamples, is_free)

    def _follow(
        self, batch: range, quota: int, alphas: Floats, first_stage: int
    ) -> list[dict[int, int]]:
        """For each half-sample, its units in order of entry, with their places in `alphas`."""
        entries: dict[int, dict[int, int]] = {k: {} for k in batch}
        members, stage = [*batch], slice(0, first_stage)
        starts: dict[int, list[Start]] = {}
        while members and stage.start < len(alphas):
            request = Request(alphas[stage])
            _, solved = self.solve(batch, members, self.options.l1_ratio, request, starts)
            for k, (solutions,) in solved.items():
                for unit, place in self._by_entry(solutions):
                    entries[k].setdefault(unit, stage.start + place)
            members = [k for k in members if len(entries[k]) < quota]
            starts = {k: [last_solution(solved[k][0])] for k in members}
            stage = slice(stage.stop, stage.stop + max(STAGE, stage.stop // 4))
        return list(entries.values())

    def _by_entry(self, solutions: Solutions) -> Iterator[tuple[int, int]]:
        """Each alpha's candidates with its place. The largest come first, as the first to enter."""
        features = solutions.indices // len(self.tasks[0].target)
        places = solutions.start.searchsorted(np.arange(len(features)), "right") - 1
        order = np.lexsort([-np.abs(solutions.values) * self.scales[features], places])
        order = order[self.roles.is_candidate[features[order]]]
        return zip(self.roles.units[features[order]].tolist(), places[order].tolist(), strict=True)
