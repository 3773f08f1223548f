"""Fast regularised regression, with a duality gap to prove each answer."""

from riata._convergence import ConvergenceWarning
from riata._results import Fit, Path
from riata._solver import Solver, alpha_max, path, solve
from riata._thresholds import soft_threshold

__all__ = [
    "ConvergenceWarning",
    "Fit",
    "Path",
    "Solver",
    "alpha_max",
    "path",
    "soft_threshold",
    "solve",
]
