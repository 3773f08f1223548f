"""The methods for an L2 penalty that read X in place, on X by rows, beside scikit-learn."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import riata

from .measures import allocated, ratio_of_times, unit
from .problems import SHAPES, model

SOLVERS = ["auto", "lbfgs", "dual", "kernel"]


class Problem:
    timeout = 300

    def setup(self, name, solver, loss):
        if (name, solver) in [("tall", "kernel"), ("wide", "dual")]:
            raise NotImplementedError  # too many rows for the one, and too correlated for the other
        X, self.y, options = model(name, loss)
        self.X = X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X)
        self.alpha = 10 / len(self.y)
        self.options = options | {"l1_ratio": 0, "solver": solver, "n_threads": 1}


class Fit(Problem):
    params = (list(SHAPES), SOLVERS, ["logistic", "multinomial"])
    param_names = ("problem", "solver", "loss")

    def run(self):
        return riata.solve(self.X, self.y, self.alpha, **self.options)

    def time_solve(self, *_):
        self.run()

    @unit("bytes")
    def track_memory(self, *_):
        return allocated(self.run)

    @unit("times as fast as scikit-learn's default")
    def track_speed_up(self, *_):
        reference = LogisticRegression(C=1 / (self.alpha * len(self.y)), max_iter=10_000)
        return ratio_of_times(lambda: reference.fit(self.X, self.y), self.run)


class Path(Problem):
    params = (list(SHAPES), ["auto"], ["logistic", "poisson", "squared_hinge"])
    param_names = ("problem", "solver", "loss")

    def time_path(self, *_):
        riata.path(self.X, self.y, alphas=self.alpha * np.geomspace(1e3, 1, 30), **self.options)
