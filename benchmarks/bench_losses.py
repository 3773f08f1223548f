"""Other losses and block penalties. Single fits run beside SciPy at the same accuracy."""

import numpy as np

import riata

from . import references
from .bench_solvers import SOLVERS, Comparison
from .measures import unit
from .problems import SHAPES, model

LOSSES = ["logistic", "poisson", "huber", "squared_hinge"]
LOSSES += ["gamma", "tweedie", "negative_binomial", "binomial"]
KINKED = ["quantile", "hinge"]
MODELS = [*LOSSES, *KINKED, "multinomial", "cox", "groups", "sparse_groups", "multi_task"]


class Loss(Comparison):
    params = (list(SHAPES), SOLVERS, LOSSES)
    param_names = ("problem", "solver", "loss")

    def setup(self, name, solver, loss):
        X, y, options = model(name, loss)
        if loss == "huber":
            options["huber_delta"] = references.HUBER_DELTA
        elif loss == "negative_binomial":
            options["dispersion"] = 1.0
        self.prepare(X, y, riata.alpha_max(X, y, **options) / 30, solver, **options)

    def reference(self):
        loss = getattr(references, f"{self.options['loss']}_loss")
        return references.split_lbfgsb(self.X, self.y, self.alpha, self.goal, loss)


class Kinked:
    """A lasso or ridge fit. SciPy's linear programme is too slow to run beside it."""

    params = (list(SHAPES), KINKED, [1.0, 0.0])
    param_names = ("problem", "loss", "l1_ratio")
    timeout = 300

    def setup(self, name, loss, l1_ratio):
        self.X, self.y, options = model(name, loss)
        self.alpha = riata.alpha_max(self.X, self.y, **options) / 10

    def time_solve(self, name, loss, l1_ratio):
        riata.solve(self.X, self.y, self.alpha, loss=loss, l1_ratio=l1_ratio, n_threads=1)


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

    def peakmem_path(self, name, kind):
        self.run()

    @unit("share of the null objective")
    def track_largest_gap(self, name, kind):
        path = self.run()
        return np.max(path.dual_gaps) / path.null_objective
