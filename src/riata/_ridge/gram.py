"""Tall problems, from Z' Z: after one pass over X, no row is read again."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from riata._core.runner import Runner
from riata._ridge.decomposition import Decomposition
from riata._ridge.standard import NOISE, Answer, StandardForm, Targets, squares
from riata._ridge.symmetric import Symmetric, times
from riata._routes.statistics import Gram
from riata._types import Floats


def scaled_gram(form: StandardForm, gram: Gram) -> Floats:
    """Z' Z, for the live features."""
    live, matrix = form.live, gram.matrix
    if gram.uncentred is not None:
        matrix = matrix.toarray() - np.outer(gram.uncentred, gram.uncentred)
    if (form.scale != 1).any():
        matrix = matrix[np.ix_(live, live)] * form.scale[live] * form.scale[live, None]
        matrix -= form.overlap[:, live].T @ form.overlap[:, live]
    return np.asarray(matrix)


class GramDecomposition(Decomposition):
    def __init__(self, form: StandardForm, gram: Gram) -> None:
        self.form = form
        self.system = Symmetric(scaled_gram(form, gram), form.norms[form.live] ** 2)

    def solve(self, targets: Targets, alphas: Floats, runner: Runner) -> Answer:
        form, system = self.form, self.system
        scores = self._scores(targets, runner)
        u = system.solve(scores, alphas)
        pull = scores - times(u, system.matrix)  # Z' r
        loss = (squares(targets.t) - np.vecdot(u, scores + pull)) / 2
        # The dual point is the residual after one more Newton step, so the gap is g' H^-1 g / 2.
        gradient = pull - alphas[:, None, None] * u
        gap = np.abs(np.vecdot(gradient, system.solve(gradient, alphas))) / 2
        u = self.spread(u)
        rounding = NOISE * form.magnitude(u, 2 * targets.null) ** 2
        return self.accept(Answer(u, np.maximum(loss, 0), gap, rounding), targets)

    def eigenvalues(self, alpha: float) -> Floats:
        return self.system.spectrum(alpha)[0]

    def left_vectors(self, alpha: float) -> Iterator[tuple[slice, Floats]]:
        values, vectors = self.system.spectrum(alpha)
        return self.form.row_products(vectors / np.sqrt(values))

    def right_vectors(self, alpha: float, runner: Runner) -> Floats:
        return self.spread(self.system.spectrum(alpha)[1].T)

    def components(self, targets: Targets, alpha: float, runner: Runner) -> Floats:
        values, vectors = self.system.spectrum(alpha)
        return self._scores(targets, runner) @ vectors / np.sqrt(values)

    def leverage_error(self, alpha: float) -> float:
        values = self.eigenvalues(alpha)
        return NOISE * float(values[0] / (values[-1] + alpha)) if len(values) else 0.0

    def _scores(self, targets: Targets, runner: Runner) -> Floats:
        """Z' t."""
        form = self.form
        if targets.scores is None or len(form.free):
            return form.scan(targets.t, runner)[:, form.live]
        return (targets.scores * form.scale).take(form.live, axis=1)
