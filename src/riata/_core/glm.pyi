from riata._core.predictor import Predictor
from riata._core.problem import Problem

class Glm(Problem):
    def aim(self, predictor: Predictor) -> None: ...
