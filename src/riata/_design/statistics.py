"""The sums that determine a least-squares problem: X' S X, X' S y, y' S y and the means."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from riata._design.centring import centre_gram, centred_targets
from riata._design.design import Design
from riata._design.moments import LEAST_VARIANCE, Moments
from riata._design.products import MAX_CLASSES, CrossProducts
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._kernels.values import extremes, largest_magnitude

DENSE_SHARE = 0.2  # of its entries non-zero, past which a Gram matrix is quicker to use in full


class Regressand(Protocol):
    """A target (outputs x rows), and the number of the weighting under which it is fitted."""

    @property
    def target(self) -> Floats: ...
    @property
    def fold(self) -> int: ...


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

    def __init__(
        self, design: Design, weightings: Sequence[Floats], centred: bool, standardize: bool
    ) -> None:
        self.design, self.weightings = design, weightings
        self.centred, self.standardize = centred, standardize
        self.grams: list[Gram | Statistics] = []
        self.latest: dict[int, Products] = {}  # by the id of the target

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        """For each fold X' S X, or its lower triangle, if asked; and targets S X."""
        raise NotImplementedError

    def of(self, tasks: Sequence[Regressand], runner: Runner) -> list[tuple[Gram, Target]]:
        known = self._products({id(task.target): task.target for task in tasks}, runner)
        return [self._pair(task.fold, known[id(task.target)], runner) for task in tasks]

    def _products(self, targets: dict[int, Floats], runner: Runner) -> dict[int, Products]:
        """Those of the last call are kept, since the next often has the same targets."""
        known = self.latest
        if targets.keys() <= known.keys():
            return known
        centred = [centred_targets(y, self.weightings[0], self.centred) for y in targets.values()]
        sums, known, first = self._sums_with([y for y, _ in centred], runner), {}, 1
        for given, (y, means) in zip(targets.values(), centred, strict=True):
            known[id(given)] = Products(given, y, means, sums[:, first : first + len(y)])
            first += len(y)
        self.latest = known
        return known

    def whole(self, runner: Runner) -> Gram:
        """The Gram matrix of the first weighting."""
        if not self.grams:
            self._sums_with([], runner)
        assert isinstance(self.grams[0], Gram)
        return self.grams[0]

    def _sums_with(self, targets: list[Floats], runner: Runner) -> Floats:
        """For a row of ones and then the targets. The first pass also makes the Gram matrices."""
        ones = np.empty((1, self.design.n_rows))
        ones.fill(1)  # at a third of the fixed cost of `np.ones`
        rows = np.concatenate([ones, *targets]) if targets else ones
        matrices, sums = self.sums(rows, not self.grams, runner)
        if not self.grams:
            self.column_sums = sums[:, 0]
            self.grams = [self._gram(k, matrices[k], sums[k], runner) for k in range(len(sums))]
        return sums

    def _pair(self, fold: int, products: Products, runner: Runner) -> tuple[Gram, Target]:
        gram, weights, given = self.grams[fold], self.weightings[fold], products.given
        if isinstance(gram, Statistics):
            return gram._pair(0, gram._products({id(given): given}, runner)[id(given)], runner)
        y, means, scores = products.centred, products.means, products.sums[fold]
        if self.centred and fold:
            y, own_means = centred_targets(given, weights, True)
            scores = scores - (own_means - means)[:, None] * self.column_sums[fold]
            means = own_means
        square = float(np.vdot(y * weights, y))
        if square == 0:  # whatever the scores hold is rounding
            scores = np.zeros_like(scores)
        return gram, Target(np.ascontiguousarray(scores.T), square, means)

    def _gram(self, fold: int, matrix: Any, sums: Floats, runner: Runner) -> Gram | Statistics:
        weights = self.weightings[fold]
        means = sums[0] if self.centred else np.zeros(self.design.n_columns)
        if fold and (means**2 > (1 - LEAST_VARIANCE) * matrix.diagonal()).any():
            return type(self)(self.design, [weights], self.centred, self.standardize)
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense:
            centre_gram(matrix, means, sums)
        deviations = None
        if self.standardize and is_dense and self.centred:
            deviations = np.sqrt(matrix.diagonal())
        elif self.standardize:
            deviations = Moments(self.design, weights, True).arrays(runner)[1]
        return Gram(matrix, means + self.shift, deviations, None if is_dense else means)


class DenseStatistics(Statistics):
    """Rows that every fold treats alike form a class, and a fold is a weighted sum of classes."""

    def __init__(
        self, design: Design, weightings: Sequence[Floats], centred: bool, standardize: bool
    ) -> None:
        super().__init__(design, weightings, centred, standardize)
        self.source = CrossProducts(design.by_rows(), weightings[0], centred)
        self.shift = self.source.shift
        self.classes = _row_classes(weightings) if len(weightings) > 1 else None

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        if len(self.weightings) == 1:
            return self.source.sums(targets, runner, gram)
        if self.classes is None:
            rows = self.design.by_rows()
            sources = (CrossProducts(rows, own, True, self.shift) for own in self.weightings)
            each = [source.sums(targets, runner, gram) for source in sources]
            return [g[0] for g, _ in each if gram], np.concatenate([part for _, part in each])
        classes, shares = self.classes
        grams, products = self.source.sums(targets, runner, gram, classes)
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
    """From sparse copies of one band of rows after another, which any design with rows can give.

    Only a column whose mean would swamp its spread is shifted: it is nearly full anyway.
    """

    kept: list[tuple[slice, Any]] | None = None  # the copy of an X in memory

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        if not self.grams:
            self.shift = Moments(self.design, self.weightings[0], self.centred).shifts(runner)
        matrices, products = None, np.zeros((len(self.weightings), len(targets), len(self.shift)))
        for rows, columns in self._bands():
            weightings = [weights[rows] for weights in self.weightings]
            products += [(targets[:, rows] * weights) @ columns for weights in weightings]
            if gram:
                matrices = _added(matrices, _sparse_grams(columns, weightings, runner))
        return matrices, products

    def _bands(self) -> Iterable[tuple[slice, Any]]:
        features = np.arange(self.design.n_columns)
        copies = ((rows, band.take(features, self.shift)) for rows, band in self.design.bands())
        if self.design.in_memory and self.kept is None:
            self.kept = list(copies)
        return self.kept or copies


def _sparse_grams(columns: Any, weightings: Sequence[Floats], runner: Runner) -> list[Any]:
    rows = columns.tocsr()

    def gram(weights: Floats) -> Any:
        weighted = (columns.data * weights[columns.indices], columns.indices, columns.indptr)
        matrix = sparse.csr_array(weighted, columns.shape[::-1]) @ rows
        return matrix.toarray() if matrix.nnz > DENSE_SHARE * columns.shape[1] ** 2 else matrix

    return runner.map(gram, weightings)


def _added(totals: list[Any] | None, parts: list[Any]) -> list[Any]:
    """The Gram matrices of a single band may stay sparse. Sums over several are dense."""
    if totals is None:
        return parts
    for k, part in enumerate(parts):
        totals[k] = as_array(totals[k])
        totals[k] += as_array(part)
    return totals


def as_array(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def statistics_of(
    design: Design, weightings: Sequence[Floats], centred: bool, standardize: bool = False
) -> Statistics:
    """For a design that `has_rows`. Each weighting sums to 1, and the first covers all rows."""
    kind = DenseStatistics if design.has_dense_rows else SparseStatistics
    return kind(design, weightings, centred, standardize)
