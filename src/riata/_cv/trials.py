"""Fits the folds and all rows together, and measures each fold's errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riata._cv import one_out
from riata._cv.errors import Errors
from riata._cv.fitting import BATCH, FoldFitter, Start, last_solution
from riata._cv.folds import Folds
from riata._cv.turning import FIRST_STAGE, has_turned, repays_stages, stage_length
from riata._engine.tasks import Grid, Request, Solutions, Task
from riata._inputs.options import Options
from riata._inputs.response import Response
from riata._kernels.types import Floats
from riata._results.scoring import Scorer
from riata._results.validation import weighted_mean
from riata._solvers.plateau import beyond_plateau

# A curve is flat when a tenfold smaller alpha gains less than these shares of the error that is
# left, and of the error at the largest alpha. The second ends the descent on noiseless data.
FLAT, NEGLIGIBLE = 1e-4, 1e-9
DEEPEST = 1e-12  # the least alpha over the largest


class Curve(NamedTuple):
    """What is kept of the fits at a run of alphas."""

    alphas: Floats
    whole: list[Solutions]  # on all rows, for each independent target
    held_out: Floats  # scorers x alphas x folds
    training: Floats  # the same, or with one column that stands for all folds
    ends: dict[int, list[Start]]  # each fold's last solutions; fold -1 is all rows
    kept: list[Floats]  # for each run of alphas, the `Errors.linear` of all folds, if wanted

    def followed_by(self, other: Curve) -> Curve:
        return Curve(
            np.concatenate([self.alphas, other.alphas]),
            [a.followed_by(b) for a, b in zip(self.whole, other.whole, strict=True)],
            np.concatenate([self.held_out, other.held_out], axis=1),
            np.concatenate([self.training, other.training], axis=1),
            other.ends,
            self.kept + other.kept,
        )

    def of_target(self, k: int) -> Curve:
        """The part for one target, where each has a scorer of its own."""
        own = slice(k, k + 1)
        kept = [run[..., own] for run in self.kept]
        return Curve(self.alphas, self.whole[own], self.held_out[own], self.training[own], {}, kept)


class Trials(FoldFitter):
    """Fits the folds in batches, and keeps only their errors and their last solutions.

    `scorers` are one for all targets together, or one for each. `keep` adds the predictions.
    """

    def __init__(
        self,
        options: Options,
        tasks: Sequence[Task],
        folds: Folds,
        scorers: list[Scorer],
        keep: bool,
    ) -> None:
        super().__init__(options, tasks, folds.weighting, len(folds) + 1)
        self.folds, self.scorers, self.keep = folds, scorers, keep
        self.weights = folds.shares / folds.shares.sum()  # of the folds, in the mean error

    def follow(
        self, response: Response, ratio: float, request: Request, may_stop: bool, part: float
    ) -> Curve:
        """One ratio's curve, in `part` of the progress bar.

        A grid with no `eps` is extended while its error falls, and `may_stop` once that has turned.
        """
        may_extend = isinstance(request.alphas, Grid) and request.alphas.eps is None
        spare = part / 8 if may_extend else 0
        if may_extend and may_stop and self._suits_stages(ratio):
            curve, may_extend = self._in_stages(response, ratio, request, part - spare)
        else:
            curve = self.run(ratio, request, part - spare)
        if curve is None:
            limit = request.max_features
            raise ValueError(f"even the largest alpha gives more than max_features={limit}")
        size, least = len(curve.alphas), DEEPEST * curve.alphas[0]
        while may_extend and len(curve.alphas) > 1:
            alphas, step = curve.alphas, curve.alphas[-1] / curve.alphas[-2]
            count = self._wanted(curve, step, len(alphas) - size)
            if not count or alphas[-1] <= least:
                end = self._beyond_plateau(curve, response, ratio)
                if end is None:
                    break
                count = int(np.ceil(np.log(end / alphas[-1]) / np.log(step)))
                size, least = len(alphas) + count, min(least, DEEPEST * end)
            spare /= 2
            further = alphas[-1] * step ** np.arange(1, count + 1)
            more = self.run(ratio, request._replace(alphas=further), spare, curve)
            may_extend = more is not None and len(more.alphas) == count
            curve = curve if more is None else curve.followed_by(more)
        self.session.begin(spare)
        self.session.report(1.0)
        return curve

    def _wanted(self, curve: Curve, step: float, added: int) -> int:
        """How many more alphas any scorer wants."""
        if len(self.scorers) > 1 and not self.options.bounded:
            # A target in small units has a flat error until alpha comes down to its scale.
            for task, solutions in zip(self.tasks, curve.whole, strict=True):
                is_empty = solutions.start[-1] == solutions.start[-2]
                if is_empty and np.ptp(task.target[:, self.options.weights > 0]) > 0:
                    return _decade(step)
        means = (weighted_mean(each, self.weights) for each in curve.held_out)
        return max(_further(step, each, added, self.options.family.is_robust) for each in means)

    def _suits_stages(self, ratio: float) -> bool:
        """Ridge's alphas share their work, and a second batch of folds would be measured anew."""
        is_plain = ratio > 0 and self.form is None and len(self.folds) <= BATCH
        return is_plain and repays_stages(self.options)

    def _in_stages(
        self, response: Response, ratio: float, request: Request, part: float
    ) -> tuple[Curve | None, bool]:
        """The curve until its error has turned, and whether it reached the end of the grid."""
        grid = request.alphas
        assert isinstance(grid, Grid)
        router = self.router(range(len(self.folds)))
        passes = router.passes
        first = Grid(FIRST_STAGE, grid.depth ** ((FIRST_STAGE - 1) / (grid.size - 1)), grid.depth)
        curve = self.run(ratio, request._replace(alphas=first), part * FIRST_STAGE / grid.size)
        if curve is None:
            return None, False
        alphas, end = grid(curve.alphas[0]), FIRST_STAGE
        curve = curve._replace(alphas=alphas[: len(curve.alphas)])  # the same, but for rounding
        while len(curve.alphas) == end < grid.size:  # `max_features` may cut a stage short
            is_rising = has_turned(curve.held_out[0], self.weights)
            if is_rising and self._beyond_plateau(curve, response, ratio) is None:
                break
            errors = weighted_mean(curve.held_out[0], self.weights)
            n_used = min(len(indices) for indices, _ in curve.ends[-1]) // len(self.tasks[0].target)
            count = stage_length(self.options, errors, n_used, grid.size - end)
            if router.passes < np.inf:  # the stages are one path, and repay a Gram matrix as one
                router.passes = passes
            stage = request._replace(alphas=alphas[end : end + count])
            more = self.run(ratio, stage, part * count / grid.size, curve)
            curve, end = curve if more is None else curve.followed_by(more), end + count
        self.session.begin(part * (1 - end / grid.size))
        return curve, len(curve.alphas) == grid.size

    def _beyond_plateau(self, curve: Curve, response: Response, ratio: float) -> float | None:
        runner = self.session.runner
        return beyond_plateau(curve.alphas, curve.whole, response, self.latest, ratio, runner)

    def run(
        self, l1_ratio: float, request: Request, part: float, before: Curve | None = None
    ) -> Curve | None:
        """The curve at the requested alphas, or None if `max_features` allows none of them."""
        if l1_ratio == 0 and one_out.has_closed_form(self.folds, self.alone):
            return self._without_refits(request, part)
        starts = {} if before is None else before.ends
        whole: list[Solutions] = []
        ends: dict[int, list[Start]] = {}
        errors, kept, n_folds = [], [], len(self.folds)
        for first in range(0, n_folds, BATCH):
            batch = range(first, min(first + BATCH, n_folds))
            members = [*batch] if first else [-1, *batch]
            self.session.begin(part * len(members) / (n_folds + 1))
            alphas, solved = self.solve(batch, members, l1_ratio, request, starts)
            if len(alphas) == 0:
                return None
            ends |= {k: [last_solution(each) for each in solved[k]] for k in members}
            if not first:
                whole, request = solved.pop(-1), Request(alphas)
            measures = self._errors(solved, batch)
            errors.append(np.stack([each.of_all() for each in measures], axis=1))
            if self.keep:
                kept.append(np.concatenate([each.linear() for each in measures], axis=2))
        held_out, training = np.concatenate(errors, axis=3)
        return Curve(alphas, whole, held_out, training, ends, kept and [np.concatenate(kept)])

    def _without_refits(self, request: Request, part: float) -> Curve | None:
        """Ridge's leave-one-out. The fit on all rows stands for each fold's training error."""
        self.session.begin(part)
        alphas, solved = self.solve(range(0), [-1], 0.0, request, {})
        if len(alphas) == 0:
            return None
        rows = self.folds.rows
        eta = one_out.residuals(self.alone, self.tasks, alphas, rows, self.session)
        np.subtract(np.vstack([task.target for task in self.tasks]).T[rows, None], eta, out=eta)
        kept = [eta.copy()] if self.keep else []
        pairs = zip(self.scorers, np.split(eta, len(self.scorers), axis=2), strict=True)
        held_out = [scorer.singly(own, rows, self.options.weights[rows]).T for scorer, own in pairs]
        training = [each.training(-1)[:, None] for each in self._errors(solved, range(0))]
        return Curve(alphas, solved[-1], np.array(held_out), np.array(training), {}, kept)

    def _errors(self, solved: dict[int, list[Solutions]], batch: range) -> list[Errors]:
        """One for each scorer, with its share of the targets."""
        router, runner, errors = self.router(batch), self.session.runner, []
        for t, scorer in enumerate(self.scorers):
            own = slice(t, t + len(scorer.parts))
            part = {k: targets[own] for k, targets in solved.items()}
            errors.append(Errors(part, self.tasks[own], self.folds, scorer, router, runner))
        return errors


def _decade(step: float) -> int:
    """The number of alphas, each `step` times the last, that span a factor of ten."""
    return int(max(1, round(-1 / np.log10(step))))


def _further(step: float, errors: Floats, added: int, has_outliers: bool) -> int:
    """How many more alphas to try, each `step` times the last, while the error is still falling.

    These are the costliest alphas, and the least error is often near. So the first step is a
    quarter of a decade, and the later ones double what has been `added`, up to a decade.
    """
    if errors.argmin() < len(errors) - 1:
        return 0
    decade = _decade(step)
    first, last = np.abs(errors[[0, -1]])
    if has_outliers:  # they add any amount to every error, so only what was gained gives a scale
        first, last = first - last, min(last, first - last)
    if errors[-1 - decade :].max() - errors[-1] < FLAT * last + NEGLIGIBLE * first:
        return 0
    return int(min(max(added, 1 + decade // 4), decade))
