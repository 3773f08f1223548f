"""Many small fits on one matrix, beside SciPy and scikit-learn."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy.optimize import nnls
from sklearn.covariance import graphical_lasso
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits

import riata

from .measures import unit

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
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


class NonNegative:
    """Non-negative least squares for 2,000 targets, on one thread."""

    params = (["30 x 10", "100 x 20", "200 x 50"], ["riata", "SciPy"])
    param_names = ("shape", "library")

    def setup(self, shape, library):
        rng, (n, p) = np.random.default_rng(0), map(int, shape.split(" x "))
        self.X = rng.random((n, p))
        self.Y = rng.standard_normal((2000, p)).clip(0) @ self.X.T
        self.Y += 0.3 * rng.standard_normal(self.Y.shape)

    def time_fit(self, shape, library):
        if library == "SciPy":
            return [nnls(self.X, y) for y in self.Y]
        return riata.solve(self.X, self.Y.T, 0, bounds=(0, None), fit_intercept=False, n_threads=1)


class GraphicalLasso:
    """The manual's two examples on one thread. Every objective is within 1e-4 of the optimum."""

    params = ([60, 200], ["graphical_lasso", "numba_graphical_lasso", "scikit-learn"])
    param_names = ("features", "program")

    def setup(self, p, program):
        if "numba" in program and not find_spec("numba"):
            raise NotImplementedError  # which asv takes as a skip
        chain = 0.7 ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
        X = np.random.default_rng(0).standard_normal((2 * p, p)) @ np.linalg.cholesky(chain).T
        self.S, self.limit = np.corrcoef(X.T), threadpool_limits(1)
        if program == "scikit-learn":  # with its default enet_tol it stalls, and takes far longer
            self.fit = lambda S, alpha: graphical_lasso(S, alpha, enet_tol=1e-8)
        else:
            self.fit = runpy.run_path(str(EXAMPLES / f"{program}.py"))["graphical_lasso"]
        self.fit(self.S, 0.1)  # so that numba compiles

    def teardown(self, p, program):
        self.limit.restore_original_limits()

    def time_fit(self, p, program):
        self.fit(self.S, 0.1)


class OneCall:
    """The fixed cost of a fit."""

    params = (
        ["tiny", "small"],
        ["Solver.solve", "own factors", "from_gram", "riata.solve", "Lasso.fit"],
    )
    param_names = ("problem", "call")

    def setup(self, name, call):
        rng = np.random.default_rng(0)
        X = rng.standard_normal({"tiny": (20, 10), "small": (200, 50)}[name])
        y = X[:, :5].sum(axis=1) + rng.standard_normal(len(X))
        solver, lasso = riata.Solver(X), Lasso(0.1)
        on_gram, xy = riata.Solver.from_gram(X.T @ X / len(X)), y @ X / len(X)
        factors = np.linspace(0.5, 2, X.shape[1])
        self.call = {
            "Solver.solve": lambda: solver.solve(y, 0.1),
            "own factors": lambda: solver.solve(y, 0.1, penalty_factor=factors),
            "from_gram": lambda: on_gram.solve(xy, 0.1),
            "riata.solve": lambda: riata.solve(X, y, 0.1),
            "Lasso.fit": lambda: lasso.fit(X, y),
        }[call]

    def time_call(self, name, call):
        self.call()
