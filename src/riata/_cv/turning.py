"""When a default grid may end early, because the held-out error has clearly turned upwards."""

from __future__ import annotations

import numpy as np

from riata._inputs.options import Options
from riata._kernels.types import Floats
from riata._results.validation import standard_error, weighted_mean

FIRST_STAGE, STAGE = 20, 10  # alphas that are fitted between looks at the error
LEAST_RUN = 8  # alphas past the least error
SIGNIFICANT = 3  # standard errors of the rise, whose differences are paired by fold
GIVEN_BACK = 0.25  # of what the path had gained
STEEP = 2  # standard errors of the least error, for a rise whose size differs between the folds
# Starting a stage takes a millisecond or two, which is a whole path with fewer features than these.
LEAST_FEATURES, LEAST_QUADRATIC_FEATURES = 80, 200
LEAST_WIDE_CELLS = 2**16  # a path on a smaller wide X is as quick
LARGE_ENTRIES = 2**17  # of X, beside whose fits that time is small
NEARLY_FULL = 0.7  # of the features: smaller alphas then change little, and cost little


def repays_stages(options: Options) -> bool:
    """Each stage gathers its working set anew, which costs passes over an X not in memory."""
    design, n, p = options.data.design, options.n_rows, options.n_features
    if not design.in_memory or (n < p and n * p < LEAST_WIDE_CELLS):
        return False
    if options.family.is_quadratic:  # whose alphas cost nothing for each row, given a Gram matrix
        return p >= LEAST_QUADRATIC_FEATURES
    return design.entries >= LARGE_ENTRIES or p >= LEAST_FEATURES


def stage_length(options: Options, errors: Floats, n_used: int, n_left: int) -> int:
    """How many more alphas to fit before the next look, given the mean errors so far."""
    if n_used >= NEARLY_FULL * options.n_features:
        return n_left
    is_falling = errors.argmin() == len(errors) - 1
    is_small = options.data.design.entries < LARGE_ENTRIES
    return min(2 * STAGE if is_falling and is_small else STAGE, n_left)


def has_turned(fold_errors: Floats, weights: Floats) -> bool:
    """Whether errors (alphas x folds) have risen so far and so surely that they will not return."""
    errors = weighted_mean(fold_errors, weights)
    least = int(errors.argmin())
    if len(errors) - 1 - least < LEAST_RUN or not np.isfinite(fold_errors).all():
        return False
    rise, gain = errors[-1] - errors[least], errors[0] - errors[least]
    rises = fold_errors[-1] - fold_errors[least]
    noise, spread = standard_error(np.array([rises, fold_errors[least]]), weights)
    is_sure = rise > SIGNIFICANT * noise and rise > GIVEN_BACK * gain
    is_steep = rises.min() > 0 and rise > STEEP * spread and rise > gain
    return bool((is_sure or is_steep) and errors[-1] >= errors[least:].max())
