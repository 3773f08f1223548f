from riata._engine.quadratic.working_set import WorkingSet
from riata._families.family import Loss
from riata._kernels.types import Floats

class Predictor:
    def __init__(
        self,
        loss: Loss,
        working_set: WorkingSet,
        target: Floats,
        weights: Floats,
        offset: Floats | None,
    ) -> None: ...
