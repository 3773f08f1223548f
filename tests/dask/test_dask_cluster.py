"""Fits on two worker processes, one of which may die."""

import logging
import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import sparse

import riata

OPTIONS = {"alphas": 4, "eps": 0.2, "cv": 3, "tol": 1e-10}


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings, **quiet) as cluster,
        Client(cluster) as client,
    ):
        yield client


def problem(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.3)
    return X, X[:, :4] @ [3, -2, 1, 2] + rng.standard_normal(shape[0])


def assert_as_in_memory(lazy_X, X, y, **options):
    found = riata.cross_validate(lazy_X, da.from_array(y, 50), **OPTIONS, **options)
    expected = riata.cross_validate(X, y, **OPTIONS, **options)
    assert_allclose(found.fold_errors, expected.fold_errors, rtol=1e-5)
    assert_allclose(found.best.coef, expected.best.coef, atol=1e-6)
    return found.best


def test_sparse_blocks_and_a_lazy_prediction(client):
    X, y = problem((120, 400))
    blocks = da.from_array(X, (60, 200)).map_blocks(sparse.csr_matrix).persist()
    fit = assert_as_in_memory(blocks, X, y > 0, loss="logistic")
    assert_allclose(fit.predict_proba(blocks).compute(), fit.predict_proba(X))


def test_a_frame_that_is_merged_between_workers(client):
    X, y = problem((200, 4))
    left = pd.DataFrame(X, columns=list("abcd")).assign(y=y, key=np.arange(200) % 20)
    right = dd.from_pandas(pd.DataFrame({"key": range(20)}), 2)
    frame = dd.from_pandas(left, 3).merge(right, on="key", broadcast=False)
    fit = riata.Lasso(0.1).fit(frame[list("abcd")], frame.y)
    assert_allclose(fit.coef_, riata.solve(X, y, 0.1).coef, atol=1e-3)
    with pytest.raises(ValueError, match="same shuffle"):
        riata.solve(frame[list("abcd")].values, frame.y.values, 0.1)


@pytest.mark.parametrize(("shape", "fatal_read"), [((2000, 20), 3), ((120, 400), 14)])
def test_a_worker_dies_during_the_fit(client, tmp_path, shape, fatal_read):
    def read(block):
        """The worker that makes the fatal read dies on the spot, with all that it holds."""
        with open(tmp_path / "reads", "ab", buffering=0) as reads:
            reads.write(b".")
            if reads.tell() == fatal_read:
                (tmp_path / "victim").write_text(str(os.getpid()))
                os._exit(1)
        return block

    client.wait_for_workers(2)
    workers = client.run(os.getpid).values()
    X, y = problem(shape)
    stored = da.from_array(X, (shape[0] // 4, -1)).map_blocks(np.copy).persist()
    assert_as_in_memory(stored.map_blocks(read, meta=X), X, y)
    assert int((tmp_path / "victim").read_text()) in workers
