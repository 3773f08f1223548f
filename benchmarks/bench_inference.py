"""Stability selection beside one path, and `infer` with and without clusters."""

import numpy as np

import riata

from .problems import problem


class StabilitySelection:
    params = (["small", "wide", "sparse"],)
    param_names = ("problem",)
    timeout = 300

    def setup(self, name):
        self.X, self.y = problem(name)

    def time_100_resamples(self, name):
        riata.stability_selection(self.X, self.y, n_threads=1)

    def time_one_path(self, name):
        riata.path(self.X, self.y, standardize=True, n_threads=1)


class Infer:
    params = (["small", "wide", "sparse"], ["squared", "logistic"])
    param_names = ("problem", "loss")

    def setup(self, name, loss):
        self.X, y = problem(name)
        self.y = y if loss == "squared" else y > np.median(y)
        self.of = int(np.argmax((self.X != 0).sum(axis=0)))  # a column that is not nearly empty

    def time_infer(self, name, loss):
        riata.infer(self.X, self.y, self.of, loss=loss, n_threads=1)

    def time_infer_with_clusters(self, name, loss):
        clusters = np.arange(len(self.y)) // 2
        riata.infer(self.X, self.y, self.of, groups=clusters, loss=loss, n_threads=1)
