"""Seeded problems that the benchmarks and the comparison with other libraries share.

Every benchmark has a case named "small", so `asv run --bench small` tries them all quickly.
"""

import numpy as np
from scipy import sparse

SHAPES = {"small": (200, 50), "tall": (20_000, 200), "wide": (300, 3000), "sparse": (2000, 20_000)}
WORDS_PER_ROW = 40
RELEVANT = 30  # the first columns, which carry the signal


def dense_design(n, p, rng):
    """Every two columns have correlation 0.2."""
    return np.asfortranarray(rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) / 2)


def chain_design(n, p, rng, rho):
    """Columns i and j have correlation rho ** abs(i - j)."""
    X = rng.standard_normal((p, n))
    for j in range(1, p):
        X[j] = rho * X[j - 1] + np.sqrt(1 - rho**2) * X[j]
    return X.T


def factor_design(n, p, rng, rank):
    """A few shared factors carry 80% of each column's variance."""
    X = rng.standard_normal((p, rank)) @ rng.standard_normal((rank, n)) * np.sqrt(0.8 / rank)
    X += np.sqrt(0.2) * rng.standard_normal((p, n))
    return X.T


def words(n, p, rng, per_row, shift):
    """Each word's row and rank, by Zipf's law: rank r has frequency 1 / (r + shift)."""
    ranks = (shift * (p / shift + 1) ** rng.random(n * per_row) - shift).astype(np.int32)
    return np.arange(n, dtype=np.int32).repeat(per_row), ranks


def sparse_design(n, p, rng):
    """Like text: the first few columns are common and most are rare."""
    rows, columns = words(n, p, rng, WORDS_PER_ROW, shift=1)
    return sparse.csc_array((rng.random(len(rows)), (rows, columns)), (n, p))


def tfidf(X):
    counts = np.diff(X.indptr)
    rarity = 1 + np.log((1 + X.shape[0]) / (1 + counts))
    X.data = (1 + np.log(X.data)) * rarity.repeat(counts)
    X.data /= np.sqrt(np.bincount(X.indices, X.data**2))[X.indices]
    return X


def response(columns, rng, outputs=()):
    """A random combination of the columns, plus noise of half its spread."""
    signal = columns @ rng.standard_normal((columns.shape[1], *outputs))
    return signal + signal.std() / 2 * rng.standard_normal(signal.shape)


def generate(design, shape, outputs=(), relevant=RELEVANT):
    """X and a real y, from the first columns. `outputs` is the shape of a row of y."""
    rng = np.random.default_rng(0)
    X = design(*shape, rng)
    return X, response(X[:, :relevant], rng, outputs)


def scattered(design, shape, relevant, seed, **options):
    """X and a real y, from columns chosen at random."""
    rng = np.random.default_rng(seed)
    X = design(*shape, rng, **options)
    return X, response(X[:, rng.choice(shape[1], relevant, replace=False)], rng)


def documents(shape, relevant, seed):
    """Words weighted by tf-idf, in shuffled columns, and a y from some of the commonest."""
    rng = np.random.default_rng(seed)
    rows, ranks = words(*shape, rng, per_row=100, shift=10)
    order = rng.permutation(shape[1])
    X = tfidf(sparse.csc_matrix((np.ones(len(rows)), (rows, order[ranks])), shape))
    return X, response(X[:, rng.choice(order[: 10 * relevant], relevant, replace=False)], rng)


# The data on which `benchmarks.compare` races other libraries. The dashboard takes the minis.
RACED = {
    "small": lambda: scattered(chain_design, (200, 50), 20, seed=4, rho=0.5),
    "wide": lambda: scattered(chain_design, (1000, 20_000), 50, seed=1, rho=0.5),
    "tall": lambda: scattered(chain_design, (100_000, 300), 20, seed=3, rho=0.8),
    "factors": lambda: scattered(factor_design, (1000, 5000), 50, seed=2, rank=10),
    "zipf": lambda: documents((100_000, 1_000_000), 2000, seed=5),
    "wide_mini": lambda: scattered(chain_design, (300, 3000), 20, seed=6, rho=0.5),
    "tall_mini": lambda: scattered(chain_design, (20_000, 200), 20, seed=7, rho=0.8),
    "zipf_mini": lambda: documents((10_000, 30_000), 200, seed=8),
}


def problem(name, outputs=()):
    return generate(sparse_design if name == "sparse" else dense_design, SHAPES[name], outputs)


def with_long_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def model(name, kind):
    """X, y and the options for a loss, or for "groups", "sparse_groups" or "multi_task"."""
    X, y = problem(name, (5,) if kind in ("multinomial", "multi_task") else ())
    y = (y - y.mean(axis=0)) / y.std()
    if kind in ("groups", "sparse_groups"):
        within = {"within_groups": 0.5} if kind == "sparse_groups" else {}
        return X, y, {"feature_groups": np.arange(X.shape[1]) // 5, **within}
    if kind == "multi_task":
        return X, y, {"multi_task": True}
    if kind == "multinomial":
        y = y.argmax(axis=1)
    elif kind == "cox":
        rng = np.random.default_rng(1)
        y = np.c_[rng.exponential(np.exp(-y)).round(3), rng.random(len(y)) < 0.7]
    elif kind == "poisson":
        y = np.random.default_rng(1).poisson(np.exp(y / 2))
    elif kind == "negative_binomial":
        y = np.random.default_rng(1).negative_binomial(1, 1 / (1 + np.exp(y / 2)))
    elif kind == "gamma":
        y = np.random.default_rng(1).gamma(2, np.exp(y / 2))
    elif kind == "tweedie":
        rng = np.random.default_rng(1)
        y = rng.gamma(rng.poisson(np.exp(y / 4)), np.exp(y / 4))
    elif kind == "binomial":
        y = np.random.default_rng(1).binomial(5, 1 / (1 + np.exp(-y))) / 5
    elif kind not in ("huber", "quantile"):
        y = y > 0
    return X, y, {"loss": kind}
