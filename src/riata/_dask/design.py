"""X on the workers: each product is one pass, in which riata's own designs read the blocks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from riata._dask.blocks import Blocks, combined, compute, constant, height, map_blocks, spans, task
from riata._dask.order import Order
from riata._dask.room import require, require_vectors
from riata._design.callback import CallbackDesign
from riata._inputs.data import Data, check_shape, read_data
from riata._kernels.types import Floats, Integers

GATHER_ENTRIES = 2**23  # of columns with a large mean, which are measured from copies
COPIES = 2  # of a gathered column: as it arrives, and in the working set


class RemoteDesign(CallbackDesign):
    """`counts` has the entries of each column, if the blocks are sparse."""

    def __init__(self, blocks: Blocks, counts: Floats | None) -> None:
        assert blocks.heights is not None
        super().__init__((sum(blocks.heights), blocks.n_columns), GATHER_ENTRIES, counts)
        full = np.flatnonzero(blocks.heights), np.flatnonzero(blocks.widths)
        self.grid = [[blocks.grid[i][j] for j in full[1]] for i in full[0]]
        self.rows = spans([size for size in blocks.heights if size])
        self.columns = spans([size for size in blocks.widths if size])
        self.all_columns = dict.fromkeys(range(len(self.columns)), ())
        self.reserved = 0

    def scan(self, vectors: Any, runner: Any = None) -> Floats:
        return self._down(partial(_on_block, "scan"), vectors, self.all_columns)

    def sums(self, vectors: Any, runner: Any = None) -> Floats:
        return self._down(partial(_on_block, "sums"), vectors, self.all_columns)

    def scan_columns(self, vectors: Floats, features: Integers, shifts: Floats) -> Floats:
        wanted, places = self._locate(features, shifts)
        return self._down(_scan_columns, vectors, wanted)[:, places]

    def multiply(self, vectors: Any, runner: Any = None) -> Floats:
        parts = [constant(vectors[:, span]) for span in self.columns]
        bands = [
            [task(_on_block, "multiply", *pair) for pair in zip(row, parts, strict=True)]
            for row in self.grid
        ]
        return np.hstack(compute([combined(sum, band) for band in bands]))

    def take(self, features: Any, shifts: Any = None) -> Any:
        features = np.asarray(features, np.intp)
        if len(features) == 0:
            return (sparse.csc_array if self.sparse else np.empty)((self.n_rows, 0))
        shifts = np.zeros(len(features)) if shifts is None else shifts
        wanted, places = self._locate(features, shifts)
        take = partial(task, _on_block, "take")
        pieces = compute([[take(row[j], *wanted[j]) for j in wanted] for row in self.grid])
        if self.sparse:
            grid = [[sparse.csc_array(piece) for piece in band] for band in pieces]
            return sparse.block_array(grid, format="csc")[:, places]
        columns = np.empty((self.n_rows, len(features)), order="F")
        for rows, band in zip(self.rows, pieces, strict=True):
            columns[rows] = np.hstack(band)[:, places]
        return columns

    def reserve(self, n_problems: int, outputs: int) -> None:
        """Count the vectors of so many problems against the client's memory."""
        self.reserved = require_vectors(self.n_rows, self.n_columns, n_problems, outputs)

    def check_room(self, entries: int) -> None:
        size = self.reserved + COPIES * entries * (12 if self.sparse else 8)
        advice = "raise alpha or l1_ratio, or set max_features"
        require(size, f"a working set of {entries:,} entries", advice)

    def _down(
        self, product: Callable[..., Floats], vectors: Floats, wanted: dict[int, Any]
    ) -> Floats:
        """Sum `product(block, its rows of vectors, *wanted[j])` down each wanted grid column j."""
        parts = [constant(vectors[:, span]) for span in self.rows]
        bands = list(zip(self.grid, parts, strict=True))
        totals = [
            combined(sum, [task(product, row[j], part, *chosen) for row, part in bands])
            for j, chosen in wanted.items()
        ]
        return np.hstack(compute(totals))

    def _locate(self, features: Integers, shifts: Floats) -> tuple[dict[int, Any], Integers]:
        """Each grid column's own features and shifts, and each feature's place among them all."""
        order = np.argsort(features)
        features, shifts, wanted = features[order], np.asarray(shifts)[order], {}
        for j, span in enumerate(self.columns):
            own = slice(*np.searchsorted(features, [span.start, span.stop]))
            if own.stop > own.start:
                wanted[j] = constant(features[own] - span.start), constant(shifts[own])
        return wanted, np.argsort(order)


def _on_block(method: str, block: Any, *arguments: Any) -> Any:
    """Call that method of the block's own design."""
    return getattr(read_data(block).design, method)(*arguments)


def _scan_columns(block: Any, vectors: Floats, features: Integers, shifts: Floats) -> Any:
    return _on_block("scan", _on_block("take", block, features, shifts), vectors)


def _counts(block: Any) -> Any:
    """The number of entries in each column, or for a dense block one number for all."""
    if 0 in block.shape:
        return 0
    design = read_data(block).design
    return np.asarray(design.column_sizes(), float) if design.sparse else height(block)


def remote_data(X: Any, by_row: dict[str, Any]) -> tuple[Data, dict[str, Any]]:
    """X, and the arguments in memory with their rows in the order that X will keep."""
    blocks = Blocks.of_matrix(X).counted()
    shape = int(blocks.shape[0]), blocks.n_columns
    require_vectors(*shape)
    check_shape(shape)
    order = Order(blocks)
    by_row = order.fetch(by_row)
    columns = zip(*map_blocks(_counts, blocks).grid, strict=True)
    found, counts = compute([combined(sum, list(column)) for column in columns]), None
    if any(map(np.ndim, found)):
        counts = np.concatenate(list(map(np.broadcast_to, found, blocks.widths)), dtype=float)
    design = RemoteDesign(order.blocks, counts)
    design.reserve(1, 1)
    return blocks.named(Data(design, fetch=order.fetch)), by_row
