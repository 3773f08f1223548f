"""Keeps each fold's decomposition, and falls back on a more careful one where rounding asks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from math import isqrt
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from riata._design.design import GRAM_BUDGET
from riata._design.statistics import Gram
from riata._engine import Measurements
from riata._engine.tasks import WAVE, Task
from riata._inputs.options import Options
from riata._kernels.runner import Runner
from riata._kernels.types import Floats
from riata._solvers import costs
from riata._solvers.ridge.decomposition import Decomposition
from riata._solvers.ridge.estimates import largest_eigenvalue
from riata._solvers.ridge.gram import GramDecomposition
from riata._solvers.ridge.kernel import KernelDecomposition, kernel_matrix
from riata._solvers.ridge.krylov import Krylov, OverBudget
from riata._solvers.ridge.mixed import MixedDecomposition, suits_float32
from riata._solvers.ridge.singular import SingularDecomposition, WideDecomposition
from riata._solvers.ridge.standard import Scales, StandardForm, StandardTargets
from riata._solvers.ridge.symmetric import IllConditioned

T = TypeVar("T")
RidgeMethod: TypeAlias = Decomposition | Krylov
Work: TypeAlias = Callable[[RidgeMethod, StandardTargets], T]

LARGEST_DENSE_SIDE, LARGEST_SPARSE_SIDE = 8192, 4096  # of a matrix to decompose
LARGEST_COPY = 2**22  # entries of a wide X, whose triangle is as large as itself
LARGEST_SPARSE_QR = 1e11  # multiplications, since it gains nothing from the zeros
TARGETS_PER_STEP = 4  # that cost as much together as one does alone, in conjugate gradients
NEARLY_NULL, NEARLY_FREE = 1e2, 1e-2  # alpha over the largest and the smallest eigenvalue


class FoldTasks(NamedTuple):
    """The tasks of one fold, which are solved together."""

    fold: int
    tasks: dict[int, Task]  # by their places among all
    scores: list[Floats]  # X' S y for each, if Gram matrices are in use


class Methods:
    def __init__(self, options: Options, measurements: Measurements) -> None:
        self.measurements, weightings = measurements, measurements.weightings
        self.options, self.weightings, self.design = options, weightings, options.data.design
        self.side = min(options.n_rows, options.n_features)
        self.is_tall = options.n_features <= options.n_rows
        largest = LARGEST_DENSE_SIDE if self.design.has_dense_rows else LARGEST_SPARSE_SIDE
        largest = min(largest, isqrt(GRAM_BUDGET // len(weightings)))
        self.fits = self.design.has_rows and self.side <= largest and options.solver != "cg"
        self.must_decompose = options.solver in ("cholesky", "svd")
        if self.must_decompose and not self.fits:
            raise ValueError(
                f"solver={options.solver!r} needs a stored X with at most {largest:,} rows or "
                "columns: use solver='cg'"
            )
        self.direct, self.is_new = False, True
        self.forms: dict[int, StandardForm] = {}
        self.grams: dict[int, Gram] = {}
        self.iterative: dict[int, Krylov] = {}
        self.squared: dict[int, Decomposition] = {}
        self.singular: dict[int, Decomposition] = {}
        self.kernel: Floats | None = None
        self.budget = np.inf

    def prepare(
        self, tasks: Sequence[Task], n_alphas: int | None, runner: Runner, n_targets: int = 0
    ) -> list[FoldTasks]:
        """Make the passes over X that the folds share. No `n_alphas` asks for a decomposition.

        `n_targets` is the number in all, if the tasks hold only the first of them.
        """
        n_targets = n_targets or sum(len(task.target) for task in tasks) // len(self.weightings)
        self._plan(n_alphas, n_targets, runner)
        batches = {task.fold: FoldTasks(task.fold, {}, []) for task in tasks}
        for place, task in enumerate(tasks):
            batches[task.fold].tasks[place] = task
        if self.direct and self.is_tall and n_targets > WAVE and len(self.weightings) == 1:
            self.grams[0] = self.measurements.statistics.whole(runner)  # and one scan for them all
        elif self.direct and self.is_tall:
            pairs = self.measurements.statistics.of(tasks, runner)
            for task, (gram, target) in zip(tasks, pairs, strict=True):
                self.grams[task.fold] = gram
                batches[task.fold].scores.append(target.scores.T)
        return list(batches.values())

    def run_direct(self, tasks: Sequence[Task], work: Work[T], runner: Runner) -> T:
        """As `run`, for the tasks of one fold, and by a decomposition if there is room for one."""
        (batch,) = self.prepare(tasks, None, runner)
        return self.run(batch, work, runner)

    def run_once(self, y: Floats, work: Work[T], runner: Runner) -> T | None:
        """`work` for one target at one positive alpha, by `MixedDecomposition` if that serves.

        Only the first call tries, since a second shows that an exact matrix will be used again.
        """
        is_first, self.is_new = self.is_new and not self.measurements.has_gram, False
        if is_first and self.fits and suits_float32(self.options):
            with suppress(IllConditioned):
                method = MixedDecomposition(self.options, y, runner)
                return work(method, method.targets)
        return None

    def run(self, batch: FoldTasks, work: Work[T], runner: Runner) -> T:
        """Do `work` by the cheapest method that is accurate enough."""
        fold, form, tasks = batch.fold, self._form(batch.fold, runner), batch.tasks.values()
        parts = [task.target for task in tasks]
        y = parts[0] if len(parts) == 1 else np.concatenate(parts)
        scores = np.concatenate(batch.scores) if batch.scores else None
        is_warm = any(task.coef_init is not None for task in tasks)
        targets = StandardTargets(form, y, scores, is_warm)
        if min(form.shape) == 0:  # there is nothing to decompose, and no step will be needed
            return work(Krylov(form), targets)
        if not self.direct:
            if fold not in self.iterative:
                self.iterative[fold] = Krylov(form, self.budget)
            with suppress(OverBudget):
                return work(self.iterative[fold], targets)
        if self.options.solver != "svd":
            with suppress(IllConditioned):
                return work(self._squared(fold, runner), targets)
        with suppress(IllConditioned):
            return work(self._singular(fold, targets, runner), targets)
        return work(Krylov(form), targets)

    def span(self, tasks: Sequence[Task], n_alphas: int, runner: Runner) -> tuple[float, float]:
        """The alphas at which the fit is nearly null, and nearly unpenalised."""
        self.prepare([task._replace(fold=0) for task in tasks], n_alphas, runner)
        form = self._form(0, runner)
        values = self._squared(0, runner).eigenvalues(np.inf) if self.direct else np.empty(0)
        if len(values) == 0:
            return self.estimated_span(runner)
        # A column too short to show in these eigenvalues still counts.
        shortest = form.norms[form.live].min() ** 2 if self.is_tall else np.inf
        return NEARLY_NULL * values[0], NEARLY_FREE * min(values[-1], shortest)

    def estimated_span(self, runner: Runner) -> tuple[float, float]:
        """`span` from a few products. Column lengths stand in for the smallest eigenvalue."""
        form = self._form(0, runner)
        largest = largest_eigenvalue(form, runner)
        if largest == 0:  # every alpha gives the same fit
            return NEARLY_NULL, NEARLY_FREE
        n, p = form.shape
        typical = float(np.median(form.norms[form.live])) ** 2 * max(1, p / max(n, 1))
        return NEARLY_NULL * largest, NEARLY_FREE * min(typical, largest)

    def _plan(self, n_alphas: int | None, n_targets: int, runner: Runner) -> None:
        """Decide whether to decompose X."""
        if self.direct or not self.fits:
            return
        if n_alphas is not None and not (self.design.has_dense_rows or self.must_decompose):
            self.budget = costs.steps_per_decomposition(self.design, n_alphas)
            steps = min(costs.STEPS_PER_FIT * n_alphas, costs.STEPS_PER_PATH)
            if self.budget > steps * max(1, n_targets / TARGETS_PER_STEP):
                return
        if not self.is_tall and not self.options.standardize:
            self.kernel = kernel_matrix(self._form(0, runner), runner)
        self.direct = True

    def _form(self, fold: int, runner: Runner) -> StandardForm:
        if fold not in self.forms:
            options, weights = self.options, self.weightings[fold]
            if fold in self.grams and self.design.has_dense_rows:
                gram = self.grams[fold]
                scales = Scales(gram.means, np.sqrt(gram.matrix.diagonal()), gram.deviations)
            else:
                scales = Scales.measure(options, weights, runner)
            self.forms[fold] = StandardForm(options, weights, scales, runner)
        return self.forms[fold]

    def _squared(self, fold: int, runner: Runner) -> Decomposition:
        if fold not in self.squared:
            form = self._form(fold, runner)
            if self.is_tall:
                gram = self.grams.get(fold) or form.statistics().whole(runner)
                self.squared[fold] = GramDecomposition(form, gram)
            # A fold can use the whole's kernel unless a column counts in it alone.
            elif self.kernel is not None and self.forms[0].scale[form.live].all():
                self.squared[fold] = KernelDecomposition(form, self.kernel)
            else:
                self.squared[fold] = KernelDecomposition(form, kernel_matrix(form, runner))
        return self.squared[fold]

    def _singular(self, fold: int, targets: StandardTargets, runner: Runner) -> Decomposition:
        form, cells = self.forms[fold], self.options.n_rows * self.options.n_features
        if not self.design.has_dense_rows and cells * self.side > LARGEST_SPARSE_QR:
            raise IllConditioned
        if fold not in self.singular:
            by_rows = self.is_tall or cells <= LARGEST_COPY
            self.singular[fold] = (
                SingularDecomposition(form, targets) if by_rows else WideDecomposition(form, runner)
            )
        return self.singular[fold]
