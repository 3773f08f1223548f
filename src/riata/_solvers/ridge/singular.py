"""Ill-conditioned problems, from a QR factorisation and an SVD of its triangle: nothing is squared.

Z's rows are factorised where X is tall or small, and its columns where it is too wide to copy.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from riata._design.matrix_free.probing import probe_generator
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.numerics import DEPENDENT, NOISE, rank_of, squares, times
from riata._solvers.ridge.standard import Answer, StandardForm, StandardTargets
from riata._solvers.ridge.symmetric import IllConditioned

NEWTON_STEPS = 3  # the first solves, and the others restore digits that uneven scales cost
MOST_REFINEMENTS = 8
EVEN_SCALES = 1e3  # the ratio of column norms that an ordinary SVD may lose in accuracy


class SingularDecomposition(Decomposition):
    """The rank is judged with columns of one length, so that their units do not matter."""

    name = "svd"

    def __init__(self, form: StandardForm, targets: StandardTargets) -> None:
        self.form, self.targets = form, targets
        self.triangle, *self.reduced = triangulate(form, targets.t)
        norms = form.norms[form.live]
        basis, pivoted, order = linalg.qr(self.triangle / norms, mode="economic", pivoting=True)
        # Columns had length 1 before Q was taken out of them, which may have left only rounding.
        pivots = np.append(np.abs(pivoted.diagonal()), 1)
        rank = min(rank_of(pivots, form.shape) - 1, form.shape[0])
        self.residual_rounding = NOISE / pivots[:rank].min(initial=1)
        kept = pivoted[:rank, np.argsort(order)] * norms
        even = norms.max() <= EVEN_SCALES * norms.min()
        svd = linalg.svd(kept.T, full_matrices=False) if even or rank == 0 else _jacobi_svd(kept.T)
        self.right, self.sizes, self.left = svd[0], svd[1], basis[:, :rank] @ svd[2].T

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        form, sizes, alpha = self.form, self.sizes, alphas[:, None, None]
        t, outside = self.reduced if targets is self.targets else triangulate(form, targets.t)[1:]
        lengths = np.hypot(sizes, np.sqrt(alpha))
        u = np.zeros((len(alphas), len(t), len(self.right)))
        step = t @ self.left * (sizes / lengths)
        for _ in range(NEWTON_STEPS):
            u += times(step / lengths, self.right.T)
            residual = t - times(u, self.triangle.T)
            # H^-1/2 g, where g is the gradient. As for a Gram matrix, the gap is half its square.
            step = sizes / lengths * times(residual, self.left)
            step -= alpha / lengths * times(u, self.right)
        loss = (squares(residual) + outside) / 2
        return form.answer(self.spread(u), loss, squares(step) / 2, targets.null)

    def eigenvalues(self, alpha: float) -> Floats:
        return self.sizes**2

    def left_vectors(self, alpha: float) -> Iterator[tuple[slice, Floats]]:
        return self.form.row_products(self.right / self.sizes)

    def right_vectors(self, alpha: float, runner: Runner) -> Floats:
        return self.spread(self.right.T)


def triangulate(form: StandardForm, t: Floats) -> tuple[Floats, Floats, Floats]:
    """R, and c and d such that |t - Z u|^2 = |c - R u|^2 + d. R does not depend on t.

    Q's columns go first, to take out what the rounding of long sums has left of them in Z.
    """
    k, p = len(form.basis), len(form.basis) + len(form.live)
    triangle, reduced, outside = np.empty((0, p)), np.empty((0, len(t))), np.zeros(len(t))
    for rows, band in form.row_bands():
        stack = np.concatenate([triangle, np.c_[form.basis[:, rows].T, band]])
        size = min(stack.shape)
        factored, blocks, _ = lapack.dgeqrt(min(size, 32), stack, overwrite_a=True)
        turned = np.concatenate([reduced, t[:, rows].T])
        turned = lapack.dgemqrt(factored[:, :size], blocks, turned, trans="T")[0]
        triangle, reduced = np.triu(factored[:size]), turned[:size]
        outside += squares(turned[size:].T)
    return triangle[k:, k:], reduced[k:].T, outside


def _jacobi_svd(tall: Floats) -> tuple[Floats, Floats, Floats]:
    """Slow, but accurate however the rows and columns are scaled (Drmac and Veselic, 2008)."""
    sizes, left, right, work, _, failed = lapack.dgejsv(tall, joba=2, jobr=0, jobp=0)
    if failed:
        raise linalg.LinAlgError("the singular value decomposition of X did not converge")
    return left, sizes * (work[0] / work[1]), right.T


class WideDecomposition(Decomposition):
    """Z Z' = R' R, so the SVD of R gives U and the singular values."""

    name = "svd"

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

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        refined = [self._refine(targets.t, alpha, runner) for alpha in alphas]
        u, loss, gap = map(np.array, zip(*refined, strict=True))
        return self.accept(self.form.answer(u, loss, gap, targets.null), targets)

    def eigenvalues(self, alpha: float) -> Floats:
        return self.values

    def left_vectors(self, alpha: float) -> Iterator[tuple[slice, Floats]]:
        yield slice(None), self.left.copy()

    def _hides_columns(self, runner: Runner) -> bool:
        """Whether a direction taken as null holds columns too short to show beside the longest."""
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
        for _ in range(MOST_REFINEMENTS):
            step = excess / (self.values + alpha)
            dual += step
            u += form.scan(step @ self.left.T, runner)
            residual = t - form.multiply(u, runner)
            excess = residual @ self.left - alpha * dual
            last, gap = gap, squares(excess) / 2
            if (gap >= last / 4).all() or (gap <= NOISE**1.5 * squares(t)).all():
                break
        return u, squares(residual) / 2, gap
