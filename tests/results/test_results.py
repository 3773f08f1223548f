"""What a user does with a `Fit` or a `Path`, and what is shown while waiting for one."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import LAYOUTS, random_matrix
from scipy import sparse

import riata
from riata._results import prediction as _prediction

rng = np.random.default_rng(0)
X, NEW = random_matrix(rng, 40, 30, 0.5), random_matrix(rng, 7, 30, 0.5)
y = 3 * X[:, 4] - 5 * X[:, 11] + 0.1 * rng.normal(size=40)
Y = np.column_stack([y, X[:, 2]])


@pytest.mark.parametrize("target", [y, Y, Y[:, :1]], ids=["1-D", "2-D", "one column"])
@pytest.mark.parametrize("eps", [0.5, 1e-4], ids=["few features", "most features"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("small", [0, _prediction.SMALL_COPY], ids=["large", "small"])
def test_predictions(layout, eps, target, small, monkeypatch):
    monkeypatch.setattr(_prediction, "SMALL_COPY", small)
    path, new = riata.path(X, target, alphas=10, eps=eps), LAYOUTS[layout](NEW)
    expected = np.stack([NEW @ fit.coef.T + fit.intercept for fit in path], axis=1)
    assert expected.shape == (7, 10, *target.shape[1:])
    assert_allclose(path.predict(new), expected, strict=True)
    assert_allclose(path[-1].predict(new), expected[:, -1], strict=True)


def test_a_fit_with_an_offset_needs_one_to_predict():
    fit = riata.solve(X, y, 0.1, offset=X[:, 0])
    assert_allclose(fit.predict(NEW, offset=NEW[:, 0]), NEW @ fit.coef + fit.intercept + NEW[:, 0])
    for offset in (None, X[:, 0]):
        with pytest.raises(ValueError, match="offset"):
            fit.predict(NEW, offset=offset)


def test_predict_counts_the_features():
    with pytest.raises(ValueError, match="X has 29 features"):
        riata.solve(X, y, 0.1).predict(NEW[:, 1:])


def test_support_and_top():
    fit = riata.solve(X, y, 0.5)
    assert_array_equal(fit.support, [4, 11])
    assert fit.top() == [(11, fit.coef[11]), (4, fit.coef[4])]
    assert fit.top(1) == [(11, fit.coef[11])]
    assert (fit.alpha, fit.l1_ratio, fit.loss, fit.feature_names) == (0.5, 1, "squared", None)


def test_a_path_is_a_sequence_of_fits():
    path = riata.path(X, y, alphas=5)
    assert [fit.alpha for fit in path] == path.alphas.tolist()
    assert_array_equal([fit.coef for fit in path], path.coefs.toarray())
    assert (path[-2].intercept, path[-2].dual_gap) == (path.intercepts[3], path.dual_gaps[3])
    with pytest.raises(IndexError):
        path[5]


@pytest.mark.parametrize("target", [y, Y])
def test_results_pickle_with_no_compiled_object(target):
    for result in (riata.solve(X, target, 0.1), riata.path(X, target, alphas=3)):
        saved = pickle.dumps(result)
        assert b"riata._engine" not in saved
        assert len(saved) < X.nbytes
        assert_array_equal(pickle.loads(saved).predict(NEW), result.predict(NEW))


def test_reprs():
    assert "2 of 30 features" in repr(riata.solve(X, y, 0.5))
    assert "above alpha_max" in repr(riata.solve(X, y, 1e3))
    assert "5 alphas" in repr(riata.path(X, Y, alphas=5))
    assert "NOT converged" in repr(riata.solve(X, y, 1e-3, solver="ista", callback=lambda *_: True))


@pytest.mark.parametrize("progress", [None, False, True])
def test_progress_off_a_terminal_shows_only_on_request(capsys, monkeypatch, progress):
    monkeypatch.setattr("riata._inputs.session.PROGRESS_DELAY", 0)
    riata.path(X, y, progress=progress)
    out, err = capsys.readouterr()
    assert out == ""
    assert "100%" in err if progress else err == ""


@pytest.mark.parametrize(("delay", "shown"), [(0, True), (1000, False)])
def test_progress_on_a_terminal_shows_after_a_delay(capsys, monkeypatch, delay, shown):
    monkeypatch.setattr("riata._inputs.session.PROGRESS_DELAY", delay)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    riata.path(X, y)
    assert ("100%" in capsys.readouterr().err) == shown


def test_soft_threshold():
    assert_array_equal(riata.soft_threshold([-3, -1, 0, 0.5, 4], 1), [-2, 0, 0, 0, 3])
    assert_array_equal(riata.soft_threshold(3, [0, 1, np.inf]), [3, 2, 0])
    with pytest.raises(ValueError, match="t must not be negative"):
        riata.soft_threshold(1, -1)


def test_importing_riata_loads_no_optional_or_slow_package():
    script = "import sys, riata; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "riata" in loaded
    assert not {"sklearn", "pandas", "polars", "matplotlib", "dask"} & set(loaded)
    assert not {"scipy.optimize", "scipy.special", "tqdm", "threadpoolctl"} & set(loaded)


def test_the_version_is_that_of_the_build():
    build = (Path(__file__).parents[2] / "meson.build").read_text("utf-8")
    assert f"version: '{riata.__version__}'" in build


@pytest.mark.parametrize("target", [y, Y], ids=["1-D", "2-D"])
def test_a_slice_of_a_path_is_a_path(target):
    path = riata.path(X, target, alphas=8)
    part = path[2:7:2]
    assert_array_equal(part.alphas, path.alphas[[2, 4, 6]])
    assert_array_equal(part.df, path.df[[2, 4, 6]])
    assert_allclose(part.predict(NEW), path.predict(NEW)[:, [2, 4, 6]])
    assert repr(part[-1]) == repr(path[6])
    for bad, error in [(8, IndexError), (0.1, TypeError), (np.s_[::-1], ValueError)]:
        with pytest.raises(error, match="path"):
            path[bad]


def test_top_takes_names():
    names = np.array([f"word{j}" for j in range(30)])
    assert repr(riata.solve(X, y, 0.1).top(1, feature_names=names)).startswith("[('word11', -")


def test_a_solver_pickles():
    solver = riata.Solver(X, l1_ratio=0.5, sample_weight=np.arange(40))
    copy = pickle.loads(pickle.dumps(solver))
    assert_array_equal(copy.solve(y, 0.1).coef, solver.solve(y, 0.1).coef)
    assert repr(copy) == "Solver(l1_ratio=0.5, 40 rows, 30 features)"


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("target", [y, Y], ids=["1-D", "2-D"])
@pytest.mark.parametrize("store", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array])
def test_predict_refuses_a_bad_value_in_a_used_or_unused_column(store, target, value):
    lasso, ridge = riata.solve(X, target, 0.3), riata.solve(X, target, 0.3, l1_ratio=0)
    assert list(np.isin([11, 20], lasso.support)) == [True, False]
    for result in (lasso, ridge, riata.path(X, target, alphas=3, eps=0.5)):
        for j in (11, 20):
            bad = NEW.copy()
            bad[3, j] = value
            with pytest.raises(ValueError, match=f"column {j} of X contains"):
                result.predict(store(bad))
