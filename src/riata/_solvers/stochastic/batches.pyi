from riata._design.reader import RowReader
from riata._kernels.runner import Runner
from riata._kernels.types import Floats, Integers

class BatchSums:
    def __init__(
        self, reader: RowReader, shifts: Floats, scales: Floats, shares: Floats
    ) -> None: ...
    def curvatures(
        self, batches: Integers, weights: Floats, start: Floats, runner: Runner
    ) -> Floats: ...
