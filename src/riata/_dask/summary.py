"""The weighted mean and covariance of some rows of [X, y], and a few rows that have the same.

Least squares sees its rows only through these, so the few rows pose the same problem.
"""

from __future__ import annotations

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from riata._design.moments import Moments
from riata._inputs.arrays import is_sparse
from riata._inputs.data import read_data
from riata._kernels.types import Floats, Integers

BAND_ENTRIES = 2**18  # that are converted and multiplied at once, in the cache
LARGE_MEAN = 4  # standard deviations, past which a sparse column is nearly full, and is shifted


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
        return reduce(lambda a, b: cls.merge([a, b]), parts)

    @classmethod
    def merge(cls, parts: list[Summary]) -> Summary:
        """The covariance of all is that within the parts plus that between their means."""
        weights = np.array([part.weight for part in parts])
        anchor, shares = parts[weights.argmax()].anchor, weights / weights.sum()
        between = np.array([part.mean(anchor) for part in parts])
        rest = np.add(*_centre(between, weights))
        pairs = list(zip(shares, parts, strict=True))
        root = np.vstack([between, *(np.sqrt(share) * part.root for share, part in pairs)])
        gram: Any = sum(share * part.gram for share, part in pairs if part.gram is not None)
        gram = gram if np.ndim(gram) else None
        return cls(weights.sum(), anchor, rest, root, gram, parts[0].exact).tidy()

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
        root = self.root if self.gram is None else _root(self.covariance())
        k, total = len(self.rest) + 1, root.sum(axis=0)
        rows = np.zeros((k, k - 1))
        rows[1 : 1 + len(root)] = np.sqrt(k) * root
        rows[1:] -= total / (np.sqrt(k) - 1)
        rows[0] = total
        return rows + self.mean(origin)

    def covariance(self) -> Floats:
        product = self.root.T @ self.root
        return product if self.gram is None else product + self.gram


def _centre(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Turn `rows` into a root of their covariance. Return their mean, as a row and a rest."""
    shares, anchor = weights / weights.sum(), rows[weights.argmax()].copy()
    rows -= anchor
    rest = shares @ rows
    rows -= rest
    rows *= np.sqrt(shares)[:, None]
    return anchor, rest


def _of_dense(X: Any, y: Floats, weights: Floats, exact: bool) -> Summary:
    rows = np.concatenate([X.toarray() if is_sparse(X) else X, y], axis=1, dtype=np.float64)
    return Summary(weights.sum(), *_centre(rows, weights), rows, None, exact).tidy()


def _of_sparse(rows: Any, weights: Floats) -> Summary:
    design, shares = read_data(rows).design, weights / weights.sum()
    mean, deviations = Moments(design, shares, True).arrays()
    anchor = mean * (np.abs(mean) > LARGE_MEAN * deviations)
    columns = design.take(range(len(mean)), anchor)
    rest = shares @ columns
    columns.data *= np.sqrt(shares)[columns.indices]
    gram = (columns.T @ columns).toarray()
    gram -= np.outer(rest, rest)
    return Summary(weights.sum(), anchor, rest, np.empty((0, len(mean))), gram, False)


def pivoted_cholesky(covariance: Floats) -> tuple[Floats, Integers, Floats]:
    """The correlations' root, with as many rows as their rank; its columns; and the deviations."""
    spreads = np.sqrt(np.maximum(covariance.diagonal(), 0))
    units = np.where(spreads > 0, spreads, 1)
    packed, pivots, rank, _ = lapack.dpstrf(covariance / units / units[:, None])
    return np.triu(packed[:rank]), pivots.astype(np.intp) - 1, spreads


def _root(covariance: Floats) -> Floats:
    root, order, spreads = pivoted_cholesky(covariance)
    return np.asarray(root[:, np.argsort(order)] * spreads)
