"""A fold's held-out squared error from the Gram matrix, with no look at its rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riata._cv.predictor import Predictor
from riata._design.statistics import Gram, Target
from riata._engine.tasks import Solutions
from riata._kernels.types import Floats

LEAST_SHARE = 1e-6  # of the terms that it is the difference of, for an error to keep nine digits


class GramErrors:
    """The error on all rows is a quadratic in w. Less the training rows' part, it is the rest's."""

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
