"""pandas, polars and Dask data frames, recognised without importing any of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from riata._arrays import ENCODING_HINT, real_array


def is_frame(X: Any) -> bool:
    return hasattr(X, "to_numpy") and hasattr(X, "columns")


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask array, frame or series."""
    return type(value).__module__.startswith(("dask.array", "dask.dataframe"))


def row_index(value: Any) -> Any:
    """The index of a pandas frame or series, or None."""
    return value.index if hasattr(value, "iloc") and not is_lazy(value) else None


def column_names(frame: Any) -> tuple[Any, ...]:
    columns = frame.columns  # a pandas index is slow to iterate over
    return tuple(columns.tolist() if hasattr(columns, "tolist") else columns)


def frame_values(frame: Any) -> Any:
    """An array, a view of the frame where it has one, or a CSC matrix if any column is sparse."""
    if not hasattr(frame, "iloc"):
        return _polars_values(frame)
    dtypes = set(frame.dtypes.tolist())
    is_numeric = all(dtype.kind in "fiub" for dtype in dtypes)
    if is_numeric and all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return frame.to_numpy(np.result_type(*dtypes) if dtypes else None)
    if any(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return _sparse_values(frame)
    if is_numeric:
        return frame.to_numpy(np.float64, na_value=np.nan)
    values = np.empty(frame.shape, order="F")
    for j, (name, column) in enumerate(frame.items()):
        values[:, j] = real_array(column, f"column {name!r} of X")
    return values


def _polars_values(frame: Any) -> Any:
    kinds: dict[Any, None] = dict.fromkeys(map(type, frame.dtypes))  # dtypes are slow to hash
    for kind in kinds:
        if not (kind.is_numeric() or kind.__name__ == "Boolean"):
            name, dtype = next(item for item in frame.schema.items() if type(item[1]) is kind)
            raise ValueError(f"column {name!r} of X holds {dtype}, not numbers: {ENCODING_HINT}")
    values = frame.to_numpy()
    return values.astype(np.float64) if values.dtype == object else values


def _sparse_values(frame: Any) -> sparse.csc_array[np.float64]:
    rows, values = [], []
    for name, column in frame.items():
        label = f"column {name!r} of X"
        if getattr(column.dtype, "fill_value", None) == 0:
            rows.append(column.array.sp_index.to_int_index().indices)
            values.append(real_array(column.array.sp_values, label))
        else:
            dense = real_array(column, label)
            rows.append(np.flatnonzero(dense))
            values.append(dense[rows[-1]])
    start = np.cumsum([0, *map(len, rows)])
    data = np.concatenate(values, dtype=np.float64)
    return sparse.csc_array((data, np.concatenate(rows), start), frame.shape)
