"""Tells a path how much noise its loss holds, where an information criterion cannot infer that."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from riata._inputs.options import Options
from riata._inputs.response import Part, Response
from riata._kernels.types import Floats
from riata._results.fits import Path
from riata._solvers.outliers import with_tame_variance


def with_noise(path: Path, response: Response, options: Options) -> Path:
    family, parts = options.family, response.parts
    if family.is_robust:
        return with_tame_variance(path, response, options)
    if family.asymptotes == (0, 1):  # y is a share of trials, and the weights count those
        noise = [options.sample.size / options.total_weight] * len(parts)
    elif family.has_free_scale and family.has_log_link:
        at = int(path.criterion("bic").argmin())
        eta = options.data.design.multiply(np.atleast_2d(path[at].coef))
        eta += np.reshape(path[at].intercept, (-1, 1))
        etas = eta.reshape(len(parts), -1, options.n_rows)
        shares = np.reshape(path.df[at], -1) / etas.shape[1] / options.sample.rows
        noise = [_pearson(*each, options) for each in zip(parts, etas, shares, strict=True)]
    else:
        return path
    return replace(path, model=path.model._replace(noise=tuple(noise)))


def _pearson(part: Part, eta: Floats, used: float, options: Options) -> float:
    """The variance of the scores over their curvature, at a fit that has `used` df for each row.

    The mean deviance, which serves for the squared loss, is far too small if y is mostly zero.
    """
    present = options.weights > 0
    y, weights = part.target[:, present], options.weights[present]
    eta = (eta if part.offset is None else eta + part.offset)[:, present]
    curvature = sum(part.family.typical_curvature(mean) for mean in y @ weights)
    # A weight that counts rows adds to the variance once, and one of precision adds its square.
    counts = options.sample.size * weights if options.sample.size == len(weights) else 1
    variance = np.sum(part.family.residuals(y, eta) ** 2 @ (weights * counts))
    return float(variance / curvature / (1 - min(used, 0.5)) ** 2)
