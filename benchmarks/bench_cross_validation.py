"""Cross-validation, beside scikit-learn on the same folds and alphas, and beside one path."""

import numpy as np
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

import riata

from .measures import unit
from .problems import SHAPES, problem


class CrossValidation:
    params = (list(SHAPES),)
    param_names = ("problem",)
    timeout = 300

    def setup(self, name):
        self.X, self.y = problem(name)
        self.alphas = riata.alpha_max(self.X, self.y) * np.geomspace(1, 0.01, 100)
        self.folds = list(KFold(5).split(self.X))

    def run(self, **options):
        return riata.cross_validate(self.X, self.y, alphas=self.alphas, cv=self.folds, **options)

    def time_riata(self, name):
        self.run(n_threads=1)

    def time_riata_on_all_cores(self, name):
        self.run()

    def time_riata_scoring_rows(self, name):
        self.run(n_threads=1, scoring="mae")

    def time_one_path(self, name):
        riata.path(self.X, self.y, alphas=self.alphas, n_threads=1)

    def time_scikit_learn(self, name):
        LassoCV(alphas=self.alphas, cv=self.folds, max_iter=100_000).fit(self.X, self.y)

    def peakmem_riata(self, name):
        self.run()

    @unit("relative error")
    def track_curve_error(self, name):
        """The largest relative change in the curve when the fits are made nearly exact."""
        return np.abs(self.run().mean_error / self.run(tol=1e-10).mean_error - 1).max()
