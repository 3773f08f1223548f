"""Many small lassos on one matrix, beside scikit-learn."""

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso

import riata

from .measures import unit

SIGNALS = {"small": 500, "large": 100_000}
LENGTH, ATOMS = 64, 256
USED = 0.03  # the share of the atoms in a signal


class SparseCoding:
    """The two penalties give about 7 and 20 atoms to a signal. Both libraries use one thread."""

    params = (list(SIGNALS), [0.3, 0.1], ["riata", "scikit-learn"])
    param_names = ("signals", "penalty", "library")
    timeout = 600

    def setup(self, name, penalty, library):
        rng, shape = np.random.default_rng(0), (SIGNALS[name], ATOMS)
        self.atoms = rng.standard_normal((ATOMS, LENGTH))
        self.atoms /= np.linalg.norm(self.atoms, axis=1, keepdims=True)
        self.signals = (rng.standard_normal(shape) * (rng.random(shape) < USED)) @ self.atoms
        self.signals += 0.05 * rng.standard_normal(self.signals.shape)

    def encode(self, penalty, library):
        if library == "scikit-learn":
            return sparse_encode(self.signals, self.atoms, algorithm="lasso_cd", alpha=penalty)
        options = {"fit_intercept": False, "n_threads": 1, "progress": False}
        return riata.solve(self.atoms.T, self.signals.T, penalty / LENGTH, **options).coef

    def time_encode(self, name, penalty, library):
        self.encode(penalty, library)

    @unit("share of the null objective")
    def track_gap(self, name, penalty, library):
        """The largest duality gap of any signal."""
        codes, y = self.encode(penalty, library), self.signals
        residuals = y - codes @ self.atoms
        scale = np.maximum(np.abs(residuals @ self.atoms.T).max(axis=1) / penalty, 1)
        dual = residuals / scale[:, None]
        primal = np.sum(residuals**2, axis=1) / 2 + penalty * np.abs(codes).sum(axis=1)
        gaps = primal - np.sum(dual * (y - dual / 2), axis=1)
        return float(np.max(gaps / np.sum(y**2 / 2, axis=1)))


class OneCall:
    """The fixed cost of a fit."""

    params = (["tiny", "small"], ["Solver.solve", "riata.solve", "Lasso.fit"])
    param_names = ("problem", "call")

    def setup(self, name, call):
        rng = np.random.default_rng(0)
        X = rng.standard_normal({"tiny": (20, 10), "small": (200, 50)}[name])
        y = X[:, :5].sum(axis=1) + rng.standard_normal(len(X))
        solver, lasso = riata.Solver(X), Lasso(0.1)
        self.call = {
            "Solver.solve": lambda: solver.solve(y, 0.1),
            "riata.solve": lambda: riata.solve(X, y, 0.1),
            "Lasso.fit": lambda: lasso.fit(X, y),
        }[call]

    def time_call(self, name, call):
        self.call()
