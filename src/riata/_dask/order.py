"""Keeps the rows of X in one order over many passes, though its graph may give another each time.

The first pass notes a hash of each row, and fetches y beside it. Later ones sort the rows back.
"""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from riata._dask.blocks import Blocks, check_length, compute, constant, height, rows_of, stack, task
from riata._inputs.arrays import is_sparse
from riata._inputs.data import read_data
from riata._inputs.frames import has_only_numbers, row_index
from riata._inputs.lazy import is_lazy
from riata._inputs.rows import Rows

CACHED_ENTRIES = 2**15
CHANGED = (
    "the rows of X change each time that Dask computes them, and this call needs several passes: "
    "persist the frame or array that X and y come from, and take them from the result"
)


class Order:
    """The rows' order in the first pass. After `fetch`, `blocks` is X in that order."""

    def __init__(self, blocks: Blocks, compares_indexes: bool = True) -> None:
        self.source = self.blocks = blocks
        self.compares_indexes = compares_indexes
        self.hashes: list[list[Any]] | None = None
        self.has_options = False  # whether weights or offsets are matched to the rows

    def fetch(self, by_row: dict[str, Any]) -> dict[str, Any]:
        """The arguments in memory, with their rows in this order."""
        source = self.source
        source.check_shuffles(by_row)
        lazy = {name: value for name, value in by_row.items() if is_lazy(value)}
        if not lazy and (self.hashes is not None or source.is_fixed):
            return by_row
        bands = {name: Blocks.of(value).bands() for name, value in lazy.items() if value.ndim}
        is_whole, grid = len(source.widths) == 1, [] if source.is_fixed else source.grid
        hashes = [[task(_hashes, block, is_whole) for block in row] for row in grid]
        heights = source.heights or [task(height, row[0]) for row in source.grid]
        hashes, heights, bands, _ = compute([hashes, heights, bands, self._index_checks(bands)])
        fetched = {name: stack(parts) for name, parts in bands.items()}
        for name, values in fetched.items():
            check_length(len(values), sum(heights), name)
        if self.hashes is None:
            self._keep(hashes, tuple(heights))
        elif hashes:
            rows = self._rows(hashes, self.hashes)
            fetched = {name: rows_of(values, rows) for name, values in fetched.items()}
        self.has_options |= bool(fetched.keys() - {"y"})
        return by_row | fetched

    def _rows(self, hashes: list[list[Any]], kept: list[list[Any]]) -> Any:
        """The index that puts the rows of a later pass in the first one's order."""
        now, first = (np.concatenate([*map(np.hstack, each)]) for each in (hashes, kept))
        is_same, is_whole = np.array_equal(now, first), len(self.source.widths) == 1
        may_move = not is_same or self.source.shuffles
        if may_move and self.has_options and len(np.unique(first)) < len(first):
            raise ValueError(CHANGED)  # equal rows of X could exchange their weights
        return slice(None) if is_same else _permutation(now, first, is_whole)

    def _keep(self, hashes: list[list[Any]], heights: tuple[int, ...]) -> None:
        self.hashes, grid, is_whole = hashes, self.source.grid, len(self.source.widths) == 1
        if hashes:
            grid = [
                [task(_restore, b, constant(h), is_whole) for b, h in zip(*row, strict=True)]
                for row in zip(grid, hashes, strict=True)
            ]
        self.blocks = replace(
            self.source, grid=grid, heights=heights, shuffles=frozenset(), is_fixed=True
        )

    def _index_checks(self, bands: dict[str, list[Any]]) -> list[Any]:
        """Tasks that compare a frame X's index with those of arguments partitioned like it."""
        if self.source.names is None or not self.compares_indexes:
            return []
        return [
            task(_check_index, row[0], values, name)
            for name, parts in bands.items()
            if len(parts) == len(self.source.grid)
            for row, values in zip(self.source.grid, parts, strict=True)
        ]


def in_order(X: Any, by_row: dict[str, Any]) -> tuple[Blocks, dict[str, Any]]:
    """X with its rows in a fixed order, and the arguments in memory, matched by position alone."""
    order = Order(Blocks.of_matrix(X), compares_indexes=False)
    by_row = order.fetch(by_row)
    return order.blocks, by_row


def _check_index(block: Any, values: Any, name: str) -> None:
    if row_index(values) is not None and 0 < height(values) == height(block):
        Rows(read_data(block)).check_index(values, name)


def _hashes(block: Any, is_whole: bool) -> Any:
    """A hash of each row. A block with only some of the columns gets one hash, to save memory."""
    if 0 in block.shape:
        return np.zeros(0, np.uint64)
    if row_index(block) is not None and not has_only_numbers(block):  # an estimator's raw frame
        return sys.modules["pandas"].util.hash_pandas_object(block, index=False).to_numpy()
    values, (n, p) = read_data(block).design.to_matrix(), block.shape
    factors = _factors(p)
    if is_sparse(values):
        values.data = _bits(values.data)
        hashes = values @ factors
    else:
        pieces = np.array_split(values, min(n, 1 + n * p // CACHED_ENTRIES))
        hashes = np.concatenate([np.einsum("ij,j->i", _bits(rows), factors) for rows in pieces])
    return hashes if is_whole else hashes[None] @ _factors(n)


def _bits(values: Any) -> Any:
    """Round numbers differ only in their high bits, so these are mixed into the low ones."""
    bits = values.astype(np.float64).view(np.uint64)
    bits ^= bits >> 32
    bits ^= bits >> 16
    return bits


def _factors(size: int) -> Any:
    """Random weights for a sum modulo 2^64, which unlike a float sum is the same in any order."""
    return np.random.default_rng(0).integers(2**64, size=size, dtype=np.uint64) | 1


def _restore(block: Any, first: Any, is_whole: bool) -> Any:
    now = _hashes(block, is_whole)
    if np.array_equal(now, first):
        return block
    return rows_of(block, _permutation(now, first, is_whole))


def _permutation(now: Any, first: Any, is_whole: bool) -> Any:
    """The rows that turn `now` into `first`. Equal rows of X may swap, which changes no fit."""
    if not (is_whole and np.array_equal(np.sort(now), np.sort(first))):
        raise ValueError(CHANGED)
    rows = np.empty(len(now), np.intp)
    rows[first.argsort(kind="stable")] = now.argsort(kind="stable")
    return rows
