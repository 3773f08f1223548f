from typing import Any

from numpy.typing import ArrayLike

from riata._kernels.runner import Runner
from riata._kernels.types import Floats

class Design:
    n_rows: int
    n_columns: int
    entries: float
    sparse: bool
    def scan(self, vectors: ArrayLike, runner: Runner | None = None) -> Floats: ...
    def multiply(self, vectors: ArrayLike, runner: Runner | None = None) -> Floats: ...
    def sums(self, vectors: ArrayLike, runner: Runner | None = None) -> Floats: ...
    def column_sizes(self) -> Floats: ...
    def take(self, features: ArrayLike, shifts: ArrayLike | None = None) -> Any: ...
