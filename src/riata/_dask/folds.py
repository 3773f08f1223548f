"""Gives each row its fold on the workers, so that the client never lists the rows."""

from __future__ import annotations

import hashlib
import operator
from typing import Any, NamedTuple

import numpy as np

from riata._cv.folds import Splitting, deal, is_labels, is_splitter
from riata._dask.blocks import Blocks, spans, task
from riata._inputs.arrays import count, generator, vector
from riata._inputs.data import read_data
from riata._inputs.lazy import is_lazy
from riata._inputs.rows import Rows
from riata._kernels.types import Integers

MOST_DEALT_ROWS = 2**18  # that one task shuffles together


class Shuffle(NamedTuple):
    """Deals one band's rows into `n_folds` folds, with no look at the other bands."""

    n_folds: int
    seed: int
    band: int

    def labels(self, groups: Any, data: Rows) -> Integers:
        if groups is None:
            rng = np.random.default_rng([self.seed, self.band])
            return (rng.permutation(data.n_rows) + self.band) % self.n_folds
        # A group may span bands, so its fold can depend on nothing but its label.
        names, codes = distinct(groups, "groups", data)
        digests = (hashlib.blake2b(f"{self.seed} {name}".encode()).digest() for name in names)
        return np.array([int.from_bytes(digest) % self.n_folds for digest in digests])[codes]


def distinct(labels: Any, name: str, data: Rows) -> tuple[list[Any], Integers]:
    """The sorted distinct labels, and each row's place among them."""
    codes = data.labelled(labels, name)[1]
    holders = np.empty(codes.max() + 1, np.intp)
    holders[codes] = np.arange(len(codes))
    return np.ravel(np.asarray(labels))[holders].tolist(), codes


def is_count(splitting: Splitting) -> bool:
    return isinstance(splitting.cv, int | np.integer)


def labels_each_row(splitting: Splitting) -> bool:
    """Whether a row's fold can be known without a list of all rows."""
    cv = splitting.cv
    if is_count(splitting) or is_splitter(cv):
        return is_count(splitting)
    is_given = is_lazy(cv) or (hasattr(cv, "__len__") and is_labels(cv))
    return is_given and splitting.groups is None


def with_folds(
    blocks: Blocks, by_row: dict[str, Any], splitting: Splitting | None
) -> list[dict[str, Any]]:
    """`blocks.beside(by_row)`, with each band's labels, or its `Shuffle`, as "cv"."""
    if splitting is None or not is_count(splitting):
        return blocks.beside({**by_row, "cv": splitting and splitting.cv})
    bands = blocks.beside({**by_row, "groups": splitting.groups})
    n_folds, rng = count(splitting.cv, "cv", 2), generator(splitting.random_state)
    if blocks.heights is None or sum(blocks.heights) > MOST_DEALT_ROWS:
        seed = int(rng.integers(2**63))
        return [{**band, "cv": Shuffle(n_folds, seed, i)} for i, band in enumerate(bands)]
    weights, groups = ([band.get(name) for band in bands] for name in ("sample_weight", "groups"))
    labels = task(_as_in_memory, n_folds, rng, blocks.heights, weights, groups)
    pairs = zip(bands, spans(blocks.heights), strict=True)
    return [{**band, "cv": task(operator.getitem, labels, rows)} for band, rows in pairs]


def _as_in_memory(
    n_folds: int, rng: Any, heights: list[int], weights: list[Any], groups: list[Any]
) -> Integers:
    present = [
        vector(1 if own is None else own, "sample_weight", size, "row of X") > 0
        for own, size in zip(weights, heights, strict=True)
    ]
    data = Rows(read_data(np.empty((sum(heights), 1))), sample_weight=np.concatenate(present))
    codes = None if groups[0] is None else data.labelled(np.concatenate(groups), "groups")[1]
    return deal(n_folds, data.weights > 0, codes, None, rng)
