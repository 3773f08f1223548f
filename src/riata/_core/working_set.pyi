from riata._core.moments import Moments
from riata._core.penalty import Penalty
from riata._core.runner import Runner

class Crowded(Exception): ...

class WorkingSet:
    def __init__(
        self, penalty: Penalty, moments: Moments | None, runner: Runner, limit: int | None = None
    ) -> None: ...
