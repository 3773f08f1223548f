from numpy.typing import ArrayLike

from riata._design.design import Design
from riata._kernels.types import Floats, Integers

class CallbackDesign(Design):
    def __init__(
        self, shape: tuple[int, int], gather_entries: float, counts: ArrayLike | None = None
    ) -> None: ...
    def scan_columns(self, vectors: Floats, features: Integers, shifts: Floats) -> Floats: ...
    def check_room(self, entries: int) -> None: ...
