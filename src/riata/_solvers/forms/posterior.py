"""Ridge as a Gaussian posterior, from the decomposition Z = U diag(sqrt(d)) V' that solves it.

With n rows, noise of variance sigma^2, a flat prior on the intercept, and independent priors of
variance sigma^2 / (n alpha) on u (w in the standard form's units), the mean is ridge's solution and

    cov(u) = sigma^2 / n * [V diag(1 / (d + alpha)) V' + (I - V V') / alpha].
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from riata._design.design import slices
from riata._engine.base import Task
from riata._inputs.arrays import flag
from riata._inputs.data import Data
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Matrix
from riata._results.fits import Fit
from riata._solvers.forms.evidence import Spectrum
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.methods import Methods, RidgeMethod
from riata._solvers.ridge.standard import BLOCK_ENTRIES, StandardForm, StandardTargets, squares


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

    (batch,) = methods.prepare(tasks, None, runner)
    return methods.run(batch, work, runner)


def prior_scale(form: StandardForm) -> Floats:
    """A constant column is left out of the standard form, but still has its prior."""
    options = form.options
    scale = np.ones(len(form.scale)) if options.factor is None else options.factor**-0.5
    if options.lower is not None:
        scale[options.lower == options.upper] = 0
    return np.where(form.scale > 0, form.scale, scale)
