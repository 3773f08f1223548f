"""riata's solvers at their defaults, beside SciPy at the same accuracy."""

from abc import ABC, abstractmethod

import numpy as np
from scipy import optimize

import riata

from . import references
from .measures import ratio_of_times, unit
from .problems import SHAPES, problem

SOLVERS = ["auto", "cd", "fista"]


class Comparison(ABC):
    """One problem, for each solver and a reference."""

    params = (list(SHAPES), SOLVERS)
    param_names = ("problem", "solver")
    timeout = 300

    @abstractmethod
    def reference(self):
        """Reaches `self.goal` with SciPy."""

    def prepare(self, X, y, alpha, solver, **options):
        self.X, self.y, self.alpha, self.options = X, y, alpha, {"solver": solver, **options}
        self.exact = riata.solve(X, y, alpha, tol=1e-8, **options)
        self.goal = references.target(self.exact)

    def run(self):
        return riata.solve(self.X, self.y, self.alpha, n_threads=1, **self.options)

    def time_solve(self, *_):
        self.run()

    def peakmem_solve(self, *_):
        self.run()

    @unit("times as fast as SciPy")
    def track_speed_up(self, *_):
        return ratio_of_times(self.reference, self.run)

    @unit("share of the null objective")
    def track_error(self, *_):
        return max(self.run().objective - self.exact.objective, 0) / self.exact.null_objective


class Lasso(Comparison):
    params = (list(SHAPES), [*SOLVERS, "ista"])

    def setup(self, name, solver):
        X, y = problem(name)
        self.prepare(X, y, riata.alpha_max(X, y) / 100, solver)

    def reference(self):
        return references.split_lbfgsb(self.X, self.y, self.alpha, self.goal)


class NonNegative(Comparison):
    params = (["small", "tall"], SOLVERS)

    def setup(self, name, solver):
        self.prepare(*problem(name), 0, solver, bounds=(0, np.inf), fit_intercept=False)

    def reference(self):
        return optimize.nnls(self.X, self.y)


class L2(Comparison):
    def setup(self, name, solver):
        self.prepare(*problem(name), 0.01, solver, l1_ratio=0)
        self.steps = references.lsqr_steps(self.X, self.y, self.alpha, self.goal)

    def reference(self):
        return references.ridge_lsqr(self.X, self.y, self.alpha, self.steps)


class Path:
    params = (list(SHAPES), SOLVERS, [1, 0.5])
    param_names = ("problem", "solver", "l1_ratio")
    timeout = 300

    def setup(self, name, solver, l1_ratio):
        self.X, self.y = problem(name)

    def run(self, solver, l1_ratio):
        return riata.path(self.X, self.y, eps=0.01, solver=solver, l1_ratio=l1_ratio, n_threads=1)

    def time_path(self, name, solver, l1_ratio):
        self.run(solver, l1_ratio)

    def peakmem_path(self, name, solver, l1_ratio):
        self.run(solver, l1_ratio)

    @unit("share of the null objective")
    def track_largest_gap(self, name, solver, l1_ratio):
        path = self.run(solver, l1_ratio)
        return path.dual_gaps.max() / path.null_objective
