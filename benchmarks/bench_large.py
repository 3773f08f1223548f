"""Dask arrays and memory-mapped files, beside the same X in memory."""

import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from dask.callbacks import Callback
from scipy import sparse

import riata

from .measures import unit
from .problems import SHAPES, problem

CALLS = {
    "solve": lambda X, y: riata.solve(X, y, y.std() / 20),
    "path": lambda X, y: riata.path(X, y, eps=0.05),
    "cross_validate": lambda X, y: riata.cross_validate(X, y, eps=0.05),
}


class Dask:
    params = (list(SHAPES), list(CALLS), ["memory", "dask"])
    param_names = ("problem", "call", "X")
    timeout = 300

    def setup(self, name, call, kind):
        self.X, self.y = problem(name)
        if kind == "dask":
            X = self.X.tocsr() if sparse.issparse(self.X) else self.X
            self.X = da.from_array(X, (X.shape[0] // 4, -1), asarray=False).persist()

    def time_fit(self, name, call, kind):
        CALLS[call](self.X, self.y)

    def peakmem_fit(self, name, call, kind):
        CALLS[call](self.X, self.y)

    @unit("graphs computed")
    def track_passes(self, name, call, kind):
        graphs = []
        with dask.config.set(scheduler="synchronous"), Callback(start=graphs.append):
            CALLS[call](self.X, self.y)
        return len(graphs)


class MappedFile:
    """The larger shapes have enough entries to be treated as files."""

    shapes = {"small": (200, 50), "tall": (200_000, 100), "wide": (500, 40_000)}  # noqa: RUF012
    params = (list(shapes), list(CALLS), ["C", "F"], ["memory", "file"])
    param_names = ("problem", "call", "order", "X")
    timeout = 300

    def setup(self, name, call, order, kind):
        rng = np.random.default_rng(0)
        self.X = np.asarray(rng.integers(-9, 10, self.shapes[name], np.int8), order=order)
        self.y = self.X[:, :10].sum(axis=1) + rng.standard_normal(len(self.X))
        self.folder = tempfile.TemporaryDirectory()
        if kind == "file":
            np.save(file := Path(self.folder.name, "X.npy"), self.X)
            self.X = np.load(file, mmap_mode="r")

    def teardown(self, name, call, order, kind):
        del self.X
        self.folder.cleanup()

    def time_fit(self, name, call, order, kind):
        CALLS[call](self.X, self.y)
