"""Reads the features of interest of `infer`, and finds the levels that they are compared with.

A column's levels sum to the intercept, so only their differences have a meaning. One level is
therefore the reference, and its features are held at 0, as in R's treatment contrasts.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from riata._inputs.arrays import INTEGERS
from riata._inputs.by_name import column_groups, known
from riata._inputs.data import Data
from riata._inputs.raw.encoding import Encoding, refuse_repeats
from riata._kernels.types import Integers


class Interest(NamedTuple):
    """Features, by number."""

    features: Integers  # in the order given
    references: Integers  # the reference level of each categorical column that they involve
    held: Integers  # the references, and their products

    @classmethod
    def read(cls, of: Any, data: Data) -> Interest:
        found = list(_find(of, data))
        features = [j for each, _ in found for j in each]
        if not features:
            raise ValueError("of must name at least one feature")
        if len(set(features)) < len(features):
            raise ValueError("of names a feature more than once")
        references: list[int] = []
        held: list[int] = []
        if data.encoding is not None:
            named = [j for each, is_column in found if not is_column for j in each]
            references, held = _references(data.encoding, features, named)
        kept = np.array(features)[~np.isin(features, held)]
        if len(kept) == 0:
            raise ValueError(f"of has {of!r}, which has no second level to be compared with")
        return cls(kept, np.array(references, np.intp), np.array(held, np.intp))


def _find(of: Any, data: Data) -> Iterator[tuple[Sequence[int], bool]]:
    """The features of each entry of `of`, and whether it is a whole column or interaction."""
    p, (labels, owners) = data.design.n_columns, column_groups(data, "columns")
    features = {name: j for j, name in enumerate(data.feature_names or ())}
    columns = {} if data.encoding is None else {label: k for k, label in enumerate(labels)}
    for key in [of] if isinstance(of, str) or not np.iterable(of) else of:
        if isinstance(key, bool | np.bool_) or not isinstance(key, Hashable):
            raise TypeError(f"of takes names or numbers of features, not {key!r}")
        if isinstance(key, INTEGERS) and key not in features and key not in columns:
            if not -p <= key < p:
                raise ValueError(f"of has the number {key}, but X has {p} features")
            yield [int(key) % p], False
        elif (label := known(key, "of", "column or feature", features, columns)) in features:
            alike = [name for name in data.feature_names or () if name == label]
            refuse_repeats(alike, "X has several columns")
            yield [features[label]], False
        else:
            yield np.flatnonzero(owners == columns[label]).tolist(), True


def _references(
    encoding: Encoding, features: list[int], named: list[int]
) -> tuple[list[int], list[int]]:
    """The reference levels, and all features to hold at 0. No reference is among the `named`."""
    blocks = list(_blocks(encoding))
    involved = {
        column for own, levels in blocks if np.isin(own, features).any() for column in levels
    }
    related = [(own, levels) for own, levels in blocks if involved & levels.keys()]
    references = []
    held: set[int] = set()
    for column in sorted({column for _, levels in related for column in levels}):
        if encoding.columns[column].levels is None:
            continue
        sharing = [(own, levels[column]) for own, levels in related if column in levels]
        taken = np.concatenate([levels[np.isin(own, named)] for own, levels in sharing])
        main, every = blocks[column][0], blocks[column][1][column]
        if len(spare := np.setdiff1d(every, taken)) == 0:
            raise ValueError(
                f"of names every level of {encoding.columns[column].name!r}: leave out the one "
                "that the others are to be compared with"
            )
        references.append(int(main[spare[0]]))
        held.update(*(own[levels == spare[0]].tolist() for own, levels in sharing))
    return references, sorted(held)


def _blocks(encoding: Encoding) -> Iterator[tuple[Integers, dict[int, Integers]]]:
    """For each column and then each interaction: its features, and their levels in its columns."""
    widths = [len(names) for names in encoding.blocks.values()]
    features = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
    n_columns = len(encoding.columns)
    for column, own in enumerate(features[:n_columns]):
        yield own, {column: np.arange(len(own))}
    for (members, cells), own in zip(encoding.interactions, features[n_columns:], strict=True):
        shape = [len(encoding.columns[j].levels or [None]) for j in members]
        levels = np.unravel_index([0] if cells is None else cells, shape)
        yield own, dict(zip(members, levels, strict=True))
