"""Information criteria, which choose from a path with no held-out rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._inputs.arrays import choice, number
from riata._kernels.types import Floats
from riata._results.prediction import Model

CRITERIA = ("aic", "bic", "ebic")


def criterion_values(
    model: Model,
    losses: Floats,
    df: Floats,
    outputs: int,
    null: Any,
    event_share: float,
    criterion: str,
    gamma: float,
) -> Floats:
    """-2 log likelihood + price * df at each alpha, up to a constant, summed over the targets.

    `losses` and `df` are alphas x independent targets, and `outputs` share each loss. With censored
    times, a parameter's price counts only the events (Volinsky and Raftery, 2000).
    """
    n = model.sample.size
    log_size = np.log(max(n * event_share, 1))
    extended = log_size + 2 * number(gamma, "gamma", 0, 1) * np.log(model.n_features)
    prices = dict(zip(CRITERIA, (2, log_size, extended), strict=True))
    price = prices[choice(criterion, "criterion", CRITERIA)]
    if not model.family.is_likelihood:
        raise ValueError(f"{criterion} needs a likelihood, which loss={model.loss!r} lacks")
    if model.noise or not model.family.has_free_scale:
        noise = np.maximum(model.noise, 1e-14 * np.asarray(null) + 1e-300) if model.noise else 1
        values, events = 2 * n * losses / noise + price * df, round(model.sample.rows * event_share)
        if model.family.compares_rows and 2 * model.n_features > events:
            values += n * event_share * _saturation(df, events)
        return np.asarray(values.sum(axis=1))
    # The variance is estimated by the mean squared residual, which rounding bounds from below.
    floor = np.maximum(1e-14 * np.asarray(null), np.finfo(float).tiny)
    # Outliers bound it from above, and what they add to the loss past that counts linearly.
    cap = np.array(model.tame_variance or np.inf)
    floor = np.where(cap < np.inf, np.finfo(float).tiny, floor)
    variance, cap = 2 * np.maximum(losses, floor) / outputs, np.maximum(cap, np.finfo(float).tiny)
    misfit = np.log(np.minimum(variance, cap)) + np.maximum(variance - cap, 0) / cap
    values = outputs * n * misfit + price * df
    if 2 * model.n_features > model.sample.rows:
        values += outputs * n * _saturation(df / outputs + 2, model.sample.rows)
    return np.asarray(values.sum(axis=1))


def _saturation(k: Floats, rows: int) -> Floats:
    """The term that AICc adds for k parameters (with any intercept and variance), per row.

    As k nears the number of rows the residuals vanish and their logarithm falls without limit,
    so every criterion would choose the fit that interpolates. This term rises faster. A partial
    likelihood saturates too, once k nears the number of events.
    """
    room = rows - k - 1
    return np.divide(2 * k * (k + 1), rows * room, out=np.full_like(k, np.inf), where=room > 0)
