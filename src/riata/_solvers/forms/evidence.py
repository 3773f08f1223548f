"""The probability of y under ridge's Gaussian model, with the coefficients integrated out."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads `optimize` on first use

from riata._kernels.types import Floats
from riata._solvers.ridge.standard import NOISE

TINY = float(np.finfo(float).tiny)
OVERHANG = 1e10  # the factor by which the search for alpha passes each end of the spectrum


class Spectrum(NamedTuple):
    """The decomposition Z = U diag(sqrt(d)) V', and the targets t in its directions."""

    values: Floats  # d, falling
    directions: Floats  # V'
    energies: Floats  # (U' t)^2, as targets x directions
    totals: Floats  # |t|^2


class Evidence:
    """With E = 2 n objective(alpha), and m the rows that the intercept leaves, a target has

    -2 log evidence = m log sigma^2 + E / sigma^2 + sum log(1 + d / alpha) + constant.
    """

    def __init__(self, spectrum: Spectrum, n: float, m: float, noise_std: float | None) -> None:
        if m <= 0 and noise_std is None:
            raise ValueError("X has too few rows to estimate the noise: give noise_std")
        self.spectrum, self.n, self.m, self.known = spectrum, n, m, noise_std
        outside = spectrum.totals - spectrum.energies.sum(axis=1)
        self.outside = np.maximum(outside, NOISE * spectrum.totals)

    def noise_std(self, alpha: float, objectives: Floats) -> Floats:
        """For each target. At alpha = 0, each direction of X takes a degree of freedom."""
        if self.known is not None:
            return np.full(len(objectives), float(self.known))
        room = self.m - (len(self.spectrum.values) if alpha == 0 else 0)
        if room <= 0:
            raise ValueError("alpha=0 leaves no residuals to estimate the noise: give noise_std")
        return np.asarray(np.sqrt(2 * self.n * objectives / room))

    def best_alpha(self) -> float:
        """The evidence can have several peaks, so a grid comes first."""
        values = self.spectrum.values
        if len(values) == 0:
            return 1.0
        logs = np.arange(np.log(values[-1] / OVERHANG), np.log(values[0] * OVERHANG), 0.25)
        best = int(self._cost(logs).argmin())
        ends = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
        if not self._slope(ends[0]) < 0 < self._slope(ends[1]):
            return float(np.exp(logs[best]))
        return float(np.exp(scipy.optimize.brentq(self._slope, *ends)))

    def _cost(self, log_alphas: Floats) -> Any:
        """-2 log evidence, at each alpha."""
        ratios = self.spectrum.values / np.exp(log_alphas)[:, None]
        misfit, variance = self._misfit(1 / (1 + ratios))
        volume = np.log1p(ratios).sum(axis=1, keepdims=True)
        return (self.m * np.log(variance) + misfit / variance + volume).sum(axis=1)

    def _slope(self, log_alpha: float) -> float:
        """The derivative of `_cost` in the logarithm of alpha."""
        ratios = self.spectrum.values / np.exp(log_alpha)
        lost = 1 / (1 + ratios)
        growth = self.n * (self.spectrum.energies @ (ratios * lost * lost))
        return float((growth / self._misfit(lost)[1] - ratios @ lost).sum())

    def _misfit(self, lost: Floats) -> tuple[Floats, Any]:
        """E and sigma^2 for each target, given the share of each direction that is shrunk away."""
        misfit = np.maximum(self.n * (self.outside + lost @ self.spectrum.energies.T), TINY)
        return misfit, misfit / self.m if self.known is None else np.square(self.known)
