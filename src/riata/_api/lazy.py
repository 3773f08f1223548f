"""The one place where Dask enters."""

from __future__ import annotations

from typing import Any

from riata._inputs import lazy


def dask() -> Any:
    """The work on Dask collections. Dask is optional, so it loads when the first one is seen."""
    from riata import _dask

    return _dask


lazy.backend = dask
