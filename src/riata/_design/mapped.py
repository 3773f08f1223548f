"""A large X in a memory-mapped file, which must be read in few passes and never copied."""

from __future__ import annotations

import mmap
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata._design.callback import CallbackDesign
from riata._design.dense import FEATURES_PER_PASS, DenseDesign
from riata._design.design import Design, slices
from riata._design.sparse import SparseDesign
from riata._kernels.types import Floats, Integers

LARGE_ENTRIES = 2**24  # a smaller X is treated as if it were in memory
PIECE_ENTRIES = 2**20  # that are copied at once
LARGEST_WORKING_SET = 2**22  # entries, where a Gram matrix could replace it
# The methods that already read X in order and copy no more than they are asked for.
AS_IN_MEMORY = (
    *("scan", "multiply", "sums", "take", "dense_columns", "submatrix", "reads_every_entry"),
    *("to_matrix", "by_rows", "mean_row_length"),
)


def mapped_if_in_file(design: DenseDesign | SparseDesign, *arrays: NDArray[Any]) -> Design:
    """`arrays` are what the design reads: the matrix, or its data, indices and indptr."""
    if design.entries <= LARGE_ENTRIES:
        return design
    owner: Any = arrays[0]
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return MappedDesign(design, arrays) if isinstance(owner, mmap.mmap) else design


class MappedDesign(CallbackDesign):
    """Any gather may cost a pass, so the engine treats this as it does a remote design."""

    has_rows = True
    pass_cost = 10

    def __init__(self, inner: DenseDesign | SparseDesign, arrays: tuple[Any, ...]) -> None:
        self.inner, self.arrays, self.sizes = inner, arrays, inner.column_sizes()
        inner.in_file, self.has_dense_rows = True, inner.has_dense_rows
        shape = inner.n_rows, inner.n_columns
        super().__init__(shape, 4 * PIECE_ENTRIES, self.sizes if inner.sparse else None)
        for name in AS_IN_MEMORY:
            setattr(self, name, getattr(inner, name))

    def gram_cost(self, n_folds: int, budget: float) -> float:
        if not self._suits_gram(n_folds):
            return np.inf if self.sparse else self.inner.gram_cost(n_folds, budget)
        if self.sparse:
            return 2 * self.entries / self.n_rows * n_folds / self.pass_cost
        return self.n_columns / FEATURES_PER_PASS / self.pass_cost

    def copy_limit(self, n_folds: int) -> int | None:
        if not self._suits_gram(n_folds):
            return None
        return int(self.n_columns * min(LARGEST_WORKING_SET / self.entries, 0.5))

    def _suits_gram(self, n_folds: int) -> bool:
        return self.n_rows >= self.n_columns and self.gram_fits(n_folds)

    def scan_columns(self, vectors: Floats, features: Integers, shifts: Floats) -> Floats:
        """From copies of one piece after another, in the order of the file."""
        scores = np.zeros((len(vectors), len(features)))
        order = np.argsort(features)
        if self.inner.by_columns:
            for own in self.column_runs(features[order], 0):
                chosen = order[own]
                scores[:, chosen] = vectors @ self.take(features[chosen], shifts[chosen])
        else:
            for rows, band in self.bands():
                scores[:, order] += vectors[:, rows] @ band.take(features[order], shifts[order])
        return scores

    def column_runs(self, features: Integers, least: int) -> list[slice]:
        return _pieces(np.cumsum(self.sizes[features]), max(PIECE_ENTRIES, least))

    def bands(self) -> Iterator[tuple[slice, Design]]:
        """Each has enough entries to pay for work on every column."""
        size = max(PIECE_ENTRIES, self.n_columns)
        return ((rows, self._band(rows)) for rows in _pieces(self._row_ends, size))

    def row_blocks(self, features: Integers, height: int) -> Iterable[tuple[slice, Floats]]:
        if not self.sparse:
            return self.inner.row_blocks(features, height)
        blocks = slices(self.n_rows, height)
        return ((rows, self._band(rows).take(features).toarray()) for rows in blocks)

    def _band(self, rows: slice) -> Design:
        """Read in place, unless X is CSC."""
        if not self.sparse:
            return DenseDesign(self.arrays[0][rows])
        (data, indices, start), (top, end, _) = self.arrays, rows.indices(self.n_rows)
        if self.inner.by_columns:
            parts = [self._within(j, top, end) for j in range(self.n_columns)]
            entries, start = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
            arrays = data[entries], indices[entries] - top, start
        else:
            own = slice(start[top], start[end])
            arrays = data[own], indices[own], start[top : end + 1] - own.start
        return SparseDesign(*arrays, (end - top, self.n_columns), self.inner.by_columns)

    def _within(self, j: int, top: int, end: int) -> Integers:
        """The positions of CSC column j's entries in these rows."""
        _, indices, start = self.arrays
        first, rows = int(start[j]), indices[start[j] : start[j + 1]]
        if self._is_sorted[j]:
            return np.arange(*(first + rows.searchsorted(np.array([top, end], rows.dtype))))
        return first + np.flatnonzero((rows >= top) & (rows < end))

    @cached_property
    def _is_sorted(self) -> list[bool]:
        _, indices, start = self.arrays
        columns = (indices[first:last] for first, last in pairwise(start))
        return [(rows[1:] > rows[:-1]).all() for rows in columns]

    @cached_property
    def _row_ends(self) -> Any:
        """The entries up to the end of each row, or an estimate where rows are not stored."""
        if self.sparse and not self.inner.by_columns:
            return self.arrays[2][1:]
        return np.linspace(0, self.entries, self.n_rows + 1)[1:]


def _pieces(ends: Any, size: int) -> list[slice]:
    """Runs of lines with about `size` entries, given how many there are up to each line's end."""
    if len(ends) == 0:
        return []
    marks = np.arange(size, ends[-1], size).astype(ends.dtype)
    cuts = np.unique([0, *ends.searchsorted(marks, "right"), len(ends)])
    return [slice(*pair) for pair in pairwise(cuts.tolist())]
