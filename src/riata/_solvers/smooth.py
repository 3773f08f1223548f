"""Runs the L2 methods that read X in place: L-BFGS, dual ascent and the kernel form."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from riata._design.dense import DenseDesign
from riata._design.moments import ColumnError
from riata._engine import Engine, Measurements
from riata._engine.tasks import Outcome, Plan, Request, Task, by_kind
from riata._inputs.options import Options
from riata._inputs.session import Session
from riata._kernels.types import Integers
from riata._solvers.kernel import KernelForm

LARGEST_KERNEL = 8192  # rows


class SmoothRoute:
    def __init__(self, options: Options, engine: Engine) -> None:
        self.options, self.engine, self.design = options, engine, options.data.design
        self.has_free = options.factor is not None and not options.factor.all()
        is_small = self.design.has_rows and options.n_rows <= LARGEST_KERNEL
        self.allows_kernel = is_small and not self.has_free
        is_stored = self.design.has_rows and self.design.in_memory
        self.allows_dual = is_stored and not (self.has_free or options.family.compares_rows)
        self.kernels: dict[int, KernelForm] = {}  # only the latest is kept, since each is large

    def check(self, solver: str) -> None:
        if solver == "dual" and self.options.family.compares_rows:
            raise ValueError(f"solver='dual' does not support loss={self.options.loss!r}")
        if solver == "dual" and not self.allows_dual:
            raise ValueError("solver='dual' needs X in memory, and no penalty_factor of 0")
        if solver != "dual" and not self.options.family.is_smooth:
            raise ValueError(f"solver={solver!r} needs a smooth loss, not {self.options.loss!r}")
        if solver == "kernel" and not self.allows_kernel:
            raise ValueError(
                f"solver='kernel' needs a stored X of at most {LARGEST_KERNEL:,} rows, "
                "and no penalty_factor of 0"
            )

    def solve(
        self, plan: Plan, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        if self._narrow is not None:
            return _without_empty(*self._narrow, plan, tasks, request, session)
        is_free_to_copy = self.options.solver == "auto" and self.design.has_dense_rows
        if plan.method == "dual" and is_free_to_copy and self.options.fit_intercept:
            return self._on_centred_copy(plan, tasks, request, session)
        if plan.method != "kernel":
            return self.engine.solve(plan, tasks, request, session)
        if request.callback is not None:
            raise ValueError("solver='kernel' takes no callback: use 'lbfgs'")
        # Standardising gives each fold a kernel of its own.
        folds = [task.fold if self.options.standardize else 0 for task in tasks]
        return by_kind(tasks, folds, lambda own: self._by_kernel(plan, own, request, session))

    @cached_property
    def _narrow(self) -> tuple[Integers, SmoothRoute] | None:
        """Hashed text has mostly empty columns, and each would cost a place in many vectors."""
        features = self.design.used_columns()
        if features is None:
            return None
        options, known = self.options.with_features(features), self.engine.measurements
        design = options.data.design
        narrow = Measurements(design, known.weightings, known.centred, known.standardize)
        penalty = options.penalty()._replace(power=self.engine.penalty.power)
        engine = self.engine._replace(measurements=narrow, penalty=penalty)
        return features, SmoothRoute(options, engine)

    def _on_centred_copy(
        self, plan: Plan, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        """Dual ascent crawls where the rows share a large mean, as dense rows mostly do."""
        known = self.engine.measurements
        means, _ = known.moments().arrays(session.runner)
        design = DenseDesign(np.subtract(self.design.to_matrix(), means, order="C"))
        centred = Measurements(design, known.weightings, True, known.standardize)
        outcome = self.engine._replace(measurements=centred).solve(plan, tasks, request, session)
        q = len(tasks[0].target)
        for each in outcome.solutions:
            fits = np.repeat(np.arange(len(each.summaries)), np.diff(each.start))
            terms = each.values * means[each.indices // q]
            places = fits * q + each.indices % q
            each.intercepts[:] -= np.bincount(places, terms, each.intercepts.size)
            # Rounding the new intercepts may add to the objective.
            sizes = np.bincount(fits, np.abs(terms), len(each.summaries))
            each.summary("gap")[:] += 16 * np.finfo(float).eps * sizes
        return outcome

    def _by_kernel(
        self, plan: Plan, tasks: Sequence[Task], request: Request, session: Session
    ) -> Outcome:
        fold = tasks[0].fold * self.options.standardize
        form = self.kernels.get(fold)
        if form is None:
            form = KernelForm(self.options, self.engine.measurements.weightings[fold], session)
            self.kernels = {fold: form}
        return form.solve(self.engine, plan, tasks, request, session)


def _without_empty(
    features: Integers,
    narrow: SmoothRoute,
    plan: Plan,
    tasks: Sequence[Task],
    request: Request,
    session: Session,
) -> Outcome:
    starts = [None if task.coef_init is None else task.coef_init[features] for task in tasks]
    tasks = [task._replace(coef_init=each) for task, each in zip(tasks, starts, strict=True)]
    try:
        outcome, q = narrow.solve(plan, tasks, request, session), len(tasks[0].target)
    except ColumnError as error:
        raise ColumnError(int(features[error.args[0]])) from None
    for each in outcome.solutions:
        each.indices[:] = features[each.indices // q] * q + each.indices % q
    return outcome
