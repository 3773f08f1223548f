from riata._engine.problem.problem import Problem
from riata._kernels.types import Floats

class LeastSquares(Problem):
    def aim(self, target: Floats, weights: Floats) -> None: ...

class NormalEquations(Problem):
    def aim(self, scores: Floats, square: float, target_means: Floats, means: Floats) -> None: ...

def centred_targets(targets: Floats, weights: Floats, centred: bool) -> tuple[Floats, Floats]: ...
