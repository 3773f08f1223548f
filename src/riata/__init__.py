"""Fast regularised regression, with a duality gap to prove each answer."""

from riata._convergence import ConvergenceWarning
from riata._cv.result import CrossValidation
from riata._cv.validate import cross_validate
from riata._results import Fit, Path
from riata._solver import Solver, alpha_max, path, solve
from riata._thresholds import soft_threshold

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "Fit",
    "Path",
    "Solver",
    "alpha_max",
    "cross_validate",
    "path",
    "soft_threshold",
    "solve",
]
