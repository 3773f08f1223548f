"""Seeded random problems: shapes that reach each route, storage layouts and mixes of options."""

from typing import NamedTuple

import numpy as np
from oracle import KINKED, LOG_LINKS, LOSSES, Oracle
from scipy import sparse

SOLVERS = ["auto", "cd", "fista", "ista"]  # those that take every problem
RIDGE_SOLVERS = ["cholesky", "svd", "cg"]
L2_SOLVERS = ["lbfgs", "dual", "kernel"]


def solvers_for(options):
    """Each `solver=` that suits these options, on a small stored X and with no callback."""
    is_ridge = options.get("l1_ratio", 1) == 0 and "bounds" not in options
    smooth = L2_SOLVERS if np.all(options.get("penalty_factor", 1)) else ["lbfgs"]
    if options.get("loss") == "cox":
        smooth = [name for name in smooth if name != "dual"]
    if options.get("loss") in KINKED:
        smooth = [name for name in smooth if name == "dual"]
    if options.get("loss", "squared") != "squared":
        return [*SOLVERS, *smooth * is_ridge]
    return [*SOLVERS, "gram", *(RIDGE_SOLVERS + smooth) * is_ridge]


def strided(X):
    spaced = np.zeros((2 * X.shape[0], 3 * X.shape[1]), X.dtype)
    spaced[::2, ::3] = X
    return spaced[::2, ::3]


def long_indices(X):
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


DENSE_LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "strided": strided,
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
}
SPARSE_LAYOUTS = {
    "csc": sparse.csc_array,
    "csr": sparse.csr_matrix,
    "csc64": lambda X: long_indices(sparse.csc_array(X)),
    "csr64": lambda X: long_indices(sparse.csr_array(X)),
    "coo": sparse.coo_array,
}
LAYOUTS = DENSE_LAYOUTS | SPARSE_LAYOUTS
DTYPES = ["f8", "f4", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]

# rows, features, share of non-zeros, layouts
SHAPES = {
    "tall": ((30, 90), (2, 12), 0.8, LAYOUTS),  # a Gram matrix
    "wide": ((12, 30), (60, 160), 0.7, LAYOUTS),  # working sets
    "large": ((220, 300), (100, 130), 0.5, LAYOUTS),  # working sets that may give way to a Gram
    "short rows": ((250, 400), (40, 60), 0.025, SPARSE_LAYOUTS),  # a sparse Gram matrix
}


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def random_matrix(rng, n, p, density=1.0, dtype="f8"):
    """Correlated columns with unequal means and scales."""
    X = rng.normal(size=(n, p)) + rng.uniform(0, 1) * rng.normal(size=(n, 1))
    X = (X + rng.normal(0, 0.5, p)) * rng.uniform(0.5, 2, p) * (rng.random((n, p)) < density)
    kind = np.dtype(dtype).kind
    return {"f": X, "i": np.rint(2 * X), "u": np.rint(np.abs(X)), "b": X > 0}[kind].astype(dtype)


def random_signal(rng, X, outputs=1):
    """A few columns and some noise: rows x outputs, with a spread of about 1."""
    chosen = rng.permutation(X.shape[1])[:5]
    signal = X[:, chosen].astype(float) @ rng.normal(size=(len(chosen), outputs))
    signal = (signal - signal.mean(axis=0)) / (signal.std() or 1)
    return signal + 0.5 * rng.normal(size=signal.shape)


def random_bounds(rng, p):
    """Signs, a box, or one of each kind of interval, some of which leave out 0."""
    inf = np.inf
    kinds = [(-inf, inf), (0, inf), (-inf, 0), (-0.1, 0.2), (0.02, inf), (-0.3, -0.01), (0.1, 0.1)]
    mixed = np.array(kinds)[rng.choice(7, p, p=[0.4, 0.15, 0.15, 0.2, 0.04, 0.04, 0.02])]
    return pick(rng, [(0, inf), (-0.15, 0.1), tuple(mixed.T), tuple(mixed.T)])


def random_factors(rng, p, bounds=(0, 0)):
    factors = rng.uniform(0.3, 3, p)
    factors[rng.integers(p, size=rng.integers(min(p, 4)))] = 0
    factors[(rng.random(p) < 0.1) & (bounds[0] <= 0) & (bounds[1] >= 0)] = np.inf
    return factors


def random_options(rng, n, p):
    """Each option is present about half of the time."""
    weights = pick(rng, [rng.uniform(0.1, 3, n), rng.integers(0, 4, n) + (np.arange(n) == 0)])
    options = {
        "l1_ratio": pick(rng, [0.9, 0.5, 0.05]),
        "fit_intercept": False,
        "standardize": True,
        "sample_weight": weights,
        "offset": rng.normal(0, 0.3, n),
        "bounds": random_bounds(rng, p),
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.4}
    if rng.random() < 0.5:
        options["penalty_factor"] = random_factors(rng, p, options.get("bounds", (0, 0)))
    return options


class Case(NamedTuple):
    X: object
    y: np.ndarray
    alpha: float
    options: dict

    def oracle(self, alpha=None, y=None):
        alpha, y = self.alpha if alpha is None else alpha, self.y if y is None else y
        return Oracle(self.X, y, alpha, **self.options)


def random_design(rng, shape):
    """The values, and the same matrix in some layout."""
    rows, features, density, layouts = SHAPES[shape]
    dtype = pick(rng, ["f8"] * 5 + ["f4"] * 5 + DTYPES)
    values = random_matrix(rng, rng.integers(*rows), rng.integers(*features), density, dtype)
    return values, layouts[pick(rng, layouts)](values)


def with_alpha(rng, X, y, options, depth=2.0):
    """Chooses an alpha up to `depth` decades under the largest gradient of the null model."""
    plain = {k: v for k, v in options.items() if k not in ("bounds", "penalty_factor")}
    null = Oracle(X, y, 0, **plain)
    largest = null.violations(np.zeros(null.shape), null.null_intercept).max() or 1
    return Case(X, y, largest * 10 ** -rng.uniform(0, depth), options)


def random_case(shape, seed):
    """With the squared loss, and no groups."""
    rng = np.random.default_rng([seed, list(SHAPES).index(shape)])
    values, X = random_design(rng, shape)
    y = random_signal(rng, values)[:, 0] + rng.normal()
    return with_alpha(rng, X, y, random_options(rng, *X.shape))


def random_response(rng, signal, loss):
    """y for a loss, from rows x outputs of signal. Every class and some counts are present."""
    if loss == "multinomial":
        labels = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
        labels[: signal.shape[1]] = range(signal.shape[1])
        return labels
    if loss == "poisson":
        return rng.poisson(np.exp(np.minimum(signal, 3) + rng.normal())) + np.eye(*signal.shape)
    if loss in ("negative_binomial", "tweedie"):
        noise = rng.gamma(2, 0.5, signal.shape)
        counts = random_response(rng, signal + np.log(noise), "poisson")
        return counts if loss == "negative_binomial" else rng.gamma(2 * counts, 0.5)
    if loss == "quantile":
        y = random_response(rng, signal, "huber")
        return pick(rng, [y, y, np.rint(y)])  # ties make the dual point ambiguous
    if loss == "binomial":
        trials = rng.integers(1, pick(rng, [3, 30]), signal.shape)
        shares = rng.binomial(trials, 1 / (1 + np.exp(rng.normal() - signal.clip(-30)))) / trials
        shares[0] = 0.5
        return shares
    if loss == "gamma":
        shape = pick(rng, [0.5, 2, 20])
        return rng.gamma(shape, np.exp(np.minimum(signal, 3) + rng.normal()) / shape)
    if loss in ("logistic", "hinge", "squared_hinge"):
        later = signal + rng.logistic(size=signal.shape) > rng.normal(0, 0.7)
        later[0], later[1] = False, True
        return np.where(later, "yes", "no")
    return signal + (rng.standard_t(2, signal.shape) if loss == "huber" else rng.normal())


def random_parameter(rng, loss):
    """The option of a loss, other than Huber's, that has one."""
    if loss == "quantile":
        return {"quantile": pick(rng, [0.03, 0.25, 0.5, 0.9])}
    if loss == "tweedie":
        return {"power": pick(rng, [1.02, 1.3, 1.5, 1.9])}
    return {"dispersion": pick(rng, [1e-4, 0.3, 1, 8])} if loss == "negative_binomial" else {}


def random_blocks(rng, p, blocks):
    """Scattered groups or shared support, with the bounds and factors that those allow."""
    options = {"multi_task": True} if "tasks" in blocks else {}
    if "groups" in blocks:
        options["feature_groups"] = 3 * rng.integers(1 + p // rng.integers(2, 6), size=p) - 5
    if rng.random() < 0.35:
        signs = np.array([(-np.inf, np.inf), (0, np.inf), (-np.inf, 0)])[rng.integers(3, size=p)]
        options["bounds"] = pick(rng, [(0, np.inf), tuple(signs.T)])
    if rng.random() < 0.5:
        n_groups = len(np.unique(options.get("feature_groups", range(p))))
        options["penalty_factor"] = random_factors(rng, n_groups)
    return options


def random_model(shape, seed, loss, blocks=""):
    """A case with any loss. `blocks` may name "groups" and "tasks"."""
    rng = np.random.default_rng([seed, list(SHAPES).index(shape), *f"{loss}{blocks}".encode()])
    values, X = random_design(rng, shape)
    (n, p), options = X.shape, random_options(rng, *X.shape) | {"loss": loss}
    outputs = rng.integers(2, 5) if loss == "multinomial" or "tasks" in blocks else 1
    y = random_response(rng, random_signal(rng, values, outputs), loss)
    if blocks:
        options = {k: v for k, v in options.items() if k not in ("bounds", "penalty_factor")}
        options |= random_blocks(rng, p, blocks)
    if "sample_weight" in options:
        options["sample_weight"][: outputs + 1] = 1  # the rows that hold one of each class
    if "offset" in options and outputs > 1:
        options["offset"] = rng.normal(0, 0.3, (n, outputs))
    if loss == "huber":
        options["huber_delta"] = pick(rng, [0.1, 0.7, 3])
    options |= random_parameter(rng, loss)
    if LOSSES.get(loss) in LOG_LINKS and rng.random() < 0.5:
        options["exposure"] = rng.uniform(0.2, 3, n)
    if "penalty_factor" in options and loss not in ("squared", "huber") and shape != "large":
        # With few rows, unpenalised features often leave the problem with no minimiser.
        options["penalty_factor"] = np.maximum(options["penalty_factor"], 0.1)
    return with_alpha(rng, X, y if outputs > 1 else y[:, 0], options, depth=1.5)
