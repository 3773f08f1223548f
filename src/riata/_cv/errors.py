"""Measures a batch of fitted folds, each by the cheapest means that is accurate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riata._cv.classes import unseen_odds
from riata._cv.folds import Folds
from riata._cv.predictor import Predictor
from riata._design.statistics import Gram, Target
from riata._engine.tasks import Solutions, Task
from riata._inputs.options import Options
from riata._inputs.response import Response
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._results.fits import Fit
from riata._results.scoring import Scorer
from riata._solvers.choice import Router
from riata._solvers.outliers import tamed_residuals

LEAST_SHARE = 1e-6  # of the terms that it is the difference of, for an error to keep nine digits


class Errors:
    """`solved` has each fold's solutions, one for each of `tasks`. All rows are fold -1."""

    def __init__(
        self,
        solved: dict[int, list[Solutions]],
        tasks: Sequence[Task],
        folds: Folds,
        scorer: Scorer,
        router: Router,
        runner: Runner,
    ) -> None:
        self.solved, self.tasks, self.folds, self.scorer = solved, tasks, folds, scorer
        self.options, self.runner = router.options, runner
        every = [each for targets in solved.values() for each in targets]
        self.predictor, self.shortcut = Predictor(self.options.data, every), None
        plain = scorer.kind == "deviance" and scorer.family.is_quadratic
        # Below about half as many rows as features, the rows are quicker than the Gram matrix.
        if plain and router.measurements.has_gram and 2 * folds.size >= len(self.predictor.used):
            statistics = router.measurements.statistics.of(tasks, runner)
            self.shortcut = GramErrors(statistics, self.predictor)

    def of_all(self) -> Floats:
        """The held-out errors and the training errors, each alphas x folds."""
        # The user's own function need not be safe in threads.
        runner = Runner() if self.scorer.kind == "function" else self.runner
        pairs = runner.map(lambda k: (self.held_out(k), self.training(k)), list(self.solved))
        return np.transpose(pairs, (1, 2, 0))

    def held_out(self, k: int) -> Floats:
        if self.shortcut is not None and k not in self.folds.listed:
            errors = self.shortcut.held_out(self.solved[k], self.folds.shares[k])
            if errors is not None:
                return errors
        if self.scorer.family.compares_rows and self.scorer.kind == "deviance":
            return self._added_deviance(k)
        rows, unseen = self.folds.held_out(k), None
        if self.scorer.family.is_multiclass and self.options.fit_intercept:
            unseen = unseen_odds(self.tasks[0].target, self.folds.weighting(k))
        return self._on_rows(k, rows, self.options.weights[rows], unseen)

    def training(self, k: int) -> Floats:
        if self.scorer.kind == "deviance":
            losses = np.add.reduce([each.summary("loss") for each in self.solved[k]])
            return np.asarray(2 * losses / self.scorer.n_targets)
        weights = self.options.weights if k < 0 else self.folds.weighting(k)
        rows = np.flatnonzero(weights)
        return self._on_rows(k, rows, weights[rows])

    def linear(self) -> Floats:
        """The linear predictors of each fold's held-out rows in turn: rows x alphas x outputs."""
        etas = []
        for k, targets in self.solved.items():
            eta = np.concatenate([*self.predictor.linear(targets, self.folds.held_out(k))], axis=1)
            if self.scorer.family.is_multiclass:  # whose intercepts sum to zero in a `Fit`
                eta -= targets[0].intercepts.reshape(eta.shape[1:]).mean(axis=1, keepdims=True)
            etas.append(eta)
        return np.concatenate(etas)

    def _added_deviance(self, k: int) -> Floats:
        """What the held-out rows add to the training rows' (Verweij and van Houwelingen, 1993)."""
        weights, share = self.folds.training_weights(k), self.folds.shares[k]
        training, held_out = weights.sum(), self.folds.held_out(k)
        np.add.at(weights, held_out, self.options.weights[held_out])
        rows = np.flatnonzero(weights)
        whole = (training + share) * self._on_rows(k, rows, weights[rows])
        return np.asarray((whole - training * self.training(k)) / share)

    def _on_rows(
        self, k: int, rows: Integers, weights: Floats, unseen: Floats | None = None
    ) -> Floats:
        etas = self.predictor.linear(self.solved[k], rows)
        return np.concatenate([self.scorer.errors(eta, rows, weights, unseen) for eta in etas])


class GramErrors:
    """A fold's held-out squared error from the Gram matrix, with no look at its rows.

    It is the error on all rows, which is a quadratic in w, less the training rows' part.
    """

    def __init__(self, pairs: Sequence[tuple[Gram, Target]], predictor: Predictor) -> None:
        """`pairs` are the statistics of all rows, for each independent target."""
        gram, used = pairs[0][0], predictor.used
        self.predictor, self.targets = predictor, [target for _, target in pairs]
        self.matrix = gram.matrix if len(used) == len(gram.means) else gram.matrix[used][:, used]
        self.means, self.squares = gram.means[used], self.matrix.diagonal()
        self.uncentred = None if gram.uncentred is None else gram.uncentred[used]

    def held_out(self, solved: Sequence[Solutions], share: float) -> Floats | None:
        """The errors of a fold that holds out this `share`, or None if rounding spoils them."""
        total = np.zeros(len(solved[0].summaries))
        for target, solutions in zip(self.targets, solved, strict=True):
            error, magnitude = self._on_all_rows(target, solutions)
            error -= (1 - share) * 2 * solutions.summary("loss")
            if not (error > LEAST_SHARE * magnitude).all():
                return None
            total += error
        return total / (share * len(solved) * self.predictor.outputs)

    def _on_all_rows(self, target: Target, solutions: Solutions) -> tuple[Floats, Floats]:
        # With X and y centred: y'y - 2 w'X'y + w'X'X w + (the mean residual)^2.
        coefs, intercepts = self.predictor.coefficients([solutions], 0, len(solutions.summaries))
        w = coefs.reshape(len(coefs), intercepts.size)
        image = (self.matrix @ w).reshape(coefs.shape)
        image -= 2 * target.scores[self.predictor.used, None]
        error = np.einsum("jak,jak->ak", coefs, image)
        error += (intercepts - target.means + (self.means @ w).reshape(error.shape)) ** 2
        if self.uncentred is not None:
            error -= (self.uncentred @ w).reshape(error.shape) ** 2
        magnitude = (self.squares @ (w * w)).reshape(error.shape)
        return error.sum(axis=1) + target.square, magnitude.sum(axis=1) + target.square


def outlier_errors(
    fit: Fit, response: Response, options: Options, folds: Folds, scorer: Scorer
) -> Floats:
    """The part of each fold's error that is there only because outliers lie so far out."""
    rows, weights = folds.rows, options.weights[folds.rows]
    offset = 0 if scorer.offset is None else scorer.offset[rows]
    whole, tame = (
        scorer.singly(
            scorer.target[rows] - offset - np.concatenate(each).T[rows, None], rows, weights
        )
        for each in tamed_residuals(fit, response, options)
    )
    return np.add.reduceat(weights * (whole - tame)[:, 0], folds.bounds[:-1]) / folds.shares
