from riata._kernels.types import Floats

class BatchSolver:
    def solve(
        self,
        alpha: float,
        targets: Floats,
        squares: Floats | None,
        starts: Floats | None,
        factors: Floats | None,
        coefs: Floats,
        intercepts: Floats,
        summaries: Floats,
    ) -> None: ...
    def with_fallback(self, fallback: BatchSolver) -> BatchSolver: ...
