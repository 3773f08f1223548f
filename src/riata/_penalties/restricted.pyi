from riata._penalties.penalty import Penalty

class Terms:
    def __init__(self, penalty: Penalty) -> None: ...
