"""What each loss means outside the engine: how y is read, and what a linear predictor predicts.

Arrays here have their outputs on the last axis.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from riata._families import family as compiled
from riata._kernels.types import Floats

CLASSIFIERS = ("logistic", "squared_hinge", "multinomial")
LOSSES = ("squared", "huber", "poisson", *CLASSIFIERS)
HUBER_WIDTH = 1.345  # robust standard deviations, for 95% efficiency on Gaussian noise


def engine_loss(name: str, huber_delta: float | None) -> compiled.Loss | None:
    """None for the squared loss, which has a solver of its own."""
    if huber_delta is not None:
        return compiled.Huber(huber_delta)
    kinds = {
        "poisson": compiled.Poisson,
        "logistic": compiled.Logistic,
        "squared_hinge": compiled.SquaredHinge,
        "multinomial": compiled.Multinomial,
    }
    return kinds[name]() if name in kinds else None


def with_exposure(offset: Floats | None, exposure: Floats, name: str) -> Floats:
    """The offset plus the logarithm of the exposure."""
    if name != "poisson":
        raise ValueError(f"exposure is for loss='poisson', not loss={name!r}")
    if exposure.min() <= 0:
        raise ValueError("exposure must be greater than 0: drop the rows that have none")
    return np.log(exposure) if offset is None else (np.atleast_2d(offset.T) + np.log(exposure.T)).T


def slopes(name: str, y: Floats, eta: Floats, huber_delta: float = np.inf) -> Floats:
    """Minus the loss's derivative in eta. Classes are 0 or 1."""
    if name == "squared_hinge":
        signs = 2 * y - 1
        return np.asarray(2 * signs * np.maximum(1 - signs * eta, 0))
    if name in CLASSIFIERS:
        chances = probabilities(name, eta)
        return y - (chances[..., 1] if name == "logistic" else chances)
    return np.asarray(np.clip(y - predict(name, eta, None), -huber_delta, huber_delta))


def predict(name: str, eta: Floats, classes: NDArray[Any] | None) -> Any:
    """Means or labels. The multinomial loss uses up the last axis."""
    if classes is None:
        return np.exp(eta) if name == "poisson" else eta
    return classes[eta.argmax(axis=-1) if name == "multinomial" else (eta > 0).astype(int)]


def probabilities(name: str, eta: Floats) -> Floats:
    """Of each class, on the last axis, which the logistic loss adds."""
    if name not in ("logistic", "multinomial"):
        raise ValueError(f"loss={name!r} gives no probabilities: use 'logistic' or 'multinomial'")
    if name == "logistic":
        eta = np.stack([np.zeros_like(eta), eta], axis=-1)
    odds = np.exp(eta - eta.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
