"""The columns' scales, from what a route has already measured where that is possible."""

from __future__ import annotations

import numpy as np

from riata._design.statistics import Gram
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers.choice import Router


def deviations(router: Router, runner: Runner | None = None) -> Floats:
    """The standard deviations on all rows. An operator's are estimates, unless it standardises."""
    grams = router.gram.statistics.grams if router.has_gram else []
    if grams and isinstance(gram := grams[0], Gram):
        if gram.deviations is not None:
            return gram.deviations
        if router.options.fit_intercept and gram.uncentred is None:
            return np.asarray(np.sqrt(gram.matrix.diagonal()))
    return router.rows._moments_of(0).arrays(runner)[1]
