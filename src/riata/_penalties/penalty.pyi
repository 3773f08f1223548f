from typing import Any

from riata._kernels.types import Floats

class Penalty:
    def __init__(self, spec: Any, l1_ratio: float, outputs: int, scale: Floats | None) -> None: ...
    def proximal_point(
        self, alpha: float, point: Floats, metric: Floats
    ) -> tuple[Floats, float]: ...
