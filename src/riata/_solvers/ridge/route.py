"""The route for ridge and least squares: a decomposition if one is affordable, else products."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from riata._design.design import slices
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
from riata._solvers.ridge.estimates import estimate_df
from riata._solvers.ridge.krylov import Krylov
from riata._solvers.ridge.leave_one_out import residuals
from riata._solvers.ridge.methods import FoldTasks, Methods, RidgeMethod
from riata._solvers.ridge.numerics import (
    EPSILON,
    PESSIMISM,
    allowed_excess,
    objective_rounding,
    squares,
)
from riata._solvers.ridge.standard import StandardForm, StandardTargets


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
                coefs, table = _solve(method, targets, alphas, df, runner)
                by_task = table.reshape(len(table), len(alphas), len(batch.tasks), -1)
                return _solutions(method.form, coefs, targets, _summaries(by_task, method))

            solved.update(zip(batch.tasks, self.methods.run(batch, work, runner), strict=True))

        for wave in slices(len(batches), runner.n_threads):
            runner.map(solve_fold, batches[wave])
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
        work = partial(residuals, alphas=alphas[order], runner=runner)
        out = self.methods.run_direct(tasks, work, runner)
        for row in np.flatnonzero(np.isnan(out[0, 0])):
            weights = options.weights * (np.arange(options.n_rows) != row)
            rest, design = [weights / weights.sum()], options.data.design
            scaling = options.fit_intercept, options.standardize
            methods = Methods(options, Measurements(design, rest, *scaling))
            work = partial(work, alphas=alphas[order] / weights.sum())
            out[..., row] = methods.run_direct(tasks, work, runner)[..., row]
        return out if (np.diff(order) > 0).all() else out[np.argsort(order)]


def _df(method: RidgeMethod, alphas: Floats, runner: Runner) -> Floats:
    df = estimate_df(method, alphas, runner) if isinstance(method, Krylov) else method.df(alphas)
    return df + len(method.form.free_basis)


def _solve(
    method: RidgeMethod, targets: StandardTargets, alphas: Floats, df: Floats | int, runner: Runner
) -> tuple[Floats, Floats]:
    """The coefficients, and the quantities that `_summaries` reads, each as alphas x targets."""
    u, loss, gap, rounding, n_iter, settled = method.solve(targets, alphas, runner)
    form, penalty = method.form, squares(np.sqrt(alphas / 2)[:, None, None] * u)
    coefs = form.coefficients(u, targets.centred)
    # The standard form takes the intercept and the free coefficients as exact. They are not.
    excess = (EPSILON * (np.abs(coefs) @ np.abs(form.means))) ** 2 / 2
    gap, rounding = np.minimum(gap, loss + penalty) + excess, rounding + excess
    if len(form.free):
        rounding += objective_rounding(np.abs(coefs[..., form.free]) @ form.free_norms, loss)
    table = np.empty((8, *penalty.shape))
    table[:4], table[4], table[5].T[...] = (loss, penalty, gap, rounding), targets.null, df
    table[6], table[7] = n_iter, np.logical_not(settled)
    return coefs, table


def _summaries(table: Floats, method: RidgeMethod) -> Floats:
    """tasks x alphas x SUMMARY, from quantities x alphas x tasks x outputs. The outputs add up."""
    options, tol = method.form.options, method.form.options.tol
    loss, penalty, gap, rounding, null, total_df = table[:6].sum(axis=-1)
    n_iter, unsettled = table[6:].max(axis=-1)
    objective = loss + penalty
    likely = rounding / (PESSIMISM * options.n_rows**0.5)  # the rows' errors mostly cancel
    is_close = gap + likely <= allowed_excess(tol, null, rounding)
    gap = gap + rounding
    converged = gap <= gap_target(tol, null, 0, rounding)
    obstacle = np.where(n_iter < options.max_iter, ROUNDING, MAX_ITER)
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
