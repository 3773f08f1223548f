"""The sums that determine a least-squares problem: X' S X, X' S y, y' S y and the means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from riata._core.dense import DenseDesign
from riata._core.gram import centre_gram
from riata._core.moments import Moments
from riata._core.products import MAX_CLASSES, CrossProducts
from riata._core.runner import Runner
from riata._core.squared import centred_targets
from riata._options import Options
from riata._routes.base import Task
from riata._types import Floats, Integers

DENSE_SHARE = 0.2  # of its entries non-zero, past which a Gram matrix is quicker to use in full


class Gram(NamedTuple):
    matrix: Any  # centred if there is an intercept, but for `uncentred`
    means: Floats  # of X; zeros without an intercept
    deviations: Floats | None  # for standardising
    uncentred: Floats | None = None  # a sparse matrix still holds this vector's outer product


class Target(NamedTuple):
    scores: Floats  # features x outputs
    square: float
    means: Floats


class Statistics:
    """Keeps each fold's Gram matrix. Subclasses compute the raw sums of shifted columns."""

    shift: Floats

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        self.options, self.weightings = options, weightings
        self.grams: list[Gram] = []

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        """For each fold X' S X, or its lower triangle, if asked; and targets S X."""
        raise NotImplementedError

    def of(self, tasks: Sequence[Task], runner: Runner) -> list[tuple[Gram, Target]]:
        centred = self.options.fit_intercept
        distinct = {id(task.target): task.target for task in tasks}
        rows, place = [np.ones((1, self.options.n_rows))], {}
        for key, target in distinct.items():
            place[key] = sum(map(len, rows)), centred_targets(target, self.weightings[0], centred)
            rows.append(place[key][1][0])
        matrices, products = self.sums(np.concatenate(rows), not self.grams, runner)
        if not self.grams:
            self.grams = [self._gram(*each, runner) for each in enumerate(zip(matrices, products))]
        pairs = []
        for task in tasks:
            first, (y, means) = place[id(task.target)]
            own, weights = products[task.fold], self.weightings[task.fold]
            scores = own[first : first + len(y)]
            if centred and task.fold:
                y, drift = centred_targets(y, weights, True)
                scores, means = scores - drift[:, None] * own[0], means + drift
            target = Target(np.ascontiguousarray(scores.T), np.vdot(y * weights, y), means)
            pairs.append((self.grams[task.fold], target))
        return pairs

    def _gram(self, fold: int, sums: tuple[Any, Floats], runner: Runner) -> Gram:
        options, (matrix, products) = self.options, sums
        means = products[0] if options.fit_intercept else np.zeros(options.n_features)
        is_dense = isinstance(matrix, np.ndarray)
        if is_dense:
            centre_gram(matrix, means, products)
        deviations = None
        if options.standardize and is_dense and options.fit_intercept:
            deviations = np.sqrt(matrix.diagonal())
        elif options.standardize:
            deviations = Moments(options.data.design, self.weightings[fold], True).arrays(runner)[1]
        return Gram(matrix, means + self.shift, deviations, None if is_dense else means)


class DenseStatistics(Statistics):
    """Rows that every fold treats alike form a class, and a fold is a weighted sum of classes."""

    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        super().__init__(options, weightings)
        self.design = options.data.design
        assert isinstance(self.design, DenseDesign)
        self.source = CrossProducts(self.design, options.weights, options.fit_intercept)
        self.shift = self.source.shift
        self.classes = _row_classes(weightings) if len(weightings) > 1 else None

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        if len(self.weightings) == 1:
            return self.source.sums(targets, runner, gram=gram)
        if self.classes is None:
            each = [self.source.reweighted(s).sums(targets, runner, gram=gram) for s in self.weightings]
            return [g[0] for g, _ in each if gram], np.concatenate([part for _, part in each])
        classes, shares = self.classes
        grams, products = self.source.sums(targets, runner, classes, shares.shape[1], gram)
        return np.tensordot(shares, grams, 1) if gram else None, np.tensordot(shares, products, 1)


def _row_classes(weightings: Sequence[Floats]) -> tuple[Integers, Floats] | None:
    """Each row's class, and each fold's multiplier for each class, unless classes are too many."""
    whole = weightings[0]
    classes = np.zeros(len(whole), np.intp)
    for weights in weightings[1:]:
        ratio = np.divide(weights, whole, out=np.zeros_like(whole), where=whole > 0)
        repeats = np.rint(ratio / ratio[ratio > 0].min()).astype(np.intp)
        keys = classes * (repeats.max() + 1) + repeats
        present = np.bincount(keys) > 0
        classes = (np.cumsum(present) - 1)[keys]
        if present.sum() > min(MAX_CLASSES, 2 * len(weightings) + 1):
            return None
    totals = np.bincount(classes, whole)
    shares = [np.bincount(classes, weights) / np.where(totals > 0, totals, 1) for weights in weightings]
    return classes.astype(np.int32), np.array(shares)


class SparseStatistics(Statistics):
    def __init__(self, options: Options, weightings: Sequence[Floats]) -> None:
        super().__init__(options, weightings)
        self.columns: Any = None

    def sums(self, targets: Floats, gram: bool, runner: Runner) -> tuple[Any, Floats]:
        options = self.options
        if self.columns is None:
            design = options.data.design
            means, deviations = Moments(design, options.weights, options.fit_intercept).arrays(runner)
            self.shift = means * (options.fit_intercept & (np.abs(means) > 4 * deviations))
            self.columns = design.take(np.arange(options.n_features), self.shift)
        products = np.array([(targets * weights) @ self.columns for weights in self.weightings], order="C")
        if not gram:
            return None, products
        rows = self.columns.tocsr()
        return runner.map(lambda weights: self._matrix(rows, weights), self.weightings), products

    def _matrix(self, rows: Any, weights: Floats) -> Any:
        columns = self.columns
        weighted = (columns.data * weights[columns.indices], columns.indices, columns.indptr)
        matrix = sparse.csr_array(weighted, columns.shape[::-1]) @ rows
        return matrix.toarray() if matrix.nnz > DENSE_SHARE * columns.shape[1] ** 2 else matrix


def statistics_for(options: Options, weightings: Sequence[Floats]) -> Statistics:
    kind = SparseStatistics if options.data.design.sparse else DenseStatistics
    return kind(options, weightings)
