"""Whether rows that are predicted alike turn out, on average, as predicted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from riata._families import Family
from riata._kernels.types import Floats


class Bins(NamedTuple):
    """Weighted means over rows of like predictions, from the lowest to the highest."""

    predicted: Floats
    observed: Floats
    std_error: Floats  # of `observed`, from the rows' residuals


def calibration(
    family: Family, eta: Floats, y: Floats, weights: Floats, offset: Floats | None, n_bins: int
) -> list[Bins]:
    """The bins of each output. `eta`, which includes the offset, and `y` are rows x outputs."""
    exposure = np.ones(eta.shape)
    if family.has_log_link and offset is not None:
        # Rates are compared, since counts would sort the rows mostly by their exposure.
        eta, exposure = eta - offset, exposure * np.exp(offset)
    if not family.is_classifier:
        means = family.predict(eta, None)
    else:
        chances = family.probabilities(eta)
        means = chances if family.is_multiclass else chances[..., 1]
    outputs = zip(means.T, (y / exposure).T, weights * exposure.T, strict=True)
    return [_binned(*output, n_bins) for output in outputs]


def _binned(predicted: Floats, observed: Floats, weights: Floats, n_bins: int) -> Bins:
    """Bins of about equal weight. Equal predictions share a bin, so there may be fewer."""
    levels = np.unique(predicted, return_inverse=True)[1]
    shares = np.bincount(levels, weights / weights.sum())
    places = np.minimum((shares.cumsum() - shares / 2) * n_bins, n_bins - 1).astype(int)
    bins = np.unique(places, return_inverse=True)[1][levels]
    weights = weights / np.bincount(bins, weights)[bins]
    means = [np.bincount(bins, weights * each).astype(float) for each in (predicted, observed)]
    variances = np.bincount(bins, (weights * (observed - predicted)) ** 2)
    return Bins(means[0], means[1], np.sqrt(variances))
