from riata._engine.methods.descent import Descent
from riata._penalties.penalty import Penalty
from riata._penalties.restricted import Terms

class ConcaveTerms(Terms):
    def __init__(self, penalty: Penalty, gamma: float, knee: float, goal: float) -> None: ...

class ConcaveDescent(Descent): ...
