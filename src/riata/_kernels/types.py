"""Type aliases."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Matrix: TypeAlias = Any  # an array, a sparse matrix or a data frame
Callback: TypeAlias = Callable[[int, float, float], bool | None]
