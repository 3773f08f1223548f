"""Inputs are read in place: never changed, never copied, never kept."""

import pickle
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import SHAPES, SOLVERS, long_indices, random_case
from scipy import sparse

import riata


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("shape", SHAPES)
def test_no_input_is_changed(shape, seed):
    X, y, alpha, options = random_case(shape, seed)
    start, alphas = np.full(X.shape[1], 0.5), alpha * np.array([1, 4, 2])
    before = pickle.dumps((X, y, options, start, alphas))
    riata.solve(X, y, alpha, coef_init=start, solver=SOLVERS[seed % 4], **options)
    riata.path(X, y, alphas=alphas, **options).predict(X, offset=y)
    assert pickle.dumps((X, y, options, start, alphas)) == before


@pytest.mark.parametrize("shape", [(50, 6), (10, 200)])
def test_read_only_memory_maps(tmp_path, shape):
    def mapped(name, array):
        np.save(tmp_path / f"{name}.npy", array)
        return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

    rng = np.random.default_rng(0)
    X, y = rng.integers(-3, 4, shape, np.int8), rng.normal(size=shape[0])
    options = {
        "y": y,
        "sample_weight": y**2,
        "offset": y / 2,
        "penalty_factor": rng.uniform(1, 2, shape[1]),
        "coef_init": rng.normal(size=shape[1]),
    }
    expected = riata.solve(X.astype(float), alpha=0.05, **options).coef
    options = {name: mapped(name, value) for name, value in options.items()}
    rows = sparse.csr_array(X)
    parts = tuple(mapped(name, getattr(rows, name)) for name in ("data", "indices", "indptr"))
    for matrix in (mapped("X", X), sparse.csr_array(parts, shape)):
        assert_allclose(riata.solve(matrix, alpha=0.05, **options).coef, expected, atol=1e-9)


IN_PLACE = {
    "C": lambda X: X.astype("f8"),
    "F float32": lambda X: X.astype("f4", order="F"),
    "int8": lambda X: X,
    "strided": lambda X: X.astype("f4").repeat(2, axis=1)[:, ::2],
    "frame": lambda X: pd.DataFrame(X.astype("f4")),
    "csc": lambda X: sparse.csc_array(X, dtype="f4"),
    "csr": lambda X: long_indices(sparse.csr_array(X)),
}


def peak_bytes(call, *arguments, **options):
    """tracemalloc sees NumPy's arrays and the engine's."""
    tracemalloc.start()
    try:
        call(*arguments, n_threads=1, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def ternary_problem(shape):
    values = np.random.default_rng(0).integers(-1, 2, shape, np.int8)
    return values, values[:, :4].sum(axis=1)


@pytest.mark.parametrize("shape", [(12_000, 300), (600, 6000)], ids=["tall", "wide"])
@pytest.mark.parametrize("layout", IN_PLACE)
def test_x_is_not_copied(layout, shape):
    def fit_and_predict(X, **options):
        assert riata.solve(X, y, 0.3, standardize=True, **options).predict(X).std() > 0

    values, y = ternary_problem(shape)
    assert peak_bytes(fit_and_predict, IN_PLACE[layout](values)) < values.nbytes  # a byte an entry


@pytest.mark.parametrize("order", "CF")
def test_wide_cross_validation_adds_less_than_half_of_x(order):
    values, y = ternary_problem((1000, 20_000))
    X = values.astype(np.float32, order=order)
    assert peak_bytes(riata.cross_validate, X, y, eps=0.1) < X.nbytes / 2


@pytest.mark.parametrize("layout", ["csc", "csr"])
@pytest.mark.parametrize("call", [riata.path, riata.cross_validate])
def test_memory_grows_no_faster_than_a_sparse_matrix(call, layout):
    def peak(n, p):
        rng = np.random.default_rng(0)
        signal = sparse.random_array((n, 4), density=0.3, rng=rng)
        X = sparse.hstack([signal, sparse.random_array((n, p), density=0.002, rng=rng)], layout)
        # Blocks that earlier fits freed are used again unseen, so every size gets a first fit.
        return min(peak_bytes(call, X, signal.sum(axis=1), alphas=20, eps=0.1) for _ in range(2))

    # Large arrays are rounded up to huge pages.
    assert max(peak(30_000, 3000), peak(3000, 30_000)) < 13 * peak(3000, 3000)


def test_a_sparse_matrix_is_never_made_dense():
    n = 300_000  # dense, it would take 720 GB
    y = np.zeros(n)
    y[[5, 77]] = 1
    fit = riata.solve(sparse.eye_array(n, format="csr"), y, 0.5 / n)
    assert_array_equal(fit.support, [5, 77])


def test_a_result_does_not_keep_x_alive():
    X = np.random.default_rng(0).normal(size=(10, 200))
    results, reference = [riata.solve(X, X[:, 0], 0.1), riata.path(X, X[:, 0])], weakref.ref(X)
    del X
    assert reference() is None
    assert results[0].converged


@pytest.mark.measures_memory
def test_empty_columns_cost_little_more_than_their_coefficients():
    rng = np.random.default_rng(0)
    columns = rng.choice(2**17, 1000)[rng.integers(1000, size=5000)]
    X = sparse.csr_array((np.ones(5000), (np.arange(500).repeat(10), columns)), (500, 2**17))
    tracemalloc.start()
    fit = riata.solve(X, np.arange(500) % 10, 1e-3, loss="multinomial", l1_ratio=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * fit.coef.nbytes
