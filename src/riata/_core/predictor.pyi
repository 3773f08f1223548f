from riata._core.loss import Loss
from riata._core.working_set import WorkingSet
from riata._types import Floats

class Predictor:
    def __init__(
        self,
        loss: Loss,
        working_set: WorkingSet,
        target: Floats,
        weights: Floats,
        offset: Floats | None,
    ) -> None: ...
