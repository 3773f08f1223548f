"""What is raced, and the objective on which every answer is scored."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..problems import RACED, tfidf

MODELS = {"lasso": ("squared", 1.0), "enet": ("squared", 0.5), "logistic": ("logistic", 1.0)}
FOLDS = 5
STANDARD = """
    small/lasso/fit/0.01  small/lasso/path/0.001  small/lasso/cv/0.001
    wide/lasso/fit/0.05  wide/lasso/path/0.01  wide/enet/path/0.01  wide/lasso/cv/0.01
    wide/logistic/path/0.01  factors/lasso/fit/0.01  factors/lasso/path/0.01
    tall/lasso/fit/0.01  tall/lasso/path/0.001  tall/lasso/cv/0.001
    zipf/lasso/fit/0.02  zipf/lasso/path/0.01
""".split()  # noqa: SIM905


def stored(file):
    """Dense columns are scaled to unit variance, and sparse counts are weighted by tf-idf."""
    with np.load(file) as arrays:
        y = arrays["y"].astype(float)
        if "X" in arrays:
            X = arrays["X"].astype(float)
            spread = X.std(axis=0)
            return X[:, spread > 0] / spread[spread > 0], y
        parts = arrays["data"].astype(float), arrays["indices"], arrays["indptr"]
        X = sparse.csc_matrix(parts, tuple(arrays["shape"]))
    are_counts = X.data.min() >= 1 and X.data.max() > 1 and not np.any(X.data % 1)
    return tfidf(X) if are_counts else X, y


@dataclass(frozen=True)
class Workload:
    X: np.ndarray | sparse.csc_matrix
    y: np.ndarray
    loss: str
    l1_ratio: float
    task: str
    alpha_max: float
    alphas: np.ndarray

    @classmethod
    def load(cls, name, folder):
        data, model, task, depth = name.split("/")
        X, y = RACED[data]() if data in RACED else stored(f"{folder}/{data}.npz")
        X = X if sparse.issparse(X) else np.asfortranarray(X)
        loss, l1_ratio = MODELS[model]
        # glmnet rescales y, so its elastic net is the others' only at unit variance.
        y = (y > y.mean()).astype(float) if loss == "logistic" else y / y.std()
        alpha_max = np.abs((y - y.mean()) @ X).max() / (len(y) * l1_ratio)
        alphas = alpha_max * np.geomspace(1, float(depth), 100)
        return cls(X, y, loss, l1_ratio, task, alpha_max, alphas[-1:] if task == "fit" else alphas)

    def without_folds(self):
        return replace(self, task="path") if self.task == "cv" else self

    @property
    def fold_labels(self):
        return np.random.default_rng(0).permutation(len(self.y)) % FOLDS

    @property
    def folds(self):
        held_out = self.fold_labels == np.arange(FOLDS)[:, None]
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out]

    def mean_loss(self, coefs, intercepts, rows=slice(None)):
        """One for each row of `coefs`, which is a CSR matrix."""
        used, y = np.unique(coefs.indices), self.y[rows, None]
        eta = self.X[:, used][rows] @ coefs[:, used].toarray().T + intercepts
        losses = np.logaddexp(0, eta) - y * eta if self.loss == "logistic" else (y - eta) ** 2 / 2
        return losses.mean(axis=0)

    def objectives(self, coefs, intercepts):
        """One for each alpha, as a share of the null objective."""
        coefs, mean = sparse.csr_matrix(coefs), self.y.mean()
        l1, l2 = abs(coefs).sum(axis=1).A1, coefs.power(2).sum(axis=1).A1
        penalties = self.alphas * (self.l1_ratio * l1 + (1 - self.l1_ratio) * l2 / 2)
        constant = np.log(mean / (1 - mean)) if self.loss == "logistic" else mean
        null = self.mean_loss(sparse.csr_matrix((1, coefs.shape[1])), constant)
        return (self.mean_loss(coefs, intercepts) + penalties) / null
