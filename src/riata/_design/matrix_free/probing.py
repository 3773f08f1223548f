"""Estimates of the lengths of all columns of X, from a few products with random vectors.

For Gaussian z, each entry of X' z is Gaussian with the column's squared length as its variance.
So the mean square over k probes is that length times chi-squared(k) / k.
"""

from __future__ import annotations

import numpy as np
import scipy  # which loads `special` on first use

from riata._design.design import Design
from riata._kernels.types import Floats

PROBES = 6
ROUNDING = 1e-28  # of a square, under which another may be nothing but its rounding error
SWAMPED = 1e-11  # the least variance, as a share of the mean square, for centring to leave digits
SAMPLE = 4096  # columns that are enough to find the quartiles
QUARTILES = np.array([0.25, 0.5, 0.75])
SEED = 0x5D1C_93E7_0B64_A8F2_47C9_E310_6FAD_2B85


def probe_generator() -> np.random.Generator:
    """Probes must be independent of X, which users often draw from a small seed such as 0."""
    return np.random.default_rng(SEED)


def estimate_squares(design: Design, weights: Floats, means: Floats) -> Floats:
    """Of `weights @ X**2`, given weights that sum to 1 and the exact `weights @ X`."""
    rng, roots = probe_generator(), np.sqrt(weights)
    variances, levels = np.zeros(design.n_columns), means * means
    for _ in range(PROBES):
        probe = roots * rng.standard_normal(design.n_rows)
        variances += design.scan((probe - weights * probe.sum())[None])[0] ** 2 / PROBES
    floor = ROUNDING * np.maximum(levels, np.median((variances + levels)[:: _step(levels)]))
    varies = variances > floor * design.n_rows**0.5
    if (lost := varies & (variances < SWAMPED * levels)).any():
        raise ValueError(
            f"column {lost.argmax()} of the operator X has a mean that swamps its spread: centre it"
        )
    variances[~varies] = 0
    if varies.any():
        variances[varies] = _pooled(variances[varies])
    return np.asarray(variances + levels * (varies | (levels > floor)))


def _step(values: Floats) -> int:
    """Odd, since the columns of a transform repeat in powers of two."""
    return len(values) // SAMPLE | 1


def _pooled(estimates: Floats) -> Floats:
    """Draw noisy estimates together, as far as noise explains their spread.

    Most operators have columns of like lengths, and a step is only as long as the worst
    underestimate allows. No column moves further than its own probes make plausible.
    """
    logs = np.log(estimates)
    noise = np.log(_noise_quantiles(QUARTILES))
    seen = np.quantile(logs[:: _step(logs)], QUARTILES)
    explained = (noise[2] - noise[0]) / max(seen[2] - seen[0], noise[2] - noise[0])
    pooled = np.exp(seen[1] - noise[1] + (1 - explained**2) * (logs - seen[1]))
    rare = min(1 / len(estimates), 0.01)
    low, high = _noise_quantiles(np.array([rare, 1 - rare]))
    return np.asarray(np.clip(pooled, estimates / high, estimates / low))


def _noise_quantiles(shares: Floats) -> Floats:
    return np.asarray(scipy.special.chdtri(PROBES, 1 - shares) / PROBES)
