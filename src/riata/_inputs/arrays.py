"""Checks of array and scalar arguments. Each error names the argument."""

from __future__ import annotations

import math
import numbers
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riata._inputs import lazy
from riata._inputs.lazy import is_lazy
from riata._kernels.types import Floats
from riata._kernels.values import largest_magnitude

INTEGERS, BOOLEANS = (int, np.integer), (bool, np.bool_)
WIDE_INTEGERS = {"Int128", "UInt128"}
# How the names of such types begin, in pandas, polars and narwhals.
CATEGORICAL = ("categor", "enum", "dictionary")
TEXT = ("str", "large_str", "binary", "large_binary")
ENCODING_HINT = "turn text and categories into numbers first, for example by one-hot encoding"


class NotNumbersError(ValueError):
    """Values that need an encoding, which only a frame given as X can have."""


def is_sparse(value: Any) -> bool:
    """Unlike SciPy's test, this does not narrow `value` to a type that has no attributes."""
    return sparse.issparse(value)


def is_a(value: Any, library: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def from_pydata(value: Any) -> Any:
    """An array of the `sparse` package as SciPy's, or as NumPy's if SciPy has no such kind."""
    if not is_a(value, "sparse", "SparseArray"):
        return value
    if value.ndim != 2 or value.fill_value != 0:
        return value.todense()
    entries = value.asformat("coo")
    return sparse.csr_array((entries.data, tuple(entries.coords)), entries.shape)


def dense_array(value: Any) -> NDArray[Any]:
    """`np.asarray`, also for what that fails on: sparse kinds, and polars' 128-bit integers."""
    if type(value) is np.ndarray:
        return value
    if is_a(value, "narwhals", "Series") or is_a(value, "narwhals", "DataFrame"):
        value = value.to_native()
    value = from_pydata(value)
    if is_sparse(value):
        return np.asarray(value.toarray())
    fill = getattr(value.dtype, "fill_value", None) if is_a(value, "pandas", "Series") else None
    if type(fill).__name__ == "NAType" and value.hasnans:  # a sparse series that omits `pd.NA`
        return np.fromiter(value, object)
    if is_a(value, "polars", "Series") and str(value.dtype) in WIDE_INTEGERS:
        return np.array(value.to_list())
    if is_a(value, "polars", "DataFrame") and WIDE_INTEGERS & set(map(str, value.dtypes)):
        return np.array(value.rows())
    if is_lazy(value) and value.ndim:
        return dense_array(lazy.backend().computed(value))
    return np.asarray(value)


def real_array(value: Any, name: str) -> NDArray[Any]:
    """`value` as an array of a real type, with no copy if it is one. Missing values become NaN."""
    if type(value) is not np.ndarray:
        value = _plain_array(value, name)
    if value.dtype.kind in "fiub":
        return value  # type: ignore[no-any-return]
    if value.dtype.kind == "O":
        return _from_objects(value, name)
    if value.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    raise NotNumbersError(f"{name} holds {value.dtype} values, not numbers: {ENCODING_HINT}")


def _plain_array(value: Any, name: str) -> NDArray[Any]:
    if value is None:
        raise ValueError(f"{name} must be an array, not None")
    if type(value).__name__ == "LazyFrame":
        raise TypeError(f"{name} is a lazy frame: pass {name}.collect()")
    if is_a(value, "pandas", "Series") and isinstance(value.dtype, np.dtype):
        return np.asarray(value.to_numpy())  # at a tenth of the cost
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries: fill them in or drop their rows")
    kind = str(value.dtype).lower() if hasattr(type(value), "dtype") else ""
    if kind.startswith(CATEGORICAL):
        raise NotNumbersError(f"{name} is categorical: {ENCODING_HINT}")
    if kind.startswith(TEXT) and not kind.startswith("struct"):
        raise _holds_text(name)
    try:
        return dense_array(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None


def _holds_text(name: str) -> NotNumbersError:
    return NotNumbersError(f"{name} holds text (a string), not numbers: {ENCODING_HINT}")


def _from_objects(array: NDArray[Any], name: str) -> Floats:
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise _holds_text(name)
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    if any(kind.__name__ == "NAType" for kind in kinds):
        raise ValueError(f"{name} contains NaN or missing values")
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def readable(array: NDArray[Any]) -> NDArray[Any]:
    """Converts the rare types that the engine cannot read: long floats, swapped bytes."""
    if array.dtype.char == "g":
        return array.astype(np.float64)
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def floats(value: Any, name: str, *, allow_infinite: bool = False) -> Floats:
    """An aligned, C-ordered float64 array with no NaN, which may be the caller's own."""
    array = np.asarray(real_array(value, name), np.float64, order="C")
    if not array.flags.aligned:
        array = array.copy()
    largest = largest_magnitude(array)
    if math.isnan(largest):
        raise ValueError(f"{name} contains NaN")
    if largest == math.inf and not allow_infinite:
        raise ValueError(f"{name} contains infinity")
    return array


def filled(shape: int | tuple[int, ...], value: float) -> Floats:
    """`np.full` for floats, at a third of its fixed cost."""
    array = np.empty(shape)
    array.fill(value)
    return array


def vector(value: Any, name: str, length: int, per: str, *, allow_infinite: bool = False) -> Floats:
    """One number per row or feature. A scalar stands for all of them."""
    array = floats(value, name, allow_infinite=allow_infinite)
    if array.ndim == 0:
        return filled(length, array.item())
    if array.shape not in ((length,), (length, 1)):
        raise ValueError(
            f"{name} needs one value per {per} ({length}), but has shape {array.shape}"
        )
    return array.ravel()


def by_target(
    value: Any, name: str, shape: tuple[int, ...], *, allow_infinite: bool = False
) -> Floats:
    """An array of targets x features. For one target it may be 1-D."""
    array = floats(value, name, allow_infinite=allow_infinite)
    if array.shape != shape and (1, *array.shape) != shape and (array.ndim or shape != (1, 1)):
        expected = shape if shape[0] > 1 else shape[1:]
        raise ValueError(f"{name} must have shape {expected}, not {array.shape}")
    return array.reshape(shape)


def label_array(value: Any, name: str) -> NDArray[Any]:
    """Labels of any type, none of which may be missing."""
    labels = dense_array(value)
    given = np.asarray(value, object) if isinstance(value, list | tuple) else labels  # not "nan"
    if labels.dtype.kind in "fc":
        floats(labels, name)
    elif given.dtype.kind in "OMmT" and any(map(is_missing, set(given.flat))):
        raise ValueError(f"{name} has missing labels (None or NaN)")
    return labels


def is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or label != label


def number(value: Any, name: str, lowest: float = 0, highest: float = np.inf) -> float:
    """A finite real number in a closed range."""
    if isinstance(value, float):
        value = float(value)  # NumPy's is slow to compare, and has its type in its repr
    else:
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            raise TypeError(f"{name} must be a number, not {value!r}")
        if isinstance(value, np.generic):  # comparing a float32 would round the limits
            value = float(value)
    if not lowest <= value <= highest or abs(value) > sys.float_info.max:
        span = f"at least {lowest:g}" if highest == np.inf else f"in [{lowest:g}, {highest:g}]"
        raise ValueError(f"{name} must be finite and {span}, not {value!r}")
    return float(value)


def count(value: Any, name: str, lowest: int = 1) -> int:
    if not isinstance(value, INTEGERS) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")
    return min(int(value), 2**62)


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, BOOLEANS):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(value: Any, name: str, allowed: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def generator(random_state: Any) -> np.random.Generator:
    """A generator, from a seed, either of NumPy's kinds of generator, or None."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    elif random_state is not None and not isinstance(random_state, np.random.Generator):
        count(random_state, "random_state", 0)
    return np.random.default_rng(random_state)
