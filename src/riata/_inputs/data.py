"""Turns whatever is given as X into a `Design`, reading it in place where that is possible."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from riata._design.dense import DenseDesign
from riata._design.design import Design
from riata._design.mapped import mapped_if_in_file
from riata._design.matrix_free.operator import OperatorDesign, is_operator
from riata._design.sparse import SparseDesign
from riata._inputs import lazy
from riata._inputs.arrays import NotNumbersError, from_pydata, is_sparse, readable, real_array
from riata._inputs.frames import as_frame, column_names, frame_parts, row_index
from riata._inputs.lazy import is_lazy
from riata._inputs.raw.columns import Table
from riata._inputs.raw.encoding import Encoding
from riata._inputs.raw.matrix import Encoded, learn
from riata._inputs.raw.survey import Recipe
from riata._kernels.types import Floats, Integers, Matrix
from riata._kernels.values import largest_magnitude

BY_ROW = ("sample_weight", "offset", "exposure", "strata")  # options with a value for each row
LARGEST_SIDE = 2**31 - 1
VALUE_RANGE = "keep magnitudes between 1e-150 and 1e150"


class Sample(NamedTuple):
    """How much data a fit saw."""

    size: float  # the sum of the weights if they count rows, and else `rows`
    rows: int  # of positive weight: as many parameters can fit them exactly
    weighted: bool = False

    def counted(self, frequency_weights: bool) -> Sample:
        """The sample as the user counts it. `size` comes in as the sum of the weights."""
        if not frequency_weights:
            return Sample(self.rows, self.rows, self.weighted)
        if self.size < min(self.rows, 2):
            raise ValueError(
                f"with frequency_weights, sample_weight counts rows, but it sums to {self.size:g}"
            )
        return self


class Data(NamedTuple):
    design: Design
    feature_names: tuple[Any, ...] | None = None
    index: Any = None  # of a pandas frame
    sample: Sample | None = None  # the rows that these stand for, if they are a summary
    origin: Floats | None = None  # what was taken off each row of [X, y], if they are a summary
    fetch: Callable[[dict[str, Any]], dict[str, Any]] | None = None  # see `_dask.order.Order`
    encoding: Encoding | None = None  # which made the features, from a raw frame

    def measuring(self) -> Data:
        """The same data, with a design whose column variances are exact."""
        design = self.design.measuring()
        return self if design is self.design else self._replace(design=design)

    def column_error(self, j: int) -> ValueError:
        """Why the engine refused column j."""
        name = f"column {j if self.feature_names is None else self.feature_names[j]!r} of X"
        column = self.design.take([j])
        values = column.data if is_sparse(column) else column
        if np.isnan(values).any():
            advice = "fill in missing values, drop their rows, or fit with missing='impute'"
            return ValueError(f"{name} contains NaN: {advice}")
        if np.isinf(values).any():
            return ValueError(f"{name} contains infinity")
        return ValueError(f"{name} has squares that float64 cannot hold: {VALUE_RANGE}")


def read_stored(X: Matrix, caller: str, recipe: Recipe | None = None) -> Data:
    """Read X for a caller that needs its entries, which operators and Dask collections hide."""
    data = None if is_lazy(X) else read_data(X) if recipe is None else read_raw(X, recipe)
    if data is None or not data.design.has_rows:
        raise TypeError(f"{caller} needs X in memory, as an array, a sparse matrix or a frame")
    return data


def read_raw(X: Matrix, recipe: Recipe) -> Data:
    """Read the X of a new fit, which is encoded if its columns or the options call for that."""
    if is_lazy(X):
        return read_data(lazy.backend().learnt(X, recipe))
    if isinstance(X, Data | Encoded):
        return read_data(X)
    if not recipe.changes_numbers:
        try:  # so that a numeric frame pays for no survey of its columns
            return read_data(X)
        except NotNumbersError as error:
            if as_frame(X) is None:
                raise ValueError(f"{error}, or pass X as a data frame") from None
        except TypeError:  # as for objects that are dates, for which the survey has advice
            if as_frame(X) is None:
                raise
    table = Table.of(X)
    check_shape((table.n_rows, len(table.names)))
    encoding, design = learn(table, recipe)
    return Data(design, encoding.feature_names, row_index(as_frame(X)), encoding=encoding)


def read_data(X: Matrix) -> Data:
    """Read an X that holds numbers, or whose encoding is known."""
    if isinstance(X, Data):
        return X
    if type(X) is np.ndarray:
        return _read_values(X)
    if isinstance(X, Encoded):
        check_shape(X.shape)
        return Data(X.design(), X.encoding.feature_names, X.index, encoding=X.encoding)
    if is_lazy(X):
        remote: Data = lazy.backend().remote_data(X, {})[0]
        return remote
    frame = as_frame(X)
    if frame is None:
        return _read_operator(X) if is_operator(X) else _read_values(from_pydata(X))
    return read_frame(frame, column_names(frame))


def read_frame(frame: Any, names: tuple[Any, ...]) -> Data:
    """A frame of numbers, as `as_frame` gives it, and the names of its columns."""
    parts = frame_parts(frame)
    if len(parts) == 1:
        data = _read_values(parts[0])
    else:
        check_shape(frame.shape)
        data = Data(DenseDesign.side_by_side([np.asfortranarray(readable(a)) for a in parts]))
    return data._replace(feature_names=names, index=row_index(frame))


def read_entries(X: Matrix, n_columns: int, most: float) -> tuple[Data, Integers] | None:
    """A CSR X of at most so many entries, with a column for each entry, and their columns in X.

    The cost does not depend on X's width. None leaves X to `read_data`, which words the errors.
    """
    if not (is_sparse(X) and X.format == "csr" and X.shape[1:] == (n_columns,)):
        return None
    values, count = X.data, len(X.data)
    if not 0 < count <= most or values.dtype.kind not in "fiub" or X.indices.dtype.kind != "i":
        return None
    columns = X.indices.astype(np.intp)
    if columns.shape != values.shape or columns.view(np.uintp).max() >= n_columns:
        return None
    if values.dtype == bool and not X.copy().has_canonical_format:  # True twice is not 2
        return None
    values, places = np.array(values, np.float64), np.arange(count, dtype=np.int32)
    if X.shape[0] == 0 or X.indptr.dtype.kind != "i" or not largest_magnitude(values) < np.inf:
        return None
    try:
        return Data(SparseDesign(values, places, X.indptr, (X.shape[0], count), False)), columns
    except ValueError:
        return None


def _read_values(X: Matrix) -> Data:
    if type(X) is np.ndarray or not is_sparse(X):
        array = real_array(X, "X")
        check_shape(array.shape)
        array = readable(array)
        return Data(mapped_if_in_file(DenseDesign(array), array))
    check_shape(X.shape)
    real_array(np.empty(0, X.dtype), "X")
    try:
        return _sparse_data(X)
    except (ValueError, IndexError) as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None


def _read_operator(X: Any) -> Data:
    for name in ("shape", "matvec", "rmatvec"):
        if getattr(X, name, None) is None:
            raise TypeError(f"X is an operator with no {name}: it needs shape, matvec and rmatvec")
    check_shape(tuple(X.shape))
    design = OperatorDesign(X, real_array)
    design.check_adjoint()
    return Data(design)


def check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        hint = ": reshape it to (-1, 1) for one feature, or (1, -1) for one row" * (len(shape) == 1)
        raise ValueError(f"X must be 2-D (rows x features), but has shape {shape}{hint}")
    if 0 in shape:
        raise ValueError(f"X is empty: it has shape {shape}")
    if max(shape) > LARGEST_SIDE:
        raise ValueError(f"X has shape {shape}, but the limit for each side is {LARGEST_SIDE:,}")


def _sparse_data(X: Any) -> Data:
    if X.format in ("csc", "csr"):
        design, arrays = _in_place(X)
        if not design.has_duplicates:
            return Data(mapped_if_in_file(design, *arrays))
        # SciPy converts only index types of its own, and would mark the caller's matrix.
        X = type(X)((arrays[0], arrays[1], arrays[2].astype(np.int64)), X.shape)
    entries = X.tocoo()
    values = entries.data if X.dtype == bool else entries.data.astype(np.float64, copy=False)
    checked = sparse.coo_array((values, entries.coords), X.shape)
    return Data(_in_place(checked.tocsc())[0])  # which sums duplicates


def _in_place(X: Any) -> tuple[SparseDesign, tuple[NDArray[Any], ...]]:
    data, indices, indptr = map(np.asarray, (X.data, X.indices, X.indptr))
    if not data.ndim == indices.ndim == indptr.ndim == 1 or len(data) != len(indices):
        raise ValueError("data and indices must be 1-D and of one length")
    if indices.dtype.kind not in "iu" or indptr.dtype.kind not in "iu":
        raise ValueError("indices and indptr must be integers")
    indices = np.require(indices, np.int32 if indices.dtype == np.int32 else np.int64, ["C", "A"])
    data = np.ascontiguousarray(readable(data))
    return SparseDesign(data, indices, indptr, X.shape, X.format == "csc"), (data, indices, indptr)
