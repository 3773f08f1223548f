from typing import Any

from numpy.typing import NDArray

from riata._design.design import Design
from riata._kernels.types import Integers

class SparseDesign(Design):
    by_columns: bool
    in_file: bool
    has_duplicates: bool
    def __init__(
        self,
        data: NDArray[Any] | None = None,
        indices: Integers | None = None,
        indptr: Integers | None = None,
        shape: tuple[int, int] = (0, 0),
        by_columns: bool = True,
    ) -> None: ...
