from riata._design.moments import Moments
from riata._kernels.runner import Runner
from riata._penalties.penalty import Penalty

class Crowded(Exception): ...

class WorkingSet:
    def __init__(
        self, penalty: Penalty, moments: Moments | None, runner: Runner, limit: int | None = None
    ) -> None: ...
