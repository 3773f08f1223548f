"""Predictions as a Dask array, with one block for each band of X."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from riata._dask.blocks import Blocks, constant, height, task


def predict_lazily(method: Callable[..., Any], X: Any, by_row: dict[str, Any]) -> Any:
    """`method(X, **by_row)`, of which only the checks of the columns and arguments run now."""
    blocks = Blocks.of_matrix(X)
    ones = {name: 1.0 for name, value in by_row.items() if value is not None}
    empty = method(blocks.probe(), **ones)[:0]
    shared, heights = constant(method), blocks.heights or [np.nan] * len(blocks.grid)
    parts = [
        da.from_delayed(
            task(_predict, shared, band, own, empty), (size, *empty.shape[1:]), meta=empty
        )
        for band, own, size in zip(blocks.bands(), blocks.beside(by_row), heights, strict=True)
    ]
    return da.concatenate(parts)


def as_array(blocks: Blocks) -> Any:
    """The Dask array that has these blocks, with known heights."""
    blocks = blocks.counted()
    bands = zip(blocks.bands(), blocks.heights or (), strict=True)
    return da.concatenate(
        [da.from_delayed(band, (size, blocks.n_columns), meta=blocks._meta) for band, size in bands]
    )


def _predict(method: Callable[..., Any], band: Any, by_row: dict[str, Any], empty: Any) -> Any:
    return method(band, **by_row) if height(band) else empty
