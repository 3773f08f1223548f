"""Ill-conditioned problems that are too wide to copy: a QR factorisation of Z's columns.

Z Z' = R' R, so the SVD of R gives U and the singular values without squaring anything.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from riata._design.probing import probe_generator
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.standard import (
    DEPENDENT,
    NOISE,
    Answer,
    StandardForm,
    Targets,
    objective_rounding,
    rank_of,
    squares,
)
from riata._solvers.ridge.symmetric import IllConditioned

MOST_STEPS = 8


class WideDecomposition(Decomposition):
    def __init__(self, form: StandardForm, runner: Runner) -> None:
        self.form, n = form, len(form.roots)
        triangle = np.empty((0, n))
        longest_first = form.live[np.argsort(-form.norms[form.live], kind="stable")]
        for _, block in form.column_blocks(longest_first, least=n):
            stack = np.concatenate([triangle, form.project(block.T * form.roots)])
            triangle = linalg.qr(stack, overwrite_a=True, mode="raw")[1]
        _, sizes, turned = linalg.svd(triangle, full_matrices=False)
        rank = min(rank_of(sizes, form.shape), form.shape[0])
        self.values, self.left = sizes[:rank] ** 2, form.project(turned[:rank]).T
        if rank < form.shape[0] and self._hides_columns(runner):
            raise IllConditioned

    def solve(self, targets: Targets, alphas: Floats, runner: Runner) -> Answer:
        form, t = self.form, targets.t
        u, loss, gap = map(
            np.array, zip(*(self._refine(t, alpha, runner) for alpha in alphas), strict=True)
        )
        rounding = objective_rounding(form.magnitude(u, 2 * targets.null), loss)
        return self.accept(Answer(u, loss, gap, rounding), targets)

    def eigenvalues(self, alpha: float) -> Floats:
        return self.values

    def left_vectors(self, alpha: float) -> Iterator[tuple[slice, Floats]]:
        yield slice(None), self.left.copy()

    def _hides_columns(self, runner: Runner) -> bool:
        """Whether columns too short to show beside the longest reach directions taken as null."""
        form = self.form
        null = probe_generator().standard_normal((1, len(form.roots))) * (form.weights > 0)
        for _ in range(2):  # the second time removes what rounding left
            null = form.project(null - null @ self.left @ self.left.T)
        return bool((np.abs(form.scan(null, runner)) > DEPENDENT * form.norms).any())

    def _refine(self, t: Floats, alpha: float, runner: Runner) -> tuple[Floats, Floats, Floats]:
        """u = Z' U a, corrected until the gap, |U' r - alpha a|^2 / 2, stops falling."""
        form, excess = self.form, t @ self.left
        u, dual = np.zeros((len(t), len(form.scale))), np.zeros_like(excess)
        gap = np.full(len(t), np.inf)
        for _ in range(MOST_STEPS):
            step = excess / (self.values + alpha)
            dual += step
            u += form.scan(step @ self.left.T, runner)
            residual = t - form.multiply(u, runner)
            excess = residual @ self.left - alpha * dual
            last, gap = gap, squares(excess) / 2
            if (gap >= last / 4).all() or (gap <= NOISE**1.5 * squares(t)).all():
                break
        return u, squares(residual) / 2, gap
