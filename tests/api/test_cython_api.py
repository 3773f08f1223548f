"""Builds the example package against the installed riata, with a probe of the whole interface.

The probe is compiled against the declarations as first released, as a user's older module was.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from installed import build_and_import, wheel_files
from oracle import Oracle
from problems import long_indices, random_matrix, random_signal, strided
from scipy import sparse

TESTS = Path(__file__).parents[1]
EXAMPLE = TESTS.parent / "docs" / "examples" / "sparse_coding"
RELEASED = TESTS / "saved" / "abi1"
LAYOUTS = {
    "C": ("dense", np.ascontiguousarray),
    "strided": ("dense", strided),
    "csc": ("csc", sparse.csc_array),
    "csc64": ("csc", lambda X: long_indices(sparse.csc_array(X))),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not wheel_files():  # Cython cannot see into an editable install
        pytest.skip("riata is not installed from a wheel")
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(EXAMPLE, source, dirs_exist_ok=True)
    # Cython looks for riata/cython_api.pxd beside a source file before the installed packages.
    shutil.copytree(RELEASED, source / "probe" / "riata")
    (source / "probe" / "riata" / "__init__.py").touch()
    shutil.copy(TESTS / "api_probe.pyx", source / "probe")
    shutil.copy(TESTS / "matrix_probe.pyx", source)
    with (source / "meson.build").open("a") as file:
        file.write("py.extension_module('api_probe', 'probe/api_probe.pyx', install: true)\n")
        file.write("py.extension_module('matrix_probe', 'matrix_probe.pyx', install: true)\n")
    example, probe, newer = build_and_import(source, "sparse_coding", "api_probe", "matrix_probe")
    names = {"Coder": example.Coder, "Probe": probe.Probe, "fit": newer.fit}
    return SimpleNamespace(probe=probe, **names, **probe.STATUSES)


def problem(n=40, p=25):
    rng = np.random.default_rng(0)
    X = random_matrix(rng, n, p, 0.5)
    return X, np.ascontiguousarray(random_signal(rng, X, 3).T)


def assert_optimal(coef, result, oracle):
    objective = oracle.objective(coef, result["intercept"])
    assert result["objective"] == pytest.approx(objective, rel=1e-9)
    assert objective - oracle.optimum <= min(result["dual_gap"] + 1e-10, 2e-6)


@pytest.mark.parametrize("n_atoms", [64, 5000])
def test_the_example_finds_optimal_codes_in_any_number_of_threads(built, n_atoms):
    rng = np.random.default_rng(0)
    atoms, signals = rng.normal(size=(n_atoms, 16)), rng.normal(size=(400, 16))
    coder = built.Coder(atoms)
    codes = coder.encode(signals, 0.2)
    scores = (signals - codes @ atoms) @ atoms.T / 16
    assert np.abs(scores).max() <= 0.2 * 1.01
    np.testing.assert_allclose(scores[codes != 0], 0.2 * np.sign(codes[codes != 0]), rtol=1e-6)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda some: coder.encode(some, 0.2), np.split(signals, 8))
    np.testing.assert_allclose(np.concatenate(list(parts)), codes, rtol=0, atol=1e-9)
    with pytest.raises(RuntimeError, match="not finite"):
        coder.encode(signals * np.nan, 0.2)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
def test_every_storage_takes_every_option_and_a_warm_start(built, layout, l1_ratio):
    (X, Y), (kind, convert) = problem(), LAYOUTS[layout]
    X[:, 2] += 1000
    options = {
        "l1_ratio": l1_ratio,
        "standardize": True,
        "sample_weight": np.resize([1.0, 2, 0], 40),
        "penalty_factor": np.resize([1, 2, 1, np.inf, 1, 1, 0], 25),
    }
    lower, coef = np.resize([-np.inf, 0], 25), np.zeros(25)
    solver = built.Probe(kind, convert(X), lower=lower, **options)
    for y in Y:
        status, result = solver.solve(y, 0.05, coef)
        assert status == built.OK
        assert_optimal(coef, result, Oracle(X, y, 0.05, bounds=(lower, np.inf), **options))
    assert solver.solve(Y[-1], 0.05, coef)[1]["n_iter"] <= 1


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("convert", [strided, sparse.csc_array, sparse.csr_array])
def test_create_takes_every_layout_and_a_loss(built, convert, dtype):
    (X, Y), coef, offset = problem(), np.zeros(25), np.linspace(0, 1, 40)
    X, y = X.astype(dtype), Y[0]
    for arguments, options in [
        ((), {}),
        ((b"huber", 0.5, offset), {"loss": "huber", "huber_delta": 0.5, "offset": offset}),
    ]:
        status, result = built.fit(convert(X), y, 0.05, coef, *arguments)
        assert status == built.OK
        assert_optimal(coef, result, Oracle(X.astype(float), y, 0.05, **options))


def test_create_refuses_a_malformed_matrix_or_loss(built):
    (X, Y), torn = problem(), sparse.csr_array(problem()[0])
    torn.indices[0] = 25
    for matrix, options in [
        (torn, {}),
        (X, {"layout": 0}),
        (X, {"layout": 3}),
        (X, {"value_size": 2}),
        (X, {"loss": b""}),
        (X, {"loss": b"\xff"}),
        (X, {"loss": b"cox"}),
        (X, {"loss": b"huber", "parameter": -1}),
        (X, {"loss": b"squared", "offset": np.full(40, np.nan)}),
    ]:
        assert built.fit(matrix, Y[0], 0.1, np.zeros(25), **options)[0] == built.INVALID_ARGUMENT


def test_a_clone_outlives_its_original(built):
    (X, Y), coef = problem(), np.zeros(25)
    solver = built.Probe("dense", X)
    assert solver.replace_by_clone() == built.OK
    assert_optimal(coef, solver.solve(Y[0], 0.05, coef)[1], Oracle(X, Y[0], 0.05))


def test_a_gram_matrix(built):
    (X, Y), coef = problem(20, 50), np.zeros(50)
    solver = built.Probe("gram", X.T @ X / 20)
    for y in Y:
        status, result = solver.solve(y @ X / 20, 0.05, coef, y @ y / 20)
        assert status == built.OK
        assert_optimal(coef, result, Oracle(X, y, 0.05, fit_intercept=False))
    assert solver.solve(y @ X / 20, 0.05, coef, 1e-9)[0] == built.INVALID_ARGUMENT
    assert solver.solve(y, 0.05, coef)[0] == built.INVALID_ARGUMENT


@pytest.mark.parametrize("layout", ["C", "csc"])
def test_a_fit_that_is_cut_short_says_so_and_has_a_true_gap(built, layout):
    (X, Y), (kind, convert), coef = problem(), LAYOUTS[layout], np.zeros(25)
    status, result = built.Probe(kind, convert(X), max_iter=1).solve(Y[0], 1e-3, coef)
    assert (status, result["n_iter"]) == (built.NOT_CONVERGED, 1)
    assert 0 < result["objective"] - Oracle(X, Y[0], 1e-3).optimum <= result["dual_gap"]


def test_bad_arguments_give_statuses_and_leave_the_solver_usable(built):
    (X, Y), coef, invalid = problem(), np.zeros(25), built.INVALID_ARGUMENT
    solver, y = built.Probe("dense", X), Y[0]
    for arguments in [
        (None, 0.1, coef),
        (y, 0.1, None),
        (y, -1, coef),
        (y, np.nan, coef),
        (y + np.inf, 0.1, coef),
        (y * 1e200, 0.1, coef),
        (y, 0.1, coef + np.nan),
        (y, 0.1, coef, 1.0),
    ]:
        assert solver.solve(*arguments)[0] == invalid
    assert solver.solve(y, 0.1, coef)[0] == built.OK
    torn = sparse.csc_array(X)
    torn.indices[0] = 40
    for kind, matrix, options in [
        ("dense", X * np.nan, {}),
        ("dense", X[:0], {}),
        ("dense", X, {"l1_ratio": 2}),
        ("dense", X, {"max_iter": -1}),
        ("csc", sparse.csc_array(X) * np.nan, {}),
        ("csc", torn, {}),
        ("gram", -np.eye(3), {}),
        ("gram", np.eye(3), {"sample_weight": np.ones(3)}),
    ]:
        refused = built.Probe(kind, matrix, **options)
        assert refused.status == refused.solve(y, 0.1, coef)[0] == invalid


def test_the_numbers_of_the_abi_stay_as_published(built):
    assert built.probe.VERSIONS == (1, 1)
    assert list(built.probe.STATUSES.values()) == [0, 1, -1, -2, -3, -4]
    assert len(set(map(built.probe.message, range(-5, 2)))) == 7
    assert built.Probe("dense", np.eye(3), abi_version=2).status == built.ABI_MISMATCH
