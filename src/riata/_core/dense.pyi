from typing import Any

from numpy.typing import NDArray

from riata._core.design import Design

class DenseDesign(Design):
    by_columns: bool
    in_file: bool
    def __init__(self, X: NDArray[Any] | None = None) -> None: ...
