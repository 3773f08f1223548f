"""Reads every form of `cv` into one description of the folds."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from riata._inputs.arrays import count, generator
from riata._inputs.data import Data
from riata._inputs.rows import Rows
from riata._kernels.types import Floats, Integers, Matrix

FORMS = 'a count, "loo", a fold label per row, a splitter, or (train, test) pairs of row indices'


class Folds:
    """The rows that each fold holds out. It trains on all others, unless `listed` names its rows.

    A row of weight zero counts as absent, and so does a fold that holds out only such rows.
    """

    def __init__(
        self, weights: Floats, rows: Integers, owners: Integers, listed: dict[int, Integers]
    ) -> None:
        """`rows[i]` is held out by fold `owners[i]`, and `owners` is sorted."""
        present = weights[rows] > 0
        self.weights, self.rows, owners = weights, rows[present], owners[present]
        if len(owners) == 0:
            raise ValueError("cv holds out no rows, or none that has a positive sample_weight")
        sizes = np.bincount(owners)
        self.bounds = np.concatenate([[0], sizes[sizes > 0].cumsum()])
        firsts = self.bounds[:-1]
        self.shares = np.add.reduceat(weights[self.rows], firsts)  # of the total weight
        numbers = enumerate(owners[firsts].tolist() if listed else ())
        self.listed = {k: listed[owner] for k, owner in numbers if owner in listed}

    def __len__(self) -> int:
        return len(self.shares)

    @property
    def size(self) -> float:
        """The mean number of rows that a fold holds out."""
        return len(self.rows) / len(self)

    @property
    def leave_one_out(self) -> bool:
        return len(self) == len(self.rows) > 1 and not self.listed

    def held_out(self, k: int) -> Integers:
        return self.rows[self.bounds[k] : self.bounds[k + 1]]

    def training_weights(self, k: int) -> Floats:
        if k in self.listed:
            return self.weights * np.bincount(self.listed[k], minlength=len(self.weights))
        weights = self.weights.copy()
        weights[self.held_out(k)] = 0
        return weights

    def weighting(self, k: int) -> Floats:
        """Fold k's training set, as row weights that sum to 1."""
        weights = self.training_weights(k)
        total = float(weights.sum())
        if total == 0:
            raise ValueError(f"cv leaves fold {k} no training rows with a positive weight")
        return weights / total


class Splitting(NamedTuple):
    """The arguments that decide the folds."""

    cv: Any
    groups: Any
    random_state: Any

    def folds(self, X: Matrix, y: Any, data: Rows, classes: Integers | None) -> Folds:
        """`classes` numbers each row's class, if a count of folds is to be stratified."""
        cv, weights = self.cv, data.weights
        groups = None if self.groups is None else data.labelled(self.groups, "groups")[1]
        if isinstance(cv, str):
            if cv != "loo":
                raise ValueError(f"cv must be {FORMS}, not {cv!r}")
            return from_labels(np.arange(len(weights)) if groups is None else groups, weights)
        if isinstance(cv, int | np.integer):
            rng = generator(self.random_state)
            labels = deal(count(cv, "cv", 2), weights > 0, groups, classes, rng)
            return from_labels(labels, weights)
        if is_splitter(cv):
            if isinstance(X, Data):  # which stays on Dask's workers: a splitter wants its shape
                X = np.broadcast_to(0.0, (data.n_rows, data.n_features))
            extra = {} if groups is None else {"groups": self.groups}
            return _from_pairs(cv.split(X, y, **extra), weights)
        if not (isinstance(cv, Iterable) or getattr(cv, "shape", ())[1:] == (1,)):
            raise TypeError(f"cv must be {FORMS}, not {cv!r}")
        if groups is not None:
            raise ValueError("groups has no effect when cv lists the folds: give only one of them")
        if is_labels(cv):
            return from_labels(data.labelled(cv, "cv")[1], weights)
        return _from_pairs(cv, weights)


def is_splitter(cv: Any) -> bool:
    """Whether `cv` is a splitter. A string, or a frame with such a column, has a `split` too."""
    return not isinstance(cv, str) and callable(getattr(cv, "split", None))


def is_labels(cv: Any) -> bool:
    """Whether `cv` is flat labels, not pairs. An iterator cannot be inspected, so it is pairs."""
    shape = getattr(cv, "shape", None)
    if shape is not None and (shape == () or shape[1:] == (1,)):
        return True
    if not hasattr(cv, "__len__") or iter(cv) is cv:
        return False
    first = next(iter(cv), ())
    return isinstance(first, str | bytes) or not isinstance(first, Iterable)


def deal(
    n_folds: int,
    present: Any,
    groups: Integers | None,
    classes: Integers | None,
    generator: np.random.Generator,
) -> Integers:
    """A random fold for each row, so that the folds are alike in size and in their classes."""
    strata = np.zeros(present.sum(), np.intp) if classes is None else classes[present]
    units = np.arange(len(strata))
    if groups is not None:
        units = np.unique(groups[present], return_inverse=True)[1]
    order = generator.permutation(units.max() + 1)
    if n_folds > len(order):
        unit = "rows (n_samples" if groups is None else "groups (n_groups"
        raise ValueError(f"cv={n_folds} is more than the number of {unit}={len(order)})")
    labels, dealt = np.zeros(len(present), np.intp), np.empty_like(order)
    if groups is None:
        dealt[order[np.argsort(strata[order], kind="stable")]] = units % n_folds
    else:
        sizes, width = np.bincount(units), strata.max() + 1
        counts = np.bincount(units * width + strata, minlength=len(sizes) * width)
        commonest = counts.reshape(-1, width).argmax(axis=1)
        dealt[order] = _balance(n_folds, sizes[order], commonest[order])
    labels[present] = dealt[units]
    return labels


def _balance(n_folds: int, sizes: Integers, strata: Integers) -> Integers:
    """Largest first, each group joins the fold that has the fewest rows of its stratum."""
    folds, order = np.empty(len(sizes), np.intp), np.argsort(-sizes, kind="stable")
    loads = [(0, 0, fold) for fold in range(n_folds)]  # rows of this stratum, and of all
    for stratum in np.unique(strata):
        loads = sorted((0, total, fold) for _, total, fold in loads)
        members = order[strata[order] == stratum]
        for group, size in zip(members.tolist(), sizes[members].tolist(), strict=True):
            own, total, folds[group] = loads[0]
            heapq.heapreplace(loads, (own + size, total + size, loads[0][2]))
    return folds


def from_labels(labels: Integers, weights: Floats) -> Folds:
    rows = np.argsort(labels, kind="stable")
    folds = Folds(weights, rows, labels[rows], {})
    if len(folds) < 2:
        raise ValueError("cv puts all rows in one fold, which leaves none to train on")
    return folds


def _from_pairs(pairs: Iterable[Any], weights: Floats) -> Folds:
    n, tests, listed = len(weights), [], {}
    for k, pair in enumerate(pairs):
        try:
            train, test = pair
        except (TypeError, ValueError):
            raise ValueError(f"cv must be {FORMS}, but its item {k} is not a pair") from None
        train, test = _indices(train, n, k), _indices(test, n, k)
        seen = np.zeros(n, bool)
        seen[train] = seen[test] = True
        if len(train) + len(test) != n or not seen.all():
            listed[k] = train
        tests.append(test)
    if not tests:
        raise ValueError("cv has no folds: if it is an iterator, it may have been used up")
    owners = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    return Folds(weights, np.concatenate(tests), owners, listed)


def _indices(value: Any, n: int, fold: int) -> Integers:
    """Row numbers, from those or from a mask, in an array that the splitter cannot reuse."""
    array = np.asarray(value)
    if array.dtype == bool and array.shape == (n,):
        return np.flatnonzero(array)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"fold {fold} of cv must be two lists of row indices, or two row masks")
    if array.size and not 0 <= array.min() <= array.max() < n:
        raise ValueError(f"fold {fold} of cv has indices outside the {n} rows of X")
    return array.astype(np.intp)
