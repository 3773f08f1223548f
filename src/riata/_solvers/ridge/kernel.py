"""Wide problems, from Z Z': u = Z' a, where (Z Z' + alpha I) a = t."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from riata._design.design import slices
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.numerics import NOISE, squares, times
from riata._solvers.ridge.standard import BLOCK_ENTRIES, Answer, StandardForm, StandardTargets
from riata._solvers.ridge.symmetric import Symmetric

LEAST_WIDTH = 1024  # columns in a block, so that its product outweighs adding that to the sum
DENSE_SHARE = 0.05  # of its entries non-zero, past which a column is quicker to multiply in full


def kernel_matrix(form: StandardForm, runner: Runner) -> Floats:
    """X diag(scale^2) X', less any column means: folds that scale alike can share it."""
    design, features = form.design, form.live
    n = design.n_rows
    total = np.zeros((n, n))
    if not design.has_dense_rows:
        is_thin = design.column_sizes()[features] < DENSE_SHARE * n
        is_thin &= form.plain_scale[features] > 0
        thin, features = features[is_thin], features[~is_thin]
        for own in design.column_runs(thin, n * n):
            columns = design.take(thin[own]) @ sparse.diags_array(form.scale[thin[own]])
            total += (columns.tocsr() @ columns.T).toarray()
    blocks = slices(len(features), max(LEAST_WIDTH, BLOCK_ENTRIES // 8 // n))

    def product(some: slice) -> Floats:
        block = form.columns(features[some])
        return block @ block.T

    for wave in slices(len(blocks), runner.n_threads):  # summed in order, whatever the threads
        for part in runner.map(product, blocks[wave]):
            total += part
    return total


class KernelDecomposition(Decomposition):
    """Works in a basis for the rows that have weight, less Q, where Z Z' can have full rank.

    Householder reflections turn Q's columns into the first axes, which are then dropped.
    """

    name = "cholesky"

    def __init__(self, form: StandardForm, kernel: Floats) -> None:
        self.form, self.rows = form, np.flatnonzero(form.weights)
        roots = form.roots[self.rows]
        if len(self.rows) < len(kernel):
            kernel = kernel[np.ix_(self.rows, self.rows)]
        matrix = kernel * roots
        matrix *= roots[:, None]
        largest = matrix.diagonal().max()
        self.n_dropped = len(form.basis)
        if self.n_dropped:
            self.reflectors = lapack.dgeqrf(form.basis[:, self.rows].T)[:2]
            matrix = self._reflect("R", "N", self._reflect("L", "T", matrix.T)).T
        matrix = np.ascontiguousarray(matrix[self.n_dropped :, self.n_dropped :])
        self.system = Symmetric(matrix, np.full(len(matrix), largest))

    def solve(self, targets: StandardTargets, alphas: Floats, runner: Runner) -> Answer:
        form, system = self.form, self.system
        has_all = len(self.rows) == len(form.roots)
        t = targets.t.copy("F") if has_all else targets.t[:, self.rows]
        t = self._reflect("R", "N", t)[:, self.n_dropped :]
        is_stable, dual = system.takes_factors(alphas), system.solve(t, alphas)
        residual, gap = alphas[:, None, None] * dual, np.zeros(dual.shape[:2])
        if not is_stable:
            expected, residual = residual, t - times(dual, system.matrix)
            # At the dual point alpha a, the gap is half the square of this system's own residual.
            gap = squares(residual - expected) / 2
        loss, size = squares(residual) / 2, np.sqrt(2 * targets.null)
        error = NOISE * (size + np.sqrt(squares(dual * system.sizes.sum())))
        vectors = self._in_rows(dual.reshape(loss.size, -1))
        del t, dual, residual  # with many targets, each is as large as their part of y
        if not has_all:
            present, vectors = vectors, np.zeros((loss.size, len(form.roots)))
            vectors[:, self.rows] = present
        u = form.scan_projected(vectors, runner).reshape(*loss.shape, -1)
        return self.accept(Answer(u, loss, gap, error * (error + size)), targets)

    def eigenvalues(self, alpha: float) -> Floats:
        return self.system.spectrum(alpha)[0]

    def left_vectors(self, alpha: float) -> Iterator[tuple[Integers | slice, Floats]]:
        rows = slice(None) if len(self.rows) == len(self.form.roots) else self.rows  # copies less
        yield rows, self._in_rows(self.system.spectrum(alpha)[1].T).T

    def inverse_root(self, alpha: float) -> Floats:
        """W such that alpha W' W = I - hat matrix, with a column for each of `rows`."""
        return self._in_rows(self.system.inverse_root(alpha))

    def _in_rows(self, vectors: Floats) -> Floats:
        padded = np.zeros((len(vectors), len(self.rows)), order="F")
        padded[:, self.n_dropped :] = vectors
        return self._reflect("R", "T", padded)

    def _reflect(self, side: str, transpose: str, matrix: Floats) -> Floats:
        """Multiply by the reflections' product, overwriting `matrix`."""
        if self.n_dropped == 0 or matrix.size == 0:
            return matrix
        (vectors, scales), work = self.reflectors, 64 * max(matrix.shape)
        result = lapack.dormqr(side, transpose, vectors, scales, matrix, work, overwrite_c=True)
        return np.asarray(result[0])
