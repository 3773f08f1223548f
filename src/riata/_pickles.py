"""Keeps pickles readable when the source moves, since a pickle names the module of each class."""

from __future__ import annotations

import copyreg
import sys
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from riata._inputs.data import Sample
from riata._inputs.raw.encoding import Column, Encoding, Interaction
from riata._results.prediction import Model
from riata._results.survival import Baseline
from riata._solvers.stochastic.stream import Stream, Tally

# Where version 0.1.0 kept what it pickled. The estimators' modules have not moved.
RELEASED = {
    "riata._convergence": ["ConvergenceWarning"],
    "riata._criteria": ["Sample"],
    "riata._cv.result": ["CrossValidation"],
    "riata._cv.validate": ["cross_validate"],
    "riata._forms": [],
    "riata._forms.constrained": ["solve_constrained"],
    "riata._forms.penalized": ["solve_penalized"],
    "riata._forms.posterior": ["Posterior", "ridge_posterior"],
    "riata._forms.relaxed": ["relax"],
    "riata._given_gram": ["solve_gram"],
    "riata._history": ["History"],
    "riata._prediction": ["Model"],
    "riata._results": ["Fit", "Path"],
    "riata._saving": ["load"],
    "riata._solver": ["Solver", "alpha_max", "path", "solve"],
    "riata._stochastic": [],
    "riata._stochastic.fit": ["StochasticFit", "solve_stochastic"],
    "riata._stochastic.stream": ["Stream", "Tally"],
    "riata._subset": [],
    "riata._subset.best": ["SubsetFit", "best_subset"],
    "riata._thresholds": ["hard_threshold", "soft_threshold"],
}
PRIVATE = {
    each.__name__: each
    for each in (Baseline, Column, Encoding, Interaction, Model, Sample, Stream, Tally)
}


def answer_to_released_names(public: dict[str, Any]) -> None:
    """Pickle looks in `sys.modules` first, so a stand-in there serves for a module that is gone."""
    known = public | PRIVATE
    for path, names in RELEASED.items():
        module = sys.modules.setdefault(path, ModuleType(path))
        vars(module).update({name: known[name] for name in names})


def publish(objects: Iterable[Any]) -> None:
    """Have these functions, and these classes' instances, pickled by names that no move can break.

    A class keeps its `__module__`, by which `inspect` and `typing` find its source and its types.
    """
    for each in objects:
        if isinstance(each, FunctionType):
            each.__module__ = "riata"
        elif not issubclass(each, Warning):
            copyreg.pickle(each, _by_name)


def _by_name(instance: Any) -> Any:
    _, (kind, *arguments), *state = instance.__reduce_ex__(2)
    return new, (kind.__name__, *arguments), *state


def new(name: str, *arguments: Any) -> Any:
    """An instance that awaits its state. Pickles name this function, so it must never move."""
    kind: Any = PRIVATE.get(name) or getattr(sys.modules["riata"], name)
    return kind.__new__(kind, *arguments)
