"""Solves (M + alpha I) x = b for a Gram or kernel matrix M, or says that M has lost the answer."""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, lapack

from riata._kernels.types import Floats
from riata._solvers.costs import FACTORS_PER_SPECTRUM
from riata._solvers.ridge.numerics import NOISE, squares, times

LARGEST_CONDITION = 1e10  # which leaves six digits in the coefficients and twelve in the objective
MANY_TARGETS, LARGEST_INFLATION = 128, 16  # see `_inverse_for`


class IllConditioned(Exception):
    """Forming M squared the condition number, and too few digits are left."""


class Symmetric:
    """`sizes` is M's diagonal before anything was subtracted, so it sets the rounding errors."""

    def __init__(self, matrix: Floats, sizes: Floats) -> None:
        self.matrix, self.sizes = matrix, sizes
        self.n_factors = 0
        self.factor: tuple[float, Floats, Floats] | None = None
        self.inverse: tuple[float, Floats | None] | None = None
        self._eigen: tuple[Floats, Floats, float] | None = None

    def prefers_factors(self, count: int) -> bool:
        """Whether so many more Cholesky factors still cost less than the spectrum."""
        return self.n_factors + count <= FACTORS_PER_SPECTRUM

    def spectrum(self, alpha: float) -> tuple[Floats, Floats]:
        """The eigenvalues that are more than rounding, falling, and their eigenvectors as columns.

        They must be accurate enough for this alpha and all larger ones.
        """
        values, vectors = self._whole_spectrum(alpha)
        rank = np.count_nonzero(values)
        return values[:rank], vectors[:, :rank]

    def takes_factors(self, alphas: Floats) -> bool:
        """Whether `solve` will use Cholesky factors, which leave no residual but rounding.

        That is their backward stability (Higham, Accuracy and Stability of Numerical Algorithms,
        chapter 10), so their answers need no product with M to check them.
        """
        is_known = self.factor is not None and alphas.tolist() == [self.factor[0]]
        return is_known or self.prefers_factors(len(alphas))

    def solve(self, b: Floats, alphas: Floats) -> Floats:
        """x, as alphas x targets x size, from b with or without the first of those axes."""
        if not self.takes_factors(alphas):
            try:
                values, vectors = self._whole_spectrum(alphas[-1])
                return times(times(b, vectors) / (values + alphas[:, None, None]), vectors.T)
            except IllConditioned:
                if len(alphas) > 1:  # a factor, unlike a spectrum, is not hurt by uneven scales
                    raise
        sides = b if b.ndim == 3 else [b] * len(alphas)
        pairs = zip(sides, alphas.tolist(), strict=True)
        each = [self._by_factor(*pair) for pair in pairs]
        return each[0][None] if len(each) == 1 else np.array(each)

    def inverse_root(self, alpha: float) -> Floats:
        """W such that W' W = (M + alpha I)^-1, for the price of two factors."""
        lower, unit = self._cholesky(alpha, clean=True)
        root: Floats = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
        root *= unit
        return root

    def _whole_spectrum(self, alpha: float) -> tuple[Floats, Floats]:
        """All eigenvalues and eigenvectors, with zeros for the values lost in rounding."""
        if self._eigen is None:
            values, vectors = (each[..., ::-1].copy() for each in np.linalg.eigh(self.matrix))
            largest = float(max(values.max(initial=0), self.sizes.max(initial=0)))
            self._eigen = np.where(values > NOISE * largest, values, 0), vectors, largest
            self.n_factors = FACTORS_PER_SPECTRUM
        values, vectors, largest = self._eigen
        if len(values) and values[-1] + alpha <= largest / LARGEST_CONDITION:
            raise IllConditioned
        return values, vectors

    def _by_factor(self, b: Floats, alpha: float) -> Floats:
        if self.factor is None or self.factor[0] != alpha:
            self.factor = alpha, *self._cholesky(alpha)
        _, lower, unit = self.factor
        x, inverse = b * unit, self._inverse_for(len(b), alpha, lower)
        if inverse is not None:
            x = (inverse @ x.T).T if x.flags.f_contiguous else x @ inverse
        elif x.flags.c_contiguous:
            x = lapack.dpotrs(lower, x.T, lower=True, overwrite_b=True)[0].T
        else:  # the targets lie side by side, and solving from the right leaves them so
            x = blas.dtrsm(1, lower, x, side=1, lower=True, trans_a=True, overwrite_b=True)
            x = blas.dtrsm(1, lower, x, side=1, lower=True, overwrite_b=True)
        x *= unit
        return x

    def _inverse_for(self, n_targets: int, alpha: float, lower: Floats) -> Floats | None:
        """The inverse of the factored matrix, where a product with it is quicker and as exact.

        A product runs at three times the speed of the two triangular solves, but its residual grows
        with the variance inflation factors, the products of the two matrices' diagonals.
        """
        if n_targets < max(MANY_TARGETS, len(lower)):
            return None
        if self.inverse is None or self.inverse[0] != alpha:
            half = np.tril(lapack.dpotri(lower, lower=True)[0])
            inflation = half.diagonal() * squares(np.tril(lower))
            is_tame = inflation.max() <= LARGEST_INFLATION
            self.inverse = alpha, half + np.tril(half, -1).T if is_tame else None
        return self.inverse[1]

    def _cholesky(self, alpha: float, clean: bool = False) -> tuple[Floats, Floats]:
        """The factor of M + alpha I with its rows and columns scaled, and that scaling.

        `clean` zeroes the upper triangle.
        """
        self.n_factors += 1
        if alpha <= 0 and self.sizes.min() <= 0:
            raise IllConditioned
        unit = 1 / np.sqrt(self.sizes + alpha)
        # The eigenvalues lie between alpha's share of the diagonal and the trace.
        is_safe = alpha * unit.min() ** 2 > len(unit) / LARGEST_CONDITION
        if is_safe:  # the scaling serves only the estimate of the condition number
            unit.fill(1)
            scaled = self.matrix.copy()
        else:
            scaled = self.matrix * unit
            scaled *= unit[:, None]
        scaled.flat[:: len(unit) + 1] += alpha * unit * unit
        norm = 1.0 if is_safe else max(float(np.linalg.norm(scaled, 1)), 1.0)
        lower, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True, clean=clean)
        if failed:
            raise IllConditioned
        if not (is_safe or lapack.dpocon(lower, norm, uplo="L")[0] > 1 / LARGEST_CONDITION):
            raise IllConditioned
        return lower, unit
