"""Decides which features are in the working set. `Search` calls it in the order of its methods."""

from riata._design.design cimport SCAN
from riata._engine.path.team cimport member
from riata._kernels.memory cimport reserve
from riata._penalties.penalty cimport feature_of, lower_of, may_force, unit_of, unit_size, upper_of


cdef class Selector(Workspace):
    """This one serves a working set that holds all features, and so has nothing to decide."""

    def __init__(self, Team team):
        self.team, self.working_set = team, team.working_set

    cdef int start(self, Batch scans) except -1 nogil:
        """The null models have been fitted. Scans that are queued are done before the next call."""
        if self.working_set.design is not None:
            reserve(self, &self.scores, self.working_set.size * self.working_set.penalty.outputs)
            for i in range(self.team.size):
                problem = member(self.team, i)
                if measure_columns(<Problem>problem, self.scores):
                    (<Problem>problem).null_scores = self.scores
        return 0

    cdef int admit_initial(self) except -1 nogil:
        """Admit the features that are forced, or not zero at the start."""
        return 0

    cdef int plan(self, Block* block) except -1 nogil:
        """Admit what the block is expected to need. It may be shortened, or made a scouting run."""
        return 0

    cdef int screen(self, Block block, bint is_last) except -1 nogil:
        """The block has been solved. Rule out what can be ruled out with no scan of X."""
        return 0

    cdef int queue_scan(self, Block block, Batch scans) except -1 nogil:
        return 0

    cdef int find_violators(self, Block block) except -1 nogil:
        """Check the KKT conditions outside the working set, and set each attempt's `outside`."""
        return 0

    cdef int admit_violators(self) except -1 nogil:
        return 0

    cdef double largest_outside(self, Attempt* attempt) except -1 nogil:
        """A bound on the entry alphas outside, or 0 if it is under the attempt's own alpha."""
        raise NotImplementedError

    cdef const double* all_scores(self, Attempt* attempt, Batch scans) except NULL nogil:
        """The first problem's, at the attempt just solved, or for NULL at the null model."""
        problem = member(self.team, 0)
        if attempt != NULL:
            return (<Problem>problem).dual_scores
        if self.working_set.design is None:
            return (<Problem>problem).model.slope
        queue_scores(<Problem>problem, (<Problem>problem).null_residual, self.scores, scans)
        self.working_set.design.apply(SCAN, scans)
        return self.scores


cdef bint measure_columns(Problem problem, double* scores) except -1 nogil:
    """Find X's moments unless they are known. Says whether that gave the null model's `scores`."""
    cdef bint is_new = not problem.moments.measured
    if is_new:
        problem.moments.measure(problem.null_residual, scores, problem.working_set.batch)
    if problem.penalty.standardize:
        problem.penalty.scale = problem.moments.deviation
    return is_new and problem.outputs == 1


cdef int queue_scores(
    Problem problem, const double* residual, double* scores, Batch scans,
) except -1 nogil:
    n, q = problem.moments.design.n_rows, problem.outputs
    for k in range(q):
        scans.add(residual + k * n, 1, scores + k, q)
    return 0


cdef int list_initial(Problem problem, Candidates units) except -1 nogil:
    """The units that are forced, or not zero at the start."""
    q, initial = problem.outputs, problem.initial
    if may_force(problem.penalty):
        for unit in range(problem.penalty.n_units):
            if problem.penalty.is_forced(unit) and not is_empty(problem, unit):
                units.add(unit, 1)
    if initial:
        for c in range(problem.penalty.n_features * q):
            if initial[c] != 0:
                units.add(unit_of(problem.penalty, c // q), 1)
    return 0


cdef bint is_empty(Problem problem, Py_ssize_t unit) noexcept nogil:
    """Whether a unit's columns are constant, so that it stays at zero if its bounds allow that."""
    cdef bint excludes_zero
    for i in range(unit_size(problem.penalty, unit)):
        j = feature_of(problem.penalty, unit, i)
        excludes_zero = lower_of(problem.penalty, j) > 0 or upper_of(problem.penalty, j) < 0
        if excludes_zero or problem.moments is None or problem.moments.reach[j] > 0:
            return False
    return True
