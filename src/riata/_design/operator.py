"""A linear operator as a `Design`: anything with `shape`, `matvec` and `rmatvec`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

from riata._design.callback import CallbackDesign
from riata._design.probing import estimate_squares, probe_generator
from riata._inputs.arrays import real_array
from riata._kernels.runner import Runner
from riata._kernels.types import Floats

GATHER_ENTRIES = 2**18
ADJOINT_ERROR = {"double": 1e-8, "single": 1e-3}  # as a share of a typical inner product


def is_operator(X: Any) -> bool:
    return hasattr(X, "matvec") or hasattr(X, "rmatvec")


class OperatorDesign(CallbackDesign):
    """Column variances only set the lengths of steps, so `sums` estimates them."""

    def __init__(self, operator: Any, shape: tuple[int, int]) -> None:
        super().__init__(shape, GATHER_ENTRIES)
        self.operator = operator
        self.latest: tuple[Floats, Floats, Floats] | None = None  # weights, sums, squares

    def estimating(self) -> OperatorDesign:
        return self

    def multiply(self, vectors: Any, runner: Runner | None = None) -> Floats:
        return _each(self.operator.matvec, "X.matvec", vectors, self.n_rows)

    def scan(self, vectors: Any, runner: Runner | None = None) -> Floats:
        return _each(self.operator.rmatvec, "X.rmatvec", vectors, self.n_columns)

    def sums(self, vectors: Any, runner: Runner | None = None) -> Floats:
        """The engine's first and third vectors are the same weights."""
        weights, latest = vectors[0], self.latest
        if latest is None or not np.array_equal(latest[0], weights):
            latest = self.latest = weights.copy(), *self.moments(weights)
        _, sums, squares = latest
        return np.array([sums, self.scan(vectors[1:2])[0], squares]) * (squares > 0)

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """`weights @ X` and `weights @ X**2`."""
        sums, total = self.scan(weights[None].copy())[0], weights.sum()
        return sums, total * estimate_squares(self, weights / total, sums / total)

    def take(self, features: Any, shifts: Any = None) -> Floats:
        """At the price of a product for each column."""
        columns = np.empty((len(features), self.n_rows))
        for column, j in zip(columns, features, strict=True):
            column[:] = self.multiply(np.eye(1, self.n_columns, j))[0]
        return columns.T if shifts is None else columns.T - shifts

    def check_adjoint(self) -> None:
        """The dual point, and so the gap, is right only if u . (X v) = (X' u) . v."""
        rng = probe_generator()
        u, v = rng.standard_normal(self.n_rows), rng.standard_normal(self.n_columns)
        forward = _checked(self.operator.matvec(v.copy()), "X.matvec", self.n_rows).copy()
        try:
            adjoint = _checked(self.operator.rmatvec(u.copy()), "X.rmatvec", self.n_columns)
        except NotImplementedError as error:  # SciPy's way of having none
            raise TypeError(f"X is an operator with no adjoint: {error}") from error
        types = forward.dtype, adjoint.dtype, getattr(self.operator, "dtype", None)
        left, right = np.sum(u * forward), np.sum(adjoint * v)
        precision = "single" if any(each == np.float32 for each in types) else "double"
        typical = linalg.norm(forward.astype(float)) + linalg.norm(adjoint.astype(float))
        if not abs(left - right) <= ADJOINT_ERROR[precision] * typical:
            raise ValueError(
                "X.rmatvec is not the adjoint (transpose) of X.matvec, or they are not linear: for "
                f"random u and v, u . matvec(v) is {left:.10g} but rmatvec(u) . v is {right:.10g}"
            )


class MeasuredOperator(OperatorDesign):
    """Standardising puts the variances in the objective, so they must be exact."""

    def __init__(self, design: OperatorDesign) -> None:
        super().__init__(design.operator, (design.n_rows, design.n_columns))
        self.design = design

    def estimating(self) -> OperatorDesign:
        return self.design

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """From one row or one column at a time, whichever there are fewer of."""
        rows, squares = np.flatnonzero(weights), np.zeros(self.n_columns)
        if len(rows) < self.n_columns:
            for i in rows.tolist():
                squares += weights[i] * self.scan(np.eye(1, self.n_rows, i))[0] ** 2
        else:
            for j in range(self.n_columns):
                squares[j] = weights @ self.take([j])[:, 0] ** 2
        return self.scan(weights[None].copy())[0], squares


def _each(product: Callable[[Floats], Any], name: str, vectors: Floats, length: int) -> Floats:
    """The operator may keep or overwrite its argument, and may reuse the array that it returns."""
    results = np.empty((len(vectors), length))
    for vector, result in zip(vectors, results, strict=True):
        result[:] = _checked(product(vector.copy()), name, length) if vector.any() else 0
    return results


def _checked(result: Any, name: str, length: int) -> Any:
    array = real_array(result, f"the result of {name}")
    if array.size != length:
        raise ValueError(f"{name} must return {length} values, but gave shape {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} returned NaN or infinity")
    return array.ravel()
