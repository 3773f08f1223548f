from riata._engine.quadratic.hessian import ColumnHessian, Hessian
from riata._engine.quadratic.working_set import WorkingSet
from riata._penalties.restricted import Terms

class Subproblem:
    def __init__(
        self,
        terms: Terms,
        held: WorkingSet,
        columns: ColumnHessian | None,
        given: Hessian | None = None,
    ) -> None: ...
