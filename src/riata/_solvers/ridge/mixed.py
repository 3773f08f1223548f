"""One fit on a tall dense X, from a Gram matrix that is summed in float32, in half the time.

Its Cholesky factor only preconditions iterative refinement, whose residuals come from the rows in
float64 (Higham, Accuracy and Stability of Numerical Algorithms, chapter 12).
"""

from __future__ import annotations

import numpy as np

from riata._design.centring import centre_gram, centred_targets
from riata._design.products import FLOAT32_ERROR, CrossProducts
from riata._design.statistics import Gram
from riata._inputs.options import Options
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.gram import GramDecomposition
from riata._solvers.ridge.numerics import EPSILON, NOISE, squares
from riata._solvers.ridge.standard import Answer, Scales, StandardForm, StandardTargets
from riata._solvers.ridge.symmetric import IllConditioned

LEAST_FEATURES, LEAST_WORK = 128, 5e7  # p and n p^2, under which refining costs more than it saves
LIKELY_ERROR = 1e-6  # in the scaled Gram matrix, which limits its condition number to 1e5
ACCURACY = 1e-13  # the relative error in the fitted values at which to stop
MOST_PASSES = 5
SQUARES = 1e-20, 1e30  # the mean squares of columns that float32 can sum
LARGEST_MEAN = 0.999  # squared, as a share of the mean square: more would cancel digits


def suits_float32(options: Options) -> bool:
    """Standardising needs the exact diagonal."""
    design, n, p = options.data.design, options.n_rows, options.n_features
    is_large = n >= 2 * p and p >= LEAST_FEATURES and n * p * p >= LEAST_WORK
    is_plain = options.solver == "auto" and not options.standardize and options.factor is None
    return is_large and is_plain and design.has_dense_rows and design.in_memory


class MixedDecomposition(GramDecomposition):
    """For the one target y, at one positive alpha. It is too rough for a spectrum."""

    def __init__(self, options: Options, y: Floats, runner: Runner) -> None:
        weights, centred = options.weights, options.fit_intercept
        source = CrossProducts(options.data.design.by_rows(), weights, centred, in_float32=True)
        rows = np.concatenate([np.ones_like(y), centred_targets(y, weights, centred)[0]])
        (matrix,), (sums,) = source.sums(rows, runner, True)
        means, raw = sums[0] * centred, matrix.diagonal().copy()
        in_range = (raw > SQUARES[0]) & (raw < SQUARES[1]) & (means**2 <= LARGEST_MEAN * raw)
        is_constant = (raw == 0) & ~sums.any(axis=0)
        if is_constant.all() or not (in_range | is_constant).all():
            raise IllConditioned
        centre_gram(matrix, means, sums)
        scales = Scales(means + source.shift, np.sqrt(matrix.diagonal()), None)
        form = StandardForm(options, weights, scales, runner)
        self.lengths = np.sqrt(raw[form.live])  # of the columns as they were summed
        noise = LIKELY_ERROR * np.mean((self.lengths / form.norms[form.live]) ** 2)
        super().__init__(form, Gram(matrix, scales.means, None), noise)
        self.targets = StandardTargets(form, y, sums[1:])

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        form, live, alpha = self.form, self.form.live, alphas[0]
        scores = self._scores(targets, runner)
        u = self.system.solve(scores, alphas)
        explained = last = np.vdot(u, scores)
        for _ in range(MOST_PASSES):
            residual = targets.t - form.multiply(self.spread(u[0]), runner)
            gradient = form.scan(residual, runner)[:, live] - alpha * u
            step = self.system.solve(gradient, alphas)
            gain = np.vdot(gradient, step)  # twice what the step takes off the objective
            loss = (squares(residual) - gain - alpha * np.vecdot(step, 2 * u + step)) / 2
            u += step
            gap = self._gap(step, residual, alpha)
            # The error falls by the same factor in each step, and `gain` is its square before this.
            is_accurate = gain / (last or 1) * gain <= ACCURACY**2 * explained
            if is_accurate and gap <= NOISE * targets.null:
                answer = form.answer(self.spread(u), np.maximum(loss, 0), gap, targets.null)
                return self.accept(answer, targets)
            last = gain
        raise IllConditioned

    def _gap(self, step: Floats, residual: Floats, alpha: float) -> Floats:
        """|gradient|^2 / (2 alpha), with the matrix's error times the last step as gradient."""
        left = FLOAT32_ERROR * (np.abs(step) @ self.lengths) * np.linalg.norm(self.lengths)
        noise = EPSILON * np.linalg.norm(residual) * np.linalg.norm(self.form.term_sizes)
        return np.asarray((left + noise) ** 2 / (2 * alpha))
