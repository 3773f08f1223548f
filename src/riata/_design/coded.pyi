from collections.abc import Sequence
from typing import Any, NamedTuple

from riata._design.design import Design

class Term(NamedTuple):
    codes: Any
    width: int
    values: Any

class CodedDesign(Design):
    def __init__(self, n_rows: int, terms: Sequence[Term]) -> None: ...
