"""The engine gives the same answers when it reaches X only through Python methods."""

import numpy as np
import pytest
from scipy import sparse

import riata
from riata._design.callback import CallbackDesign
from riata._inputs.data import Data, read_data


class Relay(CallbackDesign):
    def __init__(self, X):
        super().__init__(X.shape, 1e6, np.diff(X.indptr) if sparse.issparse(X) else None)
        self.inner, self.taken = read_data(X).design, 0

    def scan(self, vectors, runner=None):
        return self.inner.scan(vectors)

    def multiply(self, vectors, runner=None):
        return self.inner.multiply(vectors)

    def sums(self, vectors, runner=None):
        return self.inner.sums(vectors)

    def take(self, features, shifts=None):
        self.taken += len(features)
        return self.inner.take(features, shifts)


def wide(is_sparse):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 2000)) * (rng.random((60, 2000)) < 0.3)
    X[:, 1] += 1e4
    y = X[:, :4] @ [3, -2, 1, 2] + rng.standard_normal(60)
    return sparse.csc_array(X) if is_sparse else X, y


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("options", [{}, {"loss": "huber"}, {"l1_ratio": 0}])
def test_cross_validation_matches_a_stored_matrix(is_sparse, options):
    X, y = wide(is_sparse)
    settings = {"alphas": np.geomspace(1, 0.1, 10), "cv": 3, "tol": 1e-9, **options}
    expected = riata.cross_validate(X, y, **settings)
    found = riata.cross_validate(Data(Relay(X)), y, **settings)
    np.testing.assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-4)
    np.testing.assert_allclose(found.path.objectives, expected.path.objectives, rtol=1e-8)


def test_only_the_working_set_is_copied():
    X, y = wide(False)
    design = Relay(X)
    riata.path(Data(design), y, eps=0.1)
    assert 0 < design.taken < 300


def test_an_error_and_a_wrong_shape_reach_the_caller():
    X, y = wide(False)
    design = Relay(X)
    design.take = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        riata.solve(Data(design), y, 0.1)
    design.sums = lambda vectors, _: vectors
    with pytest.raises(ValueError, match="shape"):
        riata.solve(Data(design), y, 0.1)
