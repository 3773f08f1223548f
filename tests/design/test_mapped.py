"""A memory-mapped X gives the in-memory answer, and the memory used does not grow with it."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import riata
from riata._design import mapped as _mapped
from riata._inputs.data import read_data

LAYOUTS = ["C", "F", "csr", "csc", "unsorted"]


@pytest.fixture(autouse=True)
def _every_file_is_large(monkeypatch):
    monkeypatch.setattr(_mapped, "LARGE_ENTRIES", 0)
    monkeypatch.setattr(_mapped, "PIECE_ENTRIES", 200)


def in_file(X, layout, folder):
    def mapped(name, array):
        np.save(folder / f"{name}.npy", array)
        return np.load(folder / f"{name}.npy", mmap_mode="r")

    if layout in "CF":
        return mapped("X", np.asarray(X, order=layout))
    kind = sparse.csr_array if layout == "csr" else sparse.csc_array
    S = kind(X)
    if layout == "unsorted":
        S = kind(X[::-1])
        S.indices = len(X) - 1 - S.indices
    return kind((mapped("data", S.data), mapped("indices", S.indices), S.indptr), S.shape)


def problem(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * (rng.random(shape) < np.linspace(0.5, 0, shape[1]))
    X[:, 1] += 1e4
    X[shape[0] // 3 : shape[0] // 2, 2:] = 0
    return X, X[:, :4] @ [3, -2, 1, 2] + rng.standard_normal(shape[0])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(300, 15), (50, 400)])
@pytest.mark.parametrize(
    "options",
    [{"standardize": True}, {"loss": "huber"}, {"l1_ratio": 0}, {"l1_ratio": 0, "cv": "loo"}],
)
def test_cross_validation_is_as_in_memory(tmp_path, layout, shape, options):
    X, y = problem(shape)
    options = {"alphas": np.geomspace(1, 0.1, 8), "cv": 3, "tol": 1e-10, **options}
    file = in_file(X, layout, tmp_path)
    assert not read_data(file).design.in_memory
    found, expected = (riata.cross_validate(each, y, **options) for each in (file, X))
    assert_allclose(found.path.objectives, expected.path.objectives, rtol=1e-8)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ill_conditioned_least_squares(tmp_path, layout):
    t = np.linspace(0, 1, 300)
    X, y = np.vander(t, 13)[:, :-1], np.sin(12 * t)
    fit = riata.solve(in_file(X, layout, tmp_path), y, 0)
    assert_allclose(fit.coef, riata.solve(X, y, 0).coef, rtol=1e-4)


def test_every_float16_is_read_in_place():
    X = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(-1, 2)
    data = read_data(X)
    assert data.design.to_matrix() is X
    with np.errstate(invalid="ignore"):
        assert_array_equal(data.design.take([0, 1]), X.astype(float))


CAPPED = """
import resource, sys, numpy as np, riata
from scipy import sparse

path, layout, n, p = *sys.argv[1:3], *map(int, sys.argv[3:])
rng = np.random.default_rng(0)
rng.integers(-9, 10, n * p, np.int8).tofile(path)
X = np.memmap(path, np.int8, "r", shape=(n, p))
y = X[:, :3].sum(axis=1) + rng.standard_normal(n)
if layout == "csr":
    indices, start = np.tile(np.arange(p, dtype="i4"), n), np.arange(n + 1, dtype="i4") * p
    X = sparse.csr_array((X.ravel(), indices, start), (n, p))
riata.solve(np.eye(200), y[:200], 1.0, l1_ratio=0, n_threads=1)  # BLAS takes its buffers
held = int(open("/proc/self/status").read().split("VmData:")[1].split()[0]) << 10
resource.setrlimit(resource.RLIMIT_DATA, (held + (100 << 20),) * 2)
assert riata.path(X, y, alphas=10, eps=0.1, n_threads=1).converged.all()
assert riata.solve(X, y, 100.0, l1_ratio=0, n_threads=1).converged
"""


@pytest.mark.measures_memory
@pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_DATA counts mappings only on Linux")
@pytest.mark.parametrize("case", ["C 200 100000", "csr 200 100000", "csr 200000 90"])
def test_a_cap_below_the_size_of_a_copy(tmp_path, case):
    subprocess.run([sys.executable, "-c", CAPPED, tmp_path / "X", *case.split()], check=True)
