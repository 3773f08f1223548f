from riata._kernels.types import Floats, Integers

def dense_columns(
    values: Floats, indices: Integers, start: Integers, columns: Integers
) -> Floats: ...
