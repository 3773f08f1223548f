"""The ways into the engine, each on the same problem as the function that it stands for."""

import numpy as np

import riata

from .problems import SHAPES, model, problem


class Lasso:
    params = (list(SHAPES), ["solve", "Solver.solve", "Lasso", "GLMRegressor"])
    param_names = ("problem", "interface")

    def setup(self, name, interface):
        X, y = problem(name)
        alpha = riata.alpha_max(X, y) / 30
        solver = riata.Solver(X)
        lasso, regressor = riata.Lasso(alpha), riata.GLMRegressor(alpha=alpha)
        self.call = {
            "solve": lambda: riata.solve(X, y, alpha),
            "Solver.solve": lambda: solver.solve(y, alpha),
            "Lasso": lambda: lasso.fit(X, y),
            "GLMRegressor": lambda: regressor.fit(X, y),
        }[interface]

    def time_fit(self, *_):
        self.call()

    def peakmem_fit(self, *_):
        self.call()


class Logistic:
    params = (list(SHAPES), ["solve", "LogisticRegression", "GLMClassifier"])
    param_names = ("problem", "interface")

    def setup(self, name, interface):
        X, y, options = model(name, "logistic")
        alpha = riata.alpha_max(X, y, **options) / 30
        logistic = riata.LogisticRegression(C=1 / (len(y) * alpha), l1_ratio=1)
        classifier = riata.GLMClassifier(alpha=alpha)
        self.call = {
            "solve": lambda: riata.solve(X, y, alpha, **options),
            "LogisticRegression": lambda: logistic.fit(X, y),
            "GLMClassifier": lambda: classifier.fit(X, y),
        }[interface]

    def time_fit(self, *_):
        self.call()


class CrossValidation:
    params = (list(SHAPES), ["cross_validate", "LassoCV"])
    param_names = ("problem", "interface")

    def setup(self, name, interface):
        X, y = problem(name)
        folds = [(np.flatnonzero(~test), np.flatnonzero(test)) for test in thirds(len(y))]
        estimator = riata.LassoCV(eps=0.01, cv=folds, n_jobs=1)
        self.call = {
            "cross_validate": lambda: riata.cross_validate(X, y, eps=0.01, cv=folds, n_threads=1),
            "LassoCV": lambda: estimator.fit(X, y),
        }[interface]

    def time_fit(self, *_):
        self.call()


def thirds(n):
    return np.arange(n) % 3 == np.arange(3)[:, None]


class Gram:
    params = (["small", "tall"],)
    param_names = ("problem",)

    def setup(self, name):
        X, y = problem(name)
        self.gram, self.xy, self.yy = X.T @ X / len(y), y @ X / len(y), y @ y / len(y)

    def time_solve_gram(self, name):
        riata.solve_gram(self.gram, self.xy, np.abs(self.xy).max() / 30, yy=self.yy)


class Import:
    """What riata adds, in a new process, to the libraries that it stands on."""

    params = (["small: functions only", "large: estimators too"],)
    param_names = ("import",)

    def timeraw_import(self, extent):
        if extent.startswith("small"):
            return "import riata", "import scipy.linalg, scipy.sparse"
        return "from riata import Lasso", "import sklearn.linear_model"
