"""Ridge as a Gaussian posterior, from the decomposition Z = U diag(sqrt(d)) V' that solves it.

With n rows, noise of variance sigma^2, a flat prior on the intercept, and independent priors of
variance sigma^2 / (n alpha) on u (w in the standard form's units), the mean is ridge's solution and

    cov(u) = sigma^2 / n * [V diag(1 / (d + alpha)) V' + (I - V V') / alpha].
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy  # which loads `optimize` on first use

from riata._design.design import slices
from riata._engine.tasks import Task
from riata._inputs.arrays import flag
from riata._inputs.data import Data
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Matrix
from riata._results.fits import Fit
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.methods import Methods, RidgeMethod
from riata._solvers.ridge.numerics import NOISE, squares
from riata._solvers.ridge.standard import BLOCK_ENTRIES, StandardForm, StandardTargets

TINY = float(np.finfo(float).tiny)
OVERHANG = 1e10  # the factor by which the search for alpha passes each end of the spectrum


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Fit):
    """A ridge `Fit`, whose `coef` is the mean and mode of a Gaussian posterior.

    With a 2-D y the targets share alpha, and `noise_std` has one entry for each.

    Attributes:
        noise_std: The noise's standard deviation, for a row of the mean weight, or with
            `frequency_weights` of weight 1.
        singular_values: The positive ones of X, centred and scaled as for the penalty; falling.
        directions: The right singular vectors, as rows.
        means: Of the columns of X; zeros without an intercept.
        prior_scale: Each coefficient's prior deviation, over `noise_std / sqrt(n * alpha)`.
    """

    noise_std: Any
    singular_values: Floats
    directions: Floats
    means: Floats
    prior_scale: Floats

    @property
    def shrinkage(self) -> Floats:
        """The share of the least-squares fit that is kept along each of `directions`."""
        return np.asarray(self.singular_values**2 * self._variances)

    @property
    def df(self) -> float:
        """The effective degrees of freedom, without the intercept."""
        return float(self.shrinkage.sum())

    @property
    def coef_std(self) -> Floats:
        """The posterior standard deviations, in the shape of `coef`."""
        V = self.directions
        within = np.einsum("kj,kj,k->j", V, V, self._variances)
        variances = within + self._prior_variance * np.maximum(1 - squares(V.T), 0)
        return np.asarray(np.multiply.outer(self.noise_std, self.prior_scale * np.sqrt(variances)))

    def predict_std(self, X: Matrix, *, noise: bool = True) -> Floats:
        """The standard deviation of a new y at each row, or with `noise=False` of its mean."""
        data = self.model.read(X)
        variances, explained = np.zeros((2, data.design.n_rows))
        for some in slices(len(self.directions), max(8, BLOCK_ENTRIES // data.design.n_rows)):
            block = self.directions[some] * self.prior_scale
            along = (data.design.multiply(block) - (block @ self.means)[:, None]) ** 2
            variances += self._variances[some] @ along
            explained += along.sum(axis=0)
        if self._prior_variance:
            variances += self._prior_variance * np.maximum(self._lengths(data) - explained, 0)
        variances += self.model.fit_intercept / self.model.sample.size + flag(noise, "noise")
        return np.asarray(np.multiply.outer(np.sqrt(variances), self.noise_std))

    @property
    def _variances(self) -> Floats:
        """The posterior variance along each direction, as a multiple of the noise's."""
        return np.asarray(1 / (self.singular_values**2 + self.model.sample.size * self.alpha))

    @property
    def _prior_variance(self) -> float:
        """As `_variances`, for directions that X says nothing about; 0 if there are none."""
        is_full = len(self.directions) == np.count_nonzero(self.prior_scale)
        return 0.0 if is_full else 1 / (self.model.sample.size * self.alpha)

    def _lengths(self, data: Data) -> Floats:
        """The squared length of each centred and scaled row."""
        total, p = np.zeros(data.design.n_rows), self.model.n_features
        step = max(1, BLOCK_ENTRIES // len(total))
        for features in np.split(np.arange(p), range(step, p, step)):
            block = data.design.take(features, self.means[features])
            total += (block * block) @ self.prior_scale[features] ** 2
        return total


class Spectrum(NamedTuple):
    """The decomposition Z = U diag(sqrt(d)) V', and the targets t in its directions."""

    values: Floats  # d, falling
    directions: Floats  # V'
    energies: Floats  # (U' t)^2, as targets x directions
    totals: Floats  # |t|^2


class Evidence:
    """The probability of y, with the coefficients integrated out (MacKay, 1992).

    With E = 2 n objective(alpha), and m the rows that the intercept leaves, a target has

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


def decompose(
    methods: Methods, tasks: list[Task], alpha: float, runner: Runner
) -> tuple[StandardForm, Spectrum]:
    def work(method: RidgeMethod, targets: StandardTargets) -> tuple[StandardForm, Spectrum]:
        form, totals = method.form, squares(targets.t)
        if min(form.shape) == 0:
            nothing = np.empty((0, len(form.scale)))
            return form, Spectrum(np.empty(0), nothing, np.empty((len(totals), 0)), totals)
        if not isinstance(method, Decomposition):
            raise ValueError("X is too large and ill-conditioned for ridge_posterior: raise alpha")
        energies = method.components(targets, alpha, runner) ** 2
        directions = np.ascontiguousarray(method.right_vectors(alpha, runner))
        return form, Spectrum(method.eigenvalues(alpha), directions, energies, totals)

    return methods.run_direct(tasks, work, runner)


def prior_scale(form: StandardForm) -> Floats:
    """A constant column is left out of the standard form, but still has its prior."""
    options = form.options
    scale = np.ones(len(form.scale)) if options.factor is None else options.factor**-0.5
    if options.lower is not None:
        scale[options.lower == options.upper] = 0
    return np.where(form.scale > 0, form.scale, scale)
