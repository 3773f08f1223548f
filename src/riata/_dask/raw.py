"""Raw Dask frames. The workers survey their partitions, and encode each as they read it."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from riata._dask.blocks import Blocks, combined, compute, constant, map_blocks, task
from riata._inputs.frames import has_only_numbers, only_numbers
from riata._inputs.raw.columns import Table, read_column
from riata._inputs.raw.encoding import Encoding
from riata._inputs.raw.matrix import Encoded
from riata._inputs.raw.survey import Recipe, Tally, of_columns, seen_cells, with_cells


def learnt(X: Any, recipe: Recipe) -> Blocks:
    """X under the encoding of its own rows, if it needs one. That costs a pass, or two."""
    blocks = Blocks.of_matrix(X)
    if blocks.encoding is not None:
        return blocks
    is_plain = blocks.names is None or blocks.is_numeric or has_only_numbers(blocks._meta)
    if is_plain and not recipe.changes_numbers:
        return blocks
    bands, names = blocks.bands(), blocks.names or range(blocks.n_columns)
    (tallies,) = compute(
        [combined(_joined, [task(_tallies, band, recipe.missing) for band in bands])]
    )
    encoding = of_columns(names, tallies, recipe)
    if not (encoding.has_levels or recipe.changes_numbers):  # its objects were all numbers
        return blocks
    seen: Any = [None] * len(encoding.interactions)
    if encoding.interactions and encoding.has_levels:
        shared = constant(encoding)
        (seen,) = compute([combined(_united, [task(_cells, band, shared) for band in bands])])
    return encoded(blocks, with_cells(encoding, seen))


def encoded(X: Any, encoding: Encoding) -> Blocks:
    blocks, names, shared = Blocks.of_matrix(X), encoding.feature_names, constant(encoding)
    if blocks.names is not None:
        encoding.places(blocks.names)  # so that a column that is missing is refused at once
    grid = [[task(Encoded, band, shared)] for band in blocks.bands()]
    meta = np.empty((0, len(names)))
    return replace(
        blocks, grid=grid, widths=(len(names),), _meta=meta, names=names, encoding=encoding
    )


def numeric_frame(X: Any) -> Blocks:
    """A frame that is not to be encoded: each partition goes through `only_numbers`."""
    return replace(map_blocks(only_numbers, X), is_numeric=True)


def _tallies(band: Any, missing: str) -> list[Tally]:
    table = Table.of(band)
    found = (read_column(table.column(j), name) for j, name in enumerate(table.names))
    return [Tally.of(each, missing) for each in found]


def _joined(parts: list[list[Tally]]) -> list[Tally]:
    return [reduce(Tally.joined, column) for column in zip(*parts, strict=True)]


def _cells(band: Any, encoding: Encoding) -> list[Any]:
    return seen_cells(encoding, encoding.column_terms(encoding.read(Table.of(band))))


def _united(parts: list[list[Any]]) -> list[Any]:
    cells = zip(*parts, strict=True)
    return [None if each[0] is None else reduce(np.union1d, each) for each in cells]
