"""Keeps wild values of y from choosing alpha under the Huber loss.

An outlier adds the same large amount to the loss of every fit. That leaves the fits' order alone,
but would pass for noise in a standard error or an information criterion, and so empty the model.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from riata._families.robust import HUBER_WIDTH, robust_std
from riata._inputs.options import Options
from riata._inputs.response import Response
from riata._kernels.types import Floats
from riata._results.fits import Fit, Path

WILD = 3  # times delta, or the delta that would suit the residuals if that is larger
ROOMY = 0.25  # degrees of freedom per row, up to which residuals tell the size of the noise


def with_tame_variance(path: Path, response: Response, options: Options) -> Path:
    """The path, which knows for each target with outliers what its variance is without them."""
    shares = path.df.reshape(len(path), -1).max(axis=1) / len(response.parts[0].target)
    shares /= options.sample.rows
    at = max(int(np.count_nonzero(shares <= ROOMY)) - 1, 0)
    inflation, variances = (1 - min(shares[at], ROOMY)) ** -2, []
    for part, rest, tame in zip(
        response.parts, *tamed_residuals(path[at], response, options), strict=True
    ):
        variance = 2 * part.family.by_row(tame, np.zeros_like(tame)) @ options.weights / len(tame)
        has_outliers = ((tame != rest) @ options.weights).any()
        variances.append(float(inflation * variance) if has_outliers else np.inf)
    return replace(path, model=path.model._replace(tame_variance=tuple(variances)))


def tamed_residuals(fit: Fit, response: Response, options: Options) -> tuple[Floats, Floats]:
    """The residuals, and a copy with the wild ones clipped. Each is parts x outputs x rows."""
    eta = options.data.design.multiply(np.atleast_2d(fit.coef)) + np.reshape(fit.intercept, (-1, 1))
    rest = np.array([y if offset is None else y - offset for y, offset, _ in response.parts])
    rest -= eta.reshape(rest.shape)
    stds = np.apply_along_axis(robust_std, 2, rest, options.weights)
    limits = WILD * np.maximum(HUBER_WIDTH * stds, np.c_[list(response.parameters)])[..., None]
    return rest, np.clip(rest, -limits, limits)
