from riata._kernels.types import Floats, Integers

SUMMARY: tuple[str, ...]

class Record:
    def __init__(self, outputs: int) -> None: ...
    def arrays(self) -> tuple[Floats, Integers, Integers, Floats, Floats]: ...
