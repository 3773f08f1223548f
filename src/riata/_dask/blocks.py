"""A Dask array or frame as a grid of blocks, and the tasks that run on them."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
from dask.delayed import delayed
from scipy import sparse

from riata._inputs.arrays import dense_array, from_pydata, is_sparse
from riata._inputs.data import Data, read_data
from riata._inputs.frames import column_names, row_index
from riata._inputs.lazy import is_lazy
from riata._inputs.raw.encoding import Encoding

FAN_IN = 4  # results that one task combines, and so has in memory at once
# Dask's names for tasks that move rows. The first kind leaves them in the order of their arrival,
# and the second in one that depends on the partitions.
UNORDERED = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")
SHUFFLES = re.compile(f"{UNORDERED.pattern}|simpleshuffle|taskshuffle|broadcastjoin")
APART = (
    "{} do not come from the same shuffle or merge, after which Dask's rows have no fixed order: "
    "pass both as columns of one Dask frame, or persist that frame before you make arrays from it"
)


@dataclass(frozen=True, eq=False, repr=False)
class Blocks:
    """A *band* is one row of the grid. Graphs are not fused, so X and y share common tasks."""

    grid: list[list[Any]]
    heights: tuple[int, ...] | None  # of the bands, if known
    widths: tuple[int, ...]
    _meta: Any  # an empty block, under Dask's name for it
    shuffles: frozenset[str]  # the names of those in the graph
    names: tuple[Any, ...] | None = None
    is_fixed: bool = False  # whether each pass is known to give the same rows in the same order
    has_divisions: bool = False
    is_numeric: bool = False  # whatever types `_meta` has
    encoding: Encoding | None = None  # if its blocks are `Encoded`, and `names` are the features'

    ndim = 2

    @classmethod
    def of(cls, value: Any) -> Blocks:
        if isinstance(value, Blocks):
            return value
        if not hasattr(type(value), "chunks"):  # a frame itself may have a column of that name
            return cls._of_frame(value)
        is_fixed = len(value.dask.layers) == 1  # as when it is persisted, or read from an array
        if np.isnan(value.shape[1:]).any():
            value = value.copy().compute_chunk_sizes()
        grid = value.to_delayed(optimize_graph=False).reshape(value.numblocks[0], -1).tolist()
        heights = None if np.isnan(value.shape[0]) else value.chunks[0]
        widths, shuffles = value.chunks[1] if value.ndim > 1 else (1,), _shuffles(value.dask)
        return cls(grid, heights, widths, value._meta, shuffles, is_fixed=is_fixed and not shuffles)

    @classmethod
    def _of_frame(cls, frame: Any) -> Blocks:
        parts = frame.to_delayed(optimize_graph=False)
        shuffles = _shuffles(parts[0].dask)
        if not shuffles:  # dropping unused columns would give X and y a shuffle each
            parts = frame.simplify().to_delayed(optimize_graph=False)
        names = column_names(frame) if frame.ndim == 2 else None
        grid, widths = [[part] for part in parts], (1 if names is None else len(names),)
        return cls(grid, None, widths, frame._meta, shuffles, names, False, frame.known_divisions)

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

    @property
    def shape(self) -> tuple[float, int]:
        return sum(self.heights or [np.nan]), self.n_columns

    def bands(self) -> list[Any]:
        return [row[0] if len(row) == 1 else task(_join, row) for row in self.grid]

    def counted(self) -> Blocks:
        """The same blocks with known heights, which costs a pass if they were unknown."""
        if self.heights is not None:
            return self
        return replace(self, heights=compute([task(height, row[0]) for row in self.grid]))

    def probe(self) -> Data:
        """One row of zeros, on which arguments can be checked before any work is done."""
        return self.named(read_data(np.zeros((1, self.n_columns))))

    def named(self, data: Data) -> Data:
        """Data that stand for these blocks, with the names and the encoding of their features."""
        return data._replace(feature_names=self.names, encoding=self.encoding)

    def beside(self, by_row: dict[str, Any]) -> list[dict[str, Any]]:
        """For each band, its rows of each of these arguments.

        Where heights are unknown, arguments with as many bands are taken to be cut alike.
        """
        given = {name: value for name, value in by_row.items() if value is not None}
        self.check_shuffles(given)
        cuts = {name: self._cut(value, name) for name, value in given.items()}
        if any(cut is None for cut in cuts.values()):
            return self.counted().beside(given)
        return [{name: cut[i] for name, cut in cuts.items() if cut} for i in range(len(self.grid))]

    def check_shuffles(self, by_row: dict[str, Any]) -> None:
        """Refuse an argument whose rows cannot be matched to these by their position."""
        for name, value in by_row.items():
            if not _has_rows(value):
                continue
            sides = [self, Blocks.of(value)] if is_lazy(value) else [self]
            apart = self.shuffles ^ sides[1].shuffles if is_lazy(value) else self.shuffles
            kinds = UNORDERED if len(self.grid) == len(sides[-1].grid) else SHUFFLES
            if any(map(kinds.search, apart)) and not all(side._is_ordered() for side in sides):
                raise ValueError(APART.format(f"X and {name}"))

    def _is_ordered(self) -> bool:
        """Sorting by an index with no ties leaves one possible order, even after a shuffle."""
        if not self.shuffles:
            return True
        return self.has_divisions and all(compute([task(_is_sorted, row[0]) for row in self.grid]))

    def _cut(self, value: Any, name: str) -> list[Any] | None:
        if not is_lazy(value) and row_index(value) is None and not np.ma.isMaskedArray(value):
            value = dense_array(value)
        if value.ndim == 0:
            return [value.compute() if is_lazy(value) else value] * len(self.grid)
        if self.heights is None:
            bands = Blocks.of(value).bands() if is_lazy(value) else []
            return bands if len(bands) == len(self.grid) else None
        if not is_lazy(value):
            check_length(len(value), sum(self.heights), name)
            return [constant(rows_of(value, rows)) for rows in spans(self.heights)]
        other = Blocks.of(value).counted()
        assert other.heights is not None
        check_length(sum(other.heights), sum(self.heights), name)
        if other.heights == self.heights:
            return other.bands()
        sources = list(zip(other.bands(), spans(other.heights), strict=True))
        starts = [span.start for _, span in sources]
        return [_recut(sources, starts, rows) for rows in spans(self.heights)]


def computed(value: Any) -> Any:
    """The value in memory, unless a shuffle leaves its rows no order to match X's by."""
    blocks = Blocks.of(value)
    if any(map(UNORDERED.search, blocks.shuffles)) and not blocks._is_ordered():
        raise ValueError(APART.format("X and a Dask argument"))
    return value.compute()


def map_blocks(function: Callable[[Any], Any], X: Any) -> Blocks:
    blocks = Blocks.of_matrix(X)
    return replace(blocks, grid=[[task(function, block) for block in row] for row in blocks.grid])


def check_length(length: int, n_rows: int, name: str) -> None:
    if length != n_rows:
        raise ValueError(
            f"{name} needs one value or row for each of the {n_rows} rows of X, not {length}"
        )


def _recut(sources: list[tuple[Any, slice]], starts: list[int], rows: slice) -> Any:
    """A task that assembles these rows from the bands that overlap them."""
    first = bisect_right(starts, rows.start) - 1
    pieces = [
        task(rows_of, band, slice(max(rows.start - span.start, 0), rows.stop - span.start))
        for band, span in sources[first : max(bisect_left(starts, rows.stop), first + 1)]
    ]
    return pieces[0] if len(pieces) == 1 else task(stack, pieces)


def _shuffles(graph: Any) -> frozenset[str]:
    names = {key[0] for key in graph if isinstance(key, tuple)}
    return frozenset(filter(SHUFFLES.search, map(str, names)))


def _is_sorted(part: Any) -> bool:
    return bool(part.index.is_monotonic_increasing and part.index.is_unique)


def _has_rows(value: Any) -> bool:
    """Whether it has a value for each row, unlike a scalar, a name or a splitter."""
    return not isinstance(value, str) and getattr(value, "ndim", np.iterable(value)) > 0


def rows_of(values: Any, rows: Any) -> Any:
    values = from_pydata(values)
    if is_sparse(values):
        return values.tocsr()[rows]
    return values[rows] if row_index(values) is None else values.iloc[rows]


def stack(bands: list[Any]) -> Any:
    """The bands of an argument such as y, as one dense array or pandas object."""
    if row_index(bands[0]) is not None:
        from dask.dataframe.dispatch import concat

        return concat([band for band in bands if len(band)] or bands[:1], uniform=True)
    if any(map(np.ma.is_masked, bands)):
        return np.ma.concatenate(bands)  # type: ignore[no-untyped-call, unused-ignore]
    return np.concatenate(list(map(dense_array, bands)))


def _join(blocks: list[Any]) -> Any:
    blocks = list(map(from_pydata, blocks))
    if any(map(is_sparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.ma.hstack(blocks) if any(map(np.ma.is_masked, blocks)) else np.hstack(blocks)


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
    """Run the tasks, with no warning of a large graph: it carries residuals on purpose."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return tuple(dask.compute(*tasks))
