"""Other forms of the problem. A constrained fit runs beside the penalised fit that it equals."""

import numpy as np

import riata

from .measures import unit
from .problems import SHAPES, problem

PENALTIES = {
    "adaptive": {"penalty": "adaptive"},
    "mcp": {"penalty": "mcp"},
    "scad": {"penalty": "scad"},
    **{f"bridge {q}": {"penalty": "bridge", "q": q} for q in (0, 0.5, 1.5, 3)},
}
OPTIONS = {"standardize": True, "n_threads": 1}


def unit_problem(name):
    """X, a y of unit variance, and a tenth of the lasso's alpha_max."""
    X, y = problem(name)
    return X, y / y.std(), riata.alpha_max(X, y / y.std(), **OPTIONS) / 10


class Constrained:
    params = (list(SHAPES), [1, 2])
    param_names = ("problem", "norm")

    def setup(self, name, norm):
        self.X, self.y = problem(name)
        self.alpha = riata.alpha_max(self.X, self.y) / 30
        self.radius = np.linalg.norm(self.penalised(norm).coef, norm)

    def penalised(self, norm):
        return riata.solve(self.X, self.y, self.alpha, l1_ratio=2 - norm, n_threads=1)

    def time_constrained(self, name, norm):
        riata.solve_constrained(self.X, self.y, self.radius, norm=norm, n_threads=1)

    def time_penalised(self, name, norm):
        self.penalised(norm)


class Penalized:
    params = (list(SHAPES), list(PENALTIES))
    param_names = ("problem", "penalty")

    def setup(self, name, penalty):
        self.X, self.y, self.alpha = unit_problem(name)

    def run(self, penalty):
        return riata.solve_penalized(self.X, self.y, self.alpha, **PENALTIES[penalty], **OPTIONS)

    def time_solve(self, name, penalty):
        self.run(penalty)

    @unit("share of the null objective")
    def track_objective(self, name, penalty):
        fit = self.run(penalty)
        return fit.objective / fit.null_objective


class Relax:
    params = (list(SHAPES),)
    param_names = ("problem",)

    def setup(self, name):
        self.X, self.y, alpha = unit_problem(name)
        self.fit = riata.solve(self.X, self.y, alpha, **OPTIONS)

    def time_relax(self, name):
        riata.relax(self.fit, self.X, self.y, n_threads=1)


class CrossValidate:
    params = (list(SHAPES), ["adaptive", "mcp", "relaxed"])
    param_names = ("problem", "form")

    def setup(self, name, form):
        self.X, self.y, _ = unit_problem(name)

    def time_cross_validate(self, name, form):
        keywords = PENALTIES.get(form, {"relax": True})
        riata.cross_validate(self.X, self.y, alphas=30, eps=0.05, **keywords, **OPTIONS)


class Posterior:
    params = (["small", "tall", "wide"],)
    param_names = ("problem",)

    def setup(self, name):
        self.X, self.y = problem(name)
        self.fit = riata.ridge_posterior(self.X, self.y)

    def time_maximum_evidence(self, name):
        riata.ridge_posterior(self.X, self.y, n_threads=1)

    def time_predict_std(self, name):
        self.fit.predict_std(self.X)
