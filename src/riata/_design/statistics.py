"""The sums that determine a least-squares problem: X' S X, X' S y, y' S y and the means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from riata._design.dense import DenseDesign
from riata._design.moments import Moments
from riata._design.products import MAX_CLASSES, CrossProducts
from riata._engine.base import Task
from riata._engine.problem.least_squares import centred_targets
from riata._engine.quadratic.gram import centre_gram
from riata._inputs.arrays import filled, is_sparse
from riata._inputs.options import Options
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._kernels.values import extremes, largest_magnitude

DENSE_SHARE = 0.2  # of its entries non-zero, past which a Gram matrix is quicker to use in full
LEAST_VARIANCE = 1e-3  # as a share of the raw sum of squares, for centring to keep its digits


class Gram(NamedTuple):
    matrix: Any  # centred if there is an intercept, but for `uncentred`
    means: Floats  # of X; zeros without an intercept
    deviations: Floats | None  # for standardising
    uncentred: Floats | None = None  # a sparse matrix still holds this vector's outer product


class Target(NamedTuple):
    scores: Floats  # features x outputs
    square: float
    means: Floats


class Products(NamedTuple):
    """What a pass over X finds for one target."""

    given: Floats  # held, so that no other array can take its id
    centred: Floats  # on all rows
    means: Floats
    sums: Floats  # folds x outputs x features


class Statistics:
    """Keeps each fold's Gram matrix. Subclasses compute the raw sums of shifted columns.

    All folds share the shift that suits the first weighting. A fold whose rows lie far from it,
    as in a series with a jump, gets statistics of its own.
    """

    shift: Floats
    column_sums: Floats  # folds x features

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        self.options, self.weightings = options, weightings
        self.grams: list[Gram | Statistics] = []
        self.latest: dict[int, Products] = {}  # by the id of the target

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        """For each fold X' S X, or its lower triangle, if asked; and targets S X."""
        raise NotImplementedError

    def of(self, tasks: Sequence[Task], runner: Runner) -> list[tuple[Gram, Target]]:
        targets = {id(task.target): task.target for task in tasks}
        known = self.latest
        if not targets.keys() <= known.keys():
            known = self.latest = self._pass(list(targets.values()), runner)
        return [self._pair(task, known[id(task.target)], runner) for task in tasks]

    def whole(self, runner: Runner) -> Gram:
        """That of the first weighting."""
        if not self.grams:
            self._sums_with([], runner)
        assert isinstance(self.grams[0], Gram)
        return self.grams[0]

    def _pass(self, targets: list[Floats], runner: Runner) -> dict[int, Products]:
        options = self.options
        centred = [centred_targets(y, self.weightings[0], options.fit_intercept) for y in targets]
        sums = self._sums_with([y for y, _ in centred], runner)
        found, first = {}, 1
        for given, (y, means) in zip(targets, centred, strict=True):
            found[id(given)] = Products(given, y, means, sums[:, first : first + len(y)])
            first += len(y)
        return found

    def _sums_with(self, targets: list[Floats], runner: Runner) -> Floats:
        """For a row of ones and then the targets. The first pass also makes the Gram matrices."""
        ones = filled((1, self.options.n_rows), 1.0)
        rows = np.concatenate([ones, *targets]) if targets else ones
        matrices, sums = self.sums(rows, not self.grams, runner)
        if not self.grams:
            self.column_sums = sums[:, 0]
            self.grams = [self._gram(k, matrices[k], sums[k], runner) for k in range(len(sums))]
        return sums

    def _pair(self, task: Task, products: Products, runner: Runner) -> tuple[Gram, Target]:
        gram, weights = self.grams[task.fold], self.weightings[task.fold]
        if isinstance(gram, Statistics):
            return gram.of([task._replace(fold=0)], runner)[0]
        y, means, scores = products.centred, products.means, products.sums[task.fold]
        if self.options.fit_intercept and task.fold:
            y, own_means = centred_targets(task.target, weights, True)
            scores = scores - (own_means - means)[:, None] * self.column_sums[task.fold]
            means = own_means
        square = float(np.vdot(y * weights, y))
        if square == 0:  # whatever the scores hold is rounding
            scores = np.zeros_like(scores)
        return gram, Target(np.ascontiguousarray(scores.T), square, means)

    def _gram(self, fold: int, matrix: Any, sums: Floats, runner: Runner) -> Gram | Statistics:
        options, weights = self.options, self.weightings[fold]
        means = sums[0] if options.fit_intercept else np.zeros(options.n_features)
        if fold and (means**2 > (1 - LEAST_VARIANCE) * matrix.diagonal()).any():
            return type(self)(options, [weights])
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense:
            centre_gram(matrix, means, sums)
        deviations = None
        if options.standardize and is_dense and options.fit_intercept:
            deviations = np.sqrt(matrix.diagonal())
        elif options.standardize:
            deviations = Moments(options.data.streamed, weights, True).arrays(runner)[1]
        return Gram(matrix, means + self.shift, deviations, None if is_dense else means)


class DenseStatistics(Statistics):
    """Rows that every fold treats alike form a class, and a fold is a weighted sum of classes."""

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        super().__init__(options, weightings)
        design = options.data.design
        assert isinstance(design, DenseDesign)
        self.source = CrossProducts(design, weightings[0], options.fit_intercept)
        self.shift = self.source.shift
        self.classes = _row_classes(weightings) if len(weightings) > 1 else None

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        if len(self.weightings) == 1:
            return self.source.sums(targets, runner, gram=gram)
        if self.classes is None:
            sources = map(self.source.reweighted, self.weightings)
            each = [source.sums(targets, runner, gram=gram) for source in sources]
            return [g[0] for g, _ in each if gram], np.concatenate([part for _, part in each])
        classes, shares = self.classes
        grams, products = self.source.sums(targets, runner, classes, shares.shape[1], gram)
        return _mix(shares, grams) if gram else None, _mix(shares, products)


def _mix(shares: Floats, sums: Floats) -> Floats:
    """The folds' sums, from those of the classes."""
    with np.errstate(invalid="ignore"):  # an infinity in X is reported from these sums
        return (shares @ sums.reshape(len(sums), -1)).reshape(-1, *sums.shape[1:])


def _row_classes(weightings: Sequence[Floats]) -> tuple[Integers, Floats] | None:
    """Each row's class, and each fold's multiplier for each class, unless classes are too many.

    A fold's weight for a row is the first weighting's, times a whole number of repeats, rescaled.
    """
    present = weightings[0] > 0
    whole = np.where(present, weightings[0], 1)
    classes = np.zeros(len(whole), np.intp)
    for weights in weightings[1:]:
        ratio = weights / whole
        least, greatest = extremes(ratio[ratio > 0])
        repeats = np.rint(ratio / least)
        most = largest_magnitude(repeats)
        if most > MAX_CLASSES or largest_magnitude(repeats / most - ratio / greatest) > 1e-12:
            return None
        keys = classes * (MAX_CLASSES + 1) + repeats.astype(np.intp)
        numbers = (np.bincount(keys) > 0).cumsum()
        if numbers[-1] > min(MAX_CLASSES, 2 * len(weightings) + 1):
            return None
        classes = numbers[keys] - 1
    totals = np.array([np.bincount(classes, weights) for weights in weightings])
    return classes.astype(np.int32), totals / np.where(totals[0] > 0, totals[0], 1)


class SparseStatistics(Statistics):
    """Only a column whose mean would swamp its spread is shifted: it is nearly full anyway."""

    columns: Any = None

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        if self.columns is None:
            self._gather(runner)
        products = [(targets * weights) @ self.columns for weights in self.weightings]
        matrices = None
        if gram:
            matrices = _sparse_grams(self.columns, self.weightings, runner)
        return matrices, np.array(products, order="C")

    def _gather(self, runner: Runner) -> None:
        design = self.options.data.design
        self._choose_shift(runner)
        self.columns = design.take(np.arange(design.n_columns), self.shift)

    def _choose_shift(self, runner: Runner) -> None:
        design, centred = self.options.data.streamed, self.options.fit_intercept
        self.shift = Moments(design, self.weightings[0], centred).shifts(runner)


def _sparse_grams(columns: Any, weightings: Sequence[Floats], runner: Runner) -> list[Any]:
    rows = columns.tocsr()

    def gram(weights: Floats) -> Any:
        weighted = (columns.data * weights[columns.indices], columns.indices, columns.indptr)
        matrix = sparse.csr_array(weighted, columns.shape[::-1]) @ rows
        return matrix.toarray() if matrix.nnz > DENSE_SHARE * columns.shape[1] ** 2 else matrix

    return runner.map(gram, weightings)


class BandedStatistics(SparseStatistics):
    """For a sparse X in a file, of which only one band of rows is copied at a time."""

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        mapped, p = self.options.data.mapped, self.options.n_features
        assert mapped is not None
        if not self.grams:
            self._choose_shift(runner)
        matrices = np.zeros((len(self.weightings) * gram, p, p))
        products = np.zeros((len(self.weightings), len(targets), p))
        for rows, band in mapped.bands():
            columns = band.take(np.arange(p), self.shift)
            weightings = [weights[rows] for weights in self.weightings]
            products += [(targets[:, rows] * weights) @ columns for weights in weightings]
            if gram:
                parts = _sparse_grams(columns, weightings, runner)
                for matrix, part in zip(matrices, parts, strict=True):
                    matrix += part.toarray() if is_sparse(part) else part
        return matrices, products


def statistics_for(options: Options, weightings: Sequence[Floats]) -> Statistics:
    if not options.data.design.sparse:
        return DenseStatistics(options, weightings)
    kind = SparseStatistics if options.data.mapped is None else BandedStatistics
    return kind(options, weightings)
