"""Elementwise proximal operators."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._inputs.arrays import floats
from riata._kernels.types import Floats


def soft_threshold(x: Any, t: Any) -> Any:
    """`sign(x) * max(abs(x) - t, 0)`, which minimises `(w - x)**2 / 2 + t * abs(w)`."""
    x, t = _read(x, t)
    return x - x.clip(-t, t)


def hard_threshold(x: Any, t: Any) -> Any:
    """x where `abs(x) > t`, else 0, which minimises `(w - x)**2 / 2 + t**2 / 2 * (w != 0)`."""
    x, t = _read(x, t)
    return x * ((x > t) | (x < -t)) + 0.0  # which turns -0 into 0


def _read(x: Any, t: Any) -> tuple[Floats, Floats]:
    x, t = floats(x, "x"), floats(t, "t", allow_infinite=True)
    if np.count_nonzero(t < 0):
        raise ValueError("t must not be negative")
    if any(a != b and 1 not in (a, b) for a, b in zip(x.shape[::-1], t.shape[::-1], strict=False)):
        raise ValueError(f"t has shape {t.shape}, which does not broadcast with x's, {x.shape}")
    return x, t
