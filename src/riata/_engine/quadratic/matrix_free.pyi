from riata._design.design import Design
from riata._design.moments import Moments
from riata._engine.quadratic.hessian import ColumnHessian
from riata._engine.quadratic.working_set import WorkingSet
from riata._kernels.runner import Runner
from riata._penalties.penalty import Penalty

class AllFeatures(WorkingSet):
    def __init__(
        self, penalty: Penalty, moments: Moments, matrix: Design, runner: Runner
    ) -> None: ...

class ProductHessian(ColumnHessian): ...
