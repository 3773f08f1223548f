"""The interface by which cross-validation fits a form in place of the elastic net."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from riata._engine.tasks import Outcome, Request, Task
from riata._inputs.options import Options, refuse
from riata._inputs.session import Session
from riata._results.prediction import Model
from riata._solvers.choice import L2_METHODS, Router


class Form(Protocol):
    """A family of fits with one for each alpha, built from the solves of a `Router`."""

    def check(self, options: Options) -> None:
        """Refuse, by name, the options that make no sense for this form."""

    def solve(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome: ...

    def label(self, model: Model) -> Model: ...


def refuse_l2_methods(what: str, options: Options) -> None:
    """For a form that is built from lassos, and so has no problem for those to solve."""
    refuse(what, {f"solver={options.solver!r}": options.solver in L2_METHODS})
