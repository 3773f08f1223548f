"""Best subset: proofs on correlated features, and the local search on many sparse ones."""

import warnings

import numpy as np

import riata

from .measures import unit
from .problems import problem


class Proof:
    """Where all features matter equally, bounds cut the least."""

    params = (["small", "30 features"], ["few matter", "all matter"])
    param_names = ("problem", "signal")

    def setup(self, name, signal):
        rng, p = np.random.default_rng(0), 12 if name == "small" else 30
        self.X, self.k = rng.standard_normal((200, p)) + rng.standard_normal((200, 1)), p // 2
        self.y = self.X[:, : 5 if signal == "few matter" else p].sum(axis=1)
        self.y += rng.standard_normal(200)

    def time_best_subset(self, name, signal):
        riata.best_subset(self.X, self.y, self.k)

    @unit("nodes")
    def track_nodes(self, name, signal):
        return riata.best_subset(self.X, self.y, self.k).n_iter


class LocalSearch:
    params = (["small", "wide", "sparse"],)
    param_names = ("problem",)

    def setup(self, name):
        self.X, self.y = problem(name)

    def run(self):
        with warnings.catch_warnings(action="ignore", category=riata.ConvergenceWarning):
            return riata.best_subset(self.X, self.y, 20, budget=1e8, n_threads=1)

    def time_best_subset(self, name):
        self.run()

    @unit("share of the null objective")
    def track_objective(self, name):
        fit = self.run()
        return fit.objective / fit.null_objective
