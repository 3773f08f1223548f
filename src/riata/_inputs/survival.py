"""Reads a y of times and events."""

from __future__ import annotations

from typing import Any

import numpy as np

from riata._families import Family
from riata._inputs.arrays import floats
from riata._inputs.objective import Objective
from riata._kernels.types import Floats


def survival_columns(y: Any) -> Floats:
    """(time, event) or (start, stop, event). A structured array's event is its boolean field."""
    if isinstance(y, np.ndarray) and y.dtype.names:
        names = sorted(y.dtype.names, key=lambda name: y.dtype[name].kind == "b")
        y = np.column_stack([floats(y[name], "y") for name in names])
    columns = floats(y, "y")
    if columns.ndim != 2 or columns.shape[1] not in (2, 3):
        raise ValueError(
            "y needs the columns (time, event) or (start, stop, event), "
            f"but has shape {columns.shape}"
        )
    return columns


def read_times(y: Any, options: Objective) -> tuple[Floats, Family]:
    """The events, as 0 or 1, and the loss that holds the times."""
    columns = survival_columns(y)
    if len(columns) != options.n_rows:
        raise ValueError(f"y has {len(columns)} rows, but X has {options.n_rows}")
    options.check_index(y, "y")
    *starts, stop, event = columns.T
    if (is_odd := (event != 0) & (event != 1)).any():
        raise ValueError(
            "the last column of y must be 1 for an event and 0 for a censored row, "
            f"but row {is_odd.argmax()} has {event[is_odd][0]:g}"
        )
    if (is_negative := columns.min(axis=1) < 0).any():
        raise ValueError(f"y has a negative time in row {is_negative.argmax()}")
    if starts and (is_empty := stop <= starts[0]).any():
        raise ValueError(f"row {is_empty.argmax()} of y has a stop that is not after its start")
    if not event @ options.weights > 0:
        raise ValueError("y has no events: every row is censored, or has a sample_weight of 0")
    start = starts[0] if starts else None
    rows = start, stop, event == 1, options.strata
    return event.copy(), options.family.with_times(*rows, options.ties, options.weights)
