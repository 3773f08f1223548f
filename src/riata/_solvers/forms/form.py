"""What the forms share: their refusals, their way to a `Fit`, and their way into folds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from riata._engine.base import Outcome, Request, Task
from riata._inputs.options import Options, refuse
from riata._inputs.response import Response
from riata._inputs.session import Session
from riata._results.assembly import make_fit, translated
from riata._results.convergence import check_outcome
from riata._results.fits import Fit
from riata._results.prediction import Model
from riata._solvers.choice import Router

UNPENALISED = (0.0,)  # the alphas that the data must be precise enough for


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


def refuse_keywords(what: str, keywords: dict[str, Any], *names: str) -> None:
    refuse(what, {name: keywords.get(name) is not None for name in names})


def finish(outcome: Outcome, options: Options, model: Model, response: Response) -> Fit:
    check_outcome(outcome, options)
    fit = make_fit(float(outcome.alphas[0]), outcome.solutions, model, response.is_2d)
    return translated(fit, options.data.origin)
