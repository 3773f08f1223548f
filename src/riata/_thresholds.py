"""Elementwise proximal operators."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._arrays import floats


def soft_threshold(x: Any, t: Any) -> Any:
    """`sign(x) * max(abs(x) - t, 0)`, which minimises `(w - x)**2 / 2 + t * abs(w)`."""
    x, t = floats(x, "x"), _threshold(t)
    return x - np.clip(x, -t, t)


def _threshold(t: Any) -> Any:
    t = floats(t, "t", allow_infinite=True)
    if (t < 0).any():
        raise ValueError("t must not be negative")
    return t
