"""Builds the engine's objects for a plan. It is the only file that names the methods' classes."""

from libc.math cimport INFINITY

from riata._engine.methods.method cimport Method
from riata._engine.path.driver cimport Driver
from riata._engine.path.gram_selector cimport GramSelector
from riata._engine.path.planner cimport Planner
from riata._engine.path.search cimport Search
from riata._engine.path.selector cimport Selector
from riata._engine.path.team cimport Team
from riata._engine.problem.glm cimport Glm
from riata._engine.problem.least_squares cimport LeastSquares, NormalEquations
from riata._engine.predictor cimport Predictor
from riata._engine.problem.problem cimport Problem, Settings
from riata._engine.problem.smooth cimport Smooth
from riata._engine.quadratic.gram cimport GramHessian, SparseGramHessian
from riata._engine.quadratic.hessian cimport ColumnHessian, Hessian
from riata._engine.quadratic.in_place cimport ProductHessian
from riata._engine.quadratic.quadratic cimport Quadratic
from riata._engine.quadratic.working_set cimport WorkingSet
from riata._kernels.runner cimport Runner
from riata._kernels.simd cimport SWEEP_LANES
from riata._penalties.penalty cimport Penalty

from riata._engine.batch_solver import BatchSolver, DenseBatchSolver, GramBatchSolver
from riata._engine.methods.block_descent import BlockDescent
from riata._engine.methods.concave_descent import ConcaveDescent
from riata._engine.methods.descent import Descent
from riata._engine.methods.dual_ascent import DualAscent
from riata._engine.methods.fista import Fista, Ista
from riata._engine.methods.lbfgs import Lbfgs
from riata._engine.problem.coupled import CoupledGlm
from riata._engine.problem.multipliers import Multipliers
from riata._engine.tasks import METHODS

GRADIENT_METHODS = {"fista": Fista, "ista": Ista}
ROW_METHODS = {"lbfgs": Lbfgs, "kernel": Lbfgs, "dual": DualAscent}  # see `_solvers.kernel`


cdef class Assembler:
    """Its arguments are those of an `Engine`, and the plan and runner of one call."""

    cdef object measurements, spec, plan
    cdef Settings settings
    cdef Runner runner

    def __init__(self, measurements, spec, double tol, Py_ssize_t max_iter, plan, Runner runner):
        self.measurements, self.spec, self.plan, self.runner = measurements, spec, plan, runner
        name = "gram" if plan.on_gram and plan.method == "cd" else plan.method
        name = name if plan.easy_alpha == INFINITY else "lbfgs"
        self.settings = Settings(tol, max_iter, spec.n_features, METHODS.index(name), 0, 0, 0)

    def driver(self, tasks, request, progress=None):
        """For these tasks side by side."""
        cdef Team team
        if self.plan.on_gram:
            teams = self.gram_teams(tasks, request)
        else:
            teams = self.row_teams(tasks, request)
        selectors = [(Selector if team.working_set.holds_all else Planner)(team) for team in teams]
        return Driver([Search(each, request.callback) for each in selectors], self.runner, progress)

    def row_batch_solver(self, task):
        """For targets like the task's, on X itself."""
        (team,) = self.row_teams([task], None)
        return BatchSolver(Search(Planner(team)), self.measurements.design.n_rows)

    def gram_batch_solver(self, double l1_ratio, gram, source=None):
        """For targets by row, whose sums `source` finds. With none, the Gram matrix is the data."""
        cdef Penalty penalty = self.spec.make(l1_ratio, 1, gram.deviations)
        method = self.method(penalty, WorkingSet(penalty, None, self.runner), GramHessian(1))
        cdef NormalEquations problem = NormalEquations(gram.means)
        problem.set_up(method, None, self.settings, None)
        problem.is_given = source is None
        search = Search(GramSelector(Team([problem]), gram.matrix))
        if source is None:
            return GramBatchSolver(search, penalty.n_features)
        return DenseBatchSolver(search, source, self.measurements.centred)

    cdef list gram_teams(self, tasks, request):
        cdef Problem problem
        teams = []
        for task, (gram, target) in zip(tasks, self.measurements.statistics.of(tasks, self.runner)):
            outputs = len(task.target)
            penalty = self.spec.make(task.l1_ratio, outputs, gram.deviations)
            if gram.uncentred is None:
                hessian = GramHessian(outputs, gram.matrix)
            else:
                hessian = SparseGramHessian(outputs, gram.matrix, gram.uncentred)
            held = WorkingSet(penalty, None, self.runner, None, True)
            method = self.method(penalty, held, hessian)
            problem = NormalEquations(gram.means, *target)
            problem.set_up(method, None, self.settings_of(task, request), task.coef_init)
            teams.append(Team([problem]))
        return teams

    cdef list row_teams(self, tasks, request):
        """Problems share a working set only where gathers are dear, or sweeps can be shared.

        Dense ones would otherwise only share each other's useless features.
        """
        measurements, count = self.measurements, len(tasks)
        shares = measurements.design.dear_gathers and not (measurements.apart or self.plan.in_place)
        if tasks[0].family.is_multiclass and measurements.design.in_memory:
            shares = False  # its steps cost far more than its gathers
        n_teams = (count + SWEEP_LANES - 1) // SWEEP_LANES if shares else count
        pairs = list(zip(tasks, measurements.moments_for(tasks)))
        return [
            self.row_team(pairs[count * k // n_teams:count * (k + 1) // n_teams], request)
            for k in range(n_teams)
        ]

    cdef Team row_team(self, list pairs, request):
        cdef WorkingSet held = None
        cdef Problem problem
        plan, problems = self.plan, []
        for task, moments in pairs:
            outputs, weights = len(task.target), self.measurements.weightings[task.fold]
            penalty = self.spec.make(task.l1_ratio, outputs)
            if held is None:
                held = WorkingSet(penalty, moments, self.runner, plan.limit, plan.in_place)
            problem, method = self.row_problem(task, penalty, held, weights, request)
            problem.set_up(method, moments, self.settings_of(task, request), task.coef_init)
            problems.append(problem)
        return Team(problems)

    cdef tuple row_problem(self, task, Penalty penalty, WorkingSet held, weights, request):
        plan, start = self.plan, task.coef_init
        hessian = (ProductHessian if plan.in_place else ColumnHessian)(held, penalty.outputs)
        has_row_method = plan.method in ROW_METHODS
        if task.family.is_quadratic and not (plan.keeps_residuals or has_row_method):
            return LeastSquares(task.target, weights), self.method(penalty, held, hessian)
        predictor = Predictor(task.family, held, task.target, weights, task.offset)
        if not has_row_method:
            kind = CoupledGlm if task.family.compares_rows else Glm
            kind = kind if task.family.is_smooth else Multipliers
            return kind(predictor), self.method(penalty, held, hessian)
        n_starts = 0 if start is None else start.size // (penalty.n_features * penalty.outputs)
        model, is_watched = Quadratic(held, hessian), request.callback is not None
        arguments = model, penalty, predictor, plan.patience, is_watched
        method = ROW_METHODS[plan.method](*arguments)
        cdef Smooth problem = Smooth(predictor, penalty, n_starts)
        if plan.easy_alpha == INFINITY:
            return problem, method
        problem.successor, problem.easy_alpha = method, plan.easy_alpha
        problem.successor_name = METHODS.index(plan.method)
        return problem, Lbfgs(*arguments)

    cdef Method method(self, Penalty penalty, WorkingSet held, Hessian hessian):
        model = Quadratic(held, hessian)
        if not penalty.is_convex:
            return ConcaveDescent(model, penalty, self.spec.concave[2])
        descent = Descent if penalty.is_separable else BlockDescent
        return GRADIENT_METHODS.get(self.plan.method, descent)(model, penalty)

    cdef Settings settings_of(self, task, request):
        """Only the fit on all rows counts its features and degrees of freedom."""
        settings = self.settings
        if request is not None:
            settings.is_path, settings.is_fold = request.is_path, task.fold != 0
            settings.wants_df = request.wants_df and not task.fold
            if request.max_features is not None and not task.fold:
                settings.max_features = min(request.max_features, settings.max_features)
        return settings
