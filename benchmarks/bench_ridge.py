"""Ridge beside SciPy's `lsqr` and scikit-learn, with the accuracy that each one reaches."""

import numpy as np
from sklearn import linear_model

import riata

from .measures import unit
from .problems import SHAPES, problem
from .references import ACCURACY, centred_lsqr

PENALTY = 1.0  # scikit-learn's default alpha, which is n times riata's


def by_lsqr(X, y, tolerance):
    return centred_lsqr(X, y, np.sqrt(PENALTY), atol=tolerance, btol=tolerance, iter_lim=10**5)[0]


class Ridge:
    params = (list(SHAPES), ["riata", "scikit-learn", "lsqr"])
    param_names = ("problem", "solver")
    timeout = 300

    def setup(self, name, solver):
        self.X, self.y = problem(name)
        self.alpha = PENALTY / len(self.y)
        self.exact = riata.solve(self.X, self.y, self.alpha, l1_ratio=0, tol=1e-12)
        for self.tolerance in np.geomspace(1e-2, 1e-12, 11) if solver == "lsqr" else []:
            if self.track_excess(name, solver) <= ACCURACY:  # the loosest that is as accurate
                break

    def run(self, solver):
        if solver == "riata":
            return riata.solve(self.X, self.y, self.alpha, l1_ratio=0).coef
        if solver == "lsqr":
            return by_lsqr(self.X, self.y, self.tolerance)
        return linear_model.Ridge(PENALTY).fit(self.X, self.y).coef_

    def time_solve(self, name, solver):
        self.run(solver)

    def peakmem_solve(self, name, solver):
        self.run(solver)

    @unit("share of the null objective")
    def track_excess(self, name, solver):
        w = self.run(solver)
        objective = (np.var(self.y - self.X @ w) + self.alpha * w @ w) / 2
        return (objective - self.exact.objective) / self.exact.null_objective


class ManyTargets:
    params = (["small", "tall", "wide"], ["riata", "scikit-learn"], ["Ridge", "RidgeCV"])
    param_names = ("problem", "library", "estimator")
    timeout = 300

    def setup(self, name, library, kind):
        self.X, self.y = problem(name, outputs=(500,))
        self.model = getattr(riata if library == "riata" else linear_model, kind)()

    def time_fit(self, *_):
        self.model.fit(self.X, self.y)


class LeaveOneOut:
    params = (list(SHAPES), ["riata", "scikit-learn"], [3, 50])
    param_names = ("problem", "library", "alphas")
    timeout = 300

    def setup(self, name, library, count):
        self.X, self.y = problem(name)
        kind = riata.RidgeCV if library == "riata" else linear_model.RidgeCV
        self.model = kind(np.geomspace(0.1, 10, count))

    def time_fit(self, name, library, count):
        self.model.fit(self.X, self.y)


class Path:
    params = (list(SHAPES),)
    param_names = ("problem",)
    timeout = 300

    def setup(self, name):
        self.X, self.y = problem(name)

    def time_path(self, name):
        riata.path(self.X, self.y, l1_ratio=0)

    def time_cross_validate(self, name):
        riata.cross_validate(self.X, self.y, l1_ratio=0)
