"""Turns a result into JSON and plain arrays, and back. docs/saving.md defines the format.

A value that JSON lacks becomes an entry `[kind, *parts]` in a table, and `[i]` refers to entry i.
Reading can build only the kinds that are named here, so a file cannot run code.
"""

from __future__ import annotations

import dataclasses
import importlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riata._inputs.data import Sample
from riata._inputs.raw.encoding import Column, Encoding, Interaction
from riata._results.prediction import Model
from riata._results.survival import Baseline

# Classes that are stored field by field. Each kind of result adds itself.
RECORDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Model, Sample, Baseline, Encoding, Column, Interaction)
}
RENAMED = {("Model", "huber_deltas"): "parameters"}  # fields, by the names that older files have
COLLECTIONS = {"tuple": tuple, "list": list, "frozenset": frozenset}
JSON_TYPES = frozenset({type(None), bool, int, float, str})


# The types that a feature name or a class may have, and the arguments that build each again.
LABELS: dict[str, Callable[[Any], list[Any]]] = {
    "builtins.bytes": lambda value: [value.hex()],
    "datetime.date": lambda value: [value.isoformat()],
    "datetime.datetime": lambda value: [value.isoformat()],
    "datetime.time": lambda value: [value.isoformat()],
    "datetime.timedelta": lambda value: [value.days, value.seconds, value.microseconds],
    "decimal.Decimal": lambda value: [str(value)],
    "fractions.Fraction": lambda value: [str(value)],
    "pandas.Interval": lambda value: [value.left, value.right, value.closed],
    "pandas.Period": lambda value: [value.start_time, value.freqstr],
    "pandas.Timedelta": lambda value: [value.to_timedelta64()],
    "pandas.Timestamp": lambda value: [value.isoformat()],
    "uuid.UUID": lambda value: [str(value)],
}
# The class method that takes those arguments, where the class itself does not.
PARSERS = {"bytes": "fromhex", **dict.fromkeys(("date", "datetime", "time"), "fromisoformat")}
MISSING = {"pandas.NAType": "NA", "pandas.NaTType": "NaT"}


class UnknownError(Exception):
    """A file holds a kind or a field that this version lacks."""


def record_name(kind: type) -> str:
    """riata's classes go by their bare names, so that they can move between modules."""
    is_ours = kind.__module__.partition(".")[0] == "riata"
    return kind.__name__ if is_ours else f"{kind.__module__}.{kind.__qualname__}"


def _fields(kind: Any) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind._fields)


class Encoder:
    """Fills `table` and `arrays`. An object that is met twice is stored once."""

    def __init__(self) -> None:
        self.table: list[list[Any]] = []
        self.arrays: dict[str, NDArray[Any]] = {}
        self._seen: dict[int, tuple[int, Any]] = {}  # holds each object, so its id is not reused

    def encode(self, value: Any, field: str = "result") -> Any:
        if type(value) in JSON_TYPES:
            return value
        if isinstance(value, str | int | float) and not isinstance(value, np.floating):
            return value  # a subclass, such as IntEnum, equals the plain value that JSON writes
        if id(value) not in self._seen:
            self.table.append(self._entry(value, field))
            self._seen[id(value)] = len(self.table) - 1, value
        return [self._seen[id(value)][0]]

    def _entry(self, value: Any, field: str) -> list[Any]:
        if (name := record_name(type(value))) in RECORDS:
            return [name, {key: self.encode(getattr(value, key), key) for key in _fields(value)}]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject and not _is_sparse(value):
            member = f"{field}.{len(self.arrays)}"
            self.arrays[member] = value
            return ["array", member, list(value.shape), value.dtype.str]
        kind, parts = _take_apart(value, field)
        return [kind, *(self.encode(part, field) for part in parts)]


def _is_sparse(array: NDArray[Any]) -> bool:
    return array.dtype.kind == "f" and bool(2 * np.count_nonzero(array) < array.size)


def _take_apart(value: Any, field: str) -> tuple[str, Any]:
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return "objects", [value.shape, value.dtype.char, *value.flat]
        positions = np.flatnonzero(value)
        return "sparse", [value.shape, positions, value.flat[positions]]
    if isinstance(value, sparse.csr_array):
        return "csr", [tuple(map(int, value.shape)), value.data, value.indices, value.indptr]
    if isinstance(value, np.bytes_):
        value = bytes(value)
    if isinstance(value, np.generic):
        return "scalar", [value.dtype.str, value.tobytes().hex()]
    for name, collection in COLLECTIONS.items():
        if isinstance(value, collection):
            return name, value
    name = f"{type(value).__module__.partition('.')[0]}.{type(value).__name__}"
    if name in MISSING:
        return name, []
    if name in LABELS:
        return name, LABELS[name](value)
    raise TypeError(
        f"cannot save {value!r} in {field}: its type, {type(value).__name__}, would need pickle. "
        "Use strings, numbers, dates or tuples of them"
    )


def decode(table: list[list[Any]], arrays: Mapping[str, NDArray[Any]]) -> Any:
    """The value of the last entry. Each refers only to earlier ones."""
    values: list[Any] = []

    def resolve(part: Any) -> Any:
        return values[part[0]] if isinstance(part, list) else part

    for kind, *parts in table:
        if kind == "array":
            values.append(_array(arrays, *parts))
        elif kind in RECORDS:
            values.append(_record(kind, {key: resolve(part) for key, part in parts[0].items()}))
        else:
            values.append(_put_together(kind, [resolve(part) for part in parts]))
    return values[-1]


def _array(arrays: Mapping[str, NDArray[Any]], member: str, shape: list[int], dtype: str) -> Any:
    array = arrays[member]
    if list(array.shape) != shape or array.dtype.str != dtype:
        raise ValueError(f"{member} has the wrong shape or type")
    return array


def _record(kind: str, fields: dict[str, Any]) -> Any:
    """A field that is newer than the file takes its default."""
    fields = {RENAMED.get((kind, key), key): value for key, value in fields.items()}
    if unknown := fields.keys() - _fields(RECORDS[kind]):
        raise UnknownError(f"{kind}.{min(unknown)}")
    return RECORDS[kind](**fields)


def _put_together(kind: str, parts: list[Any]) -> Any:
    """The inverse of `_take_apart`."""
    if kind in COLLECTIONS:
        return COLLECTIONS[kind](parts)
    if kind == "objects":
        shape, dtype, *items = parts
        return np.fromiter(items, object).astype(dtype).reshape(shape)
    if kind == "sparse":
        shape, positions, values = parts
        array = np.zeros(shape, values.dtype)
        array.put(positions, values)
        return array
    if kind == "csr":
        shape, data, indices, indptr = parts
        matrix = sparse.csr_array((data, indices, indptr), shape)
        matrix.check_format()
        return matrix
    if kind == "scalar":
        dtype, digits = parts
        return np.frombuffer(bytes.fromhex(digits), dtype)[0]
    if kind not in LABELS and kind not in MISSING:
        raise UnknownError(kind)
    module, name = kind.split(".")
    found = getattr(importlib.import_module(module), MISSING.get(kind, name))
    if kind in MISSING:
        return found
    return (getattr(found, PARSERS[name]) if name in PARSERS else found)(*parts)
