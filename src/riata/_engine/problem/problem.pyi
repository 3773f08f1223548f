import numpy as np

from riata._design.moments import Moments
from riata._engine.quadratic.quadratic import Subproblem
from riata._engine.quadratic.working_set import WorkingSet
from riata._engine.record import Record
from riata._kernels.types import Floats

gap_target: np.ufunc  # (tol, null_objective, objective, rounding)

class OffCentre(Exception): ...

class Problem:
    record: Record
    null_objective: float
    unbounded: bool
    def __init__(
        self,
        working_set: WorkingSet,
        moments: Moments | None,
        sub: Subproblem,
        tol: float,
        max_iter: int,
        is_path: bool,
        coef_init: Floats | None,
        max_features: int | None,
        wants_df: bool,
    ) -> None: ...
