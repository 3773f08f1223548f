"""Reads the arguments that choose a form to fit in place of the elastic net."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from riata._inputs.arrays import choice, number
from riata._inputs.options import refuse
from riata._solvers.forms.adaptive import Adaptive
from riata._solvers.forms.form import Form
from riata._solvers.forms.penalized import Reweighted
from riata._solvers.forms.penalties import Bridge, Tapered
from riata._solvers.forms.relaxed import Relaxed, TwoStages

UNPENALISED = (0.0,)  # the alphas for `prepared`, where an inner fit may have no penalty
PENALTIES = ("adaptive", "mcp", "scad", "bridge")
DEFAULT_GAMMAS = (1.0, 0.75, 0.5, 0.25, 0.0)


def read_forms(
    caller: str, penalty: Any, gamma: Any, q: Any, relax: Any, max_features: Any
) -> Sequence[Form | None]:
    """The forms to choose from, where None stands for the elastic net itself."""
    if penalty is None:
        refuse(f"{caller} without a penalty", {"gamma": gamma is not None, "q": q is not None})
    else:
        refuse(f"penalty={penalty!r}", {"max_features": max_features is not None})
    first = None if penalty is None else read_penalty(penalty, gamma, q)
    return [first] if relax is None or relax is False else _read_relax(relax, first)


def read_penalty(penalty: Any, gamma: Any, q: Any, initial: Any = None) -> Form:
    name = choice(penalty, "penalty", PENALTIES)
    unused = {
        "gamma": gamma is not None and name == "bridge",
        "q": q is not None and name != "bridge",
        "initial": initial is not None and name != "adaptive",
    }
    refuse(f"penalty={name!r}", unused)
    if name == "bridge":
        if q is None:
            raise ValueError("penalty='bridge' needs q, the power of abs(w)")
        return Reweighted(name, Bridge(number(q, "q")))
    default, lowest = {"adaptive": (1.0, 0), "mcp": (3.0, 0), "scad": (3.7, 1)}[name]
    gamma = default if gamma is None else number(gamma, "gamma")
    if gamma <= lowest:
        raise ValueError(f"gamma must be greater than {lowest} for penalty={name!r}, not {gamma}")
    if name == "adaptive":
        return Adaptive(gamma, initial)
    return Reweighted(name, Tapered(gamma, knee=lowest))


def _read_relax(relax: Any, first_stage: Form | None) -> list[Form]:
    """A form for each gamma that is to be tried."""
    if isinstance(relax, bool | np.bool_):
        relax = DEFAULT_GAMMAS
    stages = TwoStages(first_stage)
    gammas = candidates(relax, "relax", "True, a number")
    return [Relaxed(gamma, stages) for gamma in gammas]


def candidates(given: Any, name: str, kinds: str = "a number") -> list[float]:
    """The distinct values in [0, 1] to choose from, given one or a list."""
    is_list = isinstance(given, Iterable) and getattr(given, "ndim", 1) > 0
    values = [number(each, name, 0, 1) for each in (given if is_list else [given])]
    if not values:
        raise ValueError(f"{name} must be {kinds}, or a list of one or more")
    return list(dict.fromkeys(values))
