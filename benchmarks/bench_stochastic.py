"""The stochastic optimizers, on their own and beside scikit-learn's at an equal objective."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import SGDRegressor

import riata

from .measures import unit
from .problems import problem

PROBLEMS = ["small", "tall", "sparse"]
OPTIMIZERS = ["sgd", "momentum", "nesterov", "adagrad", "adadelta", "rmsprop", "adam"]


class ByRows:
    def setup(self, name, *_):
        X, self.y = problem(name)
        self.X = X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X)
        self.alpha = riata.alpha_max(X, self.y) / 30

    def run(self, **options):
        return riata.solve_stochastic(self.X, self.y, self.alpha, n_threads=1, **options)


class Optimizer(ByRows):
    params = (PROBLEMS, OPTIMIZERS)
    param_names = ("problem", "optimizer")

    def time_solve(self, name, optimizer):
        self.run(optimizer=optimizer)

    @unit("share of the null objective")
    def track_excess(self, name, optimizer):
        fit, best = self.run(optimizer=optimizer), riata.solve(self.X, self.y, self.alpha)
        return (fit.objective - best.objective) / fit.null_objective


class BesideScikitLearn(ByRows):
    """riata runs the fewest epochs that reach the objective at which `SGDRegressor` stops."""

    params = (PROBLEMS, ["riata", "scikit-learn"])
    param_names = ("problem", "library")

    def setup(self, name, library):
        super().setup(name)
        model = self.theirs()
        residuals = self.y - model.predict(self.X)
        goal = np.mean(residuals**2) / 2 + self.alpha * np.abs(model.coef_).sum()
        objectives = self.run().history["objective"]
        self.epochs = 1 + int(np.sum(objectives > goal))

    def theirs(self):
        return SGDRegressor(penalty="l1", alpha=self.alpha, random_state=0).fit(self.X, self.y)

    def time_fit(self, name, library):
        self.run(max_iter=self.epochs) if library == "riata" else self.theirs()


class Stream(ByRows):
    params = (PROBLEMS, [100, 1000])
    param_names = ("problem", "chunk")

    def time_one_pass(self, name, chunk):
        model = riata.StreamingElasticNet(self.alpha, n_threads=1)
        for first in range(0, len(self.y), chunk):
            model.partial_fit(self.X[first : first + chunk], self.y[first : first + chunk])
