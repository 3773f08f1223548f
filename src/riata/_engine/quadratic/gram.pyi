from typing import Any

from riata._engine.quadratic.hessian import Hessian
from riata._kernels.types import Floats

class GramHessian(Hessian):
    def __init__(self, outputs: int, matrix: Floats | None = None) -> None: ...

class SparseGramHessian(Hessian):
    def __init__(self, outputs: int, matrix: Any, means: Floats) -> None: ...

def centre_gram(matrix: Floats, means: Floats, products: Floats) -> None: ...
