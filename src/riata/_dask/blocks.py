"""A Dask array or frame as a grid of blocks, and the tasks that run on them."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import delayed
from scipy import sparse

from riata._arrays import is_sparse
from riata._data import Data, read_data
from riata._frames import column_names, is_lazy

FAN_IN = 4  # results that one task combines, and so has in memory at once


class Blocks(NamedTuple):
    """A *band* is one row of the grid. Graphs are not fused, so X and y share common tasks."""

    grid: list[list[Any]]
    heights: tuple[int, ...] | None  # of the bands, if known
    widths: tuple[int, ...]
    names: tuple[Any, ...] | None = None

    @classmethod
    def of(cls, value: Any) -> Blocks:
        if not is_array(value):
            parts = value.simplify().to_delayed(optimize_graph=False)
            names = column_names(value) if value.ndim == 2 else None
            width = 1 if names is None else len(names)
            return cls([[part] for part in parts], None, (width,), names)
        if np.isnan(value.shape[1:]).any():
            value = value.copy().compute_chunk_sizes()
        grid = value.to_delayed(optimize_graph=False).reshape(value.numblocks[0], -1).tolist()
        heights = None if np.isnan(value.shape[0]) else value.chunks[0]
        return cls(grid, heights, value.chunks[1] if value.ndim > 1 else (1,))

    @classmethod
    def of_matrix(cls, X: Any) -> Blocks:
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D (rows x features), but is {X.ndim}-D")
        blocks = cls.of(X)
        if blocks.n_columns == 0:
            raise ValueError("X is empty: it has no columns")
        return blocks

    @property
    def n_columns(self) -> int:
        return sum(self.widths)

    def bands(self) -> list[Any]:
        return [row[0] if len(row) == 1 else task(_join, row) for row in self.grid]

    def counted(self) -> Blocks:
        """With known heights, at the price of a pass if they were not."""
        if self.heights is not None:
            return self
        return self._replace(heights=compute([task(height, row[0]) for row in self.grid]))

    def probe(self) -> Data:
        """One row of zeros, on which arguments can be checked before any work is done."""
        return read_data(np.zeros((1, self.n_columns)))._replace(feature_names=self.names)

    def beside(self, by_row: dict[str, Any]) -> list[dict[str, Any]]:
        """For each band, its rows of each of these arguments.

        Where heights are unknown, arguments with as many bands are taken to be cut alike.
        """
        given = {name: value for name, value in by_row.items() if value is not None}
        cuts = {name: self._cut(value, name) for name, value in given.items()}
        if any(cut is None for cut in cuts.values()):
            return self.counted().beside(given)
        return [{name: cut[i] for name, cut in cuts.items() if cut} for i in range(len(self.grid))]

    def _cut(self, value: Any, name: str) -> list[Any] | None:
        if not is_lazy(value) and not hasattr(value, "iloc"):
            value = np.asanyarray(value.toarray() if is_sparse(value) else value)
        if value.ndim == 0:
            return [value] * len(self.grid)
        if self.heights is None:
            bands = Blocks.of(value).bands() if is_lazy(value) else []
            return bands if len(bands) == len(self.grid) else None
        if not is_lazy(value):
            self._check_length(len(value), name)
            return [constant(_rows(value, rows)) for rows in spans(self.heights)]
        other = Blocks.of(value).counted()
        assert other.heights is not None
        self._check_length(sum(other.heights), name)
        if other.heights == self.heights:
            return other.bands()
        sources = list(zip(other.bands(), spans(other.heights), strict=True))
        starts = [span.start for _, span in sources]
        return [_recut(sources, starts, rows) for rows in spans(self.heights)]

    def _check_length(self, length: int, name: str) -> None:
        n_rows = sum(self.heights or ())
        if length != n_rows:
            raise ValueError(
                f"{name} needs one value or row for each of the {n_rows} rows of X, not {length}"
            )


def _recut(sources: list[tuple[Any, slice]], starts: list[int], rows: slice) -> Any:
    """These rows, from the bands that overlap them."""
    first = bisect_right(starts, rows.start) - 1
    pieces = [
        task(_rows, band, slice(max(rows.start - span.start, 0), rows.stop - span.start))
        for band, span in sources[first : max(bisect_left(starts, rows.stop), first + 1)]
    ]
    return pieces[0] if len(pieces) == 1 else task(np.concatenate, pieces)


def _rows(values: Any, rows: slice) -> Any:
    return getattr(values, "iloc", values)[rows]


def _join(blocks: list[Any]) -> Any:
    if any(map(is_sparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.ma.hstack(blocks) if any(map(np.ma.is_masked, blocks)) else np.hstack(blocks)


def is_array(value: Any) -> bool:
    """Asks the type, since a frame's columns are attributes too."""
    return hasattr(type(value), "chunks")


def height(block: Any) -> int:
    return int(block.shape[0])


def spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*pair) for pair in pairwise(accumulate(sizes, initial=0))]


def task(function: Callable[..., Any], *arguments: Any) -> Any:
    return delayed(function, pure=False)(*arguments)


def constant(value: Any) -> Any:
    """One copy for all the tasks that use it. Unlike scattered data, it outlives any worker."""
    return delayed(value, pure=False, traverse=False)


def combined(combine: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    """A tree of tasks on the workers. Its shape is fixed, and so is the rounding."""
    while len(parts) > 1:
        parts = [task(combine, parts[i : i + FAN_IN]) for i in range(0, len(parts), FAN_IN)]
    return parts[0]


def compute(tasks: Sequence[Any]) -> tuple[Any, ...]:
    """On the current scheduler. The graph carries residuals on purpose, so its size is no news."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return tuple(dask.compute(*tasks))
