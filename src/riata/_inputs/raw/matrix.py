"""A frame together with its encoding, which stands for the matrix of its features."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._design.design import Design
from riata._inputs import lazy
from riata._inputs.frames import as_frame, row_index
from riata._inputs.lazy import is_lazy, template
from riata._inputs.raw.columns import Table, read_column
from riata._inputs.raw.encoding import Encoding
from riata._inputs.raw.survey import Recipe, Tally, of_columns, seen_cells, with_cells


class Encoded:
    """`read_data` reads it. Like a block of a Dask X, it has a shape and rows can be picked."""

    def __init__(self, frame: Any, encoding: Encoding) -> None:
        self.frame, self.encoding, self.index = frame, encoding, row_index(frame)
        self.shape = len(frame), len(encoding.feature_names)

    def __getitem__(self, rows: Any) -> Encoded:
        frame = self.frame if self.index is None else self.frame.iloc
        return Encoded(frame[rows], self.encoding)

    def design(self) -> Design:
        encoding = self.encoding
        found = encoding.read(Table.of(self.frame))
        return encoding.design(self.shape[0], encoding.column_terms(found))


def encoded(X: Any, encoding: Encoding) -> Any:
    """X under a fit's encoding, unless it is a matrix that can only hold the features already."""
    if isinstance(getattr(X, "encoding", None), Encoding):
        return X
    frame = as_frame(template(X))
    if frame is None:
        shape = np.shape(X) if isinstance(X, np.ndarray | list) else X.shape if is_lazy(X) else ()
        if encoding.has_levels or shape[1:] != (len(encoding.columns),):
            return X
    if is_lazy(X):
        return lazy.backend().encoded(X, encoding)
    return Encoded(X if frame is None else frame, encoding)


def learn(table: Table, recipe: Recipe) -> tuple[Encoding, Design]:
    """The encoding of these rows, and their features, from one reading of each column."""
    found = [read_column(table.column(j), name) for j, name in enumerate(table.names)]
    encoding = of_columns(table.names, [Tally.of(each, recipe.missing) for each in found], recipe)
    column_terms = encoding.column_terms(found)
    del found
    encoding = with_cells(encoding, seen_cells(encoding, column_terms))
    return encoding, encoding.design(table.n_rows, column_terms)
