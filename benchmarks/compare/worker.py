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
EXACT = 1e-9  # riata's tol for the optimum, which its duality gap proves
PATIENCE = 0.3  # seconds


def loosest(solve, tolerances, w, optimum):
    """The tolerances from the first that is accurate enough, found by bisection."""

    def counts(tol):
        excess = w.objectives(*solve(w, tol)[:2]) - optimum
        if excess.min() < -ACCURACY / 10:
            sys.exit("This answer is better than riata's optimum, so riata is wrong.")
        return excess.max() <= ACCURACY

    return tolerances[bisect_left(tolerances, True, key=counts) :]


def exact_answers(w):
    """The objectives, and any validation curve, against which answers are checked."""
    optimum = w.objectives(*contestants.riata(w.without_folds(), EXACT)[:2]).tolist()
    curve = contestants.riata(w, EXACT).curve.tolist() if w.task == "cv" else None
    return {"optimum": optimum, "curve": curve}


def timed_calls(library, variants, w, optimum, curve, rscript=None):
    """Yields the seconds and the call, for each way of calling the library that counts."""
    for variant in variants:
        if library == "glmnet":
            variant["rscript"] = rscript
        solve = partial(getattr(contestants, library), **variant)
        # The search also gets imports and compilation out of the way.
        for tol in loosest(solve, contestants.tolerances(library), w.without_folds(), optimum):
            call = partial(solve, w, tol)
            answer = call()
            if w.task != "cv" or np.allclose(answer.curve, curve, CURVE_ACCURACY, 0):
                yield answer.seconds or seconds(call, PATIENCE), call
                break


def race(library, workload, data, **job):
    w = Workload.load(workload, data)
    for taken, _ in timed_calls(library, contestants.variants(library, w), w, **job):
        print(taken, flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    race(**json.load(sys.stdin))
