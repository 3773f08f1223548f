from riata._core.moments import Moments
from riata._core.record import Record
from riata._core.subproblem import Subproblem
from riata._core.working_set import WorkingSet
from riata._types import Floats

class Problem:
    record: Record
    null_objective: float
    def __init__(
        self,
        working_set: WorkingSet,
        moments: Moments | None,
        sub: Subproblem,
        tol: float,
        max_iter: int,
        exact: bool,
        coef_init: Floats | None = None,
        max_features: int | None = None,
        wants_df: bool = False,
    ) -> None: ...
