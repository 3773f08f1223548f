"""Raw frames, beside the same features as dummies in a sparse matrix."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import riata

from .measures import allocated, ratio_of_times, unit

FACTORS = {"body": 13, "age": 4, "gender": 2, "area": 6, "value": 20}
ROWS = {"small": 2000, "tall": 50_000}
KINDS = {
    "categories": lambda frame: frame.astype("category"),
    "text": lambda frame: frame,
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
}


def poisson_path(X, y, **options):
    return riata.path(X, y, loss="poisson", l1_ratio=0.5, eps=0.03, n_threads=1, **options)


class Interactions:
    params = (list(ROWS), list(KINDS))
    param_names = ("problem", "frame")

    def setup(self, name, kind):
        rng, pairs = np.random.default_rng(0), list(combinations(FACTORS, 2))
        codes = pd.DataFrame(
            rng.integers([*FACTORS.values()], size=(ROWS[name], 5)), None, [*FACTORS]
        )
        self.y = rng.poisson(np.exp(0.5 * (codes.age == 0) - 0.1 * codes.area))
        text = "level " + codes.astype(str)
        products = text.assign(**{f"{a}:{b}": text[a] + text[b] for a, b in pairs})
        self.dummies = sparse.csc_array(pd.get_dummies(products).to_numpy(), dtype=float)
        self.X, self.options = KINDS[kind](text), {"interactions": pairs}
        self.fit = riata.solve(self.X, self.y, 0.01, loss="poisson", **self.options)

    def run(self):
        return poisson_path(self.X, self.y, **self.options)

    def time_path(self, *_):
        self.run()

    def time_predict(self, *_):
        self.fit.predict(self.X)

    @unit("bytes")
    def track_memory(self, *_):
        return allocated(self.run)

    @unit("times the plain case")
    def track_cost(self, *_):
        return ratio_of_times(self.run, lambda: poisson_path(self.dummies, self.y))
