from typing import Any

from numpy.typing import NDArray

from riata._design.design import Design

FEATURES_PER_PASS: int

class DenseDesign(Design):
    by_columns: bool
    in_file: bool
    def __init__(self, X: NDArray[Any] | None = None) -> None: ...
    @staticmethod
    def side_by_side(arrays: list[NDArray[Any]]) -> DenseDesign: ...
