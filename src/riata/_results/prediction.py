"""What a result must know, besides its coefficients, to predict from new rows."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from riata._design.design import Design
from riata._families import FAMILIES, Family
from riata._inputs import lazy
from riata._inputs.arrays import NotNumbersError, choice, filled, floats, vector
from riata._inputs.data import Data, Sample, read_data, read_entries, read_frame
from riata._inputs.frames import as_frame, column_names, row_index
from riata._inputs.lazy import is_lazy, template
from riata._inputs.options import Options
from riata._inputs.raw.encoding import UNSEEN, Column, Encoding
from riata._inputs.raw.matrix import Encoded, encoded
from riata._kernels.types import Floats, Matrix
from riata._results.lookup import dense_columns

VECTORS_PER_PASS = 8
LARGEST_COPY = 2**22  # entries of the columns that a path uses
SMALL_COPY = 2**18  # entries that are quicker to copy whole than to pick from

Method = TypeVar("Method", bound=Callable[..., Any])


class Model(NamedTuple):
    loss: str
    l1_ratio: float
    n_features: int
    feature_names: tuple[Any, ...] | None
    needs_offset: bool
    sample: Sample
    classes: NDArray[Any] | None = None
    multi_task: bool = False
    fit_intercept: bool = True
    penalty: str = ""  # its name, if it is not the elastic net
    relax: float | None = None  # the share of the penalised fit, in a mix with its refit
    bounded: bool = False
    parameters: tuple[float, ...] = ()  # the loss's, for each independent target
    tame_variance: tuple[float, ...] = ()  # for each too: see `with_tame_variance`
    scales: Floats | None = None  # the deviations of standardised columns; 0 for unused ones
    encoding: Encoding | None = None  # if X was a raw frame
    noise: tuple[float, ...] = ()  # by target, what a criterion divides the deviance by, if known

    @classmethod
    def of(
        cls,
        options: Options,
        classes: NDArray[Any] | None = None,
        parameters: tuple[float, ...] = (),
        scales: Floats | None = None,
    ) -> Model:
        return cls(
            options.loss,
            options.l1_ratio,
            options.n_features,
            options.data.feature_names,
            options.offset is not None,
            options.sample,
            classes,
            options.multi_task,
            options.fit_intercept and not options.family.compares_rows,
            bounded=options.bounded,
            parameters=parameters,
            scales=scales,
            encoding=options.data.encoding,
        )

    def using(self, entries: Any) -> Model:
        """Keep only the scales of these flat coefficients, so a sparse fit's file is small."""
        if self.scales is None:
            return self
        features, scales = entries % self.n_features, np.zeros(self.n_features)
        own = self.scales[features]
        scales[features] = own + (own == 0)  # a constant column is penalised as it is
        return self._replace(scales=scales)

    @property
    def family(self) -> Family:
        return FAMILIES[self.loss]

    def parameter(self, name: str) -> Any:
        """The value of a loss's option: an array for several targets, and None for another loss."""
        if name != self.family.parameter_name or not self.parameters:
            return None
        return np.array(self.parameters) if len(self.parameters) > 1 else self.parameters[0]

    def named(self, names: Any) -> Model:
        """The model with the `feature_names` that a user gives, if any."""
        if names is None:
            return self
        if isinstance(names, str | Mapping | set) or not np.iterable(names):
            kind = type(names).__name__
            raise TypeError(f"feature_names must be in the columns' order, not a {kind}")
        names, p = tuple(names.tolist() if hasattr(names, "tolist") else names), self.n_features
        if len(names) != p:
            raise ValueError(f"feature_names needs one name per feature ({p}), not {len(names)}")
        return self._replace(feature_names=names)

    @property
    def class_note(self) -> str:
        """For a summary: which of two classes the coefficients point to."""
        if self.classes is None or self.family.is_multiclass:
            return ""
        return f" (positive class {self.classes.tolist()[1]!r})"

    def __str__(self) -> str:
        penalty = {1.0: "lasso", 0.0: "ridge"}.get(self.l1_ratio, f"l1_ratio={self.l1_ratio:g}")
        penalty = self.penalty or penalty
        if self.relax is not None:
            penalty += f" relaxed to gamma={self.relax:g}"
        penalty += self.class_note
        return penalty if self.family.is_quadratic else f"{self.loss} {penalty}"

    def linear(
        self,
        X: Matrix,
        coefs: Any,
        intercepts: Any,
        offset: Any,
        exposure: Any,
        unseen: str | None = None,
    ) -> Floats:
        """rows x fits x outputs, from `coefs` that hold each output of each fit in turn."""
        p, outputs = self.n_features, np.atleast_2d(intercepts).shape[1]
        data, coefs = narrowed(X, coefs, p) or (self.read(X, unseen), _by_output(coefs, p))
        if exposure is not None:
            offset = None if offset is None else _read_offset(offset, data, outputs)
            exposure = _read_offset(exposure, data, outputs, "exposure")
            offset = self.family.with_exposure(offset, exposure)
        return linear(data, coefs, intercepts, offset, self.needs_offset)

    def features_of(self, X: Matrix, unseen: str | None = None) -> Matrix:
        """X with the fit's features in their order: a frame's columns are found by name."""
        if self.encoding is not None:
            return encoded(X, self.encoding.with_unseen(unseen))
        if unseen is not None:
            choice(unseen, "unseen", UNSEEN)
        expected = self.feature_names
        frame = None if expected is None else as_frame(template(X))
        if expected is None or frame is None or column_names(frame) == expected:
            return X
        if len(set(expected)) < len(expected):  # which only their order tells apart
            return X
        return encoded(X, Encoding(tuple(map(Column, expected))))

    def read(self, X: Matrix, unseen: str | None = None) -> Data:
        """X, which must have the fit's columns."""
        expected = self.feature_names
        if expected is not None and self.encoding is None and unseen is None:
            frame = as_frame(X)  # whose names are slow to list, so the usual case does that once
            if frame is not None and column_names(frame) == expected:
                return read_frame(frame, expected)
        features = self.features_of(X, unseen)
        try:
            data = read_data(features)
        except (NotNumbersError, TypeError) as error:
            if self.encoding is None or isinstance(features, Encoded):
                raise
            raise TypeError(
                f"this model was fitted on a raw frame, so X must be a data frame, not a "
                f"{type(X).__name__}. For one row of a pandas frame, use X.iloc[[i]]"
            ) from error
        if None not in (data.feature_names, expected) and data.feature_names != expected:
            raise ValueError(
                "the fit has several columns of one name, so X needs the same columns in the same "
                "order, but their names or their order differs"
            )
        if data.design.n_columns != self.n_features:
            raise ValueError(
                f"X has {data.design.n_columns} features, but the model has {self.n_features}"
            )
        return data


def lazy_for_dask(method: Method) -> Method:
    """Make a result's method that predicts from X return a Dask array for a Dask array or frame."""

    @functools.wraps(method)
    def dispatch(self: Any, X: Matrix, offset: Any = None, **keywords: Any) -> Any:
        if not is_lazy(X):
            return method(self, X, offset, **keywords)
        X = self.model.features_of(X, keywords.pop("unseen", None))
        bound = getattr(self, method.__name__)
        return lazy.backend().predict_lazily(bound, X, {"offset": offset, **keywords})

    return cast(Method, dispatch)


def narrowed(X: Matrix, coefs: Any, p: int) -> tuple[Data, Floats] | None:
    """For a few sparse rows: their entries, and only the coefficients that those multiply.

    `coefs` is dense or CSR, and each of its rows holds p coefficients for one or more outputs.
    """
    height, width = coefs.shape
    found = read_entries(X, p, min(p, max(SMALL_COPY, coefs.size) * p / (height * width)))
    if found is None:
        return None
    data, columns = found
    if width > p:
        columns = (np.arange(0, width, p)[:, None] + columns).ravel()
    if isinstance(coefs, np.ndarray):
        picked = coefs[:, columns]
    elif coefs.has_canonical_format and coefs.dtype == np.float64:
        picked = dense_columns(coefs.data, coefs.indices, coefs.indptr, columns)
    else:
        picked = coefs[:, columns].toarray()
    return data, picked.reshape(-1, data.design.n_columns)


def _by_output(coefs: Any, p: int) -> Any:
    return coefs if coefs.shape[1] == p else coefs.reshape((-1, p)).tocsr()


def linear(data: Data, coefs: Any, intercepts: Any, offset: Any, needs_offset: bool) -> Floats:
    """`Model.linear`, for an X that is known to have the right columns."""
    intercepts = np.atleast_2d(intercepts)
    would_show = isinstance(coefs, np.ndarray) and data.design.reads_every_entry(coefs)
    if not would_show:
        _check_finite(data)
    eta = multiply(data.design, coefs).reshape(-1, *intercepts.shape)
    if would_show and not np.isfinite(eta).all():
        _check_finite(data)
    eta += intercepts
    if offset is not None:
        eta += _read_offset(offset, data, eta.shape[2])[:, None]
    elif needs_offset:
        raise ValueError(
            "this model was fitted with an offset or exposure, so it needs one to predict"
        )
    return eta


def _check_finite(data: Data) -> None:
    design, n = data.design, data.design.n_rows
    means = design.to_matrix() if _is_dense_row(design) else design.scan(filled((1, n), 1 / n))
    is_finite = np.isfinite(means[0])
    if not is_finite.all():
        raise data.column_error(int(is_finite.argmin()))


def _is_dense_row(design: Design) -> bool:
    return design.n_rows == 1 and design.has_dense_rows


def multiply(design: Design, coefs: Any) -> Floats:
    """`X @ coefs.T`, for dense or CSR coefficients."""
    if _is_dense_row(design):  # the design's own product would first copy the coefficients
        with np.errstate(all="ignore"):
            return np.asarray(coefs @ np.asarray(design.to_matrix()[0], np.float64))[None]
    if isinstance(coefs, np.ndarray):
        return design.multiply(coefs).T
    if design.entries <= SMALL_COPY and design.n_columns * coefs.shape[0] <= SMALL_COPY:
        if design.has_dense_rows:
            return np.asarray(design.take(np.arange(design.n_columns)) @ coefs.toarray().T)
        return design.multiply(coefs.toarray()).T
    used = np.flatnonzero(np.bincount(coefs.indices))
    largest = max(LARGEST_COPY, design.n_rows * coefs.shape[0])  # which is the result's size
    is_few = len(used) <= design.n_columns // 4 and design.column_sizes()[used].sum() <= largest
    if is_few and design.can_gather:
        return np.asarray(design.take(used) @ coefs[:, used].toarray().T)
    starts = range(0, coefs.shape[0], VECTORS_PER_PASS)
    return np.vstack([design.multiply(coefs[i : i + VECTORS_PER_PASS].toarray()) for i in starts]).T


def _read_offset(offset: Any, data: Data, outputs: int, name: str = "offset") -> Floats:
    index, array = row_index(offset), floats(offset, name)
    if index is not None and data.index is not None and not index.equals(data.index):
        raise ValueError(f"{name} has a pandas index that differs from X's")
    if array.shape == (data.design.n_rows, outputs):
        return array
    return vector(array, name, data.design.n_rows, "row of X")[:, None]
