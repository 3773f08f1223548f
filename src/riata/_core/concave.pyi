from riata._core.descent import Descent
from riata._core.penalty import Penalty
from riata._core.terms import Terms

class ConcaveTerms(Terms):
    def __init__(self, penalty: Penalty, gamma: float, knee: float, goal: float) -> None: ...

class ConcaveDescent(Descent): ...
