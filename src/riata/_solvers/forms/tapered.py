"""MCP and SCAD under the squared loss, reweighted between the engine's own iterations.

That keeps the working set and the Newton factor, which a solve for each set of weights rebuilds.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riata._engine.tasks import CONVERGED, Outcome, Request, Solutions, Task
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Floats
from riata._solvers.choice import Router
from riata._solvers.forms.penalties import Tapered
from riata._solvers.forms.reweighting import LEAST_DRIFT

LEAD_IN = 2.5 ** np.arange(7, 0, -1)  # times the first alpha


def suits(options: Options) -> bool:
    descends = options.solver in ("auto", "cd") and options.data.design.can_gather
    return options.family.is_quadratic and options.groups is None and descends


def solve(
    penalty: Tapered, router: Router, tasks: Sequence[Task], request: Request, session: Session
) -> Outcome:
    """A cold start comes down from alpha_max in a few steps, which finds lower minima."""
    alphas, options, lead_in = request.alphas, router.options, np.empty(0)
    if tasks[0].coef_init is None:
        largest = router.alpha_max([task for task in tasks if task.fold == 0] or tasks, session)
        alphas = alphas(largest) if callable(alphas) else alphas
        lead_in = alphas[0] * LEAD_IN
        lead_in = lead_in[(lead_in > 0) & (lead_in < largest)]
    assert not callable(alphas)
    shape = penalty.gamma, penalty.knee, max(30 * options.tol, LEAST_DRIFT)
    concave = router.repenalised(options, shape)
    outcome = concave.solve(tasks, request._replace(alphas=np.append(lead_in, alphas)), session)
    return Outcome(alphas, [_stationary(each, alphas) for each in outcome.solutions])


def _stationary(solutions: Solutions, alphas: Floats) -> Solutions:
    """Those at `alphas`, which come last, with no claim to a gap."""
    first = len(solutions.summaries) - len(alphas)
    values, indices, start, intercepts, summaries = solutions
    own, start = slice(start[first], None), start[first:] - start[first]
    kept = Solutions(values[own], indices[own], start, intercepts[first:], summaries[first:])
    kept.summary("gap")[alphas > 0] = np.nan
    kept.summary("converged")[:] = kept.summary("reason") == CONVERGED
    return kept
