"""The standard form of a ridge problem: minimise |t - Z u|^2 / 2 + alpha |u|^2 / 2.

    Z = (I - Q Q') sqrt(S) (X - means) diag(scale),    t = (I - Q Q') sqrt(S) y,    w = scale u

S holds the row weights. Q is an orthonormal basis for what is not penalised: the intercept and the
features whose penalty factor is 0. Z is never formed. Vectors are the rows of 2-D arrays.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from riata._design.centring import centred_targets, target_sums, weighted_targets
from riata._design.design import slices
from riata._design.moments import LARGE_MEAN, Moments
from riata._design.statistics import Statistics, statistics_of
from riata._engine.tasks import WAVE
from riata._inputs.arrays import filled
from riata._inputs.options import Options
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.ridge.numerics import HARMLESS, objective_rounding, rank_of, squares

# An alpha is *faint* below this share of a typical column's square. As far as conjugate gradients
# can tell, the problem is then unpenalised, and may be singular.
FAINT = 1e-9
BLOCK_ENTRIES = 2**21  # in a dense copy of some rows or columns
# Standard deviations, past which a mean would cost a product with X in place over two digits. Such
# an *offset* column is copied and centred for each product.
OFFSET_MEAN = 100


class Scales(NamedTuple):
    """The mean and the size of each column of X, under one weighting."""

    means: Floats  # zeros without an intercept
    norms: Floats  # root mean squares about `means`
    deviations: Floats | None  # for standardising

    @classmethod
    def measure(cls, options: Options, weights: Floats, runner: Runner) -> Scales:
        centred = options.fit_intercept
        means, deviations = Moments(options.data.design, weights, centred).arrays(runner)
        norms = deviations if centred else np.hypot(means, deviations)
        return cls(means * centred, norms, deviations if options.standardize else None)


class Answer(NamedTuple):
    """Solutions in standard form. The first two axes are alphas x targets."""

    u: Floats
    loss: Floats
    gap: Floats  # without `rounding`
    rounding: Floats  # what float64 leaves unknown about the objective
    n_iter: Any = 1
    settled: Any = True


class StandardForm:
    """Z for one weighting. A feature that is excluded, unpenalised or constant has a scale of 0."""

    def __init__(self, options: Options, weights: Floats, scales: Scales, runner: Runner) -> None:
        self.options, self.design, self.weights = options, options.data.design, weights
        self.roots, self.means = np.sqrt(weights), scales.means
        usable = scales.norms > 0
        if options.lower is not None:
            usable &= options.lower != options.upper
        units = filled(len(usable), 1) if options.factor is None else np.sqrt(options.factor)
        if scales.deviations is not None:
            units *= np.where(scales.deviations > 0, scales.deviations, 1)
        is_live = usable & (units > 0)
        (self.live,), (self.free,) = is_live.nonzero(), (usable & ~is_live).nonzero()
        self.scale = np.divide(1, units, out=np.zeros(len(units)), where=is_live)
        self.norms = scales.norms * self.scale  # no less than those of Z's columns
        is_offset = np.abs(self.means) > OFFSET_MEAN * scales.norms
        (self.offset,) = (is_offset & is_live).nonzero()
        self.plain_scale = np.where(is_offset, 0, self.scale)
        self.is_unscaled = bool((self.plain_scale == 1).all())  # which saves passes over results
        self.free_norms = scales.norms[self.free]
        constant = self.roots[None] if options.fit_intercept else np.empty((0, len(weights)))
        self.free_basis, self.free_inverse = self._free_part(constant)
        self.basis = np.concatenate([constant, self.free_basis])  # Q'
        self.overlap = self.scan_projected(
            self.free_basis, runner
        )  # what Q's free part takes out of Z

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The dimensions that Z's columns and rows have room in."""
        return int(np.count_nonzero(self.weights)) - len(self.basis), len(self.live)

    @cached_property
    def term_sizes(self) -> Floats:
        """The lengths of the columns as products read them, most of which are not yet centred."""
        return np.hypot(self.norms, self.means * self.plain_scale)

    @cached_property
    def typical(self) -> float:
        """The median square of a live column."""
        sample = self.live[:: 1 + len(self.live) // 1024]
        return float(np.median(self.norms[sample] ** 2)) if len(sample) else 1.0

    @cached_property
    def reads_targets_in_place(self) -> bool:
        """Whether Z' t follows from X' y, with one weight for all rows and no digits lost."""
        is_centred = (np.abs(self.means) * self.scale <= LARGE_MEAN * self.norms).all()
        is_even = (self.roots == self.roots[0]).all()
        return bool(is_centred and is_even and len(self.free) == 0 and self.design.has_dense_rows)

    def is_faint(self, alpha: float) -> bool:
        return alpha < FAINT * self.typical

    def statistics(self) -> Statistics:
        """The source of a Gram matrix for this weighting alone."""
        return statistics_of(self.design, [self.weights], self.options.fit_intercept)

    def project(self, vectors: Floats) -> Floats:
        """Apply I - Q Q', in place."""
        vectors -= np.dot(vectors @ self.basis.T, self.basis)
        return vectors

    def multiply(self, u: Floats, runner: Runner) -> Floats:
        """Z u."""
        fitted: Floats = self.design.multiply(u * self.plain_scale, runner)
        for features, block in self.column_blocks(self.offset):
            fitted += u[:, features] @ block.T
        fitted *= self.roots
        return self.project(fitted)

    def scan(self, vectors: Floats, runner: Runner) -> Floats:
        """Z' v."""
        return self.scan_projected(self.project(vectors.copy()), runner)

    def magnitude(self, u: Floats, target_squares: Floats | float) -> Floats:
        """The size of the terms that are summed in t - Z u, which sets its rounding error."""
        return np.asarray(np.sqrt(target_squares) + np.abs(u) @ self.norms)

    def answer(self, u: Floats, loss: Floats, gap: Floats, null: Floats | float) -> Answer:
        """With the rounding error of a loss that was computed from t - Z u."""
        return Answer(u, loss, gap, objective_rounding(self.magnitude(u, 2 * null), loss))

    def coefficients(self, u: Floats, targets: StandardTargets) -> Floats:
        """w, in the place of u."""
        if len(self.free) == 0:
            return u if self.is_unscaled else np.multiply(u, self.scale, out=u)
        free = (targets.centred @ self.free_basis.T - u @ self.overlap.T) @ self.free_inverse
        u *= self.scale
        u[..., self.free] = free
        return u

    def columns(self, features: Integers) -> Floats:
        """A copy of these columns of (X - means) diag(scale)."""
        block = self.design.dense_columns(features, self.means[features])
        if (self.scale[features] != 1).any():
            block *= self.scale[features]
        return block

    def column_blocks(
        self, features: Integers, least: int = 1
    ) -> Iterator[tuple[Integers, Floats]]:
        """Pairs of some of the features and their `columns`, at least `least` at a time."""
        for some in slices(len(features), max(least, BLOCK_ENTRIES // len(self.roots))):
            yield features[some], self.columns(features[some])

    def sparse_columns(self, features: Integers) -> Any:
        """A CSC copy of these columns of Z, but for multiples of Q's columns."""
        means, scale = self.means[features], self.scale[features]
        is_large = np.abs(means) * scale > LARGE_MEAN * self.norms[features]
        block = sparse.csc_array(self.design.take(features, means * is_large))
        block.data *= np.repeat(scale, np.diff(block.indptr))
        block.data *= self.roots[block.indices]
        return block

    def beside_basis(self, features: Integers) -> Any:
        """The `sparse_columns`, with Q's columns after them."""
        return sparse.hstack([self.sparse_columns(features), sparse.csc_array(self.basis.T)])

    def row_products(self, matrix: Floats) -> Iterator[tuple[slice, Floats]]:
        """Z's live columns times `matrix`, a few rows at a time."""
        if self.design.has_dense_rows or not self.design.in_memory:
            yield from ((rows, band @ matrix) for rows, band in self.row_bands())
            return
        columns = self.beside_basis(self.live)
        along_basis = (self.basis @ columns)[:, : len(self.live)] @ matrix
        matrix, columns = np.ascontiguousarray(np.r_[matrix, -along_basis]), columns.tocsr()
        for rows in slices(len(self.roots), 1 + BLOCK_ENTRIES // 8 // len(matrix)):
            yield rows, columns[rows] @ matrix

    def row_bands(self) -> Iterator[tuple[slice, Floats]]:
        """Copies of Z's live columns, a few rows at a time."""
        live, shift = self.live, self.means[self.live]
        height = max(len(live), BLOCK_ENTRIES // 8 // max(len(live), 1))
        # A large mean is itself rounded, which leaves a little of the constant in its column.
        drift = np.zeros(len(self.scale))
        for features, block in self.column_blocks(self.offset):
            drift[features] = self.weights @ block
        for rows, band in self.design.row_blocks(live, height):
            band -= shift
            band *= self.scale[live]
            if len(self.offset):
                band -= drift[live]
            band *= self.roots[rows, None]
            if len(self.free):
                band -= self.free_basis[:, rows].T @ self.overlap[:, live]
            yield rows, band

    def scan_projected(self, projected: Floats, runner: Runner) -> Floats:
        """Z' v, for vectors that are already orthogonal to Q, so that X needs no centring."""
        if len(projected) == 0:
            return np.empty((0, len(self.scale)))
        weighted = projected * self.roots
        scores: Floats = self.design.scan(weighted, runner)
        if not self.is_unscaled:
            scores *= self.plain_scale
        for features, block in self.column_blocks(self.offset):
            scores[:, features] = weighted @ block
        return scores

    def _free_part(self, constant: Floats) -> tuple[Floats, Floats]:
        """A basis for the unpenalised features, and the map from it to least-norm coefficients."""
        if len(self.free) == 0:
            return np.empty((0, len(self.roots))), np.empty((0, 0))
        norms, k = self.free_norms, len(constant)
        block = self.design.dense_columns(self.free, self.means[self.free])
        block = block * self.roots[:, None] / norms
        # Centring alone would leave the faintest directions leaning on the constant.
        basis, triangle = linalg.qr(np.c_[constant.T, block], mode="economic")
        left, sizes, right = linalg.svd(triangle[k:, k:], full_matrices=False)
        rank = rank_of(sizes, block.shape)
        inverse = right[:rank] / sizes[:rank, None] / norms
        null = linalg.orth(linalg.null_space(right[:rank]) / norms[:, None])
        # Where the columns' units differ enormously, rounding in `null` would change the fit.
        with np.errstate(over="ignore", invalid="ignore"):
            excess = inverse @ null @ null.T
            is_harmless = np.abs((excess * norms) @ right.T * sizes).max(initial=0) <= HARMLESS
        return left[:, :rank].T @ basis[:, k:].T, inverse - excess if is_harmless else inverse


class StandardTargets:
    """Some rows of y under one weighting."""

    def __init__(
        self, form: StandardForm, y: Floats, scores: Floats | None = None, is_warm: bool = False
    ) -> None:
        self.form, self.y = form, y
        self.scores = scores  # X' S y, both centred, if the pass for a Gram matrix gave them
        self.is_warm = is_warm  # whether earlier solutions for them may serve as a start
        self.are_interleaved = len(y) > WAVE and y.strides[0] == y.itemsize  # as in a C-ordered y
        self._centred: Floats | None = None
        is_tall = len(form.roots) >= len(form.scale)  # or y is small beside the coefficients
        measured = self._measure() if self.are_interleaved and is_tall else None
        if measured is None:
            self._centred, *measured = self._centre()
        self.means, total = measured
        self.null = total / 2
        self.squares = squares(self.t) if len(form.free) else total

    @property
    def centred(self) -> Floats:
        """sqrt(S) (y - mean)."""
        if self._centred is None:
            self._centred = self._centre()[0]
        return self._centred

    @cached_property
    def t(self) -> Floats:
        return self.form.project(self.centred.copy()) if len(self.form.free) else self.centred

    def scan(self, runner: Runner) -> Floats:
        """Z' t, where no feature is free."""
        form = self.form
        if self._centred is not None:
            return form.scan_projected(self.t, runner)
        scores = form.design.scan(self.y, runner)
        scores *= form.weights[0] * form.scale
        scores -= self.means[:, None] * (form.means * form.scale)
        return scores

    def _centre(self) -> tuple[Floats, Floats, Floats]:
        """`centred`, the means, and the sums of its squares."""
        form, has_mean = self.form, self.form.options.fit_intercept
        if self.are_interleaved:
            return weighted_targets(self.y, form.weights, form.roots, has_mean)
        centred, means = centred_targets(self.y, form.weights, has_mean)
        centred *= form.roots
        return centred, means, squares(centred)

    @np.errstate(over="ignore", invalid="ignore")
    def _measure(self) -> list[Floats] | None:
        """The last two of those with no copy, which costs as much as a product with a narrow X."""
        form = self.form
        if not form.reads_targets_in_place:
            return None
        means, total = target_sums(self.y) * form.weights[0]
        means *= form.options.fit_intercept
        total -= means**2
        is_sound = (means**2 <= LARGE_MEAN**2 * total) & (total < np.inf)
        return [means, total] if is_sound.all() else None
