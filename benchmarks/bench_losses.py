"""Other losses and block penalties. Single fits run beside SciPy at the same accuracy."""

import numpy as np

import riata

from . import references
from .bench_solvers import SOLVERS, Comparison
from .problems import SHAPES, model

MODELS = ["logistic", "poisson", "multinomial", "huber", "squared_hinge", "groups", "multi_task"]


class Loss(Comparison):
    params = (list(SHAPES), [*SOLVERS, "L-BFGS-B"], ["logistic", "poisson"])
    param_names = ("problem", "solver", "loss")

    def setup(self, name, solver, loss):
        X, y, options = model(name, loss)
        self.prepare(X, y, riata.alpha_max(X, y, **options) / 30, **options)

    def reference(self):
        loss = getattr(references, f"{self.options['loss']}_loss")
        return references.split_lbfgsb(self.X, self.y, self.alpha, self.goal, loss)

    def time_solve(self, name, solver, loss):
        self.run(solver)


class Path:
    params = (list(SHAPES), MODELS)
    param_names = ("problem", "model")
    timeout = 300

    def setup(self, name, kind):
        self.X, self.y, self.options = model(name, kind)

    def run(self):
        return riata.path(self.X, self.y, eps=0.01, n_threads=1, **self.options)

    def time_path(self, name, kind):
        self.run()

    def track_largest_gap(self, name, kind):
        path = self.run()
        return np.max(path.dual_gaps) / path.null_objective

    track_largest_gap.unit = "share of the null objective"
