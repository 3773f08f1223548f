from riata._core.penalty import Penalty

class Terms:
    def __init__(self, penalty: Penalty) -> None: ...
