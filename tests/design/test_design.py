"""The products that the engine takes with X, against NumPy, in each build of the kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import DTYPES, LAYOUTS, SHAPES, random_case, random_matrix
from scipy import sparse

import riata
from riata._families import FAMILIES
from riata._inputs.data import read_data
from riata._kernels import simd


@pytest.fixture(params=simd.instruction_sets())
def instruction_set(request):
    simd.select(request.param)
    yield request.param
    simd.select(simd.instruction_sets()[-1])


def check_products(X, values, counts):
    rng, design, (n, p) = np.random.default_rng(0), read_data(X).design, values.shape
    for count in counts:
        residuals, coefs = rng.normal(size=(count, n)), rng.normal(size=(count, p))
        assert_allclose(design.scan(residuals), residuals @ values, atol=1e-10)
        assert_allclose(design.multiply(coefs), coefs @ values.T, atol=1e-10)
    features = rng.permutation(p)[: 1 + p // 3]
    shifts = rng.integers(0, 2, len(features)) * 0.5
    taken = sparse.csc_array(design.take(features, shifts)).toarray()
    assert_array_equal(taken, values[:, features] - shifts)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("layout", LAYOUTS)
class TestProducts:
    def test_every_dtype(self, layout):
        for dtype in DTYPES:
            values = random_matrix(np.random.default_rng(1), 37, 21, 0.6, dtype)
            check_products(LAYOUTS[layout](values), values.astype(float), (1, 3, 8))

    def test_every_remainder_of_a_vector_width(self, layout):
        for n in range(1, 20):
            values = random_matrix(np.random.default_rng(n), n, 20 - n, 0.6, ("f4", "f8")[n % 2])
            check_products(LAYOUTS[layout](values), values.astype(float), range(1, 11))

    @pytest.mark.parametrize("shape", [(9001, 37), (37, 9001)])
    def test_many_tiles(self, layout, shape):
        values = random_matrix(np.random.default_rng(2), *shape, 0.6)
        check_products(LAYOUTS[layout](values), values, (1, 17))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_dense_lines_are_shared_out_in_segments(dtype):
    values = np.random.default_rng(2).integers(-9, 10, (85, 40_001)).astype(dtype)
    for X in (values, values.T):
        check_products(X, X.astype(float), (1, 5))


@pytest.mark.parametrize("dtype", ["f2", "g", ">f8", ">i4", "O"])
def test_types_that_need_a_conversion(dtype):
    values = random_matrix(np.random.default_rng(3), 9, 5, dtype="i1")
    check_products(values.astype(dtype), values.astype(float), (2,))


@pytest.mark.usefixtures("instruction_set")
def test_exponentials_and_logarithms_have_full_precision():
    eta = np.r_[np.linspace(-700, 700, 20_001), np.geomspace(1e-20, 2, 1002), -745, 0][None]
    assert_allclose(FAMILIES["poisson"].by_row(0.0, eta), np.exp(eta[0]), rtol=1e-15, atol=5e-324)
    assert_allclose(
        FAMILIES["logistic"].by_row(0.0, eta), np.logaddexp(0, eta[0]), rtol=1e-15, atol=5e-324
    )
    extremes = FAMILIES["poisson"].by_row(0.0, [[-np.inf, -800, 710, np.inf, np.nan]])
    assert_array_equal(extremes, [0, 0, np.inf, np.inf, np.nan])
    y = np.geomspace(1e-300, 16, 1001)
    assert_allclose(
        FAMILIES["poisson"].by_row(y[None], -700.0), np.exp(-700) + y * (np.log(y) + 699), 1e-13
    )


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def test_unaligned_vectors():
    """Most processors forgive them, so it takes the sanitizer to see one reach the engine."""
    rng = np.random.default_rng(4)
    X, y = sparse.csc_array(random_matrix(rng, 9, 5)), rng.normal(size=9)
    arrays = {"sample_weight": rng.random(9), "offset": y[::-1], "penalty_factor": rng.random(5)}
    expected = riata.solve(X, y, 0.01, **arrays)
    X.indptr = unaligned(X.indptr.astype(np.int64))
    X.indices, X.data = unaligned(X.indices.astype(np.int64)), unaligned(X.data)
    found = riata.solve(X, unaligned(y), 0.01, **{k: unaligned(v) for k, v in arrays.items()})
    np.testing.assert_array_equal(found.coef, expected.coef)


def test_unaligned_and_broadcast_arrays():
    values = random_matrix(np.random.default_rng(4), 9, 5)
    for X in (
        unaligned(values),
        np.broadcast_to(values[0], (9, 5)),
        np.broadcast_to(values[:, :1], (9, 5)),
    ):
        check_products(X, X.copy(), (1, 8))


@pytest.mark.parametrize("shape", SHAPES)
def test_each_build_gives_the_baseline_path(instruction_set, shape):
    X, y, _, options = random_case(shape, 0)
    Y = np.column_stack([y, y[::-1], y**2])
    path = riata.path(X, Y, alphas=10, eps=0.05, tol=1e-9, **options)
    simd.select("baseline")
    expected = riata.path(X, Y, alphas=10, eps=0.05, tol=1e-9, **options)
    assert_allclose(path.objectives, expected.objectives, rtol=1e-9)
