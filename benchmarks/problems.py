"""Seeded problems that the benchmarks share.

Every benchmark has a case named "small", so `asv run --bench small` tries them all quickly.
"""

import numpy as np
from scipy import sparse

SHAPES = {"small": (200, 50), "tall": (20_000, 200), "wide": (300, 3000), "sparse": (2000, 20_000)}
WORDS_PER_ROW = 40
RELEVANT = 30  # the first columns, which carry the signal


def dense_design(n, p, rng):
    return np.asfortranarray(rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) / 2)


def sparse_design(n, p, rng):
    """Like text: a few columns are common and most are rare."""
    columns = (p ** rng.random(WORDS_PER_ROW * n)).astype(np.int32) - 1
    rows = np.arange(n, dtype=np.int32).repeat(WORDS_PER_ROW)
    return sparse.csc_array((rng.random(len(rows)), (rows, columns)), (n, p))


def generate(design, shape, outputs=(), relevant=RELEVANT):
    """X and a real y. `outputs` is the shape of a row of y."""
    rng = np.random.default_rng(0)
    X = design(*shape, rng)
    signal = X[:, :relevant] @ rng.standard_normal((relevant, *outputs))
    return X, signal + signal.std() / 2 * rng.standard_normal(signal.shape)


def problem(name, outputs=()):
    return generate(sparse_design if name == "sparse" else dense_design, SHAPES[name], outputs)


def with_long_indices(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def model(name, kind):
    """X, y and the options for a loss, or for "groups" or "multi_task"."""
    X, y = problem(name, (5,) if kind in ("multinomial", "multi_task") else ())
    y = (y - y.mean(axis=0)) / y.std()
    if kind == "groups":
        return X, y, {"feature_groups": np.arange(X.shape[1]) // 5}
    if kind == "multi_task":
        return X, y, {"multi_task": True}
    if kind == "multinomial":
        y = y.argmax(axis=1)
    elif kind == "poisson":
        y = np.random.default_rng(1).poisson(np.exp(y / 2))
    elif kind != "huber":
        y = y > 0
    return X, y, {"loss": kind}
