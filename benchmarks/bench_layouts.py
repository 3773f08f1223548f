"""The layouts and options that users bring, beside the plain case: float64 stored by columns."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import riata

from .measures import allocated, ratio_of_times, unit
from .problems import SHAPES, problem, with_long_indices

DENSE = {
    "F order": np.asfortranarray,
    "C order": np.ascontiguousarray,
    "float32": lambda X: X.astype(np.float32),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "pandas, columns apart": lambda X: pd.DataFrame(dict(enumerate(X.T.copy())), copy=False),
    "polars, columns apart": lambda X: pl.DataFrame([column.copy() for column in X.T]),
}
SPARSE = {
    "CSC": sparse.csc_array,
    "CSR": sparse.csr_array,
    "float32": lambda X: X.astype(np.float32),
    "int64 indices": with_long_indices,
}
OPTIONS = {
    "sample_weight": lambda n, p: np.linspace(0.5, 1.5, n),
    "standardize": lambda n, p: True,
    "penalty_factor": lambda n, p: np.linspace(1, 2, p),
    "bounds": lambda n, p: (-1, 1),
}


def lasso_path(X, y, **options):
    return riata.path(X, y, eps=0.01, n_threads=1, **options)


class Variation(ABC):
    @abstractmethod
    def setup(self, name, variation):
        """Sets the `plain` X, and the `X`, `y` and `options` to set beside it."""

    def run(self):
        return lasso_path(self.X, self.y, **self.options)

    def time_path(self, *_):
        self.run()

    @unit("bytes")
    def track_memory(self, *_):
        return allocated(self.run)

    @unit("times the plain case")
    def track_cost(self, *_):
        return ratio_of_times(self.run, lambda: lasso_path(self.plain, self.y))

    @unit("share of the null objective")
    def track_largest_gap(self, *_):
        path = self.run()
        return path.dual_gaps.max() / path.null_objective


class Dense(Variation):
    params = (["small", "tall", "wide"], list(DENSE))
    param_names = ("problem", "layout")

    def setup(self, name, layout):
        self.plain, self.y = problem(name)
        self.X, self.options = DENSE[layout](self.plain), {}


class Sparse(Variation):
    params = (["small", "sparse"], list(SPARSE))
    param_names = ("problem", "layout")

    def setup(self, name, layout):
        X, self.y = problem(name)
        self.plain = sparse.csc_array(X)
        self.X, self.options = SPARSE[layout](self.plain), {}


class Option(Variation):
    params = (list(SHAPES), list(OPTIONS))
    param_names = ("problem", "option")

    def setup(self, name, option):
        self.plain, self.y = problem(name)
        self.X, self.options = self.plain, {option: OPTIONS[option](*self.plain.shape)}
