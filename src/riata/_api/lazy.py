"""The one place where Dask enters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from riata._inputs import lazy
from riata._inputs.lazy import is_lazy
from riata._kernels.types import Matrix


def dask() -> Any:
    """The work on Dask collections. Dask is optional, so it loads when the first one is seen."""
    from riata import _dask

    return _dask


lazy.backend = dask


def localised(X: Matrix, y: Any, options: dict[str, Any], splitting: Any, *problem: Any) -> Any:
    """The first four arguments as the solvers take them. `_dask.localise` describes `problem`."""
    if is_lazy(X):
        return dask().localise(X, y, options, splitting, *problem)
    return X, y, options, splitting


def computed_by_rows(function: Callable[..., Any], X: Matrix, offset: Any) -> Any:
    """`function(X, offset)` in memory, for a function that treats each row alone."""
    if is_lazy(X):
        return dask().predict_lazily(function, X, {"offset": offset}).compute()
    return function(X, offset)
