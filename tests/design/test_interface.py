"""What `Design` offers beyond products, for every storage, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from riata._design import mapped
from riata._design.centring import pool_means
from riata._design.coded import CodedDesign, Term
from riata._design.design import Design
from riata._design.statistics import as_array, statistics_of
from riata._inputs.data import read_data
from riata._kernels.runner import Runner

rng = np.random.default_rng(0)
X = rng.normal(size=(90, 12)) * (rng.random((90, 12)) < 0.3)
X[:, 1] += 1e4
FEATURES, ROWS = np.array([7, 1, 4]), np.array([80, 3, 3, 41])
IN_MEMORY = {
    "C": np.array,
    "F": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
}


@pytest.fixture(params=["coded", *IN_MEMORY, *(f"{name} file" for name in IN_MEMORY)])
def design(request, tmp_path, monkeypatch):
    if request.param == "coded":
        return CodedDesign(len(X), [Term((x != 0).astype(np.int8) - 1, 1, x) for x in X.T])
    monkeypatch.setattr(mapped, "LARGE_ENTRIES", 0)
    monkeypatch.setattr(mapped, "PIECE_ENTRIES", 100)
    layout, _, place = request.param.partition(" ")
    matrix = IN_MEMORY[layout](X)
    if place:
        np.save(tmp_path / "values.npy", matrix.data if sparse.issparse(matrix) else matrix)
        values = np.load(tmp_path / "values.npy", mmap_mode="r")
        if sparse.issparse(matrix):
            matrix.data = values
        else:
            matrix = values
    found = read_data(matrix).design
    assert found.has_rows
    assert found.in_memory == (not place)
    return found


def test_copies_of_columns_and_rows(design):
    assert_array_equal(as_array(design.to_matrix()), X)
    assert_array_equal(design.by_rows().multiply(np.eye(12)), X.T)
    for features in FEATURES, np.arange(2, 5):
        assert_array_equal(design.dense_columns(features, np.ones(3)), X[:, features] - 1)
    for rows, block in design.row_blocks(FEATURES, 40):
        assert_array_equal(block, X[rows][:, FEATURES])
    assert rows.stop == len(X)
    bands = [as_array(band.to_matrix()) for _, band in design.bands()]
    assert_array_equal(np.vstack(bands), X)


def test_submatrix(design):
    coefs = np.arange(6.0).reshape(3, 2)
    for each in design, read_data(aslinearoperator(X)).design:
        assert_allclose(each.submatrix(FEATURES)[ROWS] @ coefs, X[ROWS][:, FEATURES] @ coefs)


def test_gram_matrix_is_the_covariance(design):
    weights = np.linspace(0, 2 / len(X), len(X))
    gram = statistics_of(design, [weights], centred=True).whole(Runner())
    matrix = as_array(gram.matrix)
    if gram.uncentred is not None:
        matrix = matrix - np.outer(gram.uncentred, gram.uncentred)
    assert_allclose(matrix, np.cov(X.T, aweights=weights, ddof=0), atol=1e-10)
    assert_allclose(gram.means, weights @ X)
    assert 0 < design.gram_cost(1, np.inf) < np.inf


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_array])
def test_a_wide_chunk_keeps_only_its_used_and_wanted_columns(kind):
    values = np.zeros((2, 50))
    values[0, 30], values[1, 8] = 2, 3
    features, narrow = read_data(kind(values)).design.used_by_rows(np.array([5]))
    assert {5, 8, 30} <= set(features) <= {0, 5, 8, 30}
    assert_array_equal(narrow.to_matrix().toarray(), values[:, features])


def test_pooled_means_give_the_covariance_of_all_rows():
    a, b = X[:20], X[20:]
    share, move, between = pool_means(len(a), len(b), b.mean(axis=0) - a.mean(axis=0))
    within = (1 - share) * np.cov(a.T, ddof=0) + share * np.cov(b.T, ddof=0)
    assert_allclose(a.mean(axis=0) + move, X.mean(axis=0))
    assert_allclose(within + np.outer(between, between), np.cov(X.T, ddof=0), atol=1e-10)


@pytest.mark.parametrize(
    "call",
    [
        lambda design: design.scan(np.empty((1, 0))),
        lambda design: design.take([]),
        lambda design: design.by_rows(),
        lambda design: design.transposed(),
        lambda design: design.mean_row_length(),
        lambda design: design.gram_cost(1, 1.0),
    ],
)
def test_a_method_that_a_storage_forgets_is_an_error(call):
    with pytest.raises(NotImplementedError):
        call(Design())
