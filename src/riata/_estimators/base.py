"""What every estimator shares: riata's options as parameters, reading X, and predicting."""

from __future__ import annotations

import copy
import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar, cast, dataclass_transform

import numpy as np
from scipy import sparse
from sklearn import exceptions, linear_model, svm
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from riata._api.lazy import computed_by_rows, dask
from riata._inputs.arrays import choice, count, filled, flag, floats, is_a, real_array, vector
from riata._inputs.data import read_data
from riata._inputs.frames import (
    as_frame,
    categories_as_numbers,
    column_names,
    only_numbers,
    row_index,
)
from riata._inputs.lazy import is_lazy, template
from riata._inputs.options import SOLVERS
from riata._kernels.types import Floats, Matrix
from riata._results import convergence as _convergence
from riata._results.fits import Fit
from riata._results.prediction import Method, linear, narrowed

T = TypeVar("T")

# Rounding an intercept of this many times the spread of y costs under 1e-6 of the null objective.
FLOAT32_INTERCEPT = 1e4
FLOAT32_RANGE = 1e30
# scikit-learn's names for the solvers of its logistic and Tweedie models.
SMOOTH_SOLVERS = ("lbfgs", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky")
# scikit-learn's classes have these parameters too, but take other values or mean other things.
UNLIKE_PARAMETERS = ("solver", "max_iter")


class ConvergenceWarning(_convergence.ConvergenceWarning, exceptions.ConvergenceWarning):  # type: ignore[misc]
    """Matched by a filter for riata's warning, and by one for scikit-learn's."""


@contextmanager
def warning_as_both() -> Iterator[None]:
    token = _convergence.category.set(ConvergenceWarning)
    try:
        yield
    finally:
        _convergence.category.reset(token)


@contextmanager
def unchanged_on_error(estimator: Any) -> Iterator[None]:
    """A fit that fails leaves the earlier one whole, or the estimator unfitted."""
    before = vars(estimator).copy()
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def rows_together(method: Method) -> Method:
    """Fetches y and the like in one pass with a Dask X, whose rows then keep that pass's order."""

    @functools.wraps(method)
    def call(self: Any, X: Matrix, *args: Any, **keywords: Any) -> Any:
        if not is_lazy(X):
            return method(self, X, *args, **keywords)
        names = list(inspect.signature(method).parameters)[2:]
        X, given = dask().in_order(self._matrix(X), dict(zip(names, args, strict=False)) | keywords)
        return method(self, X, **given)

    return cast(Method, call)


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def parameters(cls: type[T]) -> type[T]:
    """Write the `__init__` that scikit-learn asks for, from the fields here and inherited."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


@parameters
class LinearModel(BaseEstimator):  # type: ignore[misc]
    """The fields are documented in `riata.Solver`."""

    fit_intercept: bool = True
    tol: float = 1e-4
    max_iter: int | None = None
    solver: str = "auto"
    standardize: bool = False
    penalty_factor: Any = None
    bounds: Any = None
    feature_groups: Any = None
    n_threads: int | None = None
    progress: bool | None = None

    # These are parameters of some estimators only.
    positive = False
    warm_start = False

    _takes_raw_frames = False  # or else only numbers, as which numeric categories are read
    _needs_offset = False
    _bound_offset = None  # of the rows that a scorer, which passes no offset, will ask about

    @property
    def penalty(self) -> Any:
        """By "l1", `SelectFromModel` knows to keep the support."""
        ratios = set(np.ravel(getattr(self, "l1_ratio_", getattr(self, "l1_ratio", 0))))
        return "l1" if ratios == {1} else "l2" if ratios == {0} else "elasticnet"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(self, X: Matrix, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Fit the model."""
        return self._fit(X, y, sample_weight, offset)

    def to_sklearn(self) -> Any:
        """The fitted scikit-learn estimator that predicts the same, for tools that go by class.

        It has copies of the fitted attributes, and the parameters that were set and that it shares.
        """
        check_is_fitted(self, "coef_")
        if self._needs_offset:
            raise ValueError("scikit-learn's estimators take no offset, which this fit needs")
        twin = self._twin()
        fitted = {name: each for name, each in vars(self).items() if name.endswith("_")}
        fitted.pop("cross_validation_", None)  # the twin must open where riata is not installed
        vars(twin).update(copy.deepcopy(fitted))
        return twin

    def _twin(self) -> Any:
        """What `to_sklearn` copies the fitted attributes to: by default, the class of this name."""
        for name in (kind.__name__ for kind in type(self).__mro__):
            for module in (linear_model, svm):
                if name in module.__all__:
                    return self._with_shared_parameters(getattr(module, name)())
        raise TypeError(f"scikit-learn has no estimator that predicts as {self!r} does")

    def _with_shared_parameters(self, twin: Any) -> Any:
        shared = twin.get_params(deep=False).keys() - UNLIKE_PARAMETERS
        for each in fields(cast(Any, self)):
            if each.name in shared and (value := getattr(self, each.name)) is not each.default:
                setattr(twin, each.name, value)
        return twin

    @rows_together
    def _fit(self, X: Matrix, y: Any, sample_weight: Any, offset: Any, **given: Any) -> Self:
        """The body of every `fit`. Its other arguments reach `_solve` among the options."""
        X = self._matrix(X)
        given |= {"sample_weight": sample_weight, "offset": offset}
        given = {name: by_position(each) for name, each in given.items() if each is not None}
        with unchanged_on_error(self), warning_as_both():
            self._note_features(X, y)
            y = self._read_y(y)
            if y.ndim == 0 or not (is_lazy(X) or len(y) == X.shape[0]):
                raise ValueError(f"y has shape {y.shape}, but X has {X.shape[0]} rows")
            fit = self._solve(X, y, self._options() | given)
            self._needs_offset = fit.model.needs_offset
            self._keep(fit, _result_type(X, fit))
        return self

    def _matrix(self, X: Matrix, is_new: bool = False) -> Matrix:
        """`is_new` rows are only read, which refuses text, so their types need no check here."""
        if (frame := as_frame(X)) is not None:
            X = frame
        elif not hasattr(X, "shape"):
            X = real_array(X, "X")
        if len(X.shape) != 2 or (not is_lazy(X) and 0 in X.shape):
            check_array(X, accept_sparse=True, input_name="X")  # raises, in words that users know
        if self._takes_raw_frames:
            return X
        return categories_as_numbers(X) if is_new and not is_lazy(X) else without_categories(X)

    def _note_features(self, X: Matrix, y: Any) -> None:
        """`validate_data` costs as much as a small fit, so it gets only the unusual cases."""
        names = _names(X)
        if y is None or set(map(type, names)) - {str}:
            validate_data(self, _header(X), y, skip_check_array=True)
            return
        self.n_features_in_, self.feature_names_in_ = X.shape[1], np.array(names, object)
        if not names:
            del self.feature_names_in_

    def _check_features(self, X: Matrix) -> None:
        expected = getattr(self, "n_features_in_", None), *getattr(self, "feature_names_in_", ())
        if (X.shape[1], *_names(X)) != expected:
            validate_data(self, _header(X), reset=False, skip_check_array=True)

    def _features(self, X: Matrix) -> Matrix:
        """The matrix that `coef_` multiplies."""
        self._check_features(X)
        return X

    def _width(self, X: Matrix) -> int:
        """The number of features that a fit to X will have, for a warm start."""
        return int(X.shape[1])

    def _read_y(self, y: Any) -> Any:
        raise NotImplementedError

    def _solve(self, X: Matrix, y: Any, options: dict[str, Any]) -> Fit:
        raise NotImplementedError

    def _keep(self, fit: Fit, dtype: type) -> None:
        """Set the fitted attributes, in scikit-learn's shapes."""
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in SHARED_OPTIONS}
        options["bounds"] = with_sign(self.bounds, self.positive)
        options["l1_ratio"] = getattr(self, "l1_ratio", 0.0)
        return options

    def _for_engine(self, y: Any, options: dict[str, Any]) -> dict[str, Any]:
        """The options, once their `sample_weight` is final."""
        return options

    def _start(self, *shape: int) -> Floats | None:
        """The warm start. One of another size belongs to another problem, and is dropped."""
        if not flag(self.warm_start, "warm_start") or getattr(self, "coef_", None) is None:
            return None
        coef = floats(self.coef_, "coef_")
        return coef.reshape(shape) if coef.size == np.prod(shape) else None

    def _linear(self, X: Matrix, offset: Any) -> Any:
        """`X @ coef_.T + intercept_ + offset`, from the attributes, which users may have set."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")  # raises
        X = self._features(self._matrix(X, is_new=True))
        is_csr = getattr(self.coef_, "format", None) == "csr" and self.coef_.ndim == 2
        coef = self.coef_ if is_csr else real_array(self.coef_, "coef_")
        coefs = coef if coef.ndim == 2 else np.atleast_2d(coef)
        if coefs.shape[1] != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but coef_ has shape {coef.shape}")
        intercepts = vector(self.intercept_, "intercept_", coefs.shape[0], "row of coef_")
        offset = self._bound_offset if offset is None else offset
        product = functools.partial(self._product, coefs, intercepts)
        eta = computed_by_rows(product, X, offset)
        if _is_float32(self.coef_) and _is_float32(X):
            eta = eta.astype(np.float32)
        return eta if coef.ndim == 2 else eta[:, 0]

    def _read_offset(self, offset: Any) -> Any:
        """The offset in the form that is added to `X @ coef_.T`."""
        return by_position(offset)

    def _product(self, coefs: Any, intercepts: Floats, X: Matrix, offset: Any = None) -> Floats:
        offset = self._read_offset(offset)
        found = narrowed(X, coefs, coefs.shape[1])
        data, coefs = found or (read_data(X), real_array(coefs, "coef_"))
        eta = linear(data, coefs, intercepts, offset, self._needs_offset)[:, 0]
        if not np.isfinite(eta).all():  # to check coef_ first would cost more than a row's product
            floats(coefs, "coef_")
        return eta

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a CSR matrix, with a row for each target."""
        return sparse.csr_matrix(self.coef_)


SHARED_OPTIONS = tuple(each.name for each in fields(LinearModel))


def with_sign(bounds: Any, positive: Any) -> Any:
    """The `bounds` option, given scikit-learn's `positive` too."""
    if not flag(positive, "positive"):
        return bounds
    if bounds is not None:
        raise ValueError("give positive=True or bounds, not both: the first is bounds=(0, np.inf)")
    return 0.0, np.inf


def with_solver(options: dict[str, Any], theirs: tuple[str, ...]) -> dict[str, Any]:
    """scikit-learn's names for its solvers all mean riata's default."""
    solver = choice(options["solver"], "solver", SOLVERS + theirs)
    return options | {"solver": "auto"} if solver in theirs else options


def with_jobs(options: dict[str, Any], n_jobs: Any, verbose: Any) -> dict[str, Any]:
    """scikit-learn's words for `n_threads` and `progress` count where those are not given."""
    if options["n_threads"] is None and count(n_jobs or 0, "n_jobs", -(2**31)) > 0:
        options = options | {"n_threads": n_jobs}
    return options | {"progress": True} if verbose and options["progress"] is None else options


def row_weights(y: Any, options: dict[str, Any]) -> Floats:
    """The weights as given, whose sum converts the alpha of a summed loss to riata's."""
    if "sample_weight" not in options:
        return filled(len(y), 1)
    weights = vector(options["sample_weight"], "sample_weight", len(y), "row of X")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, nor zero for every row")
    return weights


def without_categories(X: Matrix) -> Matrix:
    """X, with numeric categories as numbers. Other categories are refused, as scikit-learn does."""
    if not is_lazy(X):
        frame = as_frame(X)
        return X if frame is None else only_numbers(frame)
    return dask().numeric_frame(X) if _names(X) else X


def by_position(value: Any) -> Any:
    """The value without its pandas index, since scikit-learn matches rows by position."""
    return value if row_index(value) is None else np.asarray(value)


def _names(X: Matrix) -> tuple[Any, ...]:
    frame = as_frame(template(X))
    return () if frame is None else column_names(frame)


def _header(X: Matrix) -> Matrix:
    """scikit-learn does not see a Dask frame's names, so it is shown the empty pandas one."""
    if is_lazy(X) and as_frame(X._meta) is not None:
        return X._meta
    return X.to_native() if is_a(X, "narwhals", "DataFrame") else X


def _is_float32(X: Matrix) -> bool:
    X = template(X)
    if is_a(X, "pandas", "DataFrame"):
        if len(X) and not isinstance(X.iat[0, 0], np.float32):
            return False  # pandas is slow to list its types
        return all(str(dtype).lower() == "float32" for dtype in X.dtypes)
    if as_frame(X) is not None:
        if str(X[:, 0].dtype) != "Float32":
            return False  # as for pandas
        return all(str(dtype) == "Float32" for dtype in X.schema.values())
    return getattr(getattr(X, "dtype", None), "type", None) is np.float32


def _result_type(X: Matrix, fit: Fit) -> type:
    """float32 for float32 data, unless rounding would spoil the fit, as beside a large mean."""
    if not _is_float32(X):
        return np.float64
    sizes = np.abs(fit.coef[fit.coef != 0])
    in_range = ((sizes > 1 / FLOAT32_RANGE) & (sizes < FLOAT32_RANGE)).all()
    limit = np.minimum(FLOAT32_INTERCEPT * np.sqrt(fit.null_objective), FLOAT32_RANGE)
    return np.float32 if in_range and np.all(np.abs(fit.intercept) <= limit) else np.float64
