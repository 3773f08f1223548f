"""Elementwise proximal operators."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._arrays import floats


def soft_threshold(x: Any, t: Any) -> Any:
    """`sign(x) * max(abs(x) - t, 0)`, which minimises `(w - x)**2 / 2 + t * abs(w)`."""
    x, t = floats(x, "x"), _threshold(t)
    return x - np.clip(x, -t, t)


def hard_threshold(x: Any, t: Any) -> Any:
    """x where `abs(x) > t`, else 0, which minimises `(w - x)**2 / 2 + t**2 / 2 * (w != 0)`."""
    x = floats(x, "x")
    return np.where(np.abs(x) > _threshold(t), x, 0.0)[()]


def _threshold(t: Any) -> Any:
    t = floats(t, "t", allow_infinite=True)
    if (t < 0).any():
        raise ValueError("t must not be negative")
    return t
