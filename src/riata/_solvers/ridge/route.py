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
    WAVE,
    Fits,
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
from riata._kernels.values import extremes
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

NEGLIGIBLE = 1e-3  # of the rounding error that a gap already includes
WIDE = 8  # features for each row
BLOCK = 512  # targets that are solved at once: enough for BLAS, and few for the cache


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

    def suits_batches(self, n_targets: int) -> bool:
        """Whether `solve_batch` is the way to fit so many targets at one alpha."""
        return n_targets > WAVE or (self.methods.fits and self.methods.design.has_dense_rows)

    @np.errstate(over="ignore", invalid="ignore")  # `check_summaries` refuses what overflows
    def solve_batch(self, y: Floats, alpha: float, session: Session) -> Fits:
        """For targets x rows in any layout. It builds no object for each target, nor copies all."""
        options, methods, runner, fits = self.options, self.methods, session.runner, None
        # The coefficients of a very wide X outweigh all else, so they are made in one piece.
        blocks = slices(len(y), len(y) if options.n_features >= WIDE * options.n_rows else BLOCK)
        work = partial(_in_blocks, y=y, blocks=blocks, alpha=alpha, session=session)
        if len(y) == 1 and alpha > 0:
            fits = methods.run_once(y, work, runner)
        if fits is None:
            (batch,) = methods.prepare([Task(options.family, y[blocks[0]], 0.0)], 1, runner, len(y))
            fits = methods.run(batch, work, runner)
        session.report(1.0)
        return fits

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


def _in_blocks(
    method: RidgeMethod,
    first: StandardTargets,
    y: Floats,
    blocks: list[slice],
    alpha: float,
    session: Session,
) -> Fits:
    """The first block goes alone, and makes the factor that the others share."""
    runner, others = session.runner, blocks[1:]
    if not others:
        return _fits(method, first, alpha, runner)
    shapes = (len(method.form.scale),), (), (len(SUMMARY),)
    fits = Fits._make(np.empty((len(y), *shape)) for shape in shapes)

    @np.errstate(over="ignore", invalid="ignore")  # each thread has its own state
    def solve(some: slice) -> None:
        targets = StandardTargets(method.form, y[some]) if some.start else first
        for whole, part in zip(fits, _fits(method, targets, alpha, runner), strict=True):
            whole[some] = part

    solve(blocks[0])
    # Conjugate gradients keep state, so their threads share each product instead.
    for wave in slices(len(others), 1 if isinstance(method, Krylov) else runner.n_threads):
        runner.map(solve, others[wave])
        session.report((1 + wave.stop) / len(blocks))
    return fits


def _fits(method: RidgeMethod, targets: StandardTargets, alpha: float, runner: Runner) -> Fits:
    (coefs,), table = _solve(method, targets, np.array([alpha]), 0, runner)
    summaries = _summaries(table[..., None], method)[:, 0]
    return Fits(coefs, targets.means - coefs @ method.form.means, summaries)


def _df(method: RidgeMethod, alphas: Floats, runner: Runner) -> Floats:
    df = estimate_df(method, alphas, runner) if isinstance(method, Krylov) else method.df(alphas)
    return df + len(method.form.free_basis)


def _solve(
    method: RidgeMethod, targets: StandardTargets, alphas: Floats, df: Floats | int, runner: Runner
) -> tuple[Floats, Floats]:
    """The coefficients, and the quantities that `_summaries` reads, each as alphas x targets."""
    u, loss, gap, rounding, n_iter, settled = method.solve(targets, alphas, runner)
    form, (penalty, lengths) = method.form, _penalties(u, alphas)
    coefs = form.coefficients(u, targets)
    # The standard form takes the intercept and the free coefficients as exact. They are not.
    # The Cauchy-Schwarz bound on their error takes no pass over the coefficients.
    excess = EPSILON**2 / 2 * lengths * squares(form.means * form.scale)
    if len(form.free) or not (excess <= NEGLIGIBLE * rounding).all():
        excess = (EPSILON * (np.abs(coefs) @ np.abs(form.means))) ** 2 / 2
    gap, rounding = np.minimum(gap, loss + penalty) + excess, rounding + excess
    if len(form.free):
        rounding += objective_rounding(np.abs(coefs[..., form.free]) @ form.free_norms, loss)
    table = np.empty((8, *penalty.shape))
    table[:4], table[4], table[5].T[...] = (loss, penalty, gap, rounding), targets.null, df
    table[6], table[7] = n_iter, np.logical_not(settled)
    return coefs, table


def _penalties(u: Floats, alphas: Floats) -> tuple[Floats, Floats]:
    """alpha |u|^2 / 2, and |u|^2, or infinity where float64 may not hold that."""
    lengths = np.vecdot(u, u)
    least, greatest = extremes(lengths)
    if least > 1e-250 and greatest < np.inf:
        return alphas[:, None] / 2 * lengths, lengths
    return squares(np.sqrt(alphas / 2)[:, None, None] * u), lengths + np.inf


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
