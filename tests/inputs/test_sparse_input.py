"""Sparse matrices in every format and state of repair."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import random_matrix, random_signal
from scipy import sparse

import riata


@pytest.fixture(params=[(80, 7), (15, 60)], ids=["tall", "wide"])
def values(request):
    return random_matrix(np.random.default_rng(0), *request.param, density=0.3)


def assert_same_fit(X, values):
    y = random_signal(np.random.default_rng(1), values)[:, 0]
    fit, expected = (riata.solve(each, y, 0.02, standardize=True) for each in (X, values))
    assert_allclose(fit.coef, expected.coef, atol=1e-9)
    assert_allclose(fit.predict(X), expected.predict(values), atol=1e-9)


def shuffled(X):
    lines = np.repeat(np.arange(len(X.indptr) - 1), np.diff(X.indptr))
    order = np.lexsort((np.random.default_rng(2).random(X.nnz), lines))
    return type(X)((X.data[order], X.indices[order], X.indptr), X.shape)


def doubled(X):
    return type(X)((X.data.repeat(2), X.indices.repeat(2), 2 * X.indptr), X.shape)


def with_stored_zeros(X):
    X.data[::3] = 0
    return X


def with_stale_flag(X):
    X = shuffled(doubled(X))
    X.has_canonical_format = True
    return X


def with_spare_room(X):
    X.data, X.indices = np.append(X.data, np.nan), np.append(X.indices, np.int32(-7))
    return X


def with_mixed_strided_arrays(X):
    X.data, X.indices = X.data.repeat(2)[::2], X.indices.astype(np.int16)
    X.indptr = X.indptr.astype(np.int64).repeat(2)[::2]
    return X


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("name", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_format(values, name, kind):
    assert_same_fit(getattr(sparse, f"{name}_{kind}")(values), values)


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array])
@pytest.mark.parametrize(
    "change", [shuffled, doubled, with_stored_zeros, with_stale_flag, with_spare_room]
)
def test_a_matrix_that_is_not_canonical_is_read_and_left_as_it_is(values, layout, change):
    X = change(layout(values))
    before = [array.copy() for array in (X.data, X.indices, X.indptr)]
    assert_same_fit(X, layout(tuple(before), X.shape, copy=True).toarray())
    for array, original in zip((X.data, X.indices, X.indptr), before, strict=True):
        assert_array_equal(array, original)


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array])
def test_arrays_of_mixed_types_and_strides(values, layout):
    assert_same_fit(with_mixed_strided_arrays(layout(values)), values)


def test_small_integer_duplicates_do_not_overflow(values):
    X = sparse.csr_array((100 * np.sign(values)).astype(np.int8))
    assert_same_fit(doubled(X), 200 * np.sign(values))


def test_a_matrix_with_no_entries():
    fit = riata.solve(sparse.csr_array((4, 9)), [1, 2, 3, 6], 0.1)
    assert (len(fit.support), fit.intercept, fit.converged) == (0, 3, True)


def replace(array, position, value):
    array = array.astype(np.result_type(array, np.min_scalar_type(-abs(value))))
    array[position] = value
    return array


DAMAGE = {
    "index too large": ("indices", lambda a: replace(a, 3, 1000)),
    "index past 32 bits": ("indices", lambda a: replace(a, 3, 2**32 + 1)),
    "negative index": ("indices", lambda a: replace(a, 3, -1)),
    "fractional indices": ("indices", lambda a: a + 0.5),
    "few indices": ("indices", lambda a: a[:-2]),
    "few values": ("data", lambda a: a[:-2]),
    "2-D values": ("data", lambda a: a[:, None]),
    "short indptr": ("indptr", lambda a: a[:-1]),
    "empty indptr": ("indptr", lambda a: a[:0]),
    "falling indptr": ("indptr", lambda a: replace(a, 2, a[-1])),
    "negative indptr": ("indptr", lambda a: replace(a, 0, -1)),
    "indptr past the end": ("indptr", lambda a: replace(a, -1, 10**6)),
}


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.csr_array])
@pytest.mark.parametrize("damage", DAMAGE)
def test_malformed_structure_is_refused(values, layout, damage):
    X, (name, change) = layout(values), DAMAGE[damage]
    setattr(X, name, change(getattr(X, name)))
    with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
        riata.solve(X, values[:, 0], 0.1)


@pytest.mark.parametrize("index", [-1, 1000])
def test_coordinates_out_of_range_are_refused(values, index):
    X = sparse.coo_array(values)
    X.col[3] = index
    with pytest.raises(ValueError, match="X is a malformed sparse matrix"):
        riata.solve(X, values[:, 0], 0.1)
