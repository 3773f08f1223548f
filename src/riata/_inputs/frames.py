"""Data frames. pandas and polars have quick readers, and narwhals reads any other."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from scipy import sparse

from riata._inputs.arrays import (
    ENCODING_HINT,
    WIDE_INTEGERS,
    NotNumbersError,
    is_a,
    is_sparse,
    real_array,
)
from riata._inputs.lazy import is_lazy

SMALL_ENTRIES = 2**20  # copying so few is as quick as finding where they lie
PANDAS_ROWS, POLARS_ROWS = 16_384, 1024  # copying a shorter column is quicker than asking for it
SAMPLE_COLUMNS, MANY_COLUMNS = 8, 128
PANDAS_INDEX = "__index_level_"  # Arrow keeps pandas' row labels in such columns: they are no data


def as_frame(X: Any) -> Any:
    """X as a frame of pandas, of polars or else of narwhals, or None if it is no frame."""
    if isinstance(X, np.ndarray):
        return None
    if _has_own_reader(X):
        return X
    if isinstance(X, list | tuple) or is_sparse(X) or is_lazy(X):
        return None
    import narwhals

    if is_a(X, "pyarrow", "RecordBatch"):
        X = sys.modules["pyarrow"].table(X)
    if is_a(X, "pyarrow", "Table"):
        X = X.drop_columns([name for name in X.column_names if name.startswith(PANDAS_INDEX)])
    frame = narwhals.from_native(X, pass_through=True)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError("X is a lazy frame: compute it first, as with X.collect()")
    if not isinstance(frame, narwhals.DataFrame):
        return None
    return frame.to_native() if _has_own_reader(frame.to_native()) else frame


def _has_own_reader(X: Any) -> bool:
    return is_a(X, "pandas", "DataFrame") or is_a(X, "polars", "DataFrame")


def row_index(value: Any) -> Any:
    """The index of a pandas frame or series, or None."""
    return value.index if hasattr(type(value), "iloc") and not is_lazy(value) else None


def categories_as_numbers(value: Any) -> Any:
    """The frame or series with numeric categories as numbers, as scikit-learn reads them."""
    if is_a(value, "pandas", "Series") and _has_numeric_levels(value.dtype):
        return value.astype(np.float64)
    if is_a(value, "pandas", "DataFrame"):
        dtypes = value.dtypes.tolist()
        if any(map(_has_numeric_levels, set(dtypes))):
            names = value.columns[list(map(_has_numeric_levels, dtypes))]
            return value.astype(dict.fromkeys(names, np.float64))
    elif is_a(value, "narwhals", "DataFrame"):
        coded = [value[name] for name, dtype in value.schema.items() if str(dtype) == "Categorical"]
        numbers = [each for each in coded if each.to_numpy().dtype.kind in "fiub"]
        return value.with_columns(each.cast(sys.modules["narwhals"].Float64) for each in numbers)
    return value


def only_numbers(frame: Any) -> Any:
    """As `categories_as_numbers`, and any column that would need an encoding is refused."""
    if not has_only_numbers(frame):
        frame = categories_as_numbers(frame)
        if not has_only_numbers(frame):
            frame_parts(frame)  # which raises, unless its objects are all numbers
    return frame


def _has_numeric_levels(dtype: Any) -> bool:
    return hasattr(dtype, "categories") and dtype.categories.dtype.kind in "fiub"


def column_names(frame: Any) -> tuple[Any, ...]:
    columns = frame.columns  # a pandas index is slow to iterate over
    return tuple(columns.tolist() if hasattr(columns, "tolist") else columns)


def frame_parts(frame: Any) -> list[Any]:
    """Arrays that make up the frame side by side, or one CSC matrix if any column is sparse.

    Those of a large frame are views, where they can be had for less than the cost of a copy.
    """
    if is_a(frame, "polars", "DataFrame"):
        return _polars_parts(frame)
    if not is_a(frame, "pandas", "DataFrame"):
        return _narwhals_parts(frame)
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return _pandas_parts(frame, dtypes)
    if any(map(omits_zeros, dtypes)):
        return [sparse_values(frame)]
    if len(frame) < PANDAS_ROWS and all(map(_is_plain, dtypes)):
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
    """Whether one array holds the frame: then each request for values gives the same memory."""
    row = frame.iloc[:1]
    return np.may_share_memory(row.to_numpy(), row.to_numpy())


def _pandas_columns(frame: Any) -> list[Any]:
    parts = []
    for name, column in frame.items():
        label = f"column {name!r} of X"
        values = column.to_numpy() if _is_plain(column.dtype) else real_array(column, label)
        if values.dtype == object:  # as nullable booleans are, if any is missing
            values = column.to_numpy(np.float64, na_value=np.nan)
        parts.append(values[:, None])
    return parts


def has_only_numbers(frame: Any) -> bool:
    """By the types of its columns, so not if any holds objects."""
    if is_a(frame, "pandas", "DataFrame"):
        return all(dtype.kind in "fiub" for dtype in set(frame.dtypes.tolist()))
    return all(map(_is_numeric, _kinds(frame)))


def _kinds(frame: Any) -> list[Any]:
    schema = frame.dtypes if _has_own_reader(frame) else frame.schema.dtypes()
    return list(dict.fromkeys(map(type, schema)))  # dtypes are slow to hash


def _is_numeric(kind: Any) -> bool:
    return bool(kind.is_numeric() or kind.__name__ == "Boolean")


def _check_types(frame: Any) -> list[Any]:
    """The kinds of column in a polars or narwhals frame, which must all be numbers."""
    kinds = _kinds(frame)
    for kind in kinds:
        if not _is_numeric(kind):
            name, dtype = next(item for item in frame.schema.items() if type(item[1]) is kind)
            message = f"column {name!r} of X holds {dtype}, not numbers: {ENCODING_HINT}"
            raise NotNumbersError(message)
    return kinds


def _narwhals_parts(frame: Any) -> list[Any]:
    _check_types(frame)
    return [real_array(column.to_numpy(), "X")[:, None] for column in frame.iter_columns()]


def _polars_parts(frame: Any) -> list[Any]:
    kinds = _check_types(frame)
    if wide := [kind for kind in kinds if kind.__name__ in WIDE_INTEGERS]:
        frame = frame.cast(dict.fromkeys(wide, sys.modules["polars"].Float64))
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


def _is_plain(dtype: Any) -> bool:
    """Whether pandas can turn such a column into floats, which it cannot for every sparse one."""
    return dtype.kind in "fiub" and not hasattr(dtype, "fill_value")


def omits_zeros(dtype: Any) -> bool:
    """Whether it is a sparse type filled with 0, and not with NaN, `pd.NA` or another number."""
    fill = getattr(dtype, "fill_value", None)
    return np.isscalar(fill) and fill == 0


def sparse_values(frame: Any) -> sparse.csc_array[np.float64]:
    rows, values = [], []
    for name, column in frame.items():
        label = f"column {name!r} of X"
        if omits_zeros(column.dtype):
            rows.append(column.array.sp_index.to_int_index().indices)
            values.append(real_array(column.array.sp_values, label))
        else:
            dense = real_array(column, label)
            rows.append(np.flatnonzero(dense))
            values.append(dense[rows[-1]])
    start = np.cumsum([0, *map(len, rows)])
    data = np.concatenate(values, dtype=np.float64)
    return sparse.csc_array((data, np.concatenate(rows), start), frame.shape)
