"""The interface by which cross-validation fits a form in place of the elastic net."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from riata._engine.tasks import Outcome, Request, Task
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._results.prediction import Model
from riata._solvers.choice import Router


class Form(Protocol):
    """A family of fits with one for each alpha, built from the solves of a `Router`."""

    def check(self, options: Options) -> None:
        """Refuse, by name, the options that make no sense for this form."""

    def solve(
        self, router: Router, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome: ...

    def label(self, model: Model) -> Model: ...


class Opening(Session):
    """A session's threads, and the first `share` of its progress bar."""

    def __init__(self, whole: Session, share: float) -> None:
        self.whole, self.share, self.runner = whole, share, whole.runner

    def report(self, done: float) -> None:
        if self.share:
            self.whole.report(self.share * done)
