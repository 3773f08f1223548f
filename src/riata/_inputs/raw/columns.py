"""One column of a frame of any library, as numbers or as the codes of its levels."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from riata._inputs.arrays import (
    CATEGORICAL,
    TEXT,
    WIDE_INTEGERS,
    is_a,
    is_missing,
    readable,
    real_array,
)
from riata._inputs.frames import as_frame, column_names, omits_zeros, sparse_values

TIMES = ("date", "time", "duration", "period")  # how the names of such types begin
NESTED = ("list", "large_list", "array", "struct")
TIME_HINT = "turn it into numbers, such as years since a fixed day, or into categories"


class Labels(NamedTuple):
    """A column of categories. `levels` may repeat or be unused, and None stands for a gap."""

    codes: NDArray[Any]  # each row's place in `levels`, where -1 is the last place
    levels: list[Any]
    is_text: bool = False  # so nobody has said that these are categories


class Table(NamedTuple):
    """A frame, or an array whose columns are named by their numbers."""

    names: Sequence[Any]
    n_rows: int
    column: Callable[[int], Any]

    @classmethod
    def of(cls, X: Any) -> Table:
        frame = as_frame(X)
        if frame is None:
            array = _dense_matrix(X)
            return cls(range(array.shape[1]), len(array), array.T.__getitem__)
        names = column_names(frame)
        if is_a(frame, "pandas", "DataFrame"):
            return cls(names, len(frame), lambda j: frame.iloc[:, j])
        return cls(names, len(frame), lambda j: frame.get_column(names[j]))


def _dense_matrix(X: Any) -> NDArray[Any]:
    if not isinstance(X, np.ndarray | list | tuple):
        kind = type(X).__name__
        raise TypeError(f"missing and interactions need a frame or a dense array, not a {kind}")
    array = real_array(X, "X")
    if array.ndim != 2:
        raise ValueError(f"X must be 2-D (rows x features), but has shape {array.shape}")
    return array


def read_column(column: Any, name: Any) -> Any:
    """As `Labels` or as numbers, with NaN for a gap. A sparse column gives a CSC column."""
    if omits_zeros(column.dtype):
        return sparse_values(column.to_frame(name))
    kind = _type_name(column)
    if kind == "object" and is_a(column, "pandas", "Series"):
        kind = _kind_of_objects(column.to_numpy())
    if kind.startswith(NESTED):
        raise TypeError(f"column {name!r} of X holds {column.dtype}, not numbers or categories")
    if kind.startswith(CATEGORICAL + TEXT):
        return read_labels(column, name)._replace(is_text=kind.startswith(TEXT))
    if kind.startswith(TIMES):
        raise ValueError(f"column {name!r} of X holds dates or times: {TIME_HINT}")
    return readable(_numbers(column, f"column {name!r} of X"))


def read_numbers(column: Any, name: Any) -> Any:
    """For a column that must hold numbers, though they may be typed as categories."""
    found = read_column(column, name)
    if not isinstance(found, Labels):
        return found
    used = np.zeros(len(found.levels), bool)
    used[found.codes] = True
    levels = [level if is_used else None for level, is_used in zip(found.levels, used, strict=True)]
    for level in levels:
        if not isinstance(level, int | float | None):
            raise ValueError(f"column {name!r} of X held numbers in the fit, but now has {level!r}")
    return np.array(levels, np.float64).take(found.codes)


def read_labels(column: Any, name: Any) -> Labels:
    """For a column of any type that must hold categories."""
    try:
        codes, levels = _factorised(column)
        return Labels(codes, [*map(_plain, levels), None])
    except (TypeError, NotImplementedError) as error:
        raise TypeError(f"column {name!r} of X cannot be read as categories: {error}") from None


def _type_name(column: Any) -> str:
    dtype = column.dtype
    is_named = is_a(column, "pandas", "Series") or isinstance(column, np.ndarray)
    return (dtype.name if is_named else type(dtype).__name__).lower()


def _kind_of_objects(values: NDArray[Any]) -> str:
    kinds = set(map(type, values))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        return "str"
    return "time" if any(issubclass(kind, date | time | timedelta) for kind in kinds) else "object"


def _numbers(column: Any, label: str) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        return column
    if is_a(column, "pandas", "Series"):
        values = np.asarray(column.array) if column.dtype.kind in "fiub" else None
        if values is None or values.dtype == object:  # which may hold `pd.NA`
            values = np.where(column.isna(), np.nan, np.fromiter(column, object, len(column)))
        return real_array(values, label)
    if is_a(column, "polars", "Series") and str(column.dtype) in WIDE_INTEGERS:
        column = column.cast(sys.modules["polars"].Float64)
    return real_array(column.to_numpy(), label)


def _factorised(column: Any) -> tuple[NDArray[Any], Sequence[Any]]:
    """Each row's code, which is -1 for a gap, and the levels, by the library's own hash table."""
    if is_a(column, "pandas", "Series"):
        if column.dtype.name == "category":
            return column.array.codes, _listed(column.dtype.categories)
        if column.dtype.name.startswith("dictionary"):
            return _factorised_arrow(sys.modules["pyarrow"].array(column))
        codes, levels = column.factorize()
        return codes, _listed(levels)
    if is_a(column, "polars", "Series"):
        return _factorised_polars(column)
    return _factorised_arrow(column.to_arrow())


def _factorised_polars(column: Any) -> tuple[NDArray[Any], Sequence[Any]]:
    polars, levels = sys.modules["polars"], column.drop_nulls().unique()
    if len(levels) == 0:
        return np.full(len(column), -1, np.int8), []
    places = polars.Series(np.arange(len(levels), dtype=np.int32))
    codes = column.to_physical().replace_strict(levels.to_physical(), places, default=-1)
    return codes.fill_null(-1).to_numpy(), _listed(levels)


def _factorised_arrow(array: Any) -> tuple[NDArray[Any], Sequence[Any]]:
    if hasattr(array, "combine_chunks"):
        array = array.combine_chunks()
    coded = array.dictionary_encode()
    return coded.indices.cast("int32").fill_null(-1).to_numpy(), _listed(coded.dictionary)


def _listed(levels: Any) -> Sequence[Any]:
    """As Python's values, in which a float32's 0.1 must be 0.1 too."""
    kind = str(levels.dtype if hasattr(levels, "dtype") else levels.type).lower()
    values: list[Any] = levels.to_list() if hasattr(levels, "to_list") else levels.to_pylist()
    if kind in ("float32", "float", "float[pyarrow]"):
        return [value if value is None else float(str(np.float32(value))) for value in values]
    return values


def _plain(level: Any) -> Any:
    """One form for each value, since a gap turns a column of integers into floats."""
    if type(level) is str:
        return level
    if is_missing(level):
        return None
    if isinstance(level, np.number | np.bool_ | np.str_):
        level = level.item()
    if isinstance(level, float | Decimal):
        return int(level) if float(level).is_integer() else float(level)
    return level
