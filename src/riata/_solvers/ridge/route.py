"""The route for ridge and least squares: a decomposition if one is affordable, else products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from riata._engine import Measurements
from riata._engine.tasks import (
    CONVERGED,
    MAX_ITER,
    METHODS,
    ROUNDING,
    SUMMARY,
    Grid,
    Outcome,
    Request,
    Solutions,
    Task,
)
from riata._engine.tolerance import gap_target
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers
from riata._solvers.ridge.decomposition import PESSIMISM
from riata._solvers.ridge.estimates import estimate_df
from riata._solvers.ridge.krylov import Krylov
from riata._solvers.ridge.leave_one_out import residuals
from riata._solvers.ridge.methods import FoldTasks, Methods, RidgeMethod
from riata._solvers.ridge.standard import (
    EPSILON,
    Answer,
    StandardForm,
    StandardTargets,
    allowed_excess,
    objective_rounding,
    squares,
)


class RidgeRoute:
    """Takes every task's l1_ratio as 0, which is also right for any other at alpha = 0."""

    def __init__(self, options: Options, measurements: Measurements) -> None:
        self.options = options
        self.methods = Methods(options, measurements)

    def solve(self, tasks: Sequence[Task], request: Request, session: Session) -> Outcome:
        alphas, runner = request.alphas, session.runner
        assert not isinstance(alphas, Grid)
        batches = self.methods.prepare(tasks, len(alphas), runner)
        solved: dict[int, Solutions] = {}

        @np.errstate(over="ignore", invalid="ignore")  # `check_outcome` refuses what overflows
        def solve_fold(batch: FoldTasks) -> None:
            def work(method: RidgeMethod, targets: StandardTargets) -> list[Solutions]:
                wants_df = request.wants_df and batch.fold == 0
                df = _df(method, alphas, runner) if wants_df else 0
                answer = method.solve(targets, alphas, runner)
                penalty = squares(np.sqrt(alphas / 2)[:, None, None] * answer.u)
                coefs = method.form.coefficients(answer.u, targets.centred)
                answer = answer._replace(gap=np.minimum(answer.gap, answer.loss + penalty))
                answer = _with_unpenalised_rounding(answer, method.form, coefs)
                summaries = _summaries(answer, penalty, targets, df, len(batch.tasks), method)
                return _solutions(method.form, coefs, targets, summaries)

            solved.update(zip(batch.tasks, self.methods.run(batch, work, runner), strict=True))

        for first in range(0, len(batches), runner.n_threads):
            runner.map(solve_fold, batches[first : first + runner.n_threads])
            session.report(len(solved) / len(tasks))
        count = len(alphas)
        for place, task in enumerate(tasks):
            if task.fold == 0 and request.max_features is not None:
                supports = np.diff(solved[place].start) // len(task.target)
                count = int(np.append(supports[:count] > request.max_features, True).argmax())
        return Outcome(alphas[:count], [solved[k].head(count) for k in range(len(tasks))])

    def leave_one_out(self, tasks: Sequence[Task], alphas: Floats, session: Session) -> Floats:
        """y less its prediction from the other rows, as alphas x targets x rows.

        The other rows keep their weights, so alpha times the total weight is held fixed.
        """
        options, runner, order = self.options, session.runner, np.argsort(-alphas)
        out = _by_formula(self.methods, tasks, alphas[order], runner)
        for row in np.flatnonzero(np.isnan(out[0, 0])):
            weights = options.weights * (np.arange(options.n_rows) != row)
            rest, design = [weights / weights.sum()], options.data.design
            scaling = options.fit_intercept, options.standardize
            methods = Methods(options, Measurements(design, rest, *scaling))
            refit = _by_formula(methods, tasks, alphas[order] / weights.sum(), runner)
            out[..., row] = refit[..., row]
        return out if (np.diff(order) > 0).all() else out[np.argsort(order)]


def _by_formula(methods: Methods, tasks: Sequence[Task], alphas: Floats, runner: Runner) -> Floats:
    (batch,) = methods.prepare(tasks, None, runner)
    return methods.run(batch, partial(residuals, alphas=alphas, runner=runner), runner)


def _df(method: RidgeMethod, alphas: Floats, runner: Runner) -> Floats:
    df = estimate_df(method, alphas, runner) if isinstance(method, Krylov) else method.df(alphas)
    return df + len(method.form.free_basis)


def _with_unpenalised_rounding(answer: Answer, form: StandardForm, coefs: Floats) -> Answer:
    """The standard form takes the intercept and the free coefficients as exact. They are not."""
    excess = rounding = (EPSILON * (np.abs(coefs) @ np.abs(form.means))) ** 2 / 2
    if len(form.free):
        magnitude = np.abs(coefs[..., form.free]) @ form.free_norms
        rounding = excess + objective_rounding(magnitude, answer.loss)
    return answer._replace(gap=answer.gap + excess, rounding=answer.rounding + rounding)


def _summaries(
    answer: Answer,
    penalty: Floats,
    targets: StandardTargets,
    df: Floats | int,
    n_tasks: int,
    method: RidgeMethod,
) -> Floats:
    """tasks x alphas x SUMMARY. The outputs of a task add up."""
    table, tol = np.empty((8, *penalty.shape)), method.form.options.tol
    table[:4] = answer.loss, penalty, answer.gap, answer.rounding
    table[4], table[5].T[...] = targets.null, df
    table[6], table[7] = answer.n_iter, np.logical_not(answer.settled)
    table = table.reshape(8, len(penalty), n_tasks, -1)
    loss, penalty, gap, rounding, null, total_df = table[:6].sum(axis=-1)
    n_iter, unsettled = table[6:].max(axis=-1)
    objective = loss + penalty
    likely = rounding / (PESSIMISM * targets.t.shape[1] ** 0.5)  # the rows' errors mostly cancel
    is_close = gap + likely <= allowed_excess(tol, null, rounding)
    gap = gap + rounding
    converged = gap <= gap_target(tol, null, 0, rounding)
    obstacle = np.where(n_iter < method.form.options.max_iter, ROUNDING, MAX_ITER)
    fields = {
        "objective": objective,
        "loss": loss,
        "gap": gap,
        "null_objective": null,
        "df": total_df,
        "n_iter": n_iter,
        "converged": converged,
        "reason": np.where(converged & is_close & (unsettled == 0), CONVERGED, obstacle),
        "method": 0 * n_iter + METHODS.index(method.name),
    }
    return np.array([fields[name] for name in SUMMARY]).T


def _solutions(
    form: StandardForm, coefs: Floats, targets: StandardTargets, summaries: Floats
) -> list[Solutions]:
    intercepts = (targets.means - coefs @ form.means).reshape(len(coefs), len(summaries), -1)
    coefs = coefs.reshape(*intercepts.shape, -1)
    return [
        Solutions(*_sparse_rows(coefs[:, k]), intercepts[:, k].ravel(), summary)
        for k, summary in enumerate(summaries)
    ]


def _sparse_rows(coefs: Floats) -> tuple[Floats, Integers, Integers]:
    """The three arrays of a CSR matrix with a row for each alpha, from alphas x outputs x p."""
    rows = coefs.swapaxes(1, 2).reshape(len(coefs), -1)
    flat, ends = rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1])
    (used,) = (flat != 0).nonzero()
    start = used.searchsorted(ends)
    return flat[used], used - ends[:-1].repeat(start[1:] - start[:-1]), start
