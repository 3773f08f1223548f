from riata._core.design import Design
from riata._core.hessian import ColumnHessian
from riata._core.moments import Moments
from riata._core.penalty import Penalty
from riata._core.runner import Runner
from riata._core.working_set import WorkingSet

class AllFeatures(WorkingSet):
    def __init__(
        self, penalty: Penalty, moments: Moments, matrix: Design, runner: Runner
    ) -> None: ...

class ProductHessian(ColumnHessian): ...
