"""An approximate inverse of Z Z' + alpha I, for a wide X in which a few columns outweigh the rest.

In text, the common words make the large eigenvalues, and the rare ones add little but a diagonal.
So with H the heavy columns and D that diagonal, Z Z' + alpha I is near D + H H' on the vectors that
are orthogonal to Q. With W = [H, Q], Woodbury's identity inverts it there:

    D^-1 - D^-1 W (diag(1, 0) + W' D^-1 W)^-1 W' D^-1
"""

from __future__ import annotations

import numpy as np
from scipy import linalg, sparse

from riata._design.design import slices
from riata._inputs.data import read_data
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.ridge.numerics import NOISE, squares
from riata._solvers.ridge.standard import BLOCK_ENTRIES, StandardForm

HEAVY = 2.0  # a column is heavy if its square is over so many times the mean of D
WIDTH = 40  # heavy columns per root of the entries in a row: their product costs about ten steps
MOST_HEAVY = 2048
REUSE = 8.0  # the factor by which D may change before it is worth building another


class Preconditioner:
    def __init__(self, form: StandardForm, alpha: float) -> None:
        self.form, self.alpha = form, alpha
        heavy, self.bulk = _heavy_columns(form, alpha)
        self.design = None
        if len(heavy) == 0:
            self.inverse = 1 / (form.weights * form.shape[0] * self.bulk + alpha)
            return
        self.inverse = 1 / (_light_squares(form, heavy) + alpha + self.bulk / 100)
        rows = form.beside_basis(heavy).tocsr()
        scaled = sparse.diags_array(np.sqrt(self.inverse)) @ rows
        inner = np.zeros((rows.shape[1],) * 2)
        for some in slices(rows.shape[0], max(256, BLOCK_ENTRIES // 4 // len(heavy))):
            band = scaled[some].toarray()
            inner += band.T @ band
        ones = np.arange(len(inner)) < len(heavy)
        np.fill_diagonal(inner, inner.diagonal() * (1 + len(inner) * NOISE) + ones)
        self.factor, self.design = linalg.cho_factor(inner), read_data(rows).design

    def serves(self, alpha: float) -> bool:
        return 1 / REUSE < (alpha + self.bulk) / (self.alpha + self.bulk) < REUSE

    def __call__(self, residual: Floats, runner: Runner) -> Floats:
        result = residual * self.inverse
        if self.design is not None:
            scores = self.design.scan(result, runner)
            mix = linalg.cho_solve(self.factor, scores.T, check_finite=False).T
            result -= self.design.multiply(mix, runner) * self.inverse
        return self.form.project(result)


def _heavy_columns(form: StandardForm, alpha: float) -> tuple[Integers, float]:
    """The columns worth treating exactly, and the mean eigenvalue that the others make."""
    design, sizes, n = form.design, form.norms**2, max(form.shape[0], 1)
    most = min(int(WIDTH * np.sqrt(design.entries / design.n_rows)), MOST_HEAVY, n // 4)
    if not design.in_memory:
        most = 0
    elif design.has_dense_rows:
        most = min(most, BLOCK_ENTRIES // design.n_rows)
    order = np.argpartition(-sizes, most)
    largest, rest = order[:most], sizes[order[most:]].sum()
    is_heavy = sizes[largest] > HEAVY * (rest / n + alpha)
    return np.sort(largest[is_heavy]), float(rest + sizes[largest[~is_heavy]].sum()) / n


def _light_squares(form: StandardForm, heavy: Integers) -> Floats:
    """The square of each row's length, without the heavy columns."""
    design, factors = form.design, form.plain_scale**2
    factors[heavy] = 0
    cross, _, raw = design.transposed().sums([form.means * factors, factors, factors])
    total = np.maximum(raw - 2 * cross + form.means**2 @ factors, 0)
    for _, block in form.column_blocks(np.setdiff1d(form.offset, heavy)):  # which would cancel
        total += squares(block)
    return np.asarray(form.weights * total)
