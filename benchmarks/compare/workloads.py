"""What is raced, and the objective on which every answer is scored."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special

from ..problems import RACED, tfidf

# Each row's loss. For the multinomial, y has a column for each class.
LOSSES = {
    "squared": lambda y, eta: (y - eta) ** 2 / 2,
    "logistic": lambda y, eta: np.logaddexp(0, eta) - y * eta,
    "poisson": lambda y, eta: np.exp(eta) - y + special.xlogy(y, y) - y * eta,
    "gamma": lambda y, eta: y * np.exp(-eta) - 1 - np.log(y) + eta,
    "squared_hinge": lambda y, eta: np.maximum(1 - (2 * y - 1) * eta, 0) ** 2,
    "multinomial": lambda y, eta: -y * special.log_softmax(eta, axis=1),
}
MODELS = {"lasso": ("squared", 1.0), "enet": ("squared", 0.5), "ridge": ("squared", 0.0)}
for loss in list(LOSSES)[1:]:
    MODELS |= {loss: (loss, 1.0), f"{loss}-l2": (loss, 0.0)}
FOLDS, CLASSES = 5, 4
STANDARD = """
    small/lasso/fit/0.01  small/lasso/path/0.001  small/lasso/cv/0.001
    wide/lasso/fit/0.05  wide/lasso/path/0.01  wide/enet/path/0.01  wide/lasso/cv/0.01
    wide/logistic/path/0.01  factors/lasso/fit/0.01  factors/lasso/path/0.01
    tall/lasso/fit/0.01  tall/lasso/path/0.001  tall/lasso/cv/0.001
    zipf/lasso/fit/0.02  zipf/lasso/path/0.01
    tall/ridge/fit/1e-5/rows  tall/logistic-l2/fit/1e-5/rows  tall/poisson-l2/fit/1e-5/rows
    factors/multinomial-l2/fit/1e-4/rows  zipf/logistic-l2/fit/1e-5/rows
    zipf/squared_hinge-l2/fit/1e-5/rows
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


def response(y, loss):
    """What the loss allows, from a real y."""
    if loss == "squared":  # glmnet rescales y, so its L2 term is the others' only at unit variance
        return y / y.std()
    if loss == "multinomial":
        return (y.argsort(kind="stable").argsort() * CLASSES // len(y)).astype(float)
    if loss in ("logistic", "squared_hinge"):
        return (y > y.mean()).astype(float)
    means, rng = np.exp(np.clip((y - y.mean()) / y.std(), -4, 4) / 2), np.random.default_rng(0)
    return rng.poisson(means).astype(float) if loss == "poisson" else rng.gamma(2, means / 2)


def by_class(y):
    return (y[:, None] == np.arange(CLASSES)).astype(float)


def largest_alpha(X, y, loss, l1_ratio):
    """`alpha_max`. An L2 penalty has none, so the sum of the columns' variances stands in."""
    if l1_ratio == 0:
        squares = X.power(2).sum() if sparse.issparse(X) else np.einsum("ij,ij", X, X)
        return squares / len(y) - np.square(X.mean(axis=0)).sum()
    target = by_class(y) if loss == "multinomial" else y
    slope = {"gamma": 1 / y.mean(), "squared_hinge": 4}.get(loss, 1)
    return slope * np.abs(X.T @ (target - target.mean(axis=0))).max() / (len(y) * l1_ratio)


def by_columns(X):
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def by_rows(X):
    return X.tocsr() if sparse.issparse(X) else np.ascontiguousarray(X)


@dataclass(frozen=True)
class Workload:
    """An answer has a row of coefficients for each alpha, or for each class at one alpha."""

    X: np.ndarray | sparse.spmatrix
    y: np.ndarray
    loss: str
    l1_ratio: float
    task: str
    alpha_max: float
    alphas: np.ndarray

    @classmethod
    def load(cls, name, folder):
        data, model, task, depth, layout = f"{name}/columns".split("/")[:5]
        loss, l1_ratio = MODELS[model]
        if (loss == "multinomial" and task != "fit") or (loss, task) == ("squared_hinge", "cv"):
            raise SystemExit(f"{name}: the {loss} loss is not raced on this task")
        X, y = RACED[data]() if data in RACED else stored(f"{folder}/{data}.npz")
        X, y = {"columns": by_columns, "rows": by_rows}[layout](X), response(y, loss)
        alpha_max = largest_alpha(X, y, loss, l1_ratio)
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
        used = np.unique(coefs.indices)
        y = by_class(self.y[rows]) if self.loss == "multinomial" else self.y[rows, None]
        eta = self.X[:, used][rows] @ coefs[:, used].toarray().T + intercepts
        return LOSSES[self.loss](y, eta).mean(axis=0)

    def null_intercepts(self):
        if self.loss == "multinomial":
            return np.log(by_class(self.y).mean(axis=0))
        links = {"squared": float, "logistic": special.logit, "squared_hinge": lambda m: 2 * m - 1}
        return np.array([links.get(self.loss, np.log)(self.y.mean())])

    def objectives(self, coefs, intercepts):
        """One for each alpha, as a share of the null objective."""
        coefs, constants = sparse.csr_matrix(coefs), self.null_intercepts()
        l1, l2 = abs(coefs).sum(axis=1).A1, coefs.power(2).sum(axis=1).A1
        penalties = self.alphas * (self.l1_ratio * l1 + (1 - self.l1_ratio) * l2 / 2)
        null = self.mean_loss(sparse.csr_matrix((len(constants), coefs.shape[1])), constants).sum()
        parts = self.mean_loss(coefs, intercepts) + penalties
        return parts.reshape(len(self.alphas), -1).sum(axis=1) / null
