"""Tall problems, from Z' Z: after one pass over X, rows are seldom read again."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from riata._design.statistics import Gram
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.numerics import EPSILON, NOISE, squares, times
from riata._solvers.ridge.standard import Answer, StandardForm, StandardTargets
from riata._solvers.ridge.symmetric import LARGEST_CONDITION, IllConditioned, Symmetric

REFINEMENTS = 3  # steps of iterative refinement on X, where Z' Z has lost too many digits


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
    name = "cholesky"

    def __init__(self, form: StandardForm, gram: Gram, noise: float = NOISE) -> None:
        """`noise` is the relative error in the Gram matrix."""
        self.form = form
        self.noise, self.sizes = noise, form.norms
        if not form.design.has_dense_rows:
            # Sparse sums run in order, and where values repeat, their roundings do not cancel.
            self.noise += EPSILON * form.design.column_sizes()[form.live].max(initial=0) / 4
            self.sizes = form.term_sizes
        sizes = form.norms[form.live] ** 2 * max(1, 10 * self.noise * LARGEST_CONDITION)
        self.system = Symmetric(scaled_gram(form, gram), sizes)

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        scores = self._scores(targets, runner)
        is_stable, u = self.system.takes_factors(alphas), self.system.solve(scores, alphas)
        if is_stable:
            unexplained, gap = alphas[:, None, None] * u, np.zeros(u.shape[:2])
        else:
            unexplained = scores - times(u, self.system.matrix)  # Z' r
            gap = self._newton(u, unexplained, alphas)[1]
        explained = np.vecdot(u, scores) + np.vecdot(u, unexplained)
        loss, u = np.maximum(targets.squares - explained, 0) / 2, self.spread(u)
        rounding = self.noise * (np.sqrt(2 * targets.null) + np.abs(u) @ self.sizes) ** 2
        with suppress(IllConditioned):
            return self.accept(Answer(u, loss, gap, rounding), targets)
        return self.accept(self._refined(u, targets, alphas, runner), targets)

    def _newton(self, u: Floats, unexplained: Floats, alphas: Floats) -> tuple[Floats, Floats]:
        """The step, and the gap at the residual that it would leave, which is g' H^-1 g / 2."""
        gradient = unexplained - alphas[:, None, None] * u
        step = self.system.solve(gradient, alphas)
        return step, np.abs(np.vecdot(gradient, step)) / 2

    def _refined(
        self, u: Floats, targets: StandardTargets, alphas: Floats, runner: Runner
    ) -> Answer:
        """Iterative refinement: residuals from X's rows lose half as many digits as Z' Z does."""
        form, loss, unexplained = self.form, np.empty(u.shape[:2]), np.empty_like(u)
        step = np.zeros(1)
        for _ in range(REFINEMENTS):
            u[..., form.live] += step
            for k, at_alpha in enumerate(u):
                residual = targets.t - form.multiply(at_alpha, runner)
                loss[k], unexplained[k] = squares(residual) / 2, form.scan(residual, runner)
            step, gap = self._newton(u[..., form.live], unexplained[..., form.live], alphas)
        return form.answer(u, loss, 2 * gap, targets.null)  # doubled, since H is itself inexact

    def eigenvalues(self, alpha: float) -> Floats:
        return self.system.spectrum(alpha)[0]

    def left_vectors(self, alpha: float) -> Iterator[tuple[slice, Floats]]:
        values, vectors = self.system.spectrum(alpha)
        return self.form.row_products(vectors / np.sqrt(values))

    def right_vectors(self, alpha: float, runner: Runner) -> Floats:
        return self.spread(self.system.spectrum(alpha)[1].T)

    def components(self, targets: StandardTargets, alpha: float, runner: Runner) -> Floats:
        values, vectors = self.system.spectrum(alpha)
        return self._scores(targets, runner) @ vectors / np.sqrt(values)

    def leverage_error(self, alpha: float) -> float:
        values = self.eigenvalues(alpha)
        return NOISE * float(values[0] / (values[-1] + alpha)) if len(values) else 0.0

    def _scores(self, targets: StandardTargets, runner: Runner) -> Floats:
        """Z' t."""
        form = self.form
        if len(form.free):
            return form.scan(targets.t, runner)[:, form.live]
        if targets.scores is None:
            scores = targets.scan(runner)
            return scores if len(form.live) == len(form.scale) else scores[:, form.live]
        return (targets.scores * form.scale).take(form.live, axis=1)
