"""The dashboard's set: each kind of workload, beside SciPy and scikit-learn at equal accuracy.

The rules are those of `benchmarks.compare`, on data that the slowest library fits in seconds.
"""

import re
import warnings
from functools import cache

import sklearn.linear_model  # noqa: F401 (so that its OpenMP is loaded before threads are limited)
from scipy import sparse
from threadpoolctl import threadpool_limits

from .compare.contestants import variants
from .compare.worker import exact_answers, timed_calls
from .compare.workloads import Workload

CONTESTANTS = {
    "riata": ["riata"],
    "SciPy": ["scipy"],
    "scikit-learn": ["sklearn", "sklearn_estimators", "lars"],
}
DATA = {
    "small": "200 by 50, dense",
    "wide_mini": "300 by 3,000, dense",
    "tall_mini": "20,000 by 200, dense",
    "zipf_mini": "10,000 by 30,000, sparse",
}
WORKLOADS = {
    "small/lasso/fit/0.01": "Lasso fit",
    "wide_mini/lasso/fit/0.05": "Lasso fit",
    "zipf_mini/lasso/fit/0.02": "Lasso fit",
    "tall_mini/lasso/path/0.01": "Lasso path",
    "wide_mini/enet/path/0.05": "Elastic net path",
    "small/lasso/cv/0.001": "Lasso cross-validation",
    "tall_mini/ridge/fit/1e-5/rows": "Ridge fit",
    "wide_mini/logistic/fit/0.05": "Logistic fit, L1",
    "tall_mini/logistic-l2/fit/1e-5/rows": "Logistic fit, L2",
    "zipf_mini/logistic-l2/fit/1e-4/rows": "Logistic fit, L2",
    "wide_mini/multinomial-l2/fit/1e-4/rows": "Multinomial fit, L2",
    "tall_mini/poisson-l2/fit/1e-5/rows": "Poisson fit, L2",
    "zipf_mini/squared_hinge-l2/fit/1e-4/rows": "Squared hinge fit, L2",
}


def is_quick(variant, w):
    """Leaves out the ways to call liblinear that lose, and take minutes to tune."""
    solver = variant.get("solver", "")
    if w.l1_ratio > 0 or not solver.startswith("liblinear"):
        return True
    return sparse.issparse(w.X) and (solver == "liblinear" or variant["scaling"] == 1)


@cache  # asv repeats `setup` before each sample
def fastest_call(workload, library):
    warnings.simplefilter("ignore")  # loose tolerances draw warnings
    threadpool_limits(1)
    w = Workload.load(workload, None)
    exact = exact_answers(w)
    timed = []
    for name in CONTESTANTS[library]:
        quick = [variant for variant in variants(name, w) if is_quick(variant, w)]
        timed += timed_calls(name, quick, w, **exact)
    if not timed:
        raise RuntimeError(f"{library} gave no answer that is accurate enough")
    return min(timed, key=lambda pair: pair[0])[1]


def benchmark(workload, task):
    """A class for each workload gives it a graph and a title of its own."""

    class Race:
        params = (list(CONTESTANTS),)
        param_names = ("library",)
        rounds, repeat = 1, (3, 20, 1.0)  # the fewest and most samples, and the seconds to aim for
        timeout = 300
        version = "1"  # raise it to drop the history; by default any edit to this class would

        def setup(self, library):
            self.call = fastest_call(workload, library)

        def time_call(self, library):
            self.call()

        time_call.pretty_name = f"{task}: {DATA[workload.split('/')[0]]}"

    Race.__name__ = re.sub(r"\W", "_", workload)
    return Race


globals().update({race.__name__: race for race in map(benchmark, WORKLOADS, WORKLOADS.values())})
