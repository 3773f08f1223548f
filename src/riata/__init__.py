"""Fast regularised regression, with a duality gap to prove each answer."""

import typing as _typing

from riata import _estimators, _pickles
from riata._api.forms import relax, solve_constrained, solve_penalized
from riata._api.given_gram import solve_gram
from riata._api.inference import infer
from riata._api.posterior import ridge_posterior
from riata._api.solver import Solver, alpha_max, path, solve
from riata._api.stability import stability_selection
from riata._api.stochastic import solve_stochastic
from riata._api.subset import best_subset
from riata._api.thresholds import hard_threshold, soft_threshold
from riata._api.validate import cross_validate
from riata._results.convergence import ConvergenceWarning
from riata._results.fits import Fit, Path
from riata._results.history import History
from riata._results.saving import load
from riata._results.uncertainty.inference import Inference
from riata._results.uncertainty.stability import StabilitySelection
from riata._results.validation import CrossValidation
from riata._solvers.forms.posterior import Posterior
from riata._solvers.stochastic.fit import StochasticFit
from riata._solvers.subset.best import SubsetFit

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "Fit",
    "History",
    "Inference",
    "Path",
    "Posterior",
    "Solver",
    "StabilitySelection",
    "StochasticFit",
    "SubsetFit",
    "alpha_max",
    "best_subset",
    "cross_validate",
    "hard_threshold",
    "infer",
    "load",
    "path",
    "relax",
    "ridge_posterior",
    "soft_threshold",
    "solve",
    "solve_constrained",
    "solve_gram",
    "solve_penalized",
    "solve_stochastic",
    "stability_selection",
]

__version__ = "0.1.0"

_pickles.publish([*map(globals().get, __all__), *_pickles.PRIVATE.values()])
_pickles.answer_to_released_names(globals())

# The estimators need scikit-learn, which is optional and slow to import, so they load on first use.
if _typing.TYPE_CHECKING:
    from riata._estimators import *  # noqa: F403
else:

    def __getattr__(name):
        if name not in _estimators.__all__:
            raise AttributeError(f"module 'riata' has no attribute {name!r}")
        from riata._estimators import every

        loaded = {each: getattr(every, each) for each in _estimators.__all__}
        _pickles.publish(loaded.values())
        globals().update(loaded)
        return loaded[name]

    def __dir__():
        from importlib.util import find_spec

        return {*globals(), *(_estimators.__all__ if find_spec("sklearn") else ())}
