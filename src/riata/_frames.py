"""pandas, polars and Dask data frames, recognised without importing any of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from riata._arrays import ENCODING_HINT, real_array

SMALL_ENTRIES = 2**20  # copying so few is as quick as finding where they lie
PANDAS_ROWS, POLARS_ROWS = 16_384, 1024  # copying a shorter column is quicker than asking for it
SAMPLE_COLUMNS, MANY_COLUMNS = 8, 128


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


def frame_parts(frame: Any) -> list[Any]:
    """Arrays that make up the frame side by side, or one CSC matrix if any column is sparse.

    Those of a large frame are views, where they can be had for less than the cost of a copy.
    """
    if not hasattr(frame, "iloc"):
        return _polars_parts(frame)
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return _pandas_parts(frame, dtypes)
    if any(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
        return [_sparse_values(frame)]
    if len(frame) < PANDAS_ROWS and all(dtype.kind in "fiub" for dtype in dtypes):
        return [frame.to_numpy(np.float64, na_value=np.nan)]
    return _pandas_columns(frame)


def _pandas_parts(frame: Any, dtypes: set[Any]) -> list[Any]:
    """pandas hides its blocks, so a frame that seems to have long ones is halved to find them."""
    n, p = frame.shape
    if n * p > SMALL_ENTRIES:
        is_in_block = _is_one_array(frame.iloc[:, max(p // 2 - SAMPLE_COLUMNS, 0) : p // 2])
        if is_in_block and len(dtypes) == 1 and _is_one_array(frame):
            return [frame.to_numpy()]
        if is_in_block and p >= MANY_COLUMNS:
            return frame_parts(frame.iloc[:, : p // 2]) + frame_parts(frame.iloc[:, p // 2 :])
        if n >= PANDAS_ROWS:
            return _pandas_columns(frame)
    return [frame.to_numpy(np.result_type(*dtypes) if dtypes else None)]


def _is_one_array(frame: Any) -> bool:
    """If so, each request for its values gives the same memory."""
    row = frame.iloc[:1]
    return np.may_share_memory(row.to_numpy(), row.to_numpy())


def _pandas_columns(frame: Any) -> list[Any]:
    parts = []
    for name, column in frame.items():
        is_numeric = column.dtype.kind in "fiub"
        values = column.to_numpy() if is_numeric else real_array(column, f"column {name!r} of X")
        if values.dtype == object:  # as nullable booleans are, if any is missing
            values = column.to_numpy(np.float64, na_value=np.nan)
        parts.append(values[:, None])
    return parts


def _polars_parts(frame: Any) -> list[Any]:
    kinds: dict[Any, None] = dict.fromkeys(map(type, frame.dtypes))  # dtypes are slow to hash
    for kind in kinds:
        if not (kind.is_numeric() or kind.__name__ == "Boolean"):
            name, dtype = next(item for item in frame.schema.items() if type(item[1]) is kind)
            raise ValueError(f"column {name!r} of X holds {dtype}, not numbers: {ENCODING_HINT}")
    n, p = frame.shape
    if n * p <= SMALL_ENTRIES or n < POLARS_ROWS or (len(kinds) == 1 and _polars_is_one(frame)):
        parts = [frame.to_numpy()]
    else:
        parts = [column.to_numpy()[:, None] for column in frame.get_columns()]
    return [part.astype(np.float64) if part.dtype == object else part for part in parts]


def _polars_is_one(frame: Any) -> bool:
    try:
        frame.to_numpy(allow_copy=False)
    except RuntimeError:
        return False
    return True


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
