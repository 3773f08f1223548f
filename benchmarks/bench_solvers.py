"""riata's solvers at their defaults, beside SciPy at the same accuracy."""

import numpy as np
from scipy import optimize

import riata

from . import references
from .problems import SHAPES, problem

SOLVERS = ["auto", "cd", "fista"]


class Comparison:
    """One problem, for each solver and a reference."""

    param_names = ("problem", "solver")
    timeout = 300

    def prepare(self, X, y, alpha, **options):
        self.X, self.y, self.alpha, self.options = X, y, alpha, options
        self.exact = riata.solve(X, y, alpha, tol=1e-8, **options)
        self.goal = references.target(self.exact)

    def run(self, solver):
        if solver not in SOLVERS:
            return self.reference()
        return riata.solve(self.X, self.y, self.alpha, solver=solver, n_threads=1, **self.options)


class Lasso(Comparison):
    params = (list(SHAPES), [*SOLVERS, "L-BFGS-B"])

    def setup(self, name, solver):
        X, y = problem(name)
        self.prepare(X, y, riata.alpha_max(X, y) / 100)

    def reference(self):
        return references.split_lbfgsb(self.X, self.y, self.alpha, self.goal)

    def time_solve(self, name, solver):
        self.run(solver)


class NonNegative(Comparison):
    params = (["small", "tall"], [*SOLVERS, "nnls"])

    def setup(self, name, solver):
        self.prepare(*problem(name), 0, bounds=(0, np.inf), fit_intercept=False)

    def reference(self):
        return optimize.nnls(self.X, self.y)

    def time_solve(self, name, solver):
        self.run(solver)


class L2(Comparison):
    params = (list(SHAPES), [*SOLVERS, "lsqr"])

    def setup(self, name, solver):
        self.prepare(*problem(name), 0.01, l1_ratio=0)
        if solver == "lsqr":
            self.steps = references.lsqr_steps(self.X, self.y, self.alpha, self.goal)

    def reference(self):
        return references.ridge_lsqr(self.X, self.y, self.alpha, self.steps)

    def time_solve(self, name, solver):
        self.run(solver)


class LassoAccuracy(Comparison):
    params = (list(SHAPES), SOLVERS)
    setup = Lasso.setup

    def track_gap(self, name, solver):
        return self.run(solver).dual_gap / self.exact.null_objective

    def track_error(self, name, solver):
        return max(self.run(solver).objective - self.exact.objective, 0) / self.exact.null_objective

    track_gap.unit = track_error.unit = "share of the null objective"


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

    def track_largest_gap(self, name, solver, l1_ratio):
        path = self.run(solver, l1_ratio)
        return path.dual_gaps.max() / path.null_objective

    track_largest_gap.unit = "share of the null objective"
