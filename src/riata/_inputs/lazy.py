"""What the lower layers know of Dask: how to recognise a collection, and whom to hand it to.

The work on collections uses these layers, so they cannot import it. `_api.lazy` supplies it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol


class Backend(Protocol):
    def remote_data(self, X: Any, by_row: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """A `Data` whose products run on the workers, and the other arguments in memory."""

    def learnt(self, X: Any, recipe: Any) -> Any:
        """X under the encoding of its own rows, if it needs one."""

    def encoded(self, X: Any, encoding: Any) -> Any:
        """X under a fit's encoding."""

    def computed(self, value: Any) -> Any:
        """The value in memory, to be matched to the rows of an X that is in memory."""

    def predict_lazily(self, method: Callable[..., Any], X: Any, by_row: dict[str, Any]) -> Any:
        """`method(X, **by_row)` as a Dask array."""


backend: Callable[[], Backend]


def is_lazy(value: Any) -> bool:
    """Whether it is a Dask array, frame or series, or the blocks of one."""
    return type(value).__module__.startswith(("dask.array", "dask.dataframe", "riata._dask"))


def template(X: Any) -> Any:
    """Something in memory that has the types of X, and the names of its columns."""
    return X._meta if is_lazy(X) else X
