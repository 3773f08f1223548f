"""A least-squares problem in ridge's standard form, with y and every column of unit length."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import lapack

from riata._design.design import slices
from riata._design.statistics import as_array
from riata._inputs.options import Options
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.ridge.gram import scaled_gram
from riata._solvers.ridge.krylov import LANES
from riata._solvers.ridge.singular import triangulate
from riata._solvers.ridge.standard import Scales, StandardForm, StandardTargets

LARGEST_CONDITION = 1e5  # of a Gram matrix, which then gives residuals to the search's own rounding


class Regression:
    """`work` counts the multiply-adds that its products have cost."""

    def __init__(self, options: Options, y: Floats, runner: Runner) -> None:
        means, norms, _ = Scales.measure(options, options.weights, runner)
        self.form = StandardForm(options, options.weights, Scales(means, norms, norms), runner)
        self.usable, self.runner, self.work = self.form.live, runner, 0.0
        targets = StandardTargets(self.form, y[None])
        self.null = targets.null.item()
        self.y = self.form.project(targets.t)[0] / np.sqrt(2 * self.null or 1)

    def columns(self, features: Integers) -> Any:
        """A copy of these columns. If X is sparse, so is the copy, and it is not yet centred."""
        if self.form.design.has_dense_rows:
            return self.form.columns(features) * self.form.roots[:, None]
        return self.form.sparse_columns(features)

    def scores(self, vectors: Floats) -> Floats:
        """The products of each row of `vectors` with every column."""
        self.work += self.form.design.entries * len(vectors)
        return self.form.scan(vectors, self.runner)

    def cross(self, features: Integers, others: Integers) -> Floats:
        """The products of the columns `features` with the columns `others`."""
        parts = (self.columns(features[some]) for some in slices(len(features), LANES))
        return np.vstack([self.scores(as_array(part).T)[:, others] for part in parts])

    def factor(self) -> Floats:
        """The R of a QR decomposition of the usable columns and y."""
        if len(self.y) > 2 * len(self.form.scale) and (factor := self._cholesky()) is not None:
            return factor
        triangle, reduced, outside = triangulate(self.form, self.y[None])
        factor = np.zeros(np.add(triangle.shape, 1))
        factor[:-1, :-1], factor[:-1, -1:], factor[-1, -1:] = triangle, reduced.T, np.sqrt(outside)
        return factor

    def _cholesky(self) -> Floats | None:
        """`factor` at a quarter of the cost, unless squaring would lose too many digits."""
        form, scores = self.form, self.scores(self.y[None])[:, self.usable]
        gram = form.statistics().whole(self.runner)
        matrix = np.block([[scaled_gram(form, gram), scores.T], [scores, np.ones((1, 1))]])
        factor, failed = lapack.dpotrf(matrix)
        inverse_condition = 0 if failed else lapack.dpocon(factor, np.linalg.norm(matrix, 1))[0]
        return factor if inverse_condition > 1 / LARGEST_CONDITION else None
