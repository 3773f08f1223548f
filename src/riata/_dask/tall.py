"""Tall least squares in one pass: the workers condense each fold into a few rows."""

from __future__ import annotations

from enum import Enum
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from riata._cv.folds import Splitting
from riata._dask.blocks import Blocks, combined, compute, height, task
from riata._dask.folds import Shuffle, distinct, is_count, labels_each_row, with_folds
from riata._dask.precision import Precision
from riata._dask.room import require
from riata._dask.summary import Summary
from riata._design.design import LARGEST_GRAM
from riata._design.moments import ColumnError, Moments
from riata._inputs.arrays import vector
from riata._inputs.data import Data, Sample, read_data
from riata._inputs.options import Options
from riata._inputs.response import read_targets
from riata._kernels.threads import serial_blas
from riata._kernels.types import Floats, Integers

SUMMARY_BUDGET = 2**26  # entries in the covariances of all folds
MOST_FOLDS = 256
COPIES = 5  # of each on the client: as it arrives, as rows twice, and in the solver's sums


class Obstacle(Enum):
    """Why a pass failed. It is returned, since workers log whatever is raised as an error."""

    UNEVEN = "the arguments' bands differ in height"
    TOO_LARGE = "there are too many folds or targets"


class Tally(NamedTuple):
    """Each fold's summary, and the counts of rows, over some bands."""

    folds: dict[Any, Summary]
    n_rows: int = 0
    n_present: int = 0  # rows with a positive weight
    total: float = 0.0  # of the weights
    is_2d: bool = False


# X, y, row weights and fold labels of a few rows, with the same objective in all and in each fold.
Condensed = tuple[Data, Floats, Floats, Integers]


def condense(
    blocks: Blocks, by_row: dict[str, Any], splitting: Splitting | None, precision: Precision
) -> Condensed | None:
    """The condensed problem, or None if X is wide or the folds need a list of the rows."""
    p = blocks.n_columns
    n_folds = splitting.cv if splitting and is_count(splitting) else 1
    if splitting is not None and not labels_each_row(splitting):
        return None
    if p > LARGEST_GRAM or not _fits(n_folds, p) or sum(blocks.heights or [p]) < p:
        return None
    _require(n_folds, p)
    tally = _one_pass(blocks, by_row, splitting, precision.starts_with_qr())
    if tally is Obstacle.UNEVEN:
        blocks = blocks.counted()
        tally = _one_pass(blocks, by_row, splitting, precision.starts_with_qr())
    if isinstance(tally, Obstacle) or tally.n_rows < p or len(tally.folds) < n_folds:
        return None
    if not all(map(precision.is_met, tally.folds.values())):
        tally = _one_pass(blocks, by_row, splitting, (True, True))
    if isinstance(tally, Obstacle):
        return None
    return _as_rows(tally, blocks, precision.options.fit_intercept, "sample_weight" in by_row)


def _as_rows(tally: Tally, blocks: Blocks, fit_intercept: bool, weighted: bool) -> Condensed:
    summaries, p = [tally.folds[label] for label in sorted(tally.folds)], blocks.n_columns
    means = np.array([summary.mean() for summary in summaries])
    _require(*means.shape)
    # The intercept takes up what the folds' means share, which would cost the rows their digits.
    origin = np.clip(0, means.min(axis=0), means.max(axis=0)) * fit_intercept
    rows = np.vstack([summary.rows(origin) for summary in summaries])
    folds = np.arange(len(summaries)).repeat(len(rows) // len(summaries))
    sample = Sample(tally.total, tally.n_present, weighted)
    data = blocks.named(read_data(rows[:, :p]))._replace(sample=sample, origin=origin)
    weights = np.array([summary.weight for summary in summaries])[folds]
    return data, rows[:, p:] if tally.is_2d else rows[:, p], weights, folds


def _fits(n_folds: int, width: int) -> bool:
    return n_folds <= MOST_FOLDS and n_folds * width**2 <= SUMMARY_BUDGET


def _require(n_folds: int, width: int) -> None:
    purpose = f"{n_folds} x {width:,} x {width:,} covariances"
    require(8 * COPIES * n_folds * width**2, purpose, "use fewer features or folds")


def _one_pass(
    blocks: Blocks, by_row: dict[str, Any], splitting: Splitting | None, by_qr: tuple[bool, bool]
) -> Tally | Obstacle:
    """Summarise all bands. `by_qr` says whether to use QR on dense blocks, and on sparse ones."""
    pairs = zip(blocks.bands(), with_folds(blocks, by_row, splitting), strict=True)
    tallies = [task(_tally, band, own, by_qr) for band, own in pairs]
    result: Tally | Obstacle = compute([combined(_merge, tallies)])[0]
    return result


def _tally(band: Any, by_row: dict[str, Any], by_qr: tuple[bool, bool]) -> Tally | Obstacle:
    n = height(band)
    if any(getattr(value, "ndim", 0) and height(value) != n for value in by_row.values()):
        return Obstacle.UNEVEN
    if n == 0:
        return Tally({})
    options = Options(read_data(band), offset=by_row.get("offset"))
    targets, weights = read_targets(by_row.get("y"), options), _weights(by_row, options)
    y = targets.values.T
    labels = by_row.get("cv", np.zeros(n, np.int8))
    if isinstance(labels, Shuffle):
        labels = labels.labels(by_row.get("groups"), options)
    names, codes = distinct(labels, "cv", options)
    if not _fits(len(names), options.n_features + y.shape[1]):
        return Obstacle.TOO_LARGE
    exact = by_qr[options.data.design.sparse]
    with serial_blas:
        X, folds = _checked_rows(options), {}
        for code, name in enumerate(names):
            if len(rows := np.flatnonzero((codes == code) & (weights > 0))):
                folds[name] = Summary.of(X, y, weights, rows, exact)
    n_present = int((weights > 0).sum())
    return Tally(folds, n, n_present, weights.sum(), targets.is_2d)


def _weights(by_row: dict[str, Any], options: Options) -> Floats:
    """A band's row weights as given: they cannot be scaled here, and may all be zero."""
    given = options.by_row(by_row.get("sample_weight", 1), "sample_weight")
    if given.min() < 0:
        raise ValueError("sample_weight must not be negative")
    return vector(given, "sample_weight", options.n_rows, "row of X")


def _checked_rows(options: Options) -> Any:
    """The band as an array or a CSR matrix."""
    data = options.data
    try:
        Moments(data.design, options.weights, True).arrays()
    except ColumnError as error:
        raise data.column_error(error.args[0]) from None
    matrix = data.design.to_matrix()
    return matrix.tocsr() if data.design.sparse else matrix


def _merge(parts: list[Tally | Obstacle]) -> Tally | Obstacle:
    tallies = [part for part in parts if isinstance(part, Tally)]
    if len(tallies) < len(parts):
        return next(part for part in parts if isinstance(part, Obstacle))
    folds: dict[Any, list[Summary]] = {}
    for tally in tallies:
        for label, summary in tally.folds.items():
            folds.setdefault(label, []).append(summary)
    if not all(_fits(len(folds), len(summaries[0].rest)) for summaries in folds.values()):
        return Obstacle.TOO_LARGE
    _, n_rows, n_present, totals, is_2d = zip(*tallies, strict=True)
    with serial_blas:
        merged = {label: reduce(Summary.joined, each).tidy() for label, each in folds.items()}
    return Tally(merged, sum(n_rows), sum(n_present), sum(totals), any(is_2d))
