"""Reads a job on stdin, and prints one library's seconds for each way of calling it that counts."""

import json
import sys
import warnings
from bisect import bisect_left
from functools import partial

import numpy as np

from ..measures import seconds
from . import contestants
from .workloads import Workload

ACCURACY = 1e-6  # above the optimum, as a share of the null objective
CURVE_ACCURACY = 0.02  # validation errors are not unique where the coefficients are not
PATIENCE = 0.3  # seconds


def loosest(solve, tolerances, w, optimum):
    """The tolerances from the first that is accurate enough, found by bisection."""

    def counts(tol):
        excess = w.objectives(*solve(w, tol)[:2]) - optimum
        if excess.min() < -ACCURACY / 10:
            sys.exit("This answer is better than riata's optimum, so riata is wrong.")
        return excess.max() <= ACCURACY

    return tolerances[bisect_left(tolerances, True, key=counts) :]


def race(library, workload, data, optimum, curve, rscript):
    w = Workload.load(workload, data)
    for variant in contestants.variants(library, w):
        if library == "glmnet":
            variant["rscript"] = rscript
        solve = partial(getattr(contestants, library), **variant)
        # The search also gets imports and compilation out of the way.
        for tol in loosest(solve, contestants.tolerances(library), w.without_folds(), optimum):
            answer = solve(w, tol)
            if w.task != "cv" or np.allclose(answer.curve, curve, CURVE_ACCURACY, 0):
                print(answer.seconds or seconds(partial(solve, w, tol), PATIENCE), flush=True)
                break


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    race(**json.load(sys.stdin))
