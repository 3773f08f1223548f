"""The weighted mean and covariance of some rows of [X, y], and a few rows that have the same.

Least squares sees its rows only through these, so the few rows pose the same problem.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from riata._design.centring import pool_means
from riata._design.statistics import as_array, statistics_of
from riata._inputs.arrays import is_sparse
from riata._inputs.data import read_data
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers

BAND_ENTRIES = 2**18  # that are converted and multiplied at once, in the cache


class Summary(NamedTuple):
    """The mean is anchor + rest, in two parts so that a large one rounds off none of the spread.

    The covariance is root' root + gram. Rows stay in `root` while they are fewer than the columns.
    More are multiplied into `gram`, or, if `exact`, reduced by QR, which is slower but does not
    square the condition number.
    """

    weight: float
    anchor: Floats
    rest: Floats
    root: Floats
    gram: Floats | None
    exact: bool

    @classmethod
    def of(cls, X: Any, y: Floats, weights: Floats, rows: Integers, exact: bool) -> Summary:
        """The summary of these `rows`, of positive weight. X is an array or a CSR matrix."""
        if is_sparse(X) and not exact:
            return _of_sparse(sparse.hstack([X[rows], sparse.csr_array(y[rows])]), weights[rows])
        width = X.shape[1] + y.shape[1]
        bands = np.array_split(rows, 1 + len(rows) // max(4 * width, BAND_ENTRIES // width))
        parts = (_of_dense(X[band], y[band], weights[band], exact) for band in bands)
        return reduce(lambda a, b: a.joined(b).tidy(), parts)

    def joined(self, other: Summary) -> Summary:
        """The summary of both sets of rows, with the heavier one's anchor."""
        if other.weight > self.weight:
            return other.joined(self)
        difference = other.mean(self.anchor) - self.rest
        share, move, between = pool_means(self.weight, other.weight, difference)
        pairs = (1 - share, self), (share, other)
        root = np.vstack([between, *(np.sqrt(each) * part.root for each, part in pairs)])
        grams = [each * part.gram for each, part in pairs if part.gram is not None]
        gram, weight = reduce(np.add, grams) if grams else None, self.weight + other.weight
        return self._replace(weight=weight, rest=self.rest + move, root=root, gram=gram)

    def mean(self, origin: Floats | float = 0.0) -> Floats:
        """The means of the columns, less `origin`."""
        return (self.anchor - origin) + self.rest

    def tidy(self) -> Summary:
        """The same summary, with no more rows in `root` than columns."""
        root = self.root
        if len(root) <= root.shape[1]:
            return self
        if self.exact:
            packed = lapack.dgeqrt(min(32, root.shape[1]), root)[0]
            return self._replace(root=np.triu(packed[: root.shape[1]]))
        return self._replace(root=root[:0].copy(), gram=self.covariance())

    def rows(self, origin: Floats | float) -> Floats:
        """One more row than there are columns. Plus `origin`, they have this summary.

        They are mean + sqrt(k) H R, where R' R is the covariance and the k x (k - 1) matrix H,
        from a Householder reflection, has orthonormal columns that sum to 0.
        """
        root = self.root
        if self.gram is not None:
            root, order, spreads = pivoted_cholesky(self.covariance())
            root = root[:, np.argsort(order)] * spreads
        k, total = len(self.rest) + 1, root.sum(axis=0)
        rows = np.zeros((k, k - 1))
        rows[1 : 1 + len(root)] = np.sqrt(k) * root
        rows[1:] -= total / (np.sqrt(k) - 1)
        rows[0] = total
        return rows + self.mean(origin)

    def covariance(self) -> Floats:
        product = self.root.T @ self.root
        return product if self.gram is None else product + self.gram


def _of_dense(X: Any, y: Floats, weights: Floats, exact: bool) -> Summary:
    rows = np.concatenate([as_array(X), y], axis=1, dtype=np.float64)
    shares, anchor = weights / weights.sum(), rows[weights.argmax()].copy()
    rows -= anchor
    rest = shares @ rows
    rows -= rest
    rows *= np.sqrt(shares)[:, None]
    return Summary(weights.sum(), anchor, rest, rows, None, exact).tidy()


def _of_sparse(rows: Any, weights: Floats) -> Summary:
    source = statistics_of(read_data(rows).design, [weights / weights.sum()], centred=True)
    (raw,), ((rest,),) = source.sums(np.ones((1, len(weights))), True, Runner())
    gram = as_array(raw) - np.outer(rest, rest)
    return Summary(weights.sum(), source.shift, rest, np.empty((0, len(rest))), gram, False)


def pivoted_cholesky(covariance: Floats) -> tuple[Floats, Integers, Floats]:
    """The correlations' root, with as many rows as their rank; its columns; and the deviations."""
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 0))
    units = np.where(spreads > 0, spreads, 1)
    packed, pivots, rank, _ = lapack.dpstrf(covariance / units / units[:, None])
    return np.triu(packed[:rank]), pivots.astype(np.intp) - 1, spreads
