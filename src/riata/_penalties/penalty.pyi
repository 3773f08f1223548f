from riata._kernels.types import Floats

class Penalty:
    l1_ratio: float
    n_features: int
    n_units: int
    outputs: int
    def __init__(
        self,
        n_features: int,
        l1_ratio: float,
        factor: Floats | None = None,
        lower: Floats | None = None,
        upper: Floats | None = None,
        scale: Floats | None = None,
        standardize: bool = False,
        outputs: int = 1,
    ) -> None: ...
