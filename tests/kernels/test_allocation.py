"""Memory that runs out is a MemoryError, and memory that a fit takes is given back."""

import gc
import itertools
import subprocess
import sys
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from problems import random_matrix, random_signal
from scipy import sparse

import riata

pytestmark = pytest.mark.measures_memory

# Python's method cache keeps the names that it is asked for. Version 3.13 renamed this.
clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache

# Raises the limit on address space until the fit succeeds, so that it fails at many places first.
SHORT_OF_MEMORY = """
import resource, sys, numpy as np, riata
from functools import partial
from scipy import linalg, sparse

rng = np.random.default_rng(0)
n, p = {"tall": (1000, 500), "wide": (200, 5000), "sparse": (20_000, 20_000)}[sys.argv[1]]
if sys.argv[1] == "sparse":
    X = sparse.random_array((n, p), density=3e-4, format="csr", rng=rng)
else:
    X = rng.normal(size=(n, p))
y = X @ rng.normal(size=p) > 0
options = {"loss": sys.argv[2], "n_threads": 1}
alpha = riata.alpha_max(X, y, **options) / 3
for multiply in np.dot, partial(linalg.blas.dgemm, 1):  # each BLAS takes its buffers now, for good
    multiply(np.ones((300, 300)), np.ones((300, 300)))

original = resource.getrlimit(resource.RLIMIT_AS)
for room in range(0, 2**28, 2**17):
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, original[1]))
    try:
        fit = riata.solve(X, y, alpha, **options)
        break
    except MemoryError as error:
        message = str(error)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, original)
    print(message)
assert np.array_equal(fit.coef, riata.solve(X, y, alpha, **options).coef)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced limit on address space")
@pytest.mark.parametrize(
    "problem", [("tall", "squared"), ("wide", "logistic"), ("sparse", "squared")], ids=" ".join
)
def test_out_of_memory_is_a_memory_error_and_the_next_fit_is_right(problem, monkeypatch):
    monkeypatch.setenv("MALLOC_MMAP_THRESHOLD_", "16384")  # or freed memory would be reused
    command = [sys.executable, "-c", SHORT_OF_MEMORY, *problem]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert "riata could not allocate" in result.stdout


def interrupt(*_):
    raise InterruptedError


def calls(X, y):
    """One for each kind of solver, and two that end in an exception inside the engine."""
    labels, groups = np.arange(len(y)) % 3, np.arange(X.shape[1]) // 2

    def refused():
        with suppress(ValueError):
            riata.solve(X * 1e200, y, 0.3)

    def interrupted():
        with suppress(InterruptedError):
            riata.solve(X, y, 0.3, callback=interrupt)

    return [
        lambda: riata.solve(X, y, 0.3),
        lambda: riata.solve(X, y, 0.3, l1_ratio=0),
        lambda: riata.solve(X, y, 0.3, solver="fista"),
        lambda: riata.solve(X, y, 0.3, feature_groups=groups),
        lambda: riata.solve(X, y > 0, 0.1, loss="logistic"),
        lambda: riata.solve(X, labels, 0.2, loss="multinomial"),
        lambda: riata.path(X, y, alphas=3, eps=0.3),
        lambda: riata.cross_validate(X, y, alphas=[0.5, 0.3], cv=2),
        refused,
        interrupted,
    ]


def test_ten_thousand_fits_leak_nothing():
    """The engine's arrays come from Python's raw allocator, which tracemalloc sees."""
    rng, every = np.random.default_rng(0), []
    for shape, layout in itertools.product([(24, 4), (12, 80)], [np.array, sparse.csr_array]):
        X = random_matrix(rng, *shape)
        every += calls(layout(X), random_signal(rng, X)[:, 0])

    def held_after(rounds):
        for call in every * rounds:
            call()
        gc.collect()
        clear_caches()
        sizes = np.array([trace.size for trace in tracemalloc.take_snapshot().traces], dtype=int)
        is_large = sizes >= 2**15  # the engine keeps up to 16 freed blocks of each such size
        assert np.bincount(np.log2(sizes[is_large]).astype(int), minlength=1).max() <= 20
        return sizes[~is_large].sum()

    tracemalloc.start()
    try:
        held = [held_after(rounds) for rounds in (10, 85, 85)]  # of 60 fits each
    finally:
        tracemalloc.stop()
    # One of the engine's arrays, lost once a round, would be more. The interpreter's table of
    # names may grow once, but a leak shows in both halves.
    assert np.diff(held).min() < 5_000
