from riata._engine.problem.predictor import Predictor
from riata._engine.problem.problem import Problem

class Glm(Problem):
    def aim(self, predictor: Predictor) -> None: ...
