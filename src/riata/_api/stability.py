"""`stability_selection`, and the checks of its arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._api.solver import Solver
from riata._cv.stability import Resampler, half_samples, quota_and_threshold
from riata._inputs.arrays import count, generator, number
from riata._inputs.lazy import is_lazy
from riata._inputs.options import refuse
from riata._kernels.types import Matrix
from riata._results.prediction import Model
from riata._results.uncertainty.stability import StabilitySelection


def stability_selection(
    X: Matrix,
    y: Any,
    *,
    resamples: int = 100,
    false_positives: float = 1.0,
    groups: Any = None,
    random_state: Any = 0,
    **options: Any,
) -> StabilitySelection:
    """Find the features that are among the first to enter the path in most halves of the rows.

    The bound on false features assumes that all useless features are equally likely to be chosen.
    A close correlate of a useful feature is not.

    Args:
        resamples: The number of half-samples. They come in pairs, so an odd number is rounded up.
        false_positives: The most false features to expect in the support, or with
            `feature_groups` the most false groups.
        groups: A label for each row. Rows with one label stay together.
        random_state: The seed or generator that splits the rows.
        **options: See `Solver`. Here `standardize` is True by default, or the columns in large
            units would be chosen every time.
    """
    resamples, rng = count(resamples, "resamples", 2), generator(random_state)
    resamples += resamples % 2
    if (false_positives := number(false_positives, "false_positives")) == 0:
        raise ValueError("false_positives must be greater than 0")
    refuse("stability_selection", {"an X that is not in memory": is_lazy(X)})
    solver = Solver(X, **{"standardize": True} | options)
    checked, response = solver._options, solver._response(y)
    unsupported = {
        "l1_ratio=0, which selects nothing": checked.l1_ratio == 0,
        "several columns of y without multi_task": len(response.parts) > 1,
    }
    refuse("stability_selection", unsupported)
    checked.adopt_index(y, "y")  # which `groups` must share
    labels = None if groups is None else checked.labelled(groups, "groups")[1]
    n_parts = checked.sample.rows if labels is None else len(np.unique(labels[checked.weights > 0]))
    if n_parts < 4:
        kind = "rows" if labels is None else "groups"
        raise ValueError(f"stability_selection needs at least 4 {kind}, but has {n_parts}")
    halves = half_samples(checked, response, labels, rng)
    resampler = Resampler(checked, solver._tasks(response), halves, resamples)
    if resampler.roles.n_candidates < 2:
        raise ValueError("stability_selection needs at least 2 penalised features or groups")
    rows = checked.sample.rows
    quota, threshold = quota_and_threshold(resampler.roles.n_candidates, rows, false_positives)
    frequencies, model = resampler.frequencies(quota), Model.of(checked, response.classes)
    return StabilitySelection(frequencies, threshold, false_positives, quota, resamples, model)
