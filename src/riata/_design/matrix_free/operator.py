"""A linear operator as a `Design`: anything with `shape`, `matvec` and `rmatvec`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from riata._design.callback import CallbackDesign
from riata._design.design import UncopiedSubmatrix
from riata._design.matrix_free.probing import estimate_squares, probe_generator
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers

GATHER_ENTRIES = 2**18
ADJOINT_ERROR = {"double": 1e-8, "single": 1e-3}  # as a share of a typical inner product


def is_operator(X: Any) -> bool:
    return hasattr(X, "matvec") or hasattr(X, "rmatvec")


class OperatorDesign(CallbackDesign):
    """Column variances only set the lengths of steps, so `sums` estimates them.

    `real_array(value, name)` turns what the operator returns into an array, or refuses it.
    """

    can_gather = False
    calls_user_code = True

    def __init__(self, operator: Any, real_array: Callable[[Any, str], Any]) -> None:
        super().__init__(operator.shape, GATHER_ENTRIES)
        self.operator, self.real_array = operator, real_array
        self.latest: tuple[Floats, Floats, Floats] | None = None  # weights, sums, squares

    def measuring(self) -> OperatorDesign:
        return MeasuredOperator(self)

    def multiply(self, vectors: Any, runner: Runner | None = None) -> Floats:
        return self._each("matvec", vectors, self.n_rows)

    def scan(self, vectors: Any, runner: Runner | None = None) -> Floats:
        return self._each("rmatvec", vectors, self.n_columns)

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

    def submatrix(self, features: Integers) -> UncopiedSubmatrix:
        return UncopiedSubmatrix(partial(self._multiply_part, features))

    def check_adjoint(self) -> None:
        """The dual point, and so the gap, is right only if u . (X v) = (X' u) . v."""
        rng = probe_generator()
        u, v = rng.standard_normal(self.n_rows), rng.standard_normal(self.n_columns)
        forward = self._call("matvec", v, self.n_rows).copy()
        try:
            adjoint = self._call("rmatvec", u, self.n_columns)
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

    def _multiply_part(self, features: Integers, rows: Integers, coefs: Floats) -> Floats:
        product, vector = np.empty((len(rows), coefs.shape[1])), np.zeros((1, self.n_columns))
        for k, coef in enumerate(coefs.T):
            vector[0, features] = coef
            product[:, k] = self.multiply(vector)[0, rows]
        return product

    def _each(self, method: str, vectors: Floats, length: int) -> Floats:
        results = np.empty((len(vectors), length))
        for vector, result in zip(vectors, results, strict=True):
            result[:] = self._call(method, vector, length) if vector.any() else 0
        return results

    def _call(self, method: str, vector: Floats, length: int) -> Any:
        """The operator may keep or overwrite its argument, and reuse the array that it returns."""
        name, result = f"X.{method}", getattr(self.operator, method)(vector.copy())
        array = self.real_array(result, f"the result of {name}")
        if array.size != length:
            raise ValueError(f"{name} must return {length} values, but gave shape {array.shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} returned NaN or infinity")
        return array.ravel()


class MeasuredOperator(OperatorDesign):
    """Standardising puts the variances in the objective, so they must be exact."""

    def __init__(self, design: OperatorDesign) -> None:
        super().__init__(design.operator, design.real_array)
        self.design = design

    def estimating(self) -> OperatorDesign:
        return self.design

    def measuring(self) -> OperatorDesign:
        return self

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
