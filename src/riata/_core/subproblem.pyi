from riata._core.hessian import ColumnHessian, Hessian
from riata._core.terms import Terms
from riata._core.working_set import WorkingSet

class Subproblem:
    def __init__(
        self,
        terms: Terms,
        held: WorkingSet,
        columns: ColumnHessian | None,
        given: Hessian | None = None,
    ) -> None: ...
